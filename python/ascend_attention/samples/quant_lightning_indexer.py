"""The sample calls of `quant_lightning_indexer`."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import torch

from ascend_attention import reference, workloads
from ascend_attention.samples import lightning_indexer
from ascend_attention.samples.batches import (
    DENSE,
    PAGED,
)
from ascend_attention.samples.record import BF16, FP8, FP16, FP32, INT8, Inputs, Samples

# Of the weights, the query scale and the key scale.
DTYPE_COLUMNS = list(product((FP16, BF16, FP32), (FP16, FP32), (FP16, FP32)))


@dataclass(frozen=True, eq=False)
class Case:
    """A case of the 16-bit indexer, in 8 bits. Its scales are small multiples of an eighth, so scores stay exact."""

    case: lightning_indexer.Case
    dtypes: tuple[torch.dtype, ...] = (FP16, FP16, FP16)
    data: torch.dtype = INT8

    def inputs(self, gaussian: bool = False) -> Inputs:
        """Whatever no row may read is 127, or NaN in fp8, with a scale of NaN."""
        inputs = self.case.inputs(gaussian)
        del inputs["return_value"]
        generator = torch.Generator().manual_seed(self.case.seed)
        inputs["weights"] = inputs["weights"].to(self.dtypes[0])
        for name, dtype in zip(("query", "key"), self.dtypes[1:], strict=True):
            unused = inputs[name][..., 0].isnan()
            if gaussian:
                inputs[name], scale = reference.quantize(inputs[name].nan_to_num(), self.data)
            else:
                inputs[name] = inputs[name].nan_to_num().to(self.data)
                scale = torch.randint(1, 7, unused.shape, generator=generator) / 8
            inputs[name].view(INT8)[unused] = 127
            inputs[f"{name}_dequant_scale"] = scale.masked_fill(unused, torch.nan).to(dtype)
        return inputs


def _sized(dtype: torch.dtype, key_dtype: torch.dtype, sparse_count: int, unordered: bool, **sizes: Any) -> Inputs:
    inputs = workloads.quantized_indexer_inputs(workloads.indexer_inputs(**sizes), dtype, key_dtype)
    return inputs | lightning_indexer.selection(sparse_count, unordered)


SAMPLES = Samples(
    sized=_sized,
    typical={**lightning_indexer.SAMPLES.typical, "dtype": "fp16", "key_dtype": "int8"},
    tiny=lightning_indexer.SAMPLES.tiny,
    small={
        "dense": lambda size: Case(lightning_indexer.small_case(size, DENSE), (BF16, FP32, FP32)).inputs(),
        "paged": lambda size: Case(lightning_indexer.small_case(size, PAGED), (BF16, FP16, FP16)).inputs(),
        "compressed": lambda size: Case(lightning_indexer.small_case(size, PAGED, ratio=4)).inputs(),
        "unordered": lambda size: Case(lightning_indexer.small_case(size, PAGED, ordered=False)).inputs(),
    },
    random=lambda dice: Case(
        lightning_indexer.random_case(dice), dice.choice(DTYPE_COLUMNS), dice.one_of(INT8, INT8, FP8)
    ),
    device_integers=lightning_indexer.SAMPLES.device_integers,
)
