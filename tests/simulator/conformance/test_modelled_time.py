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
    (mean_of_two_cores_us,) = (
        cost.busy_us for cost in launch.costs if "Reduce" in cost.label.name and cost.instructions
    )
    assert 2 * mean_of_two_cores_us * MHZ == pytest.approx(13 + 8 * cycles_a_repeat)


def test_a_loop_of_plain_code_costs_time_and_is_fetched_once(probe):
    def cycles(turns, **figures):
        return (
            probe(CHIP, "plain_loop", [raw(1)], raw(1), [turns], skip_checks=["unwritten"], figures=figures).time_us
            * MHZ
        )

    per_turn = (cycles(2000, block_cycles=1) - cycles(1000, block_cycles=1)) / 1000
    assert round(per_turn, 6) in (1, 2, 3)  # The compiler chooses how many basic blocks a loop has.
    assert cycles(2000, block_cycles=5, fetch_cycles=500) - cycles(
        1000, block_cycles=5, fetch_cycles=500
    ) == pytest.approx(5000 * per_turn)
    assert cycles(1000, fetch_cycles=500) > cycles(1000, fetch_cycles=1) + 2000


def test_a_stall_names_the_pipe_that_was_waited_for(probe):
    launch = probe(CHIP, "stream", [raw(MIB)], raw(MIB), figures={"hbm_to_ub_rate": 1})
    assert (launch.costs[0].label.name, launch.costs[0].pipe) == ("DataCopy", "vector core MTE2")
    longest = next(stall for stall in launch.stalls if stall.pipe == "vector core MTE3")
    assert longest.cause == "MTE2"
    assert longest.idle_us > 0.8 * launch.time_us
