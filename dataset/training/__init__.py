"""Training on a dataset: `baseline train`, `baseline restore`, and patches for a training loop of your own."""
