"""The way from tensors to the C interface."""
