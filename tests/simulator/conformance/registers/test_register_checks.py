"""What the simulator reports of vector functions, and their modelled time."""

import pytest
import torch

import ascend_attention as aa

# These lists are in the order of the enums in checks.h.
STEPS = ["LOAD", "STORE", "LOAD and add"]
BETWEEN = ["nothing", "STORE, LOAD", "LOAD, STORE", "STORE, STORE", "ALL, ALL", "one register", "the function's end"]
FAULTS = {
    "misaligned": "misaligned.*address 4 is no multiple of 32",
    "past UB": "out of.*UB",
    "unset register": "uninitialised",
    "past the tensor": "uninitialised",
    "unset index": "uninitialised: index 0",
    "the same index": "two lanes have the index 0",
    "odd base": "parameter: baseAddr is 4",
    "no Pre": "no LoadUnAlignPre",
    "two squeezes": "no StoreUnAlign has followed",
    "wrong type": "unsupported.*float",
    "wrong merge": "unsupported.*MERGING",
}
# The vendor's table of rates, halved for the instructions that it lists as issued in twos.
CYCLES = {
    "load": 1 / 2,
    "load and store": 1,
    "Gather": 2,
    "Add of floats": 1 / 2,
    "Add of integers": 2 / 2,
    "Exp": 4 / 2,
    "Cast to half": 1 / 2,
    "Cast to fp8": 2 / 2,
    "Reduce": 1,
    "Squeeze": 5,
    "Histograms": 8,
}
MHZ = 1650
ZEROS = torch.zeros(64)


@pytest.mark.parametrize("between", BETWEEN)
@pytest.mark.parametrize(("earlier", "later"), [("STORE", "LOAD"), ("LOAD", "STORE"), ("STORE", "STORE")])
def test_two_registers_need_the_right_barrier_between_their_accesses(launch, earlier, later, between):
    arguments = ("hazard", ZEROS, 1, STEPS.index(earlier), STEPS.index(later), BETWEEN.index(between))
    if between in (f"{earlier}, {later}", *BETWEEN[-3:]):
        launch(*arguments)
        return
    calls = rf"first {earlier.title()}Align at \S*checks.h:\d+.*\n.*then {later.title()}Align at \S*checks.h:\d+"
    with pytest.raises(aa.SimulatorError, match=f"race: no LocalMemBar<VEC_{earlier}, VEC_{later}>.*\n.*{calls}"):
        launch(*arguments)


def test_a_store_waits_for_the_load_that_its_value_comes_from(launch):
    out, _ = launch("hazard", ZEROS, 1, STEPS.index("LOAD and add"), STEPS.index("STORE"), BETWEEN.index("nothing"))
    untouched = torch.full((1, 256), 0xEE, dtype=torch.uint8)
    assert torch.equal(out.view(torch.float32), untouched.view(torch.float32) + 1)


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_calls_are_reported(launch, fault):
    with pytest.raises(aa.SimulatorError, match=FAULTS[fault]):
        launch("faulty", ZEROS, 1, list(FAULTS).index(fault))


def test_the_kernel_with_those_faults_is_sound_without_them(launch):
    out, _ = launch("faulty", ZEROS, 1, len(FAULTS))
    assert not out.any()


@pytest.mark.parametrize("work", CYCLES)
def test_a_loop_runs_at_the_published_rate(launch, work):
    few, many = (launch("repeat", ZEROS, 1, list(CYCLES).index(work), turns)[1].time_us for turns in (2000, 3000))
    assert (many - few) * MHZ / 1000 == pytest.approx(CYCLES[work], rel=1e-3)
