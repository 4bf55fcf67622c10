"""The benchmark of int8 attention, against PyTorch's fused attention on the same values in fp32 and bf16."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention

from ascend_attention import cpu, int8_attention, quantize
from ascend_attention.bench.harness import Column, Row, Settings, Table, time_in_turns
from ascend_attention.bench.int8_tables import TIME, Call, Contest, against_peers, by_level, relative_error
from ascend_attention.bench.vendor import Vendor, VendorCall
from ascend_attention.samples.record import Inputs
from ascend_attention.workloads import attention_inputs, scattered_picks, with_channel_scales, with_float_query

_PEER_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
_TOLERANCE, _PEER_TOLERANCE = 0.01, 0.05
_SPARSE_SHAPE = {"requests": 1, "rows": 1, "heads": 32, "key_heads": 2, "head_dim": 128}


def _with_a_sink(inputs: Inputs) -> Inputs:
    """The first key gets a logit of 8 in every row, which is most of the attention, and has a small value."""
    width = inputs["query"].shape[-1]
    query, key = (inputs[name] * inputs[f"{name}_scale"][..., None] for name in ("query", "key"))
    query[..., 0], key[..., 0], key[:, 0] = 4, 0, 0
    key[:, 0, :, 0] = 2 * width**0.5
    inputs["query"], inputs["query_scale"] = quantize(query)
    inputs["key"], inputs["key_scale"] = quantize(key)
    inputs["value_scale"][:, 0] *= 0.02
    return inputs


def _static(inputs: Inputs) -> Inputs:
    return with_channel_scales(with_float_query(inputs, torch.bfloat16))


class _Case(NamedTuple):
    name: str
    rows: int  # 1, or as many as keys.
    keys: int
    heads: int
    head_dim: int
    form: Callable[[Inputs], Inputs] = dict

    def __str__(self) -> str:
        return f"{self.name} {self.rows} x {self.keys}, {self.heads} heads of {self.head_dim}"


class _Plan(NamedTuple):
    cases: list[_Case]
    contexts: list[int]
    sparse_counts: list[int]


def _cases(prefill: _Case, decode: _Case) -> list[_Case]:
    forms: dict[str, Callable[[Inputs], Inputs]] = {
        "": dict,
        " with a sink": _with_a_sink,
        " with static scales": _static,
    }
    return [case._replace(name=case.name + name, form=forms[name]) for name in forms for case in (prefill, decode)]


_FULL = _Plan(
    _cases(_Case("prefill", 1024, 1024, 12, 64), _Case("decode", 1, 4096, 32, 128)),
    [16384, 65536, 262144],
    [2048, 8192],
)
_QUICK = _Plan(_cases(_Case("prefill", 96, 96, 2, 64), _Case("decode", 1, 512, 4, 128)), [512, 2048], [64, 256])


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    plan = _QUICK if settings.quick else _FULL
    contests = [_contest(case) for case in plan.cases]
    title = f"int8_attention, causal. Rows x keys: {'; '.join(map(str, plan.cases[:2]))}"
    yield against_peers(title, contests, settings.repeats)
    yield by_level(contests[:2], settings.repeats)
    yield _sparse(plan, settings.repeats)


def _ours(inputs: dict[str, Any], **options: Any) -> torch.Tensor:
    out = int8_attention(**inputs, **options, causal=True)
    assert isinstance(out, torch.Tensor)
    return out


def _floats(inputs: dict[str, Any], name: str, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Heads first and contiguous, which is PyTorch's best layout."""
    values: torch.Tensor = inputs[name] * inputs.get(f"{name}_channel_scale", 1.0)
    if (scales := inputs[f"{name}_scale"]) is not None:
        values *= scales[..., None]
    return values.transpose(1, 2).to(dtype).contiguous()


def _peer(inputs: dict[str, Any], dtype: torch.dtype) -> Call:
    query, key, value = (_floats(inputs, name, dtype) for name in ("query", "key", "value"))
    return lambda: scaled_dot_product_attention(query, key, value, is_causal=query.shape[2] > 1).transpose(1, 2)


def _contest(case: _Case) -> Contest:
    inputs = attention_inputs(
        requests=1, rows=case.rows, keys=case.keys, heads=case.heads, key_heads=case.heads, head_dim=case.head_dim
    )
    inputs = case.form(inputs)
    peers = {name: [_peer(inputs, dtype)] for name, dtype in _PEER_DTYPES.items()}
    visible_keys = case.keys - (case.rows - 1) / 2
    return Contest(
        case.name,
        partial(_ours, inputs),
        peers,
        expected=peers["fp32"][0](),
        tolerance=_TOLERANCE,
        peer_tolerance=_PEER_TOLERANCE,
        operations=4 * case.rows * visible_keys * case.heads * case.head_dim,
        bytes_read=sum(tensor.nbytes for tensor in inputs.values() if tensor is not None),
    )


def _attend_to_picks(inputs: dict[str, Any], picks: torch.Tensor) -> torch.Tensor:
    """Float attention of a single row over its picks [1, 1, N2, k]."""
    index = picks[0, 0].T.long(), torch.arange(picks.shape[2])
    picked = {name: tensor if "query" in name else tensor[0][index][None] for name, tensor in inputs.items()}
    query, key, value = (_floats(picked, name) for name in ("query", "key", "value"))
    return scaled_dot_product_attention(query, key, value, enable_gqa=True).transpose(1, 2)


def _sparse(plan: _Plan, repeats: int) -> Table:
    calls: dict[tuple[int, int], Callable[[], object]] = {}
    for keys in plan.contexts:
        inputs = attention_inputs(**_SPARSE_SHAPE, keys=keys)
        for count in plan.sparse_counts:
            picks = scattered_picks((1, 1, _SPARSE_SHAPE["key_heads"]), keys, count)
            call = partial(_ours, inputs, sparse_indices=picks)
            relative_error(f"k={count} of {keys} keys: ours", call(), _attend_to_picks(inputs, picks), _TOLERANCE)
            calls[keys, count] = call
        calls[keys, keys] = partial(_ours, inputs)

    times = time_in_turns(calls, repeats)
    rows: list[Row] = []
    for keys in plan.contexts:
        with cpu.record_scratch() as scratch:
            calls[keys, keys]()
        sparse = {f"k{count}_ms": times[keys, count] * 1e3 for count in plan.sparse_counts}
        rows.append({"keys": keys, **sparse, "ms": times[keys, keys] * 1e3, "scratch_bytes": scratch[0]})
    columns = [
        Column("keys", "Keys"),
        *(Column(f"k{count}_ms", f"k={count} ms", "{:.2f}") for count in plan.sparse_counts),
        TIME._replace(heading="All keys ms"),
        Column("scratch_bytes", "Scratch bytes", "{:,}"),
    ]
    title = "One decode row over k scattered keys, {heads} heads of {head_dim} on {key_heads} key heads"
    return Table("sparse", title.format(**_SPARSE_SHAPE), columns, rows)


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    query, key, value = (
        (arguments[name] * arguments[f"{name}_scale"][..., None]).half().to("npu") for name in ("query", "key", "value")
    )
    heads = {"num_heads": query.shape[2], "num_key_value_heads": key.shape[2]}
    return partial(peer, query, key, value, scale=query.shape[3] ** -0.5, input_layout="BSND", **heads)


VENDOR = Vendor("npu_fused_infer_attention_score", _vendor_call)
