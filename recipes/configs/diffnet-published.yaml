# The published network and the authors' schedule on DocTamper, for one large GPU.
# ConvNeXt-V2's ImageNet weights are CC BY-NC, and so is what starts from them.
model:
  class_path: forgeryzoo.zoo.diffnet.DiffNet
  init_args:
    widths: [128, 256, 512, 1024]
    depths: [3, 3, 27, 3]
    dct_depth: 18
    neck_width: 256
    refine_depth: 6
    drop_path: 0.4
    pretrained_trunk: convnextv2_base.fcmae_ft_in22k_in1k
    pretrained_blocks: convnextv2_pico.fcmae_ft_in1k
    authors_windows: true
    crop: 512
    learning_rate: 1.0e-4
    warmup: 0.044
data:
  path: doctamper
  batch_size: 32
  steps_per_epoch: 3750
  validation_pages: 2000
trainer:
  max_epochs: 30
