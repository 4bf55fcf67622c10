"""What outside kernels do beside the API's main road."""

from pathlib import Path

import pytest
import torch

import ascend_attention as aa

FOLDER = Path(__file__).parent / "habits"
VECTOR_CALL_ON_THE_CUBE, DEQUEUE_TWICE = 1, 2


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    return aa.build_operators(FOLDER, cache=tmp_path_factory.mktemp("habits"))["Habits"]


def fill(habits, habit=0, **settings):
    outputs = [torch.empty(8) for _ in range(3)]
    with aa.simulate("ascend910b", **settings):
        habits(torch.zeros(1), y=outputs, habit=habit)
    assert [each.tolist() for each in outputs] == [[place] * 8 for place in range(3)]


def test_a_dynamic_output_is_a_list_that_is_passed_in(habits):
    fill(habits)
    with aa.simulate("ascend910b"), pytest.raises(ValueError, match="dynamic output, so pass"):
        habits(torch.zeros(1))


def test_the_910bs_cube_core_skips_vector_calls(habits):
    fill(habits, VECTOR_CALL_ON_THE_CUBE)


def test_dequeuing_twice_is_reported_and_may_be_waived(habits):
    lines = (FOLDER / "op_kernel" / "habits.cpp").read_text().splitlines()
    place = f"habits.cpp:{1 + [line.endswith('// empty') for line in lines].index(True)}"
    with pytest.raises(aa.SimulatorError, match=f"queue is empty\n.*{place}"):
        fill(habits, DEQUEUE_TWICE)
    fill(habits, DEQUEUE_TWICE, waive=[f"parameter at {place}"])
