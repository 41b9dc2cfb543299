# The first stage of the weights behind `docdet`. docs/weights.md says how the four sets are made.
model:
  class_path: forgeryzoo.zoo.docdet.DocDet
  init_args:
    scales: [0.25, 0.35, 0.5]
    focus: 96
    learning_rate: 7.0e-4
data:
  path: [sroie-train.jsonl, my-receipts.jsonl, rendered-pages.jsonl, generated-pages.jsonl]
  weights: [0.66, 0.1, 0.19, 0.05]
  forge: documents
  forge_share: 0
  variety: 0.3
  steps_per_epoch: 275
  validation_pages: 40
  cache_mb: 6000
trainer:
  max_steps: 1100
