# HDFF, from scratch. For portraits, add --data.forge faces.
model: forgeryzoo.zoo.hdff.Hdff
data:
  batch_size: 32
  steps_per_epoch: 100
trainer:
  max_time: "00:00:03:00"
