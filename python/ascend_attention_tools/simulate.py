"""`ascend-attention simulate`: runs a command with a simulated card in place of CANN."""

import argparse
import ctypes
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from ascend_attention_tools.folders import card_folder
from ascend_attention_tools.packages import PATH_VARIABLE, VENDOR

CHIP_VARIABLE = "ASCEND_ATTENTION_CARD"
FAST_VARIABLE = "ASCEND_ATTENTION_CARD_FAST"
SUMMARY_VARIABLE = "ASCEND_ATTENTION_CARD_SUMMARY"
TRACE_VARIABLE = "ASCEND_ATTENTION_CARD_TRACE"
# torch_npu names a missing operator in a warning, which the card turns into an error.
_WARNINGS = "2"


def is_simulated() -> bool:
    """Whether this process runs under `ascend-attention simulate`."""
    return CHIP_VARIABLE in os.environ


def add_soc(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--soc", default="ascend910b", help="a chip or family to simulate (default: %(default)s)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [option ...] -- command [argument ...]"
    add_soc(parser)
    parser.add_argument(
        "--validate", action="store_true", help="refuse lengths and page ids that are out of range, as no card can"
    )
    parser.add_argument("--no-package", action="store_true", help="a card without our operator package")
    parser.add_argument(
        "--summary", action="store_true", help="at exit, list our kernels, the built-in operators and the host's waits"
    )
    kernels = parser.add_mutually_exclusive_group()
    kernels.add_argument("--trace", type=Path, metavar="FILE", help="write our kernels' modelled timeline for Perfetto")
    kernels.add_argument("--fast", action="store_true", help="run our operators' CPU kernels, not their AscendC ones")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what to run, such as python script.py")


def _prepend(variable: str, folder: os.PathLike[str]) -> None:
    os.environ[variable] = ":".join(filter(None, [os.fspath(folder), os.environ.get(variable)]))


def _check_chip() -> None:
    runtime = ctypes.CDLL(str(card_folder() / "lib64" / "libascendcl.so"))
    runtime.aclrtGetSocName.restype = runtime.aclGetRecentErrMsg.restype = ctypes.c_char_p
    if runtime.aclrtGetSocName() is None:
        raise ValueError(runtime.aclGetRecentErrMsg().decode(errors="replace"))


def _missing() -> str | None:
    """What this Python lacks for the simulated card. That is no error, since the command may bring another Python."""
    torch = find_spec("torch")
    if torch and torch.origin and Path(torch.origin).with_name("lib").joinpath("libtorch_cuda.so").exists():
        return "torch is built for CUDA, and torch_npu needs its CPU build"
    if find_spec("torch_npu") is None:
        return "torch_npu is not installed; `ascend-attention doctor` says how to get it"
    return None


def run(args: argparse.Namespace) -> int:
    """Become the command, so that its signals and exit status are its own."""
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not any(command[:1]):
        raise ValueError("there is no command to run; for example: ascend-attention simulate -- python script.py")
    home = card_folder()
    os.environ.update(
        {
            CHIP_VARIABLE: args.soc,
            "ASCEND_ATTENTION_CARD_VALIDATE": str(int(args.validate)),
            FAST_VARIABLE: str(int(args.fast)),
            SUMMARY_VARIABLE: str(int(args.summary)),
            TRACE_VARIABLE: str(args.trace.absolute()) if args.trace else "",
            "ASCEND_HOME_PATH": str(home),
            "ASCEND_OPP_PATH": str(home / "opp"),
            "ASCEND_GLOBAL_LOG_LEVEL": _WARNINGS,
            # A package that was built for a real card cannot run here.
            PATH_VARIABLE: "" if args.no_package else str(home / "vendors" / VENDOR),
        }
    )
    # A failure in torch_npu's task queue surfaces late or never, and the queue then drops all further work.
    os.environ.setdefault("TASK_QUEUE_ENABLE", "0")
    _check_chip()
    _prepend("LD_LIBRARY_PATH", home / "lib64")
    _prepend("PYTHONPATH", Path(__file__).with_name("startup"))
    if args.trace:
        args.trace.write_bytes(b"")  # The first process that finds it empty takes it.
    if args.fast:
        print("--fast: our operators run their CPU kernels, with no device checks or modelled time", file=sys.stderr)
    if shutil.which(command[0]) and (missing := _missing()):
        print(f"warning: {missing}", file=sys.stderr, flush=True)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
