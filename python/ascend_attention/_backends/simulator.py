"""The AscendC kernels on the simulator, for CPU tensors inside `aa.simulate`."""

import ctypes
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import torch

from ascend_attention.runtime.definition import KernelVariant
from ascend_attention.runtime.interface import last_description
from ascend_attention.runtime.operator import Call, Operator
from ascend_attention.simulator import interface
from ascend_attention.simulator.launch import Launch
from ascend_attention.simulator.run import Run, current_run

READS_ANY_PAGE_STRIDE = False

_CPU = torch.device("cpu")


class Plan:
    """A call that has been checked and tiled. It serves one launch."""

    def __init__(self, operator: Operator, call: Call, run: Run) -> None:
        self._simulator, self._simulation, size = interface.library(), ctypes.c_void_p(), ctypes.c_uint64()
        self._operator, self._run = operator, run
        self._packed = operator.pack(call)  # The simulation points into it.
        options = run.options(auto_sync=operator.auto_sync)
        self._simulator.ascendsim_plan(*self._packed, options, size, self._simulation)
        self._workspace_bytes, kernel = size.value, last_description()
        self._variant = KernelVariant(
            kernel["name"],
            kernel["arch"],
            {parameter.name: dtype for parameter, dtype in zip(operator.parameters, kernel["dtypes"], strict=True)},
            kernel["template_arguments"].split(",") if kernel["template_arguments"] else [],
            kernel["tiling_key"],
        )

    def __del__(self) -> None:
        self._simulator.ascendsim_destroy(self._simulation)

    def run(self, call: Call) -> list[torch.Tensor]:
        outputs = self._packed.allocate_outputs(call, self._operator.input_count, _CPU)
        # CANN too launches nothing when every output is empty.
        if not outputs or any(each.numel() for each in outputs):
            workspace = torch.empty(self._workspace_bytes, dtype=torch.uint8, device=_CPU)
            binaries = self._operator.find_kernel(self._variant)
            report = self._launch(workspace, [os.fsencode(path) if path else None for path in binaries])
            size = ctypes.c_uint64()
            slices = ctypes.string_at(self._simulator.ascendsim_slices(self._simulation, size), size.value)
            self._run.record(Launch.parse(self._operator.kernel_name, len(workspace), report, slices))
        return outputs

    def _launch(self, workspace: torch.Tensor, binaries: Sequence[bytes | None]) -> Any:
        """In another thread, since Python handles Ctrl-C only in its main thread, and only between C calls."""
        report: Future[Any] = Future()

        def work() -> None:
            if report.set_running_or_notify_cancel():
                try:
                    self._simulator.ascendsim_launch(self._simulation, workspace.data_ptr(), *binaries)
                    report.set_result(last_description())
                except BaseException as error:
                    report.set_exception(error)

        try:
            threading.Thread(target=work, name="ascendsim").start()
            return report.result()
        finally:
            # The caller is about to free memory that the kernel uses, so not even a second Ctrl-C may leave early.
            while not report.done() and not report.cancel():
                with suppress(BaseException):
                    self._simulator.ascendsim_interrupt(self._simulation)
                    report.exception()


def plan(operator: Operator, call: Call) -> Plan:
    run = current_run()
    assert run is not None
    return Plan(operator, call, run)
