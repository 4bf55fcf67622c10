"""Every private name of torch and torchair that the package uses. No other file may use one.

Each is looked up when it is first needed, so a version that lacks one loses only the feature that needs it.
"""

import copy
import importlib
import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import torch
from torch.autograd import forward_ad

# As attributes of this module: where each is, and why no public name will do.
_NAMES = {
    # `torch.library.register_autograd` serves neither torch.func nor operators that write in place.
    "any_requires_grad": "torch._C:_any_requires_grad",
    "below_autograd": "torch._C:_AutoDispatchBelowAutograd",
    "after_autograd_keys": "torch._C:_after_autograd_keyset",
    "SingleLevelFunction": "torch.autograd.function:_SingleLevelFunction",
    "allow_single_level_functions": "torch._functorch.utils:enable_single_level_autograd_function",
    "set_forward_grad_enabled": "torch.autograd.forward_ad:_set_fwd_grad_enabled",
    # `torch.compiler.disable` loads the compiler, which takes seconds.
    "disable_dynamo": "torch:_disable_dynamo",
    # `torch._check` would read its condition on the host.
    "assert_async": "torch:_assert_async",
    # For the benchmarks.
    "TorchDispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "int8_matmul": "torch:_int_mm",
    # For the simulated card, which goes through all operators and their kernels.
    "all_schemas": "torch._C:_jit_get_all_schemas",
    "dispatcher_operators": "torch._C:_dispatch_get_all_op_names",
    "has_kernel": "torch._C:_dispatch_has_kernel_for_dispatch_key",
    "negated_view": "torch:_neg_view",
    "InductorBackend": "torch:_TorchCompileInductorWrapper",
    "aot_autograd": "torch._dynamo.backends.common:aot_autograd",
    "make_boxed_func": "torch._functorch.aot_autograd:make_boxed_func",
    "ge_dtype_of_proto": "torchair.ge._ge_graph:_ge_proto_dtype_to_ge_dtype",
    # What torchair's own converters use. `ge.custom_op` is `ge_op` after a look-up that needs a running engine.
    "ge_op": "torchair._ge_concrete_graph.compat_ir:ge_op",
    "ge_minimum": "torchair._ge_concrete_graph.ge_apis:Minimum",
    "ge_maximum": "torchair._ge_concrete_graph.ge_apis:Maximum",
}


def _missing(path: str) -> RuntimeError:
    package = "torch_npu" if path.startswith("torchair") else "torch"  # torchair comes with torch_npu.
    return RuntimeError(f"ascend-attention needs {path}, which {package} {version(package)} lacks")


def _find(path: str) -> Any:
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise _missing(f"{module}.{name}") from error


def _member(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError as error:
        raise _missing(f"{getattr(owner, '__name__', type(owner).__name__)}.{name}") from error


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(name)
    globals()[name] = _find(_NAMES[name])
    return globals()[name]


def in_forward_mode() -> bool:
    return bool(_member(forward_ad, "_current_level") >= 0)


def base_of(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor that this is a view of, or itself."""
    base = _member(tensor, "_base")
    return tensor if base is None else base


def schema_of(overload: object) -> Any:
    return _member(overload, "_schema")


def vllm_ascend_operators() -> Any:
    """The namespace of its extension, from which DeepSeek-V4's backend takes operators by name."""
    return _member(torch.ops, "_C_ascend")


def call_kernel(overload: object, key: str, /, *positional: Any, **named: Any) -> Any:
    """Call what the dispatcher has for this key, whichever device the tensors are on."""
    return _member(overload, "_op_dk")(getattr(torch.DispatchKey, key), *positional, **named)


def override_kernel(library: object, name: str, key: str, kernel: Callable[..., Any]) -> None:
    """`Library.impl` would refuse to follow another kernel in Python, and would make that refuse to follow this."""
    _member(library, "m").impl(name, key, kernel, False)


def extend_in_place_table(extend: Callable[[Callable[[Any], Any]], Callable[[Any], Any]]) -> None:
    """Replace torchair's function from a node to the inputs that its outputs overwrite. It has no interface to that."""
    module, name = "torchair._ge_concrete_graph.graph_pass", "_get_output_to_input_ref_idx"
    table = extend(_find(f"{module}:{name}"))
    setattr(importlib.import_module(module), name, table)


def running_load() -> dict[str, Any]:
    """The arguments of the `load_state_dict` that is under way, or none if a library walks the modules itself.

    torch tells each module that the load is strict, whatever was asked, and gives it no child's version.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not torch.nn.Module.load_state_dict.__code__:
        frame = frame.f_back
    names = ("self", "state_dict", "strict")
    if frame is not None and not set(names) <= set(frame.f_locals):
        raise _missing(f"Module.load_state_dict({', '.join(names)})")
    return {} if frame is None else {name: frame.f_locals[name] for name in names}


def shallow_twin(module: torch.nn.Module, **attributes: object) -> torch.nn.Module:
    """A copy of the module and of those below it, which shares their tensors' memory and gets these attributes."""
    twin = object.__new__(type(module))
    parameters, buffers, children = (_member(module, name).items() for name in ("_parameters", "_buffers", "_modules"))
    vars(twin).update(
        vars(module) | attributes,
        _parameters={name: copy.copy(each) for name, each in parameters},
        _buffers={name: None if each is None else each.detach() for name, each in buffers},
        _modules={name: None if each is None else shallow_twin(each, **attributes) for name, each in children},
    )
    return twin
