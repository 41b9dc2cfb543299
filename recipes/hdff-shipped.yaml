# The weights behind `hdff`. docs/weights.md says how the split is made.
model: forgeryzoo.zoo.hdff.Hdff
data:
  path: faces.jsonl
  forge: faces
  batch_size: 16
  steps_per_epoch: 150
  validation_pages: 80
trainer:
  max_steps: 1500
