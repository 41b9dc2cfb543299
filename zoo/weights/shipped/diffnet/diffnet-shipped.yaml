# The first stage of the weights behind `diffnet`. docs/weights.md says how the three sets are made.
model: forgeryzoo.zoo.diffnet.DiffNet
data:
  path: [sroie-train.jsonl, my-receipts.jsonl, rendered-pages.jsonl]
  weights: [0.68, 0.12, 0.2]
  forge: documents
  variety: 0.55
  steps_per_epoch: 500
  validation_pages: 118
  cache_mb: 9000
trainer:
  max_steps: 6000
