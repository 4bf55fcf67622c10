"""Lets Ctrl-C end a long simulation. Python runs signal handlers only in its main thread, and only between C calls."""

import ctypes
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ascend_attention.runtime import interface


def launch(workspace: int, executor: ctypes.c_void_p, kernel: bytes) -> Any:
    """Simulate in another thread, and return the report. Whatever a signal handler raises stops the kernel first."""
    runtime = interface.library()
    report: Future[Any] = Future()

    def work() -> None:
        if report.set_running_or_notify_cancel():
            try:
                runtime.ascendsim_launch(workspace, executor, kernel)
                report.set_result(interface.last_description())
            except BaseException as error:
                report.set_exception(error)

    try:
        threading.Thread(target=work, name="ascendsim").start()
        return report.result()
    finally:
        # The caller is about to free memory that the kernel uses, so not even a second Ctrl-C may leave early.
        while not report.done() and not report.cancel():
            with suppress(BaseException):
                runtime.ascendsim_interrupt(executor)
                report.exception()
