# DINOv2-small with LoRA. Name a larger one with --model.backbone.
model: forgeryzoo.zoo.baselines.vit_lora.VitLora
data:
  batch_size: 8
  steps_per_epoch: 100
trainer:
  max_time: "00:00:15:00"
