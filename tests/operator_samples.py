"""Small calls of every operator, for the tests that hold for all of them. A new operator must be added here.

A sample makes the keyword arguments of `aa.<operator>` for a size, from which batches and lengths follow.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import ascend_attention as aa
import attention_cases
import indexer_cases
import linear_cases
import sparse_cases
from ascend_attention.ops.registration import OPERATORS
from batches import PAGED

SMALL, LARGE = 3, 5
BSND = ("BSND", "BSND")


def _requests(size):
    return [(2 * size + 1, 16 * size * size + 7)] + [(1, 20)] * (size - 1)


def _random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _widened(inputs):
    return {name: each.long() if getattr(each, "dtype", None) == torch.int32 else each for name, each in inputs.items()}


def _indexer(size, layouts, **options):
    return indexer_cases.Case(_requests(size), 9, layouts, key_heads=2, options=options).inputs()


def _attention(size, layouts, **fields):
    return attention_cases.Case(_requests(size), layouts, key_heads=2, **fields).inputs()


def _quant_indexer(size, layouts, scale_dtype):
    inputs = _indexer(size, layouts)
    for name in ("query", "key"):
        inputs[name], scale = aa.quantize(inputs[name].nan_to_num())
        inputs[f"{name}_dequant_scale"] = scale.to(scale_dtype)
    del inputs["return_value"]
    return inputs


def _sparse_attention(size, layouts, **fields):
    return sparse_cases.Case(_requests(size), layouts, k=6, **fields).inputs()


def _cache_write(size, dtype):
    slots = torch.arange(size) * 7 - 1
    return {"dst": torch.ones(size + 1, 16, 2, 8, dtype=dtype), "indices": slots, "rows": _random(size, 2, 8)}


def _running_mean(size, dtype, **scales):
    features, state = (20 * _random(size, 8 * size).abs()).to(dtype), _random(size, 8 * size)
    beams = torch.arange(size) // 2
    return {"features": features, "state": state, "step": torch.tensor(size), "selected_beams": beams, **scales}


SAMPLES = {
    "lightning_indexer/dense": lambda size: _indexer(size, BSND, return_value=False, actual_seq_lengths_query=None),
    "lightning_indexer/paged": lambda size: _widened(_indexer(size, PAGED, sparse_mode=0, pre_tokens=70)),
    "int8_attention/dense": lambda size: _attention(
        size, BSND, per_token=(), mask=(torch.bool, "SK"), options={"return_lse": False, **attention_cases.INT8_OUT}
    ),
    "int8_attention/paged": lambda size: _attention(size, PAGED, causal=True, k=6),
    "quantize/rows": lambda size: {"x": _random(size, 2, 8 * size).half()},
    "w8a8_linear/plain": lambda size: linear_cases.Case(size, 32, 8 * size + 1, bias=None).inputs(),
    "w8a8_linear/per_output": lambda size: linear_cases.Case(size, 32, 7, torch.float16, per_output=True).inputs(),
    "quant_lightning_indexer/dense": lambda size: _quant_indexer(size, BSND, torch.float32),
    "quant_lightning_indexer/paged": lambda size: _quant_indexer(size, PAGED, torch.float16),
    "sparse_flash_attention/grouped": lambda size: _sparse_attention(size, BSND, key_heads=2, sinks=True),
    "sparse_flash_attention/absorbed": lambda size: _sparse_attention(size, PAGED, width=sparse_cases.LATENT),
    "set_rows/plain": lambda size: _cache_write(size, torch.bfloat16),
    "set_rows/scaled": lambda size: _cache_write(size, torch.int8) | {"scales": torch.ones(size + 1, 16, 2)},
    "uniform_causal_attention/float": lambda size: _running_mean(size, torch.float16),
    "uniform_causal_attention/uint8": lambda size: _running_mean(
        size, torch.uint8, input_scale=0.5, input_zero_point=3, output_scale=0.25, output_zero_point=100
    ),
}


def function_of(sample):
    return getattr(aa, sample.partition("/")[0])


def tensors_of(inputs):
    return {name: each for name, each in inputs.items() if torch.is_tensor(each)}


def as_list(results):
    return [] if results is None else [results] if torch.is_tensor(results) else list(results)


class Caller(torch.nn.Module):
    """A sample as a model, with its tensors as inputs and all else as constants."""

    def __init__(self, sample):
        super().__init__()
        inputs = SAMPLES[sample](SMALL)
        self.function = function_of(sample)
        self.constants = {name: each for name, each in inputs.items() if not torch.is_tensor(each)}

    def forward(self, tensors):
        return as_list(self.function(**tensors, **self.constants))


def start_compiling_afresh():
    torch.compiler.reset()
    # Sizes that happen to be equal would get one symbol, and a second graph when they part.
    return torch.fx.experimental._config.patch(use_duck_shape=False)


def assert_runs_as_eager(sample, size, run, device="cpu"):
    """The results have the same bits, and so have the inputs afterwards."""

    def outcome(function):
        tensors = {name: each.to(device) for name, each in tensors_of(SAMPLES[sample](size)).items()}
        return [each.cpu() for each in (*function(tensors), *tensors.values())]

    torch.testing.assert_close(outcome(run), outcome(Caller(sample)), rtol=0, atol=0, equal_nan=True)


@dataclass
class Reached:
    """The call of a torch operator that a sample leads to."""

    name: str
    arguments: tuple
    named: dict
    results: Any

    @property
    def registered(self):
        return OPERATORS[self.name]

    @property
    def call(self):
        return self.registered.call(*self.arguments, **self.named)

    @property
    def definition(self):
        return self.registered.operator().definition


def reach(sample, size=SMALL):
    names, found = {each.overload: name for name, each in OPERATORS.items()}, []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), named=None):
            results = function(*arguments, **(named or {}))
            if function in names:
                found.append(Reached(names[function], arguments, named or {}, results))
            return results

    inputs = SAMPLES[sample](size)
    with Recorder():
        function_of(sample)(**inputs)
    (only,) = found
    return only
