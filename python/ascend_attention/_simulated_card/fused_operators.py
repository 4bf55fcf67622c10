"""Chooses how the card answers each operator of torch_npu and of vllm-ascend's extension."""

import inspect
from typing import Any

import torch

from ascend_attention._simulated_card import fused, kernels, report
from ascend_attention._simulated_card.fused.options import DTYPES, NotOfferedError
from ascend_attention._simulated_card.kernels import DEVICE, Kernel
from ascend_attention._simulated_card.runtime import CurrentStream
from ascend_attention._torch import private
from ascend_attention.ops.kv_quant_sparse_flash_attention import kv_quant_sparse_flash_attention
from ascend_attention.ops.quant_lightning_indexer import quant_lightning_indexer
from ascend_attention.ops.sparse_flash_attention import sparse_flash_attention

# torch_npu's own code serves for these. The indexer finds our kernel by its CANN type, as on a card.
_LEFT_ALONE = {
    "npu::npu_lightning_indexer",
    "npu::get_npu_format",
    "npu::get_storage_size",
    "npu::npu_change_data_ptr",
    "npu::copy_memory_",
    "npu::npu_dtype_cast_",
    "npu::one_",
    "npu::print_npugraph_tensor",
    "npu::save_npugraph_tensor",
    "_C_ascend::weak_ref_tensor",
    "npu::set_op_timeout_ms",
}


def _quant_indexer(*positional: Any, **named: Any) -> torch.Tensor:
    for name in named.keys() & {"query_dtype", "key_dtype"}:
        named[name] = DTYPES.get(named[name], named[name])  # The operator refuses the other numbers by name.
    return quant_lightning_indexer(*positional, **named)


def _sparse_attention(*positional: Any, **named: Any) -> tuple[torch.Tensor, ...]:
    query, key, value, *rest = positional
    return tuple(sparse_flash_attention(query, key, key if value is None else value, *rest, **named))


def _packed_attention(*positional: Any, **named: Any) -> torch.Tensor:
    *leading, key_mode, value_mode = positional
    for name in ("key_dtype", "value_dtype"):
        if (code := named.pop(name, None)) is not None and DTYPES.get(code) != leading[1].dtype:
            raise RuntimeError(f"the simulated card lacks npu_kv_quant_sparse_flash_attention with {name}={code}")
    modes = {"key_quant_mode": key_mode, "value_quant_mode": value_mode, "attention_mode": 0}
    return kv_quant_sparse_flash_attention(*leading, **modes | named).attention_out


_OUR_KERNELS: dict[str, Kernel] = {
    "npu_kv_quant_sparse_flash_attention": _packed_attention,
    "npu_quant_lightning_indexer": _quant_indexer,
    "npu_sparse_flash_attention": _sparse_attention,
}


def _short_name(overload: Any) -> str:
    return str(overload.overloadpacket.__name__).lstrip("_")


def _defined(overload: Any) -> Kernel:
    name = _short_name(overload)
    definition = fused.DEFINITIONS[overload.namespace][name]
    signature = inspect.signature(definition)
    takes_any = any(each.kind is each.VAR_POSITIONAL for each in signature.parameters.values())
    checked_names = [] if takes_any else [each.name for each in private.schema_of(overload).arguments]

    def kernel(*positional: Any, **named: Any) -> Any:
        extra = checked_names[len(signature.parameters) : len(positional)]
        try:
            if unknown := [*extra, *(each for each in named if each not in signature.parameters)]:
                raise NotOfferedError(", ".join(unknown))
            listed = report.name_for(str(overload.overloadpacket))
            CurrentStream().submit(lambda: report.note_host_call(listed))
            with report.inside_fused_operator(), torch.autocast("npu", enabled=False):
                return definition(*positional, **named)
        except NotOfferedError as error:
            raise RuntimeError(f"the simulated card lacks {name} with {error}") from None

    return kernel


def register(namespace: str) -> None:
    for name, schema in kernels.schemas(namespace):
        short_name = schema.name.partition("::")[2].lstrip("_")
        if namespace == "npu" and short_name in _OUR_KERNELS:
            kernels.replace(name, DEVICE, lambda overload: _OUR_KERNELS[_short_name(overload)])
        elif short_name in fused.DEFINITIONS[namespace]:
            kernels.replace(name, DEVICE, _defined)
        elif schema.name not in _LEFT_ALONE and private.has_kernel(name, DEVICE):
            kernels.replace(name, DEVICE, kernels.lacking)
