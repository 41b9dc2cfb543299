# The weights behind `edger`. docs/weights.md says how the set and the objects are made.
model:
  class_path: forgeryzoo.zoo.edger.Edger
  init_args:
    residues: true
    dense: true
    clip_depth: 4
    clip_every: 3
    clip_side: 192
    clip_stride: 192
    crop: 192
    muon: true
    learning_rate: 2.0e-3
    clip_rate: 0.4
data:
  path: photos.jsonl
  forge: photos
  assets: objects
  batch_size: 8
  steps_per_epoch: 400
  validation_pages: 100
trainer:
  max_steps: 2800
