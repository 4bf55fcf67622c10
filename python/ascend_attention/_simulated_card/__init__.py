"""The Python half of the simulated card. `ascend-attention simulate` starts it once torch_npu is imported."""

import os
import sys

import torch

from ascend_attention import cpu
from ascend_attention._simulated_card import builtin_operators, fused_operators, graph_mode, report, runtime
from ascend_attention_tools.simulate import FAST_VARIABLE, SUMMARY_VARIABLE, TRACE_VARIABLE


def start() -> None:
    builtin_operators.register()
    fused_operators.register("npu")
    fused_operators.register("atb")
    graph_mode.stand_in_for_inductor()
    is_fast = os.environ.get(FAST_VARIABLE) == "1"
    if is_fast:
        runtime.library().ascendsim_card_use_cpu_kernels(cpu.LEVELS.index(cpu.simd_level()), torch.get_num_threads())
    report.start(os.environ.get(SUMMARY_VARIABLE) == "1", os.environ.get(TRACE_VARIABLE, ""), is_fast)


_followed: set[str] = set()


def follow_imports() -> None:
    """Take over the parts of torchair and vllm-ascend that need a real card, if they are imported by now."""
    for name in sys.modules.keys() - _followed:
        if name.endswith("torchair._ge_concrete_graph.fx2ge_converter"):
            graph_mode.stand_in_for_the_engine(sys.modules[name])
        elif name == "vllm_ascend.vllm_ascend_C":
            fused_operators.register("_C_ascend")
        _followed.add(name)
