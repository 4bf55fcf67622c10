"""Long-context attention operators for Ascend NPUs, with a checked simulator and a tuned CPU path."""

from importlib.metadata import version

from ascend_attention import cpu, reference
from ascend_attention.ops.lightning_indexer import IndexerOutput, lightning_indexer
from ascend_attention.runtime.interface import SimulatorError
from ascend_attention.simulator.builder import BuildError, build_operators
from ascend_attention.simulator.launch import Launch
from ascend_attention.simulator.run import Run, simulate

__version__ = version("ascend-attention")

__all__ = [
    "BuildError",
    "IndexerOutput",
    "Launch",
    "Run",
    "SimulatorError",
    "build_operators",
    "cpu",
    "lightning_indexer",
    "reference",
    "simulate",
]
