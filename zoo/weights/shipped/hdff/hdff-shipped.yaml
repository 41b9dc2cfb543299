# The weights behind `hdff`. docs/weights.md says how the split is made.
model:
  class_path: forgeryzoo.zoo.hdff.Hdff
  init_args:
    residues: true
    muon: true
    denoise: 0
    learning_rate: 2.0e-3
data:
  path: faces.jsonl
  forge: faces
  variety: 0.4
  batch_size: 16
  steps_per_epoch: 300
  validation_pages: 100
trainer:
  max_steps: 1800
