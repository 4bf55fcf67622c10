"""Copies of the kernels in which an environment variable silences one synchronisation site."""

import functools
import os
import re
from contextlib import ExitStack
from unittest import mock

import ascend_attention as aa
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.builder.compiler import Compiler
from ascend_attention.runtime.definition import KernelBinaries
from ascend_attention.runtime.interface import native_folder
from support.backends import ROOT

KERNELS = ROOT / "op_kernel"
# The vendor's functions, and ours around them, which count both inside and wherever they are called.
CALL = re.compile(
    r"(?P<primitive>AscendC::(?:\w*(?:Set|Wait)Flag|PipeBarrier|SyncAll)<[^;]*\)(?=;))"
    r"|(?<!void )\b(?:order_pipes<[\w:]+>|vector_barrier|meet_vector_cores)\(\)"
    r"|\w+(?:\[\w+\])?\.(?:(?:begin|end)_(?:fill|use)|drain|end_right|finish|open|close|await|release)\(\)"
    r"|\w+::(?:post|await)\([^;]*\)(?=;)"
)
ANY_SYNC = re.compile(
    r"(?<!void )\b(?:\w*(?:Set|Wait)Flag|PipeBarrier|SyncAll|order_pipes|vector_barrier|EnQue|DeQue)\s*[<(]"
)
# Dropping a lone set or wait is easy to see, so each direction of each pipeline is also dropped whole.
EVENTS = ["MTE2_MTE1", "MTE1_MTE2", "MTE1_M", "M_MTE1", "M_FIX", "FIX_M", "MTE2_V", "V_MTE2", "V_MTE3", "MTE3_V"]
DIRECTIONS = [*EVENTS, "ring filled", "ring emptied"]

PRELUDE = """#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>
#include "kernel_operator.h"

inline int silenced = 0;

template <typename Call>
auto at_site(const char* site, const Call& call) {
    static const char* logged_to = "";
    if (const char* log = std::getenv("REACHED_SITES"); log != nullptr && std::strcmp(log, logged_to) != 0) {
        std::ofstream(log, std::ios::app) << site << '\\n';
        logged_to = strdup(log);
    }
    struct Silence {
        int by;
        ~Silence() { silenced -= by; }
    } silence{std::strcmp(site, std::getenv("DROPPED_SITE")) == 0};
    silenced += silence.by;
    return call();
}

constexpr const char* event_name(AscendC::HardEvent event) {
    EVENT_NAMES
    return "";
}
""".replace("EVENT_NAMES", "".join(f'if (event == AscendC::HardEvent::{each}) return "{each}";' for each in EVENTS))


def kernel_lines():
    for file in sorted(KERNELS.rglob("*.*")):
        for number, line in enumerate(file.read_text().splitlines(), start=1):
            yield file.relative_to(KERNELS), number, line


def site_name(file, number, call):
    return f"{file}:{number}:{call.start() + 1}"


def text_after(file, number):
    return "".join((KERNELS / file).read_text().splitlines(keepends=True)[number:]).lstrip()


# With the text of the lines that follow each.
SITES = {
    site_name(file, number, call): text_after(file, number)
    for file, number, line in kernel_lines()
    for call in CALL.finditer(line)
}


def lines_that_escape():
    return [line for _, _, line in kernel_lines() if ANY_SYNC.search(CALL.sub("", line))]


def guarded(file, number, call):
    sites, text = [f'"{site_name(file, number, call)}"'], call[0]
    if direction := re.search(r"Flag<(kFilled|kEmptied)>", text):
        sites.append(f"event_name({direction[1]})")
    if "Flag<kMode" in text and file.name == "pipeline.h":
        sites.append('"ring emptied"' if "kFlagsEachWay +" in text else '"ring filled"')
    if call["primitive"]:
        text = f"silenced ? void() : {text}"
    for site in sites:
        text = f"at_site({site}, [&] {{ return {text}; }})"
    return text


class Mutants(ExitStack):
    """Within this block, the package's operators simulate the copies."""

    def __init__(self, folder, cache):
        super().__init__()
        self.folder, self.compiler, self.runs = folder, Compiler([], {}, cache), 0
        for file, number, line in kernel_lines():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            with (folder / file).open("a") as copy:
                print(CALL.sub(functools.partial(guarded, file, number), line), file=copy)
        self.build = functools.cache(self.build)
        for operator in {each.operator for each in OPERATORS.values()}:
            self.enter_context(mock.patch.object(operator, "find_kernel", self.in_place_of(operator.find_kernel)))

    def in_place_of(self, find_kernel):
        return lambda variant: KernelBinaries(self.build(*find_kernel(variant).vector.stem.split("-")))

    def build(self, name, arch, *dtypes):
        types = {"bfloat16": "bfloat16_t", "float16": "half", "float32": "float"}
        flags = [
            f"-D__NPU_ARCH__={arch}",
            f"-include{self.folder}/{name}/{name}.cpp",
            f"-DASCENDSIM_KERNEL_ENTRY={name}",
        ]
        flags += [f"-DDTYPE_{tensor}={types[each]}" for tensor, each in zip(("QUERY", "WEIGHTS"), dtypes, strict=False)]
        main = native_folder() / "include/ascendsim/kernel_main.cpp"
        return self.compiler.build(name, self.compiler.preprocess(name, [main], flags, PRELUDE))

    def run(self, soc, case, cores, without=None):
        """Check the case. With every site in place, returns those that it reached."""
        self.runs += 1
        log = self.folder / f"run {self.runs}"
        variables = {"DROPPED_SITE": without} if without else {"DROPPED_SITE": "none", "REACHED_SITES": str(log)}
        with mock.patch.dict(os.environ, variables), aa.simulate(soc, figures={"cube_cores": cores}):
            case.check()
        return None if without else set(log.read_text().splitlines() if log.exists() else ())
