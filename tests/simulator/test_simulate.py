"""`aa.simulate`: its settings, and what it reports."""

import json
import subprocess
import sys
import threading
from itertools import pairwise

import pytest
import torch
from PIL import Image

import ascend_attention as aa
from ascend_attention.runtime.interface import native_folder
from ascend_attention.samples.batches import PAGED
from ascend_attention.simulator.launch import Label
from ops.lightning_indexer.cases import CASES, Case

SMALL = Case([(2, 1500)], 32, PAGED)


def launch_of(case, *arguments, **options):
    with aa.simulate(*arguments, **options) as run:
        case.check()
    (launch,) = run.launches
    return launch


@pytest.mark.parametrize(
    ("name", "chip", "cores"),
    [
        ("ascend910b", "Ascend910B3", 60),
        ("910b2", "Ascend910B2", 72),
        ("ASCEND910B1", "Ascend910B1", 72),
        ("Ascend910_93", "Ascend910_9391", 72),
        ("ascend950", "Ascend950PR_9589", 96),
    ],
)
def test_chips_by_family_or_name_in_any_case(name, chip, cores):
    launch = launch_of(Case([(2, 40000)], 32, group=1, width=16), name)  # Long enough to start every core.
    assert (launch.operator, launch.soc, len(launch.cores)) == ("LightningIndexer", chip, cores)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"soc": "ascend310p"}, ValueError, "soc is 'ascend310p'; allowed: ascend910b, "),
        ({"soc": 910}, TypeError, "soc is 910"),
        ({"figures": {"speed": 1}}, ValueError, "unknown name 'speed'"),
        ({"figures": {"cube_cores": 0}}, ValueError, "cube_cores is 0"),
        ({"figures": {"cube_cores": 1.5}}, ValueError, "cube_cores is 1.5"),
        ({"figures": {"mhz": float("nan")}}, ValueError, "mhz is nan"),
        ({"figures": {"mhz": "fast"}}, TypeError, "mhz is 'fast'"),
        ({"skip_checks": ["bounds"]}, ValueError, "skip_checks is"),
        ({"max_instructions": 0}, ValueError, "max_instructions is 0"),
        ({"waive": "race at a.h:1"}, ValueError, "allowed: a list"),
        ({"waive": ["race at a.h"]}, ValueError, "allowed: 'KIND at FILE:LINE'"),
        ({"waive": ["deadlock at a.h:1"]}, ValueError, "with a kind from race, "),
    ],
)
def test_bad_settings_are_refused_at_once(settings, error, message):
    with pytest.raises(error, match=message), aa.simulate(**settings):
        pytest.fail("the block ran")


def test_the_environment_variable_simulates(monkeypatch):
    monkeypatch.setenv("ASCEND_ATTENTION_SIMULATE", "Ascend950")
    with aa.cpu.record_scratch() as cpu_calls:
        SMALL.check()
    assert cpu_calls == []
    monkeypatch.setenv("ASCEND_ATTENTION_SIMULATE", "1")
    with pytest.raises(ValueError, match="ASCEND_ATTENTION_SIMULATE: soc is '1'"):
        SMALL.check()


def test_a_block_covers_its_own_thread_until_it_ends():
    with aa.simulate() as outer:
        with aa.simulate("ascend950") as inner:
            SMALL.check()
        thread = threading.Thread(target=SMALL.check)
        thread.start()
        thread.join()
        SMALL.check()
    SMALL.check()
    assert [launch.soc for launch in outer.launches + inner.launches] == ["Ascend910B3", "Ascend950PR_9589"]


def test_every_figure_has_an_origin(soc):
    with aa.simulate(soc, figures={"mhz": 1000}) as run:
        origins = {figure.name: figure.origin for figure in run.figures}
    assert origins.pop("mhz") == "overridden"
    assert set(origins.values()) == {"sourced", "fitted", "assumed"}


def test_modelled_time_repeats_exactly():
    assert launch_of(SMALL).time_us == launch_of(SMALL).time_us


def test_bytes_and_busy_time_follow_from_the_work():
    launch = launch_of(Case([(1, 8192)], 64, group=64, width=128))
    key_bytes, product_bytes = 8192 * 128 * 2, 8192 * 64 * 4
    assert launch.pipes["cube core Fixpipe"].bytes == product_bytes
    assert key_bytes <= launch.hbm_bytes <= 1.1 * key_bytes
    ideal_cube_us = 8192 * 64 * 128 / 16**3 / 1800
    cubes = len(launch.cores) // 3
    assert launch.pipes["cube core cube"].busy_share * cubes * launch.time_us == pytest.approx(ideal_cube_us, rel=0.1)


@pytest.mark.parametrize(
    ("figure", "bottleneck"),
    [
        ({"fixpipe_to_gm_rate": 2}, "cube core Fixpipe"),
        ({"hbm_tb_per_s": 0.005}, "HBM"),
        ({"sort_elements": 0.05}, "vector core vector"),
    ],
)
def test_slowing_a_resource_makes_it_the_bottleneck(figure, bottleneck):
    case = CASES["DeepSeek decode"]
    slowed = launch_of(case, figures=figure)
    assert slowed.bottleneck[0] == bottleneck
    assert slowed.time_us > 1.5 * launch_of(case).time_us


def test_the_trace_holds_every_instruction_and_keeps_text_as_text(tmp_path):
    with aa.simulate() as run:
        SMALL.check()
        SMALL.check()
    odd = 'a "quoted"\\ file\n</script>'
    run.launches[0].labels[0] = Label("Name", odd, 7)
    run.save_trace(tmp_path / "trace.json")
    events = [event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert len(events) == sum(len(launch.slices) + 1 for launch in run.launches)
    assert any(event["args"].get("source") == f"{odd}:7" for event in events)
    tracks = {}
    for event in events:
        tracks.setdefault((event["pid"], event["tid"]), []).append(event)
    for track in tracks.values():
        assert all(one["ts"] + one["dur"] <= after["ts"] + 1e-6 for one, after in pairwise(track))


def test_a_long_launch_has_a_coarser_timeline_with_the_same_totals():
    def launch(**settings):
        with aa.simulate(**settings) as run:
            aa.set_rows(torch.zeros(80_000, 8), torch.arange(80_000).flip(0), torch.ones(80_000, 8))
        return run.launches[0]

    merged, whole = launch(), launch(every_instruction=True)
    assert len(merged.slices) <= 65_536 < len(whole.slices)
    assert merged.grain_us > whole.grain_us == 0
    assert (merged.time_us, merged.costs, merged.stalls) == (whole.time_us, whole.costs, whole.stalls)
    for name, use in whole.pipes.items():
        assert merged.pipes[name] == pytest.approx(use)


def test_memory_does_not_grow_with_the_instructions_run():
    script = """
import resource, torch, ascend_attention as aa
def peak_after(rows):
    query, key = torch.ones(1, rows, 4, 32).half(), torch.ones(1, 1024, 2, 32).half()
    with aa.simulate(figures={"cube_cores": 2}) as run:
        aa.sparse_flash_attention(query, key, key, torch.randint(512, (1, rows, 2, 512)), 0.1)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, sum(each.instructions for each in run.launches[0].costs)
print(*peak_after(64), *peak_after(512))
"""
    short_kib, few, long_kib, many = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert many - few > 500_000
    assert long_kib - short_kib < 15_000


def test_the_picture_has_a_band_for_each_pipe_and_memory(tmp_path):
    with aa.simulate() as run:
        with pytest.raises(ValueError, match="no kernel has been launched"):
            run.save_picture(tmp_path / "timeline.png")
        CASES["DeepSeek prefill"].check()
    run.save_picture(tmp_path / "timeline.png")
    image = Image.open(tmp_path / "timeline.png")
    assert image.height > 64 * (len(run.launches[0].pipes) + 2)
    assert len(image.getcolors(10**6)) > 300


def test_the_checker_takes_no_memory_for_untouched_cache():
    script = """
import resource, torch, ascend_attention as aa
def peak_after(pages):
    key = torch.empty(pages, 128, 1, 128, dtype=torch.bfloat16)
    key[-1] = 1
    with aa.simulate():
        picks, _ = aa.lightning_indexer(key[-1:, :1], key, torch.ones(1, 1, 1), actual_seq_lengths_key=[128],
                                        block_table=[[pages - 1]], layout_key="PA_BSND", sparse_count=3)
    assert picks.flatten().tolist() == [0, 1, 2]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak_after(1), peak_after(2**18 + 1))
"""
    small_kib, past_8_gib_kib = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert past_8_gib_kib - small_kib < 50_000


def test_no_name_of_cann_is_exported():
    for library in native_folder().rglob("*.so"):
        symbols = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
        names = [line.split(maxsplit=2)[2] for line in symbols.splitlines()]
        assert any("ascendsim" in name or "op_runtime" in name for name in names)
        assert not [name for name in names if name.startswith(("ge::", "gert::", "ops::", "AscendC::", "acl", "fe::"))]


def test_simd_levels_can_be_forced(monkeypatch):
    monkeypatch.setenv("ASCEND_ATTENTION_SIMD", "Portable")
    assert aa.cpu.simd_level() == "portable"
    monkeypatch.setenv("ASCEND_ATTENTION_SIMD", "sse9")
    with pytest.raises(ValueError, match="ASCEND_ATTENTION_SIMD is 'sse9'; allowed on this CPU: portable"):
        aa.lightning_indexer(*[torch.ones(1, 1, 1, 16).half()] * 2, torch.ones(1, 1, 1))
