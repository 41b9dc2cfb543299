# A U-Net on an ImageNet ResNet-18. Change it with --model.encoder and --model.decoder.
model: forgeryzoo.zoo.baselines.segmenter.Segmenter
data:
  batch_size: 8
  steps_per_epoch: 100
trainer:
  max_time: "00:00:15:00"
