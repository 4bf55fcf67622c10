"""The lightning indexer's benchmark, at the shapes of DeepSeek-V3.2 and V4 with a paged cache."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import torch

from ascend_attention import cpu, lightning_indexer
from ascend_attention.bench import indexer_peer
from ascend_attention.bench.harness import (
    Column,
    DisagreementError,
    Row,
    Settings,
    Table,
    levels_from_current,
    time_in_turns,
    time_with_peaks,
    use_threads,
)
from ascend_attention.bench.vendor import Vendor, VendorCall, same_arguments
from ascend_attention.samples.record import FP8, FP32, Inputs
from ascend_attention.workloads import indexer_inputs, quantized_indexer_inputs
from ascend_attention_tools import packages

_HEADS = 64
_HEAD_DIM = 128
_RATIO = 4
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_PEER_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
# Sums in another order swap a rare near-tie at the cut-off; scores rounded to bf16 swap many more.
_MIN_SHARED_PICKS = {torch.float32: 0.999, torch.bfloat16: 0.97}
# Rounds of short calls must be many to outlast a busy spell of the machine.
_SHORT_CALL_FACTOR = 10

_CASE = Column("case", "Case")
_TIME = Column("ms", "ms", "{:.1f}")
_RATE = Column("gflops", "GFLOP/s", "{:.0f}")
_PEAK = Column("peak_gflops", "Peak", "{:.0f}")
_SHARE = Column("share_of_peak", "Of peak", "{:.0%}")


class _Case(NamedTuple):
    name: str
    requests: int
    rows: int
    keys: int
    ratio: int = 1

    def inputs(self, dtype: torch.dtype = torch.bfloat16) -> dict[str, Any]:
        sizes = {"requests": self.requests, "rows": self.rows, "keys": self.keys}
        return indexer_inputs(**sizes, heads=_HEADS, head_dim=_HEAD_DIM, dtype=dtype, cmp_ratio=self.ratio)

    def speed(self, seconds: float, peak_flops: float) -> Row:
        """Counts only the products of queries with the keys they see."""
        visible_keys = self.keys - (self.rows - 1) / 2 / self.ratio
        rate = 2 * _HEADS * _HEAD_DIM * self.requests * self.rows * visible_keys / seconds
        return {
            "ms": seconds * 1e3,
            "gflops": rate / 1e9,
            "peak_gflops": peak_flops / 1e9,
            "share_of_peak": rate / peak_flops,
        }


class _Plan(NamedTuple):
    sparse_count: int
    cases: list[_Case]
    long_context: int
    contexts: list[int]

    def compressed(self) -> "_Plan":
        """As many keys, each of four tokens, and a quarter of the picks."""
        cases = [case._replace(ratio=_RATIO) for case in self.cases]
        return self._replace(sparse_count=self.sparse_count // _RATIO, cases=cases)

    def describe(self) -> str:
        ratio = f", cmp_ratio={self.cases[0].ratio}" if self.cases[0].ratio > 1 else ""
        shapes = "; ".join(f"{case.name} {case.requests} x {case.rows} x {case.keys}" for case in self.cases)
        return f"{_HEADS} heads of {_HEAD_DIM}, k={self.sparse_count}{ratio}. Requests x rows x keys: {shapes}"


FULL = _Plan(
    sparse_count=2048,
    cases=[_Case("prefill", 1, 256, 8192), _Case("decode", 8, 1, 32768)],
    long_context=128 * 1024,
    contexts=[size * 1024 for size in (32, 64, 128, 192, 256, 320)],
)
QUICK = _Plan(
    sparse_count=128,
    cases=[_Case("prefill", 1, 12, 640), _Case("decode", 2, 1, 2048)],
    long_context=4096,
    contexts=[2048, 4096],
)


def measure(settings: Settings) -> Iterator[Table]:
    """Yield each table as soon as it is measured."""
    plan = QUICK if settings.quick else FULL
    for name, each in (("peers", plan), ("compressed", plan.compressed())):
        yield against_peers(name, each, settings.repeats, _ours)
    for section in (_levels, _threads, _contexts):
        yield section(plan, settings.repeats)


def _ours(inputs: dict[str, Any], sparse_count: int) -> torch.Tensor:
    return lightning_indexer(**inputs, sparse_count=sparse_count)[0]


def shared_picks(ours: torch.Tensor, peers: torch.Tensor) -> float:
    """The share of the peer's picks that are ours too."""
    pairs = zip(peers.flatten(0, -2), ours.flatten(0, -2), strict=True)
    return sum(int(torch.isin(peer_row, our_row).sum()) for peer_row, our_row in pairs) / peers.numel()


def _check_picks(what: str, ours: torch.Tensor, peers: torch.Tensor, peer_dtype: torch.dtype) -> float:
    """Gives `shared_picks`, and raises if rounding cannot explain it."""
    shared = shared_picks(ours, peers)
    if shared < _MIN_SHARED_PICKS[peer_dtype]:
        raise DisagreementError(f"{what}: ours and PyTorch in {peer_dtype} share only {shared:.2%} of their picks")
    return shared


def against_peers(
    table: str, plan: _Plan, repeats: int, indexer: Callable[[Inputs, int], torch.Tensor], *, in_fp8: bool = False
) -> Table:
    """Times `indexer`, which takes the inputs and k, beside PyTorch at its best."""
    rows: list[Row] = []
    for case in plan.cases:
        inputs = quantized_indexer_inputs(case.inputs(), FP32, FP8) if in_fp8 else case.inputs()
        ours = partial(indexer, inputs, plan.sparse_count)
        candidates: dict[tuple[str, int], Callable[[], object]] = {}
        row: Row = {"case": case.name}
        for name, dtype in _PEER_DTYPES.items():
            for i, chunking in enumerate(indexer_peer.best_chunkings(inputs, plan.sparse_count, dtype, repeats)):
                peer = partial(indexer_peer.indexer, inputs, plan.sparse_count, dtype, chunking)
                row[f"torch_{name}_shared_picks"] = _check_picks(case.name, ours(), peer(), dtype)
                candidates[name, i] = peer
            candidates["ours", len(candidates)] = ours  # Once per peer, so that all three get as many tries.

        times, peaks = time_with_peaks(candidates, repeats, [(cpu.simd_level(), torch.bfloat16)])
        best = {name: min(time for (other, _), time in times.items() if other == name) for name, _ in times}
        row |= {f"torch_{name}_ms": best[name] * 1e3 for name in _PEER_DTYPES}
        row["speedup"] = min(best[name] for name in _PEER_DTYPES) / best["ours"]
        rows.append(row | case.speed(best["ours"], max(peaks.values())))

    columns = [
        _CASE,
        *(Column(f"torch_{name}_ms", f"torch {name} ms", "{:.1f}") for name in _PEER_DTYPES),
        _TIME._replace(heading="Ours ms"),
        Column("speedup", "vs faster peer", "{:.2f}x"),
        _SHARE,
        *(Column(f"torch_{name}_shared_picks", f"Picks as {name}", "{:.2%}") for name in _PEER_DTYPES),
    ]
    return Table(table, f"{'fp8' if in_fp8 else 'bf16'}, {plan.describe()}", columns, rows)


def _levels(plan: _Plan, repeats: int) -> Table:
    levels = levels_from_current()

    def run_at(level: str, inputs: dict[str, Any]) -> torch.Tensor:
        with cpu.use_simd(level):
            return _ours(inputs, plan.sparse_count)

    candidates = {}
    for case, name in product(plan.cases, _DTYPES):
        inputs = case.inputs(_DTYPES[name])
        expected = indexer_peer.indexer(inputs, plan.sparse_count, torch.float32, indexer_peer.Chunking(8, 1024))
        for level in levels:
            _check_picks(f"{case.name}, {name}, {level}", run_at(level, inputs), expected, torch.float32)
            candidates[case, name, level] = partial(run_at, level, inputs)

    times, peaks = time_with_peaks(candidates, repeats, product(levels, _DTYPES.values()))
    rows: list[Row] = [
        {"case": case.name, "dtype": name, "simd": level, **case.speed(seconds, peaks[level, _DTYPES[name]])}
        for (case, name, level), seconds in times.items()
    ]
    columns = [_CASE, Column("dtype", "dtype"), Column("simd", "SIMD"), _TIME, _RATE, _PEAK, _SHARE]
    return Table("levels", "The same cases by dtype and SIMD level", columns, rows)


def _threads(plan: _Plan, repeats: int) -> Table:
    inputs = _Case("decode", 1, 1, plan.long_context).inputs()

    def run_on(threads: int) -> torch.Tensor:
        with use_threads(threads):
            return _ours(inputs, plan.sparse_count)

    counts = sorted({1, 2, torch.get_num_threads()})
    for threads in counts[1:]:
        if not torch.equal(run_on(threads), run_on(1)):
            raise DisagreementError(f"one thread and {threads} threads pick different keys")
    times = time_in_turns({threads: partial(run_on, threads) for threads in counts}, repeats * _SHORT_CALL_FACTOR)
    rows: list[Row] = [
        {"threads": threads, "ms": seconds * 1e3, "speedup": times[1] / seconds} for threads, seconds in times.items()
    ]
    columns = [Column("threads", "Threads"), _TIME, Column("speedup", "vs one thread", "{:.2f}x")]
    return Table("threads", f"One decode row over {plan.long_context} keys", columns, rows)


def _contexts(plan: _Plan, repeats: int) -> Table:
    calls = {keys: partial(_ours, _Case("decode", 1, 1, keys).inputs(), plan.sparse_count) for keys in plan.contexts}
    rows: list[Row] = []
    for keys, seconds in time_in_turns(calls, repeats * _SHORT_CALL_FACTOR).items():
        with cpu.record_scratch() as scratch:
            calls[keys]()
        rows.append(
            {"keys": keys, "ms": seconds * 1e3, "ns_per_key": seconds * 1e9 / keys, "scratch_bytes": scratch[0]}
        )
    columns = [
        Column("keys", "Keys"),
        _TIME,
        Column("ns_per_key", "ns per key", "{:.1f}"),
        Column("scratch_bytes", "Scratch bytes", "{:,}"),
    ]
    return Table("contexts", "One decode row as the context grows", columns, rows)


def _vendor_call(peer: Any, arguments: Inputs) -> VendorCall:
    if (package := packages.our_package()) and packages.offers(package, "LightningIndexer"):
        raise RuntimeError(f"{package} is installed into the toolkit and hides it: install with --install-path")
    return same_arguments(peer, arguments)


VENDOR = Vendor("npu_lightning_indexer", _vendor_call)
