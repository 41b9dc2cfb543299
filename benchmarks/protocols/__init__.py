"""What a model is shown, and which metrics count."""
