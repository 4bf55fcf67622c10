"""The entry point that vLLM calls in each of its processes. Unless it is switched on, it imports nothing more."""

import os
import re
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version

from ascend_attention_tools import packages

NAME = "ascend_attention"
VARIABLE = "ASCEND_ATTENTION_VLLM"
PARTS = {
    "indexer": ["AaLightningIndexer"],
    "int8_indexer": ["Int8LightningIndexer"],
    "attention": ["IndexedFlashAttention"],
    "packed_attention": ["AaKvQuantSparseFlashAttention"],
    "compressor": ["AaCompressor"],
    "shared_kv_attention": ["AaSparseAttnSharedkv"],
    "fp8_writes": ["AaSetPackedRows", "SetRows"],
}
"""What the plugin can replace, and the CANN types that each needs."""

_KNOWN_RELEASE = "0.23.0"


def chosen_parts() -> list[str]:
    setting = os.environ.get(VARIABLE, "").strip()
    if setting in ("", "0", "1"):
        return list(PARTS) if setting == "1" else []
    named = {each.strip() for each in setting.split(",")}
    if not named <= set(PARTS):
        raise ValueError(f"{VARIABLE} is {setting!r}; allowed: 0, 1, or some of {', '.join(PARTS)} with commas between")
    return [each for each in PARTS if each in named]


def installed_version() -> str | None:
    try:
        return version("vllm-ascend")
    except PackageNotFoundError:
        return None


def check(parts: list[str]) -> None:
    """All that can be known without importing vLLM."""
    installed = installed_version()
    if installed is None:
        raise RuntimeError(f"{VARIABLE} is set, but vllm-ascend is not installed")
    if not re.fullmatch(rf"{re.escape(_KNOWN_RELEASE)}(\.post\d+)?(\+.+)?", installed):
        raise RuntimeError(
            f"the plugin does not know vllm-ascend {installed}: install {_KNOWN_RELEASE}, or unset {VARIABLE}"
        )
    for part in parts:
        for type_name in PARTS[part]:
            packages.find_package(type_name)


def register() -> None:
    if parts := chosen_parts():
        check(parts)
        import_module("ascend_attention.vllm").install(parts)
