"""What each rank of a test's process group checks. `serve` runs the checks that the parent names."""

import inspect
import os
import re
import traceback
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
import torch
import torch.distributed as dist

import ascend_attention as aa
from ascend_attention import distributed
from ascend_attention.distributed import Shard
from ascend_attention.reference.sequences import request_rows
from ascend_attention.samples.batches import LAYOUT_PAIRS, PAGED, Pages, pack
from ops.int8_attention import cases as attention_cases
from ops.kv_quant_sparse_flash_attention import cases as packed_cases
from ops.lightning_indexer import cases as indexer_cases
from ops.quant_lightning_indexer.cases import FP8_CASES, QUANT_CASES, QuantCase
from ops.sparse_flash_attention import cases as sparse_cases
from support.backends import ROOT, assert_same

SHARDED = ("key", "value", "key_rope", "key_scale", "value_scale")
# Rank 0 alone has keys, or no rank has.
FEW_KEYS = [(1, 1), (3, 1), (2, 0)]
EVERY_REMAINDER = [(rows, keys) for rows in (1, 2, 3, 4, 5, 9) for keys in (2, 8, 9, 10, 11)]


def sharded(inputs, shard):
    """A single-process call's arguments, with the caches cut down to one shard."""
    layout, local = inputs["layout_kv"], {}
    for name in SHARDED:
        if not isinstance(inputs.get(name), torch.Tensor):
            continue
        whole = request_rows(inputs[name], layout, inputs["actual_seq_lengths_kv"], inputs.get("block_table"))
        requests = [rows[shard.rank :: shard.size] for rows in whole]
        if layout == "PA_BSND":
            pages = Pages(list(map(len, requests)), 16, torch.Generator().manual_seed(shard.rank))
            local[name], local["block_table"] = pages.cache(requests), pages.table
        else:
            local[name] = pack(requests, layout, 0)
    return inputs | local


def assert_same_on_every_rank(tensor, group=None):
    first = tensor.clone()
    dist.broadcast(first, group_src=0, group=group)
    assert_same(tensor, first)


def check_indexer(case, gaussian=False):
    inputs = case.inputs(gaussian)
    if isinstance(case, QuantCase):
        assert_same(distributed.quant_lightning_indexer(**inputs), aa.quant_lightning_indexer(**inputs))
    else:
        for pair in zip(distributed.lightning_indexer(**inputs), aa.lightning_indexer(**inputs), strict=True):
            assert_same(*pair)


def check_sparse(case, group=None):
    inputs = case.inputs()
    actual = distributed.sparse_flash_attention(**sharded(inputs, Shard.of(group)), group=group)
    expected = aa.sparse_flash_attention(**inputs)
    step = torch.finfo(case.dtype).eps  # Values reach 4, and each shard's result is rounded before the merge.
    torch.testing.assert_close(actual[0], expected[0], atol=2 * step, rtol=step)
    torch.testing.assert_close(actual[1:], expected[1:], atol=1e-4, rtol=1e-4)
    assert_same_on_every_rank(actual[0], group)


def check_packed(case):
    inputs = case.inputs()
    actual = distributed.kv_quant_sparse_flash_attention(**sharded(inputs, Shard.of()))
    expected = aa.kv_quant_sparse_flash_attention(**inputs)
    # The outlier channel reaches 80.
    torch.testing.assert_close(actual[0], expected[0], atol=0.25, rtol=2**-7)
    assert (actual[0] - expected[0]).float().norm() < 2**-7 * expected[0].float().norm()
    torch.testing.assert_close(actual[1:], expected[1:], atol=1e-4, rtol=1e-4)


def check_int8(case):
    case.check(lambda **inputs: distributed.int8_attention(**sharded(inputs, Shard.of())))


def check_in_subgroups():
    groups = [dist.new_group(ranks) for ranks in ([0], list(range(1, dist.get_world_size())))]
    own = min(dist.get_rank(), 1)
    check_sparse(sparse_cases.CASES["TND with TND"], groups[own])
    with pytest.raises(ValueError, match="group does not hold this process"):
        Shard.of(groups[1 - own])


def check_on_the_simulator():
    with aa.simulate() as run:
        check_indexer(indexer_cases.Case([(9, 200)], 16, PAGED), gaussian=True)
        check_sparse(sparse_cases.Case([(2, 90), *FEW_KEYS], PAGED))
        check_int8(attention_cases.Case([(5, 70), *FEW_KEYS], causal=True))
    assert len(run.launches) == 5 + dist.get_world_size()


def check_that_one_ranks_error_reaches_all():
    case = sparse_cases.Case([(2, 90)], PAGED)
    inputs, is_at_fault = sharded(case.inputs(), Shard.of()), dist.get_rank() == 1
    if is_at_fault:
        inputs["block_table"][0, 0] = 99
    error, message = (ValueError, "block_table is 99") if is_at_fault else (RuntimeError, "failed on rank 1")
    with pytest.raises(error, match=message):
        distributed.sparse_flash_attention(**inputs)
    check_sparse(case)


def _calls(rows=2):
    """A good call of each function."""
    shard, lengths = Shard.of(), [(rows, 90)]
    indexer = indexer_cases.Case(lengths, 4)
    return {
        distributed.sparse_flash_attention: sharded(sparse_cases.Case(lengths, sinks=True).inputs(), shard),
        distributed.int8_attention: sharded(attention_cases.Case(lengths, k=5).inputs(), shard),
        distributed.lightning_indexer: indexer.inputs(),
        distributed.quant_lightning_indexer: QuantCase(indexer).inputs(),
    }


def check_that_any_bad_argument_of_one_rank_reaches_all():
    error, message = ((TypeError, ValueError), None) if dist.get_rank() == 1 else (RuntimeError, "failed on rank 1")
    for function, good in _calls().items():
        keywords = inspect.signature(function).parameters.keys() - {"group", "options"}
        wrong = [good | {name: object()} for name in sorted({*good, *keywords, "by_row", "no_such_argument"})]
        wrong += [good | {"query": each} for each in (None, good["query"].to("meta"), good["query"].flatten())]
        wrong += [{name: each for name, each in good.items() if name != "key"}]
        for bad in wrong:
            with pytest.raises(error, match=message):
                function(**bad if dist.get_rank() == 1 else good)
        function(**good)


def check_that_ranks_which_disagree_are_told():
    calls = _calls()
    sparse, int8, indexer, quant_indexer = calls
    for function, other, message in [
        *((each, inputs, r"query's rows is \[1, 2\] on rank 0 and \[1, 3\] on") for each, inputs in _calls(3).items()),
        *((each, {"actual_seq_lengths_query": [1]}, r"each request's rows is \[2\] on rank 0") for each in calls),
        (indexer, {"sparse_count": 5}, "sparse_count is 4 on rank 0 and 5 on rank 1"),
        (quant_indexer, {"sparse_count": 5}, "sparse_count is 4 on rank 0 and 5 on rank 1"),
        (indexer, {"return_value": False}, "return_value is True"),
        (indexer, {"actual_seq_lengths_key": [80]}, "each request's keys"),
        (indexer, {"pre_tokens": 3}, "pre_tokens is"),
        (indexer, {"ordered": False}, "ordered is True on rank 0 and False on rank 1"),
        (indexer, {"cmp_ratio": 2}, "cmp_ratio is 1 on rank 0 and 2 on rank 1"),
        (sparse, {"sinks": None}, "sinks is"),
        (sparse, {"scale_value": 7.0}, "scale_value is"),
        (int8, {"causal": True}, "causal is False"),
        (int8, {"sparse_indices": None}, "the shape of sparse_indices"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(**calls[function] | (other if dist.get_rank() == 1 else {}))
    with pytest.raises(ValueError, match="the function is lightning_indexer on rank 0 and int8_attention on rank 1"):
        (function := int8 if dist.get_rank() == 1 else indexer)(**calls[function])
    # Another spelling is no disagreement.
    indexer(**calls[indexer] | ({"actual_seq_lengths_key": [90], "sparse_mode": 3} if dist.get_rank() == 1 else {}))


def check_refusals():
    for name in ("compressor", "sparse_attn_sharedkv"):
        with pytest.raises(AttributeError, match=f"aa.{name} reads neighbouring tokens"):
            getattr(distributed, name)
    shard, picks = Shard.of(), torch.full((1, 2, 1, 4), 90)
    sparse = partial(distributed.sparse_flash_attention, **sharded(sparse_cases.Case([(2, 90)]).inputs(), shard))
    int8 = partial(distributed.int8_attention, **sharded(attention_cases.Case([(2, 90)]).inputs(), shard))
    indexer = partial(distributed.lightning_indexer, **indexer_cases.Case([(2, 90)], 4).inputs())
    for call, change, message in [
        (sparse, {"actual_seq_lengths_kv": None}, "actual_seq_lengths_kv is None"),
        (sparse, {"actual_seq_lengths_kv": [-1]}, "actual_seq_lengths_kv is -1"),
        (sparse, {"actual_seq_lengths_kv": [90, 90]}, "actual_seq_lengths_kv has shape"),
        (sparse, {"sparse_indices": picks}, "sparse_indices holds 90"),
        (sparse, {"sparse_indices": picks - 92}, "sparse_indices holds -2"),
        (sparse, {"sparse_indices": picks[:, :1]}, "sparse_indices has shape"),
        (sparse, {"sparse_indices": picks.float()}, "sparse_indices has dtype"),
        (sparse, {"sparse_block_size": 3}, "sparse_block_size is 3"),
        (sparse, {"sparse_mode": 1}, "sparse_mode is 1"),
        (sparse, {"pre_tokens": -1}, "pre_tokens is -1"),
        (sparse, {"sinks": torch.zeros(1)}, "sinks is"),
        (int8, {"probs": "global"}, "probs is 'global'"),
        (int8, {"out_dtype": torch.int8}, "output_scale is None"),
        (int8, {"attn_mask": torch.zeros(89)}, "attn_mask has 89 keys"),
        (int8, {"layout_query": "TND"}, "query has 4 axes"),
        (indexer, {"actual_seq_lengths_query": [3]}, "actual_seq_lengths_query is 3"),
        (indexer, {"cmp_ratio": 4, "actual_seq_lengths_key": None}, "cmp_ratio 4 needs it"),
        (indexer, {"cmp_ratio": 0}, "cmp_ratio is 0"),
        (indexer, {"weights": torch.zeros(1, 3, 4)}, "weights has shape"),
        (indexer, {"sparse_mode": 0, "next_tokens": 3}, "next_tokens is 3"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call(**change)


def check_without_lengths():
    inputs = indexer_cases.Case([(11, 70), (11, 70)], 16).inputs()
    tensors = [inputs[name] for name in ("query", "key", "weights")]
    assert_same(distributed.lightning_indexer(*tensors)[0], aa.lightning_indexer(*tensors)[0])


def check_the_manual():
    page = (ROOT / "docs/guide/distributed.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(re.sub(r"dist\.\w+_process_group.*", "", example), {})


def _chosen(cases, pattern):
    return {name: case for name, case in cases.items() if re.search(pattern, name)}


def _in_every_layout(case, **lengths):
    return {
        f"{name}, {q} with {k}": replace(case, lengths=each, layouts=(q, k))
        for name, each in (lengths | {"few keys": FEW_KEYS, "no rows": [(0, 5)]}).items()
        for q, k in LAYOUT_PAIRS
    }


_INDEXER = "ND with|^ratio 4|from the start|many req|visible|^causal|grouped|no values"
_causal = attention_cases.Case([], causal=True)
_TABLES = {
    "indexer": (check_indexer, _chosen(indexer_cases.CASES, _INDEXER)),
    "int8 indexer": (check_indexer, _chosen(QUANT_CASES, _INDEXER)),
    "fp8 indexer": (check_indexer, _chosen(FP8_CASES, "ND with|V4")),
    "near-ties": (
        partial(check_indexer, gaussian=True),
        _in_every_layout(indexer_cases.Case([], 64), ragged=[(37, 900), *EVERY_REMAINDER]),
    ),
    "sparse": (
        check_sparse,
        _chosen(sparse_cases.CASES, "ND with|blocks|window|covers|more queries|sinks|no statistics")
        | _in_every_layout(sparse_cases.Case([], sinks=True)),
    ),
    "packed": (check_packed, _chosen(packed_cases.CASES | packed_cases.FP8_CASES, "ND with|window|fp8$")),
    "int8": (
        check_int8,
        _chosen(attention_cases.CASES, "^(?!global).*(ND with|mask|sparse|out$|no lse|only|more queries|channels)")
        | _in_every_layout(_causal, remainders=EVERY_REMAINDER),
    ),
    "int8 masked": (
        check_int8,
        _in_every_layout(replace(_causal, mask=(torch.float32, "BHSK")), remainders=EVERY_REMAINDER[::2]),
    ),
}
CHECKS = {
    f"{table}: {name}": partial(check, case)
    for table, (check, cases) in _TABLES.items()
    for name, case in cases.items()
} | {
    check.__name__: check
    for check in (
        check_in_subgroups,
        check_on_the_simulator,
        check_that_one_ranks_error_reaches_all,
        check_that_any_bad_argument_of_one_rank_reaches_all,
        check_that_ranks_which_disagree_are_told,
        check_refusals,
        check_without_lengths,
        check_the_manual,
    )
}


def serve(rank, size, store, parent):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo", init_method=f"file://{store}", rank=rank, world_size=size, timeout=timedelta(seconds=120)
    )
    while True:
        name = parent.recv()
        try:
            CHECKS[name]()
            parent.send(None)
        except BaseException:  # pytest's failures are no Exception.
            parent.send(f"rank {rank}: {traceback.format_exc()}")
