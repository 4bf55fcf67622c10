import os

# Without CANN, an installed torch_npu would make `import torch` fail. `--device npu` imports it itself.
os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")

# Not in tests/conftest.py: until pytest knows the option, it takes the npu of `--device npu` for the folder to test.
pytest_plugins = ["support.device_option", "support.quick_option", "support.serving_option"]
