"""Each check can fail: one small faulty kernel apiece, which passes once its fault is mended."""

import re
from pathlib import Path

import pytest
import torch

import ascend_attention as aa

FOLDER = Path(__file__).parent / "faults"
BOTH, ONLY_910B, ONLY_950 = ("ascend910b", "ascend950"), ("ascend910b",), ("ascend950",)

# The report's kind, what else it must say, and the chips on which the kernel is at fault.
EXPECTED = {
    "load_then_compute": ("race", "UB.*write by DataCopy.*vector core 0, MTE2 pipe.*read by Abs.*vector pipe", BOTH),
    "compute_then_store": ("race", "UB.*write.*vector pipe.*read.*MTE3 pipe", BOTH),
    "refill_while_storing": ("race", "UB.*read.*MTE3 pipe.*write.*MTE2 pipe", BOTH),
    "refill_after_one_of_two_readers": ("race", "UB.*read.*MTE3 pipe.*write.*MTE2 pipe", BOTH),
    "flag_set_too_early": ("race", "UB.*MTE2 pipe.*vector pipe", BOTH),
    "dependent_vector_instructions": ("race", "UB.*vector pipe.*vector pipe.*PipeBarrier", ONLY_910B),
    "in_place_after_a_read": ("race", "UB.*read by Abs.*write by Add.*PipeBarrier", ONLY_910B),
    "in_place_after_two_readers": ("race", "UB.*read by Abs.*write by Add.*PipeBarrier", ONLY_910B),
    "scalar_reads_vector_result": ("race", "UB.*vector pipe.*scalar pipe", BOTH),
    "vector_reads_scalar_result": ("race", "UB.*scalar pipe.*vector pipe", BOTH),
    "overlapping_loads": ("race", r"UB, at bytes 32\.\.64.*write.*MTE2 pipe.*write.*MTE2 pipe", BOTH),
    "queue_skipped": ("race", "UB.*MTE2 pipe.*vector pipe", BOTH),
    "l1_read_too_early": ("race", "L1.*cube core 0, MTE2 pipe.*MTE1 pipe", BOTH),
    "l0_refilled_too_early": ("race", "L0B.*read.*cube pipe.*write.*MTE1 pipe", BOTH),
    "product_read_without_unit_flags": ("race", "L0C.*cube pipe.*Fixpipe pipe", BOTH),
    "small_products_accumulate": ("race", "L0C.*cube pipe.*cube pipe", BOTH),
    "two_cores_write_one_byte": ("race", "the workspace.*vector core 0, MTE3.*vector core 1, MTE3", BOTH),
    "read_before_the_other_core_is_done": ("race", "the workspace.*vector core 0, MTE3.*vector core 1, MTE2", BOTH),
    "flag_from_the_wrong_pipe": ("race", "the workspace.*cube core 0, Fixpipe.*vector core 0, MTE2", BOTH),
    "wait_on_the_wrong_pipe": ("race", "the workspace.*MTE3.*MTE2", ONLY_950),
    "scalar_stores_share_a_line": ("race", "vector core 0.*vector core 1.*64-byte cache line", BOTH),
    "scalar_store_stays_in_the_cache": ("race", "SetValue.*GetValue.*DataCacheCleanAndInvalid", BOTH),
    "flag_set_twice": ("flag", "flag 0 from vector to MTE2 is set twice", BOTH),
    "flag_never_consumed": ("flag", "flag 2 from vector to MTE2 is never consumed", BOTH),
    "flag_id_too_large": ("flag", r"id is 8; the chip has 0\.\.7", BOTH),
    "flag_never_set": ("deadlock", "flag 0 from vector to MTE2, which nothing has set", BOTH),
    "cross_core_flag_never_consumed": ("flag", "flag 3 of vector core 1 is never consumed", BOTH),
    "cross_core_id_too_large": ("flag", r"id is 16; the chip has 0\.\.15", BOTH),
    "cross_core_count_overflows": ("flag", "count past 15", BOTH),
    "cores_wait_for_each_other": ("deadlock", "cube core 0 waits for .* 4.*core 0 waits for .* 5.*core 1 waits", BOTH),
    "unit_flag_never_set": ("deadlock", "unit flag of L0C", BOTH),
    "endless_loop_without_calls": ("runaway", "vector core 0 has run 30000000 basic blocks", BOTH),
    "endless_loop": ("runaway", "10000 instructions", BOTH),
    "past_an_input": ("out of range", r"reads bytes 4\.\.1028 of x, which has 1024.*vector core 0, MTE2", BOTH),
    "past_the_workspace": ("out of range", "writes bytes .* of the workspace", BOTH),
    "writes_an_input": ("out of range", "of x, which is an input", BOTH),
    "reads_an_absent_input": ("out of range", "null", BOTH),
    "past_a_local_tensor": ("out of range", "UB, but its tensor ends at 1024", BOTH),
    "past_l0c": ("out of range", "L0C, which has 131072", ONLY_910B),
    "misaligned_in_ub": ("misaligned", "UB address 16 is no multiple of 32", BOTH),
    "misaligned_in_l0": ("misaligned", "L0A address 256 is no multiple of 512", BOTH),
    "scalar_reads_poison": ("uninitialised", "byte 4096 of UB", BOTH),
    "output_depends_on_poison": ("uninitialised", "byte 1020 of y", BOTH),
    "output_left_unwritten": ("unwritten output", "byte 1020 of y", BOTH),
    "ends_with_work_in_flight": ("unfinished", "PIPE_ALL.*vector core 0, MTE3 pipe", BOTH),
    "index_without_a_pipe": ("parameter", "has no TPipe", ONLY_910B),
    "too_many_blocks": ("parameter", r"blockCount is 4096; allowed: 0\.\.4095", BOTH),
    "count_drops_a_tail": ("parameter", "32-byte blocks", BOTH),
    "mask_too_wide": ("parameter", "mask is 65", BOTH),
    "operands_partly_overlap": ("parameter", "partly overlap", BOTH),
    "tensor_ends_within_a_block": ("parameter", "the tensor has 48 bytes", BOTH),
    "merge_list_too_long": ("parameter", "elementLengths is 4096", BOTH),
    "too_many_repeats": ("parameter", r"repeatTimes is 256; allowed: 0\.\.255", BOTH),
    "bf16_arithmetic": ("unsupported", "bfloat16_t", ONLY_910B),
    "float_to_int8": ("unsupported", "float to int8_t", BOTH),
    "round_mode_missing": ("unsupported", "float to bfloat16_t with CAST_NONE", BOTH),
    "gm_to_l0": ("unsupported", "no path from GM to L0A", ONLY_950),
    "l1_to_gm": ("unsupported", "no path from L1 to GM", ONLY_950),
    "l0c_to_ub": ("unsupported", "no path from L0C to UB", ONLY_910B),
    "cross_core_mode_4": ("unsupported", "no cross-core mode 4", ONLY_910B),
    "vector_work_on_a_cube_core": ("unsupported", "no vector pipe.*cube core 0", ONLY_950),
    "cube_work_on_a_vector_core": ("unsupported", "no cube pipe.*vector core 0", BOTH),
    "mask_never_set": ("state", "relies on the vector mask", BOTH),
    "deq_scale_never_set": ("state", "relies on the deq scale", BOTH),
    "padding_value_never_set": ("uninitialised", "byte 28 of UB", BOTH),
    "ends_in_counter_mode": ("state", "ends with the mask's counter mode on.*SetMaskNorm", BOTH),
    "ends_in_atomic_mode": ("state", "ends with atomic mode on.*SetAtomicNone", BOTH),
    "ends_in_hf32_mode": ("state", "ends with HF32 mode on", BOTH),
    "cached_line_changed_by_own_copy": ("stale", "old copy.*changed by DataCopy.*MTE3", BOTH),
    "another_line_is_invalidated": ("stale", "old copy.*DataCacheCleanAndInvalid on this 64-byte line", BOTH),
    "cached_line_changed_by_another_core": ("stale", "changed by .* vector core 0.*used by .* vector core 1", BOTH),
    "cached_line_changed_by_fixpipe": ("stale", "changed by Fixpipe", BOTH),
    "store_into_a_stale_line": ("stale", "would write it back", BOTH),
    "another_line_is_written_back": ("race", "SetValue.*DataCopy.*writes that line back", BOTH),
    "product_overwrites_its_operand": ("race", "the workspace.*MTE2 pipe.*Fixpipe pipe", BOTH),
}
X = torch.arange(256.0)


def reported_lines():
    lines = {}
    for file in ("kernels.h", "lasting_state.h"):
        for number, line in enumerate((FOLDER / "op_kernel" / file).read_text().splitlines(), start=1):
            if kernel := re.match(r"KERNEL\(\w+, (\w+)\)", line):
                current = lines[kernel[1]] = []
            elif line.endswith("// reported"):
                current.append(f"{file}:{number}")
    return lines


LINES = reported_lines()


@pytest.fixture(scope="module")
def operator(build_cache):
    return aa.build_operators(FOLDER, cache=build_cache)["Faults"]


@pytest.fixture(scope="module")
def run_kernel(operator):
    def run(name, soc="ascend910b", faulty=True, auto_sync=False, **options):
        with aa.simulate(soc, auto_sync=auto_sync, max_instructions=10000, **options):
            return operator(X, kernel=list(LINES).index(name), faulty=faulty)

    return run


@pytest.mark.parametrize("soc", BOTH)
@pytest.mark.parametrize("name", LINES)
def test_the_fault_is_reported_where_the_chip_punishes_it(name, soc, run_kernel):
    kind, pattern, chips = EXPECTED[name]
    assert torch.equal(run_kernel(name, soc, faulty=False), X)
    if soc not in chips:
        assert torch.equal(run_kernel(name, soc), X)
        return
    with pytest.raises(aa.SimulatorError, match=f"(?s){pattern}") as raised:
        run_kernel(name, soc)
    assert raised.value.kind == kind
    for line in LINES[name]:
        assert f"{line} on " in str(raised.value)


@pytest.mark.parametrize("auto_sync", [True, None], ids=["asked for", "the default for others' operators"])
def test_auto_sync_covers_the_vector_and_scalar_units_only(auto_sync, run_kernel):
    for name in ("dependent_vector_instructions", "scalar_reads_vector_result", "vector_reads_scalar_result"):
        assert torch.equal(run_kernel(name, auto_sync=auto_sync), X)
    for name in ("load_then_compute", "overlapping_loads", "small_products_accumulate", "scalar_stores_share_a_line"):
        with pytest.raises(aa.SimulatorError, match="race"):
            run_kernel(name, auto_sync=auto_sync)


@pytest.mark.parametrize(
    ("name", "check"), [("output_depends_on_poison", "uninitialised"), ("output_left_unwritten", "unwritten")]
)
def test_with_its_check_skipped_unwritten_memory_shows_as_nan(name, check, run_kernel):
    y = run_kernel(name, skip_checks=[check])
    assert torch.equal(y[:-1], X[:-1])
    assert y[-1].isnan()


def test_races_can_be_skipped(run_kernel):
    assert torch.equal(run_kernel("load_then_compute", skip_checks=["races"]), X)


@pytest.mark.parametrize(
    "name",
    [
        "load_then_compute",
        "cached_line_changed_by_own_copy",
        "mask_never_set",
        "ends_in_atomic_mode",
        "flag_never_consumed",
        "scalar_reads_poison",
        "past_a_local_tensor",
        "operands_partly_overlap",
    ],
)
def test_a_waived_report_lets_the_run_end_and_is_listed(name, operator):
    waiver = f"{EXPECTED[name][0]} at op_kernel/{LINES[name][-1]}"
    with aa.simulate(auto_sync=False, waive=["race at unused.h:1", waiver]) as run:
        for _ in range(2):
            assert torch.equal(operator(X, kernel=list(LINES).index(name)), X)
    (listed,) = run.waived
    assert (listed.waiver, listed.times) == (waiver, 2 * run.launches[0].waived[0].times)
    assert re.search(f"(?s){EXPECTED[name][1]}", listed.first_report)


def test_a_waiver_covers_one_kind_at_one_place(run_kernel):
    place, elsewhere = LINES["load_then_compute"][0], LINES["compute_then_store"][0]
    others = [f"stale at {place}", f"race at {elsewhere}", f"race at {place[1:]}", f"race at op_host/{place}"]
    with pytest.raises(aa.SimulatorError, match="race"):
        run_kernel("load_then_compute", waive=others)
