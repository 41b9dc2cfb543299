# The published MVSS-Net on whole images resized to 512, for one large GPU. It starts from ResNet-50's ImageNet weights.
model:
  class_path: forgeryzoo.zoo.mvss_net.MvssNet
  init_args:
    learning_rate: 1.0e-4
    weight_decay: 0.05
data:
  batch_size: 16
  steps_per_epoch: 500
trainer:
  max_epochs: 100
