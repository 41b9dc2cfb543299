# Figures that papers report. They were taken second-hand, are not ours, and are never ranked.
- set: doc-protocol
  part: T-SROIE_test
  protocol: doc
  source: &diffnet Dhouib et al., arXiv 2606.22285
  metric: patch_f1
  figures: {DiffNet: 0.745, ADCD-Net: 0.623}
- {set: doc-protocol, part: OSTF_test, protocol: doc, source: *diffnet, metric: patch_f1, figures: {DiffNet: 0.495, ADCD-Net: 0.441}}
- {set: doc-protocol, part: Tampered-IC13_test, protocol: doc, source: *diffnet, metric: patch_f1, figures: {DiffNet: 0.647, ADCD-Net: 0.579}}
- {set: doc-protocol, part: RealTextManipulation_test, protocol: doc, source: *diffnet, metric: patch_f1, figures: {DiffNet: 0.173, ADCD-Net: 0.159}}
- {set: rtm, protocol: tdoc, source: *diffnet, metric: pixel_f1_pooled_all, figures: {DiffNet: 0.255, FFDN: 0.238}}
- {set: findit-again, protocol: tdoc, source: *diffnet, metric: pixel_f1_pooled_all, figures: {DiffNet: 0.307, FFDN: 0.255}}
- set: casia1
  protocol: imdlbenco
  source: &dino arXiv 2604.16083, trained under the CAT protocol
  metric: pixel_f1
  figures: {DINOv3-L with LoRA: 0.907, TruFor: 0.818, CAT-Net: 0.808, MVSS-Net: 0.583}
- {set: columbia, protocol: imdlbenco, source: *dino, metric: pixel_f1, figures: {DINOv3-L with LoRA: 0.941, TruFor: 0.885, CAT-Net: 0.915, MVSS-Net: 0.740}}
- {set: nist16, protocol: imdlbenco, source: *dino, metric: pixel_f1, figures: {DINOv3-L with LoRA: 0.636, TruFor: 0.348, CAT-Net: 0.252, MVSS-Net: 0.336}}
- {set: coverage, protocol: imdlbenco, source: *dino, metric: pixel_f1, figures: {DINOv3-L with LoRA: 0.905, TruFor: 0.457, CAT-Net: 0.427, MVSS-Net: 0.486}}
