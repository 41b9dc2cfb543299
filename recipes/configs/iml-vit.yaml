# The published IML-ViT on whole images padded to 1024, for one large GPU.
# It starts from MAE's weights, which are CC BY-NC, and so is what starts from them.
model:
  class_path: forgeryzoo.zoo.iml_vit.ImlVit
  init_args:
    learning_rate: 1.0e-4
    weight_decay: 0.05
    warmup: 0.02
data:
  batch_size: 2
  steps_per_epoch: 2400
trainer:
  max_epochs: 200
