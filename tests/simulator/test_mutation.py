"""Drops each synchronisation site of the indexers in turn; the simulator must object.

One copy of each kernel is built in which every site asks an environment variable whether it is the one to go.
"""

import re
import shutil
from itertools import product

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.compare import quant_indexer_mismatch
from backends import ROOT, assert_same
from indexer_cases import PAGED, Case, QuantCase

# A whole statement on its own line. The wrappers count both inside and wherever they are called.
SITE = re.compile(
    r"^(?P<indent> +)(?P<statement>(?:AscendC::(?:SetFlag|WaitFlag|PipeBarrier|CrossCore\w+Flag|SyncAll)"
    r"|order_pipes|vector_barrier|meet_vector_cores|[\w\[\]]+\.(?:end_fill|end_use|begin_use|begin_fill|drain|end_right|finish))\b.*;)$"
)
ANY_SYNC = re.compile(r"(?<!void )\b(?:\w*Flag|PipeBarrier|SyncAll|order_pipes|vector_barrier)\s*[<(]")
PIPELINE = re.compile(r"AscendC::(?:Set|Wait)Flag<(kFilled|kEmptied)>")
CUBE_EVENTS = ["MTE2_MTE1", "MTE1_MTE2", "MTE1_M", "M_MTE1", "M_FIX", "FIX_M"]
SWITCH = """#include <cstdlib>
#include <string>
inline bool dropped(const std::string& site) { return site == std::getenv("DROPPED_SITE"); }
"""


def with_includes(file):
    headers = [(file.parent / name).resolve() for name in re.findall(r'#include "(.*)"', file.read_text())]
    return {file}.union(*(with_includes(header) for header in headers if header.exists()))


ENTRIES = [ROOT / f"op_kernel/{name}/{name}.cpp" for name in ("lightning_indexer", "int8_lightning_indexer")]
FLOAT_FILES = with_includes(ENTRIES[0])
FILES_OF_950 = {file for file in FLOAT_FILES if file.name.startswith("direct_")}
INT8_FILES = set(ENTRIES[1].parent.iterdir())


def kernel_lines(files=FLOAT_FILES | INT8_FILES):
    for file in sorted(files):
        for number, line in enumerate(file.read_text().splitlines(), start=1):
            yield file, number, line


def site_name(file, number):
    return f"{file.parent.name}/{file.name}:{number}"


def sites(files):
    # The barrier on the cube's own pipe is for products that accumulate, and the indexers have none.
    lines = kernel_lines(files)
    return [site_name(file, number) for file, number, line in lines if SITE.match(line) and "PIPE_M>" not in line]


SITES = sites(FLOAT_FILES)
SITES_OF_950 = sites(FILES_OF_950)
INT8_SITES = sites(INT8_FILES)
# Dropping a lone set or wait is easy to see, so each direction of each pipeline is also dropped whole.
DIRECTIONS = [*CUBE_EVENTS, "MTE2_V", "V_MTE2", "ring filled", "ring emptied"]

# Between them, these reach every path: many steps on one core, rows split in pieces, a lone row, and tiny blocks.
RUNS = [
    (Case([(9, 2700), (2, 0), (6, 900)], 70, PAGED, group=12, spare_rows=1, options={"pre_tokens": 1900}), 1),
    (Case([(2, 11000), (1, 700)], 2100, group=2, width=16), 2),
    (Case([(4, 11000)], 2100, group=2, width=16), 1),
    # Its one weight is negative, so the best scores tie at 0 and the merge takes them all from one piece.
    (Case([(1, 5000)], 1100, group=1, width=16, seed=2), 1),
    (Case([(1, 20)] * 6, 33, group=1, width=16, options={"return_value": False}), 1),
]
INT8_RUNS = [
    QuantCase(Case([(1, 1100)], 8192, key_heads=2, width=16)),
    QuantCase(Case([(5, 1300), (2, 513)], 1100, PAGED, key_heads=2)),
    QuantCase(Case([(1, 20)] * 24, 8, width=16)),
]


def guard(file, number, line):
    if not (site := SITE.match(line)):
        return line
    names = [f'"{site_name(file, number)}"']
    if direction := PIPELINE.search(line):
        names.append(f"event_name({direction[1]})")
    if "CrossCore" in line and "kMode" in line and file.name == "pipeline.h":
        names.append('"ring emptied"' if "kMaxDepth" in line else '"ring filled"')
    return f"{site['indent']}if ({' && '.join(f'!dropped({name})' for name in names)}) {site['statement']}"


@pytest.fixture(scope="module")
def operators(tmp_path_factory, build_cache):
    folder = tmp_path_factory.mktemp("mutant")
    for part in ("op_def", "op_host", "op_kernel"):
        shutil.copytree(ROOT / part, folder / part)
    for source in folder.rglob("*.cpp"):  # The other operators would double the time to compile.
        if not re.search("indexer|/common/", str(source.relative_to(folder))):
            source.unlink()
    rewritten = {}
    for file, number, line in kernel_lines():
        rewritten.setdefault(folder / file.relative_to(ROOT), []).append(guard(file, number, line))
    for file, lines in rewritten.items():
        file.write_text("\n".join(lines))
    names = "".join(f'if (event == AscendC::HardEvent::{name}) return "{name}";\n' for name in DIRECTIONS[:-2])
    switch = f'{SWITCH}inline const char* event_name(AscendC::HardEvent event) {{{names}return "?";}}\n'
    for entry in ENTRIES:
        copy = folder / entry.relative_to(ROOT)
        copy.write_text(switch + copy.read_text())
    return aa.build_operators(folder, cache=build_cache)


def run_all(operators, socs=("ascend910b", "ascend950")):
    for soc, (case, cores) in product(socs, RUNS):
        inputs = case.inputs()
        inputs["return_values"] = inputs.pop("return_value")
        with aa.simulate(soc, auto_sync=False, figures={"cube_cores": cores}):
            outputs = operators["LightningIndexer"](**inputs)
        for actual, expected in zip(outputs, case.expected, strict=True):
            assert_same(actual, expected)


def run_950(operators):
    run_all(operators, ["ascend950"])


def run_int8(operators):
    for case in INT8_RUNS:
        inputs = case.inputs()
        for name in ("weights", "query_dequant_scale"):  # So that every band is used.
            inputs[name][..., :3] = torch.tensor([2.0**-24, 1, 2.0**15])
        with aa.simulate("ascend910b", auto_sync=False, figures={"cube_cores": 1}):
            assert quant_indexer_mismatch(operators["Int8LightningIndexer"](**inputs), inputs) is None


def test_no_site_escapes_the_pattern():
    assert len(SITES) > 50
    # The simulator counts each core's signals apart, so it cannot tell if one comes a meeting early.
    lines = [line for _, _, line in kernel_lines() if "kWaitHoldsOnePipe" not in line]
    assert [line for line in lines if ANY_SYNC.search(line) and not SITE.match(line)] == []


def test_with_every_site_the_kernel_is_clean(operators, monkeypatch):
    monkeypatch.setenv("DROPPED_SITE", "none")
    run_all(operators)
    run_int8(operators)


@pytest.mark.parametrize("site", SITES + DIRECTIONS + INT8_SITES)
def test_dropping_a_site_is_noticed(site, operators, monkeypatch):
    monkeypatch.setenv("DROPPED_SITE", site)
    run = run_int8 if site in INT8_SITES else run_950 if site in SITES_OF_950 else run_all
    with pytest.raises(aa.SimulatorError) as raised:
        run(operators)
    assert raised.value.kind in ("race", "deadlock", "flag", "unfinished")
