"""Drops each synchronisation site of the indexer in turn; the simulator must object.

One copy of the kernel is built in which every site asks an environment variable whether it is the one to go.
"""

import re
import shutil

import pytest

import ascend_attention as aa
from backends import ROOT, assert_same
from indexer_cases import PAGED, Case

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


def kernel_lines():
    for file in sorted(with_includes(ROOT / "op_kernel/lightning_indexer/lightning_indexer.cpp")):
        for number, line in enumerate(file.read_text().splitlines(), start=1):
            yield file, number, line


# The barrier on the cube's own pipe is for products that accumulate, and the indexer has none.
SITES = [f"{file.name}:{number}" for file, number, line in kernel_lines() if SITE.match(line) and "PIPE_M>" not in line]
# Dropping a lone set or wait is easy to see, so each direction of each pipeline is also dropped whole.
DIRECTIONS = [*CUBE_EVENTS, "MTE2_V", "V_MTE2", "ring filled", "ring emptied"]

# Between them, these reach every path: many steps on one core, rows split in pieces, and tiny blocks.
RUNS = [
    (Case([(9, 2700), (2, 0), (6, 900)], 70, PAGED, group=12, spare_rows=1, options={"pre_tokens": 1900}), 1),
    (Case([(2, 11000), (1, 700)], 2100, group=2, width=16), 2),
    (Case([(1, 20)] * 6, 33, group=1, width=16, options={"return_value": False}), 1),
]


def guard(file, number, line):
    if not (site := SITE.match(line)):
        return line
    names = [f'"{file.name}:{number}"']
    if direction := PIPELINE.search(line):
        names.append(f"event_name({direction[1]})")
    if "CrossCore" in line and "kMode" in line:
        names.append('"ring emptied"' if "kMaxDepth" in line else '"ring filled"')
    return f"{site['indent']}if ({' && '.join(f'!dropped({name})' for name in names)}) {site['statement']}"


@pytest.fixture(scope="module")
def indexer(tmp_path_factory, build_cache):
    folder = tmp_path_factory.mktemp("mutant")
    for part in ("op_def", "op_host", "op_kernel"):
        shutil.copytree(ROOT / part, folder / part)
    rewritten = {}
    for file, number, line in kernel_lines():
        rewritten.setdefault(folder / file.relative_to(ROOT), []).append(guard(file, number, line))
    for file, lines in rewritten.items():
        file.write_text("\n".join(lines))
    names = "".join(f'if (event == AscendC::HardEvent::{name}) return "{name}";\n' for name in DIRECTIONS[:-2])
    entry = folder / "op_kernel/lightning_indexer/lightning_indexer.cpp"
    entry.write_text(
        f'{SWITCH}inline const char* event_name(AscendC::HardEvent event) {{{names}return "?";}}\n{entry.read_text()}'
    )
    return aa.build_operators(folder, cache=build_cache)["LightningIndexer"]


def run_all(indexer):
    for case, cores in RUNS:
        inputs = case.inputs()
        inputs["return_values"] = inputs.pop("return_value")
        with aa.simulate(auto_sync=False, figures={"cube_cores": cores}):
            outputs = indexer(**inputs)
        for actual, expected in zip(outputs, case.expected, strict=True):
            assert_same(actual, expected)


def test_no_site_escapes_the_pattern():
    assert len(SITES) > 50
    assert [line for _, _, line in kernel_lines() if ANY_SYNC.search(line) and not SITE.match(line)] == []


def test_with_every_site_the_kernel_is_clean(indexer, monkeypatch):
    monkeypatch.setenv("DROPPED_SITE", "none")
    run_all(indexer)


@pytest.mark.parametrize("site", SITES + DIRECTIONS)
def test_dropping_a_site_is_noticed(site, indexer, monkeypatch):
    monkeypatch.setenv("DROPPED_SITE", site)
    with pytest.raises(aa.SimulatorError) as raised:
        run_all(indexer)
    assert raised.value.kind in ("race", "deadlock", "flag", "unfinished")
