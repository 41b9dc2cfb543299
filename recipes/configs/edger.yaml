# Compact EDGER: the edge detector, SegFormer-B0 from scratch, and CLIP's adapters, all in one run.
model: forgeryzoo.zoo.edger.Edger
data:
  forge: photos
  batch_size: 8
  steps_per_epoch: 100
  validation_pages: 48
trainer:
  max_time: "00:00:15:00"
