"""What CANN's build assumes of the sources, and the simulator's build would not notice."""

import re

import pytest

from ascend_attention.runtime import package
from support.backends import ROOT, SOCS

KERNELS = ROOT / "op_kernel"
DEFINITIONS = package.library().definitions
each_type = pytest.mark.parametrize("type_name", DEFINITIONS)


def snake_case(type_name):
    return re.sub(r"(?<=[^A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type_name).lower()


def entry_file(type_name):
    return KERNELS / snake_case(type_name) / f"{snake_case(type_name)}.cpp"


def with_headers(file):
    found, waiting = set(), [file]
    while waiting:
        found.add(each := waiting.pop())
        names = set(re.findall(r'#include "(.+)"', each.read_text())) - {"kernel_operator.h", "lib/matmul_intf.h"}
        waiting += {(each.parent / name).resolve() for name in names} - found
    return found


def test_files_are_named_after_the_types():
    assert {file.stem for file in (ROOT / "op_def").glob("*.cpp")} == set(map(snake_case, DEFINITIONS))


@each_type
def test_only_known_chips_are_declared(type_name):
    assert set() < set(DEFINITIONS[type_name].configs) <= set(SOCS)


@each_type
def test_mixed_precision_leaves_the_dtypes_alone(type_name):
    assert not any(flags["PrecisionReduce"] for flags in DEFINITIONS[type_name].configs.values())


@each_type
def test_the_kernel_takes_inputs_outputs_workspace_and_tiling(type_name):
    definition = DEFINITIONS[type_name]
    entry = re.search(r'extern "C" __global__ __aicore__ void (\w+)\((.*?)\)', entry_file(type_name).read_text(), re.S)
    assert entry[1] == snake_case(type_name)
    names = re.findall(r"GM_ADDR (\w+)", re.sub(r"/\*|\*/", "", entry[2]))
    assert len(names) == len(definition.inputs) + len(definition.outputs) + 2
    assert names[: len(definition.inputs)] == [each.name for each in definition.inputs]
    assert names[-2:] == ["workspace", "tiling"]


@each_type
def test_the_kernel_needs_no_file_outside_the_folder_that_is_packaged(type_name):
    assert all(file.is_relative_to(KERNELS) for file in with_headers(entry_file(type_name)))


@each_type
def test_no_kernel_is_compiled_for_the_dtype_of_an_optional_tensor(type_name):
    """CANN builds one binary for all columns that differ only in optional inputs."""
    definition = DEFINITIONS[type_name]
    used = set(re.findall(r"\bDTYPE_(\w+)", "".join(file.read_text() for file in with_headers(entry_file(type_name)))))
    assert used <= {each.name.upper() for each in definition.inputs + definition.outputs if each.required}


@each_type
def test_what_is_written_in_place_is_required(type_name):
    """For an optional one, CANN's generator writes an aclnn function that does not compile."""
    definition = DEFINITIONS[type_name]
    in_place = {each.name for each in definition.inputs} & {each.name for each in definition.outputs}
    assert all(each.required for each in definition.inputs + definition.outputs if each.name in in_place)


def test_cann_can_copy_the_kernels_folder():
    for file in KERNELS.rglob("*"):
        assert not file.is_symlink() and (file.is_dir() or file.suffix in (".h", ".cpp")), file
