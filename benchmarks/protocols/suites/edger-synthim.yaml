# EDGER's setting: the validation data of MediaEval 2025 SynthIM. Its test labels are not public.
protocol: synthim
sets:
  - {data: sagi-d, split: val}
