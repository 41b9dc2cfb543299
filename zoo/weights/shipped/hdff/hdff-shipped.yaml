# The weights behind `hdff`. docs/weights.md says how the split is made.
model:
  class_path: forgeryzoo.zoo.hdff.Hdff
  init_args:
    residues: true
    texture: true
    standardise: true
    mask_weight: 4
    muon: true
    denoise: 0
    learning_rate: 2.0e-3
data:
  path: faces.jsonl
  forge: faces
  variety: 0.4
  passed_on: 0.6
  batch_size: 16
  steps_per_epoch: 500
  validation_pages: 100
trainer:
  max_steps: 4000
