"""Every OpDef has its aclnn functions, with the parameters that CANN's generator gives them."""

import ctypes
import dataclasses
import re

import pytest

from ascend_attention._backends import aclnn
from ascend_attention.runtime import package
from ascend_attention_tools import packages
from ascend_attention_tools.folders import card_folder

DEFINITIONS = package.library().definitions
PACKAGE = card_folder() / "vendors" / packages.VENDOR
LETTERS = {ctypes.c_void_p: "T", ctypes.c_char_p: "s", ctypes.c_int64: "i", ctypes.c_double: "d", ctypes.c_bool: "b"}
C_LETTERS = {"const Tensor*": "T", "char*": "s", "int64_t": "i", "double": "d", "bool": "b"}

# What CANN's op_build makes of our OpDefs, up to the workspace size and the executor: T is an aclTensor*, s a char*,
# i an int64_t, d a double and b a bool. Add a new operator's from op_api/include of a package that CANN has built.
FROM_THE_VENDORS_GENERATOR = {
    "IndexedFlashAttention": "TTTTTTTTTT dissiiiibiii TTT",
    "Int8FlashAttention": "TTTTTTTTTTT ddddbsssidbiiii TT",
    "Int8LightningIndexer": "TTTTTTTT ssiiiiiiii T",
    "LightningIndexer": "TTTTTT ssiiiib TT",
    "AaLightningIndexer": "TTTTTT ssiiiib TT",
    "RowQuantize": "T TT",
    "SetRows": "TTTT ii",
    "UniformCausalAttention": "TTTT didi TT",
    "W8a8Linear": "TTTT ddi T",
}


def bound_in_python(definition):
    return "".join(LETTERS[each] for each in aclnn.parameter_types(definition)[:-2])


def first_version(definition):
    first = {
        name: [each for each in getattr(definition, name) if each.version == 0] for name in ("inputs", "attributes")
    }
    return dataclasses.replace(definition, **first)


@pytest.mark.parametrize("name", FROM_THE_VENDORS_GENERATOR)
def test_the_binding_has_the_vendors_signature(name):
    assert bound_in_python(first_version(DEFINITIONS[name])) == FROM_THE_VENDORS_GENERATOR[name].replace(" ", "")


@pytest.mark.parametrize("name", DEFINITIONS)
def test_the_simulated_card_has_the_same_signature(name):
    source = (PACKAGE / "op_api/aclnn_functions.cpp").read_text()
    for definition in (first_version(DEFINITIONS[name]), DEFINITIONS[name]):
        parameters = re.search(rf"aclnn{definition.aclnn_name}GetWorkspaceSize\((.*?)\)", source, re.DOTALL)[1]
        letters = [C_LETTERS[each.strip().rpartition(" ")[0]] for each in parameters.split(",")[:-2]]
        assert "".join(letters) == bound_in_python(definition)
        assert packages.offers(PACKAGE, definition.aclnn_name)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_no_name_makes_the_generator_drop_an_output(name):
    # It takes any tensor whose name ends so for one that is in place.
    tensors = [*DEFINITIONS[name].inputs, *DEFINITIONS[name].outputs]
    assert not [each.name for each in tensors if each.name.endswith(("_ref", "Ref"))]
