# Compact DiffNet, from scratch.
model: forgeryzoo.zoo.diffnet.DiffNet
data:
  forge: documents
  forge_share: 0.85
  steps_per_epoch: 400
trainer:
  max_time: "00:00:15:00"
