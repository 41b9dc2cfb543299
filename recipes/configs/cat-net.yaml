# The published CAT-Net on crops of 512, for one large GPU. The pixel stream starts from HRNet's ImageNet weights.
model:
  class_path: forgeryzoo.zoo.cat_net.CatNet
  init_args:
    learning_rate: 1.0e-4
    weight_decay: 0.05
data:
  batch_size: 22
  steps_per_epoch: 500
trainer:
  max_epochs: 200
