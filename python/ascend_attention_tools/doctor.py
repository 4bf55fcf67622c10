"""`ascend-attention doctor`: what the CPU path and a card need, and a remedy for each thing that is missing."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

from ascend_attention_tools import packages, probes, vllm_plugin
from ascend_attention_tools.entry import AUTOLOAD
from ascend_attention_tools.simulate import is_simulated

_PROBE_SECONDS = 180
_FAMILIES = {r"Ascend910B\d": "ascend910b", "Ascend910_93": "ascend910_93", "Ascend950": "ascend950"}
_WITHOUT_A_CARD = "Without a card, use `ascend-attention simulate -- COMMAND`"

Facts = dict[str, Any]


class Finding(NamedTuple):
    """All is well if there is no remedy."""

    state: str
    remedy: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="exit with 1 unless a card is ready for use")


def _probe(function: Any) -> Facts:
    command = [sys.executable, "-m", probes.__name__, function.__name__]
    try:
        result = subprocess.run(
            command, env=os.environ | {AUTOLOAD: "0"}, capture_output=True, timeout=_PROBE_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return {"error": f"no answer within {_PROBE_SECONDS} s"}
    answer = re.search(rb"^probe (.*)$", result.stdout, re.MULTILINE)
    return dict(json.loads(answer[1])) if answer else {"error": f"the process died with status {result.returncode}"}


def _release(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


def _family(chip: Facts) -> str | None:
    return next((family for start, family in _FAMILIES.items() if re.match(start, chip.get("name", ""))), None)


def _simd(cpu: Facts, torch: Facts) -> Finding:
    if "error" in torch:
        return Finding("unknown without torch", "repair torch first")
    if "error" in cpu:
        is_setting = "ASCEND_ATTENTION_SIMD" in cpu["error"]
        return Finding(cpu["error"], "unset ASCEND_ATTENTION_SIMD" if is_setting else "reinstall ascend-attention")
    if cpu["level"] != cpu["levels"][-1]:
        return Finding(f"{cpu['level']}, but this CPU has {cpu['levels'][-1]}", "unset ASCEND_ATTENTION_SIMD")
    return Finding(cpu["level"])


def _torch(torch: Facts) -> Finding:
    if "error" in torch:
        return Finding(f"cannot be imported: {torch['error']}", "pip install --force-reinstall torch")
    if torch["for_cuda"]:
        return Finding(
            f"{torch['version']}, built for CUDA", "for a card, install torch's CPU build, as torch_npu needs"
        )
    return Finding(torch["version"])


def _torch_npu(torch: Facts, toolkit: Facts) -> Finding:
    release = ".".join(map(str, _release(torch.get("version", ""))))
    install = f"pip install 'torch_npu=={release}.*' protobuf packaging" if release else "repair torch first"
    try:
        installed = version("torch_npu")
    except PackageNotFoundError:
        if not release or ("error" not in toolkit and not is_simulated()):
            return Finding("not installed", install)
        # Without CANN, a torch_npu that Python always sees makes `import torch` fail.
        apart = f"{install} pyyaml --no-deps --target FOLDER, and run `simulate` with PYTHONPATH=FOLDER"
        return Finding("not installed", f"for a card, once CANN is set up: {install}. For the simulated card: {apart}")
    if release and _release(installed) != _release(release):
        return Finding(f"{installed}, which does not match torch {release}", install)
    if "error" not in (loaded := _probe(probes.torch_npu_import)):
        return Finding(installed)
    remedy = f"set up CANN, as below. Until then `import torch` fails too, unless {AUTOLOAD}=0 is set"
    return Finding(f"{installed} cannot be imported: {loaded['error']}", remedy if "error" in toolkit else install)


def _toolkit(toolkit: Facts, chip: Facts) -> Finding:
    needed = (9, 1) if _family(chip) == "ascend950" else (9, 0)
    install = (
        f"install the CANN toolkit {needed[0]}.{needed[1]} or later and its ops package, and source its set_env.sh"
    )
    if "error" in toolkit:
        roots = [Path(os.environ.get("HOME", "/"), "Ascend"), Path("/usr/local/Ascend")]
        scripts = [root / name / "set_env.sh" for root in roots for name in ("cann", "ascend-toolkit")]
        script = next((each for each in scripts if os.access(each, os.R_OK)), None)
        return Finding(f"not found: {toolkit['error']}", f"source {script}" if script else install)
    if is_simulated():
        return Finding("the simulated card's stand-in")
    state = f"{toolkit['version'] or 'an unknown version'} in {os.environ.get('ASCEND_HOME_PATH', 'the library path')}"
    return Finding(state, install if _release(toolkit["version"]) < needed else "")


def _chip(chip: Facts, toolkit: Facts) -> Finding:
    if "error" in toolkit:
        return Finding("unknown without CANN", f"set up CANN first. {_WITHOUT_A_CARD}")
    if "error" in chip:
        remedy = "install the driver until `npu-smi info` lists the card, and give this user access to /dev/davinci*"
        return Finding(chip["error"], f"{remedy}. {_WITHOUT_A_CARD}")
    state = f"{chip['count']} x {chip['name']}{', simulated' * is_simulated()}"
    return Finding(state, "" if _family(chip) else f"the kernels are for {', '.join(_FAMILIES.values())} only")


def _package(cpu: Facts, chip: Facts) -> Finding:
    ours = packages.our_package()
    if ours is None:
        return Finding(f"not installed, or not on {packages.PATH_VARIABLE}", packages.INSTALL)
    if "error" in cpu:
        return Finding(str(ours))
    kernels, family = ours / "op_impl/ai_core/tbe/kernel", _family(chip)
    if family and kernels.is_dir() and not (kernels / family).is_dir():
        return Finding(f"{ours} has no kernels for {family}", f"build it again with `./build.sh npu --soc {family}`")
    offered = [name for name in cpu["operators"] if packages.offers(ours, name)]
    state = f"{ours}, with {', '.join(offered) or 'no operator'}"
    if left_out := [name for name in cpu["operators"] if name not in offered]:
        state += f"; built without {', '.join(left_out)}"
    try:
        for name in offered:
            if f"Aa{name}" not in offered:  # Our functions call that one, so another package may have this one.
                packages.find_package(name)
    except RuntimeError as error:
        return Finding(state, str(error))
    return Finding(state, "" if offered else packages.INSTALL)


def _vllm() -> Finding:
    installed, allowed = vllm_plugin.installed_version(), os.environ.get("VLLM_PLUGINS")
    try:
        if not (parts := vllm_plugin.chosen_parts()):
            return Finding(f"off; {vllm_plugin.VARIABLE}=1 switches it on" if installed else "off; no vllm-ascend")
        vllm_plugin.check(parts)
    except (ValueError, RuntimeError) as error:
        return Finding("it would stop vLLM", str(error))
    if allowed is not None and vllm_plugin.NAME not in allowed.split(","):
        return Finding("VLLM_PLUGINS keeps it from loading", f"add {vllm_plugin.NAME} to VLLM_PLUGINS")
    return Finding(f"replaces these in vllm-ascend {installed}: {', '.join(parts)}")


def _findings() -> Iterator[tuple[str, Finding]]:
    cpu, toolkit, chip = map(_probe, (probes.cpu_path, probes.toolkit, probes.chip))
    torch = _probe(probes.torch_build) if "error" in cpu else cpu
    yield "SIMD level", _simd(cpu, torch)
    yield "torch", _torch(torch)
    yield "torch_npu", _torch_npu(torch, toolkit)
    yield "CANN", _toolkit(toolkit, chip)
    yield "Chip", _chip(chip, toolkit)
    yield "Operator package", _package(cpu, chip)
    yield "vLLM plugin", _vllm()


def run(args: argparse.Namespace) -> int:
    is_ready = True
    for subject, (state, remedy) in _findings():
        print(f"{subject:<18}{'fix' if remedy else 'ok':<5}{state}", flush=True)
        if remedy:
            print(f"{'':<23}Remedy: {remedy}")
            is_ready = False
    if is_ready:
        print("\nReady. `./build.sh test --device npu` checks the kernels on this card.")
    else:
        print("\nThe CPU path and aa.simulate need only the first two rows. A card needs them all.")
    return int(args.strict and not is_ready)
