"""The reference restoration model, its training and the verdict on a release."""
