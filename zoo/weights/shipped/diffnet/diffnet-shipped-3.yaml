# The last stage of the weights behind `diffnet`: give it the second with --start.
model:
  class_path: forgeryzoo.zoo.diffnet.DiffNet
  init_args:
    widths: [32, 64, 112, 144]
    depths: [1, 1, 3, 1]
    dct: lattices
    grain: true
    objective: pages
    muon: true
    learning_rate: 7.0e-4
    weight_decay: 0.02
data:
  path: [sroie.jsonl, invoices.jsonl, my-receipts.jsonl, registration.jsonl, nda.jsonl, invoice-templates.jsonl, composed.jsonl, rendered.jsonl, coco-cc.jsonl]
  weights: [0.34, 0.11, 0.12, 0.15, 0.03, 0.02, 0.16, 0.06, 0.01]
  forge: documents
  assets: fonts
  variety: 0.55
  batch_size: 12
  steps_per_epoch: 2200
  validation_pages: 120
  cache_mb: 9000
  seed: 2
trainer:
  max_steps: 2200
