"""What `doctor` learns by loading something. Each probe runs in a process of its own, since a load can crash."""

import ctypes
import json
import sys
from typing import Any

_VERSION_STRUCT_BYTES = 512


def torch_build() -> dict[str, Any]:
    import torch

    return {"version": torch.__version__, "for_cuda": torch.version.cuda is not None}


def cpu_path() -> dict[str, Any]:
    from ascend_attention import cpu
    from ascend_attention.runtime import package

    operators = list(package.library().definitions)
    return torch_build() | {"level": cpu.simd_level(), "levels": cpu.simd_levels(), "operators": operators}


def torch_npu_import() -> dict[str, Any]:
    import torch_npu

    return {"version": torch_npu.__version__}


def toolkit() -> dict[str, Any]:
    runtime = ctypes.CDLL("libascendcl.so")
    version = ctypes.create_string_buffer(_VERSION_STRUCT_BYTES)
    answered = hasattr(runtime, "aclsysGetVersionStr") and runtime.aclsysGetVersionStr(b"runtime", version) == 0
    # Older toolkits have only this one, which newer ones deprecate.
    if not answered and hasattr(runtime, "aclsysGetCANNVersion"):
        runtime.aclsysGetCANNVersion(0, version)
    return {"version": version.value.decode(errors="replace")}


def chip() -> dict[str, Any]:
    runtime = ctypes.CDLL("libascendcl.so")
    runtime.aclrtGetSocName.restype = ctypes.c_char_p
    count = ctypes.c_uint32()
    status = runtime.aclInit(None) or runtime.aclrtGetDeviceCount(ctypes.byref(count))
    if status != 0 or count.value == 0:
        raise RuntimeError(f"CANN finds no card (status {status})")
    return {"name": (runtime.aclrtGetSocName() or b"unknown").decode(errors="replace"), "count": count.value}


if __name__ == "__main__":
    try:
        found = globals()[sys.argv[1]]()
    except Exception as error:
        found = {"error": str(error).strip().partition("\n")[0] or type(error).__name__}
    # Libraries print as they load, so the answer has a line of its own.
    print(f"\nprobe {json.dumps(found)}", flush=True)
