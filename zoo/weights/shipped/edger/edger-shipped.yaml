# The weights behind `edger`. docs/weights.md says how the split is made.
model:
  class_path: forgeryzoo.zoo.edger.Edger
  init_args:
    residues: true
    clip_side: 96
    clip_stride: 64
    crop: 192
    muon: true
    learning_rate: 2.0e-3
    clip_rate: 0.1
data:
  path: photos.jsonl
  forge: photos
  batch_size: 8
  steps_per_epoch: 300
  validation_pages: 52
trainer:
  max_steps: 1800
