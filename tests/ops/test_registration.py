"""What follows from an operator's one declaration, shown on new torch operators over RowQuantize."""

import subprocess
import sys

import pytest

SCRIPT = """
import torch
from ascend_attention._torch.gradients import Backward
from ascend_attention._torch.registration import torch_operator

def fake(x: torch.Tensor, dtype: int = 2) -> tuple[torch.Tensor, torch.Tensor]:
    return x.new_empty(x.shape, dtype=torch.int8), x.new_empty(x.shape[:-1])

def with_a_stranger(x: torch.Tensor, dtype: int = 2, gain: float = 1.0) -> tuple[torch.Tensor, torch.Tensor]:
    return fake(x)

def gradients(results, incoming, x, dtype):
    print("kept", [each if each is None else each.tolist() for each in results])
    return {"x": torch.ones_like(x) * results[1] * incoming[1]}

def report(name, call):
    try:
        print(name, call())
    except (TypeError, RuntimeError) as error:
        print(name, error)

keeping = torch_operator("keeping", "RowQuantize", backward=Backward(gradients, keeps=[1]))(fake)
x = torch.tensor([[254.0, 1.0]], requires_grad=True)
report("gradient", lambda: torch.autograd.grad(3 * keeping(x=x, dtype=2)[1], x)[0].tolist())
report("changed", lambda: keeping(x=x, dtype=2)[1].add_(1).backward())
report("stranger", lambda: torch_operator("stranger", "RowQuantize")(with_a_stranger)(x=x.detach(), dtype=2, gain=2))
report("option", lambda: torch_operator("option", "RowQuantize", lists=["lengths"])(fake))
"""


@pytest.fixture(scope="module")
def printed():
    """In another process, since the other tests take every registered operator for one of the package's."""
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    return dict(line.split(" ", 1) for line in lines)


def test_a_backward_pass_gets_the_results_that_it_keeps(printed):
    assert printed["kept"] == "[None, [2.0]]"
    assert printed["gradient"] == "[[6.0, 6.0]]"


def test_a_kept_result_must_not_change(printed):
    assert "modified by an inplace operation" in printed["changed"]


def test_a_parameter_that_the_op_def_lacks_is_named(printed):
    assert printed["stranger"] == "stranger and the OpDef of RowQuantize differ in gain"


def test_an_option_must_name_a_parameter(printed):
    assert printed["option"] == "option has no parameter lengths"
