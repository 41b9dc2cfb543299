# The second stage of the weights behind `vit-lora`: give it the first with --start.
model:
  class_path: forgeryzoo.zoo.baselines.vit_lora.VitLora
  init_args:
    crop: 224
    edge_weight: 2
    learning_rate: 2.0e-4
data:
  path: photos.jsonl
  forge: photos
  assets: objects
  batch_size: 6
  steps_per_epoch: 400
  validation_pages: 100
  seed: 1
trainer:
  max_steps: 1200
