"""The parts of ascend-attention that must work when `import torch` does not. Nothing here imports torch as it loads."""
