# The second stage of the weights behind `docdet`: give it the first with --start.
model:
  class_path: forgeryzoo.zoo.docdet.DocDet
  init_args:
    scales: [0.25, 0.35, 0.5]
    focus: 112
    learning_rate: 5.0e-4
data:
  path: [sroie-train.jsonl, my-receipts.jsonl, rendered-pages.jsonl, generated-pages.jsonl]
  weights: [0.68, 0.12, 0.19, 0.01]
  forge: documents
  forge_share: 0
  variety: 0.5
  steps_per_epoch: 650
  validation_pages: 60
  cache_mb: 6000
  seed: 1
trainer:
  max_steps: 1300
