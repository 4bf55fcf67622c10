"""The operators: argument handling in Python, and their torch.library definitions."""
