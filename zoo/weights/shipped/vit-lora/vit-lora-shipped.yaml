# The first stage of the weights behind `vit-lora`. docs/weights.md says how the set is made.
model:
  class_path: forgeryzoo.zoo.baselines.vit_lora.VitLora
  init_args:
    crop: 196
    edge_weight: 2
    learning_rate: 2.0e-4
data:
  path: photos.jsonl
  forge: photos
  batch_size: 6
  steps_per_epoch: 250
  validation_pages: 52
trainer:
  max_steps: 1000
