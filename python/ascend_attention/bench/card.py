"""`ascend-attention bench --device npu`: our kernels on a card, beside the vendor's operators."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ascend_attention._torch.registration import OPERATORS
from ascend_attention.bench import card_peers
from ascend_attention.bench.card_timing import cases, microseconds
from ascend_attention.bench.harness import Column, Row, Settings, Table
from ascend_attention.bench.mirror import Mirror, require_card
from ascend_attention.samples import SAMPLES
from ascend_attention_tools import packages
from ascend_attention_tools.simulate import is_simulated

_COLUMNS = [
    Column("case", "Case"),
    Column("us", "Ours, us", "{:,.1f}"),
    Column("vendor_us", "Vendor's, us", "{:,.1f}"),
    Column("speedup", "vs vendor", "{:.2f}x"),
]


def _installed() -> list[str]:
    """The operators that the package was built with. Without a package all of them, so that the first says so."""
    ours = packages.our_package()
    types = {each.public_name: each.cann_type for each in OPERATORS.values()}
    return [name for name in SAMPLES if ours is None or packages.offers(ours, types[name])]


def _our_rows(name: str, settings: Settings) -> list[Row]:
    return [
        {"case": label, "us": microseconds(partial(overload, **Mirror(arguments).arguments), settings)}
        for label, overload, arguments in cases(name, settings.quick)
    ]


def _render(name: str, rows: list[Row]) -> str:
    peer = rows[0].get("vendor")
    title = f"{name}, beside torch_npu.{peer}" if peer else f"{name}, not compared with an operator of the vendor's"
    columns = [column for column in _COLUMNS if all(column.key in row for row in rows)]
    reasons = dict.fromkeys(
        f"\n\nThe vendor's did not run: {row['vendor_error']}" for row in rows if "vendor_error" in row
    )
    return Table(name, title, columns, rows).render() + "".join(reasons)


def run(asked: Sequence[str] | None, settings: Settings, as_json: bool) -> int:
    if layers := [name for name in asked or () if name not in SAMPLES]:
        raise ValueError(f"--op is {layers[0]}; allowed with --device npu: {', '.join(SAMPLES)}")
    npu = require_card()
    results = {name: _our_rows(name, settings) for name in dict.fromkeys(asked or _installed())}
    npu.empty_cache()
    for name, times in card_peers.measure(list(results), settings).items():
        for row, time in zip(results[name], times, strict=True):
            row["vendor"] = card_peers.PEERS[name].function
            if isinstance(time, str):
                row["vendor_error"] = time
            elif time == 0 and is_simulated():
                row["vendor_error"] = "the simulated card has no model of its time"
            else:
                row.update(vendor_us=time, speedup=time / float(row["us"]))
    setup: dict[str, Any] = {
        "times": "modelled" if is_simulated() else "measured",
        "chip": npu.get_device_name(),
        "torch": torch.__version__,
        **settings._asdict(),
    }
    if as_json:
        print(json.dumps({**setup, "results": {name: {"peers": rows} for name, rows in results.items()}}, indent=2))
    else:
        where = "Modelled on a simulated" if is_simulated() else "Measured on"
        print("{} {chip}: graph replay, torch {torch}, fastest of {repeats}".format(where, **setup))
        print("".join(f"\n{_render(name, rows)}\n" for name, rows in results.items()), end="")
    return 0
