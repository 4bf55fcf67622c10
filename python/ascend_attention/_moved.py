"""Modules that a release had under another name. Programs import them by that name, and pickles hold it."""

import inspect
import sys
from importlib import import_module

_MOVED = {
    "nn.attention_past": "nn.caches.attention_past",
    "nn.cache_dtypes": "nn.caches.cache_dtypes",
    "nn.eager": "nn.caches.eager",
    "nn.kv_cache": "nn.caches.kv_cache",
    "nn.llama_checkpoint": "nn.llama.checkpoint",
    "nn.llama_config": "nn.llama.config",
    "nn.llama_decoder": "nn.llama.decoder",
    "nn.llama_layers": "nn.llama.layers",
    "nn.page_table": "nn.caches.page_table",
    "nn.paged_cache": "nn.caches.paged_cache",
    "nn.past": "nn.caches.past",
    "ops.arguments": "arguments",
    "ops.sparse_attention": "ops.sparse_flash_attention",
    "simulator.builder": "builder.operators",
    "simulator.compiler": "builder.compiler",
}


def keep_old_names() -> None:
    for old, new in _MOVED.items():
        old_path, module = f"ascend_attention.{old}", import_module(f"ascend_attention.{new}")
        sys.modules[old_path] = module
        parent, _, name = old_path.rpartition(".")
        setattr(import_module(parent), name, module)
        # torch.load allows a class by the name that it has now, so each keeps the name that stored files have.
        for each in vars(module).values():
            if inspect.isclass(each) and each.__module__ == module.__name__:
                each.__module__ = old_path
