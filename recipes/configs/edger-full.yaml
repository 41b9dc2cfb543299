# EDGER with the pretrained MiT-B2, for one large GPU. NVIDIA licenses MiT for research and evaluation only.
model:
  class_path: forgeryzoo.zoo.edger.Edger
  init_args:
    encoder: b2
    pretrained_encoder: nvidia/mit-b2
    decoder_width: 768
    edge_width: 64
    clip_rate: 1
    crop: 512
    learning_rate: 1.0e-4
data:
  path: tgif
  batch_size: 32
  steps_per_epoch: 2000
  validation_pages: 2000
trainer:
  max_epochs: 20
