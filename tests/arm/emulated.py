"""A pytest plugin that sends every CPU kernel call to the aarch64 build under QEMU. check.sh starts it.

Python, torch and the reference stay on this machine, so the operators' own tests run as they are.
"""

import ctypes
import os
import shlex
import struct
import subprocess

import pytest
import torch

from ascend_attention import cpu
from ascend_attention._backends import cpu as backend
from ascend_attention.runtime import interface

_server = subprocess.Popen(shlex.split(os.environ["ARM_SERVER"]), stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _numbers(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def _blob(data: bytes) -> bytes:
    return _numbers(len(data)) + data


def _receive_number() -> int:
    data = _server.stdout.read(8)
    if not data:
        pytest.exit(f"the aarch64 process ended with status {_server.wait()} in {os.getenv('PYTEST_CURRENT_TEST')}")
    return struct.unpack("q", data)[0]


def _receive_blob() -> bytes:
    return _server.stdout.read(_receive_number())


class EmulatedPlan:
    """In place of the CPU backend's Plan. Whole storages travel, so views and aliases stay what they are."""

    def __init__(self, operator, call, level: str, threads: int) -> None:
        self._operator, self._options = operator, _numbers(cpu.LEVELS.index(level), threads)

    def run(self, call) -> list[torch.Tensor]:
        packed, first_output = self._operator.pack(call), self._operator.input_count
        interface.library().op_runtime_check(*packed)
        outputs = packed.allocate_outputs(call, first_output, torch.device("cpu"))
        tensors = [*call.tensors[:first_output], *outputs]
        storages = {each.untyped_storage().data_ptr(): each.untyped_storage() for each in tensors if each is not None}
        if any(each.nbytes() >= 2**30 for each in storages.values()):
            pytest.skip("a storage of gigabytes is too large to send")
        request = [_blob(packed.type), self._options, _numbers(len(storages))]
        request += [_blob(ctypes.string_at(start, each.nbytes())) for start, each in storages.items()]
        request.append(_numbers(len(tensors)))
        for tensor, described in zip(tensors, packed.tensors, strict=True):
            place = (-1, 0)
            if tensor is not None and tensor.data_ptr():
                start = tensor.untyped_storage().data_ptr()
                place = list(storages).index(start), tensor.data_ptr() - start
            request += [bytes(described), _numbers(*place)]
        request.append(_numbers(len(packed.attributes)))
        request += [bytes(each) + _blob(each.text or b"") for each in packed.attributes]
        _server.stdin.write(b"".join(request))
        _server.stdin.flush()

        if status := _receive_number():
            raise {1: ValueError, 2: TypeError}.get(status, RuntimeError)(_receive_blob().decode())
        cpu.note_scratch(_receive_number())
        for start, storage in storages.items():
            ctypes.memmove(start, _receive_blob(), storage.nbytes())
        return outputs


_best_level = _receive_number()
cpu.LEVELS, cpu._best_level, backend.Plan = cpu.ARM_LEVELS, lambda: _best_level, EmulatedPlan


def pytest_configure() -> None:
    assert cpu.simd_level() == os.environ["ARM_LEVEL"], f"the emulated CPU was given the level {cpu.simd_level()}"


def pytest_collection_modifyitems(config, items) -> None:
    """Keeps the tests that take the emulated CPU's best level as a parameter."""

    def is_kept(item) -> bool:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        return cpu.simd_level() in [each for each in parameters if isinstance(each, str)]

    config.hook.pytest_deselected(items=[each for each in items if not is_kept(each)])
    items[:] = filter(is_kept, items)
