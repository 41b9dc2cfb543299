# The published TruFor on crops of 512, for one large GPU. The encoders start from MiT-B2, which is for research only.
# The authors start from their frozen Noiseprint++: add --model.noiseprint=noiseprint++.th. Without it, it is learnt too.
model:
  class_path: forgeryzoo.zoo.trufor.TruFor
  init_args:
    learning_rate: 1.0e-4
    weight_decay: 0.05
data:
  batch_size: 18
  steps_per_epoch: 1000
trainer:
  max_epochs: 100
