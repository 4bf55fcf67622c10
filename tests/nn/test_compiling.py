import subprocess
import sys

import torch

import ascend_attention as aa
from support.backends import assert_same
from support.operator_samples import start_compiling_afresh


def test_eager_use_does_not_load_the_compiler():
    script = """
import sys, torch, ascend_attention as aa
aa.nn.KVCache(dtype=torch.int8).append(torch.randn(1, 2, 1, 16))
aa.nn.Int8OPTAttention(16, 1)(torch.ones(1, 2, 16, dtype=torch.int8))
print("torch._dynamo" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_compiled_function_appends_to_a_cache_outside_its_graphs():
    cache, rows, graphs = aa.nn.KVCache(capacity=2), torch.randn(1, 6, 1, 16), []

    def record(graph, _):
        graphs.append(graph.code)
        return graph

    with start_compiling_afresh():
        step = torch.compile(lambda new: cache.append(new * 2), backend=record)
        for token in rows.split(1, 1):
            held = step(token)
    assert_same(held, rows * 2)
    assert len(graphs) == 1 and "set_rows" not in graphs[0]
