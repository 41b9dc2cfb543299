# Compact DiffNet from scratch, for pages like those that it is trained on.
model: forgeryzoo.zoo.diffnet.DiffNet
data:
  forge: documents
  forge_share: 0.85
  variety: 0
  steps_per_epoch: 400
trainer:
  max_steps: 3600
  max_time: "00:00:28:00"
