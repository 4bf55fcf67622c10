"""The timing model against rates that the vendor measured. Modelled time is deterministic."""

import pytest
import torch

CHIP, MHZ, CUBE_CORES = "Ascend910B1", 1850, 24
MIB = 1 << 20


def raw(size):
    return torch.zeros(size, dtype=torch.uint8)


def busy_cycles(launch, pipe):
    return launch.pipes[pipe].peak_share * launch.time_us * MHZ


@pytest.mark.parametrize(("second_address", "cycles"), [(0x10100, 64 + 22), (0x4000, 2 * 64 + 22)])
def test_an_add_takes_twice_as_long_with_both_sources_in_one_bank_group(probe, second_address, cycles):
    out = torch.empty(8)
    few, many = (probe(CHIP, "repeated_add", [raw(1)], out, [times, second_address]).time_us for times in (10, 110))
    assert (many - few) * MHZ / 100 == pytest.approx(cycles)
    assert out.tolist() == [3] * 8


def test_all_cores_share_the_bandwidth_of_hbm(probe):
    small, large = (probe(CHIP, "stream", [raw(n * MIB)], raw(32 << 10), blocks=CUBE_CORES) for n in (12, 24))
    assert 12 * MIB / (large.time_us - small.time_us) == pytest.approx(1.49e6, rel=0.02)
    assert large.bottleneck[0] == "HBM"


def test_a_write_back_costs_more_than_a_read(probe):
    size = 12 * MIB
    kept, evicted = (
        probe(CHIP, "stream", [raw(size)], raw(size), blocks=CUBE_CORES, figures={"l2_mib": mib}) for mib in (192, 2)
    )
    assert kept.hbm_bytes == pytest.approx(size, rel=0.001)
    written_back = evicted.hbm_bytes - kept.hbm_bytes
    assert size - 2 * MIB < written_back < size
    extra_us = evicted.hbm_busy_share * evicted.time_us - kept.hbm_busy_share * kept.time_us
    assert extra_us * 1.49e6 / written_back == pytest.approx(1.45, rel=0.01)


def test_separate_rows_to_l1_take_longer_but_move_the_same_bytes(probe):
    together, apart = (
        probe(CHIP, "rows_to_l1", [raw(128 * 512)], raw(1), [pitch], skip_checks=["unwritten"]) for pitch in (256, 512)
    )
    assert together.hbm_bytes == apart.hbm_bytes
    assert busy_cycles(apart, "cube core MTE2") - busy_cycles(together, "cube core MTE2") == pytest.approx(127 * 1.5)


@pytest.mark.parametrize(("call", "cycles_a_repeat"), [(0, 7), (3, 1)], ids=["per repeat", "per block"])
def test_the_cost_of_an_fp32_reduction(probe, call, cycles_a_repeat):
    launch = probe(CHIP, "reduce", [torch.ones(8, 64)], torch.empty(64), [4, call, 64])
    (label,) = (index for index, each in enumerate(launch.labels) if "Reduce" in each.name)
    (duration_us,) = launch.slices["duration_us"][launch.slices["label"] == label]
    assert duration_us * MHZ == pytest.approx(13 + 8 * cycles_a_repeat)
