# The last stage of the weights behind `docdet`: give it the second with --start.
model:
  class_path: forgeryzoo.zoo.docdet.DocDet
  init_args:
    scales: [0.25, 0.35, 0.5]
    focus: 112
    learning_rate: 2.5e-4
data:
  path: [sroie.jsonl, invoices.jsonl, my-receipts.jsonl, registration.jsonl, composed.jsonl, rendered.jsonl]
  weights: [0.5, 0.06, 0.1, 0.04, 0.26, 0.04]
  forge: documents
  assets: fonts
  variety: 0.35
  passed_on: 0.1  # rescaling wipes out the traces that it reads, and such pairs would only teach it to guess
  steps_per_epoch: 1200
  validation_pages: 80
  cache_mb: 7000
  seed: 2
trainer:
  max_steps: 1200
