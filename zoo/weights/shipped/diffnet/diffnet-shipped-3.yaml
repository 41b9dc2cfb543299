# The last stage of the weights behind `diffnet`: give it the second with --start.
model:
  class_path: forgeryzoo.zoo.diffnet.DiffNet
  init_args:
    muon: true
data:
  path: [sroie-train.jsonl, my-receipts.jsonl, rendered-pages.jsonl]
  weights: [0.68, 0.14, 0.18]
  batch_size: 12
  forge: documents
  variety: 0.55
  steps_per_epoch: 2700
  validation_pages: 118
  cache_mb: 9000
  seed: 2
trainer:
  max_steps: 5400
