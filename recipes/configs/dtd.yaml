# The published DTD on crops of 512, for one large GPU. It starts from ConvNeXt-S's and Swin V2-S's ImageNet weights.
model:
  class_path: forgeryzoo.zoo.dtd.Dtd
  init_args:
    learning_rate: 3.0e-4
    weight_decay: 5.0e-4
data:
  batch_size: 12
  steps_per_epoch: 2000
trainer:
  max_epochs: 50
