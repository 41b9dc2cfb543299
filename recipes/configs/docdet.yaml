# DocDet, from an ImageNet ResNet-18.
model: forgeryzoo.zoo.docdet.DocDet
data:
  forge: documents
  steps_per_epoch: 100
trainer:
  max_time: "00:00:15:00"
