"""The commands `fit` and `finetune`."""
