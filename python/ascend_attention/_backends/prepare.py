"""Turns a call into one that a kernel can take. This is the one place that narrows, copies and looks for aliases."""

from collections.abc import Callable, Collection, Mapping, Sequence

import torch

from ascend_attention.runtime.operator import Call, Operator

_INT32 = torch.iinfo(torch.int32)
_LARGE_COPY_BYTES = 1 << 24


def prepare(
    operator: Operator, call: Call, paged: Callable[[], Collection[str]], *, reads_any_page_stride: bool
) -> Call:
    """A tensor that is written in place may be replaced by a copy, which the caller must then copy back."""
    copies: dict[int, torch.dtype] = {}
    page_strides: dict[int, int] = {}
    parameters, written = operator.parameters, operator.written
    targets = [_span(call.tensors[slot]) for slot in written if call.tensors[slot] is not None] if written else ()
    for slot, tensor in enumerate(call.tensors[: operator.input_count]):
        if tensor is None or parameters[slot].dynamic:
            continue
        parameter = parameters[slot]
        if not tensor.data_ptr() and tensor.numel():
            raise ValueError(f"{parameter.name} has elements but no memory; allowed: a storage that is not freed")
        if tensor.dtype is torch.int64 and parameter.takes_only_int32 and operator.is_ours:
            copies[slot] = torch.int32
        elif targets and slot not in written and _overlaps(tensor, targets):
            copies[slot] = tensor.dtype
        elif not tensor.is_contiguous():
            if slot in written:
                _require_no_expanded_axis(parameter.name, tensor)
            may_stride = (reads_any_page_stride or parameter.ignore_contiguous) and parameter.name in paged()
            if may_stride and tensor[0].is_contiguous():
                page_strides[slot] = tensor.stride(0)
            else:
                copies[slot] = tensor.dtype
    if page_strides:
        call = _with_page_strides(operator, call, page_strides)
    return _with_copies(operator, call, copies) if copies else call


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    """The addresses from its first element to the end of its last."""
    start = tensor.data_ptr()
    if tensor.is_contiguous():
        return start, start + tensor.nbytes
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return start, start + (last + 1) * tensor.itemsize


def _overlaps(tensor: torch.Tensor, spans: Sequence[tuple[int, int]]) -> bool:
    """By address, since two storages can hold the same memory, as those made from one NumPy array do."""
    start, end = _span(tensor)
    for first, last in spans:  # noqa: SIM110 (a generator takes longer than the loop)
        if first < end and start < last:
            return True
    return False


def _require_no_expanded_axis(name: str, target: torch.Tensor) -> None:
    if any(stride == 0 and size > 1 for size, stride in zip(target.shape, target.stride(), strict=True)):
        raise ValueError(f"{name} has strides {target.stride()}; allowed: no expanded axis to write to")


def _with_page_strides(operator: Operator, call: Call, strides: Mapping[int, int]) -> Call:
    named = {f"{operator.parameters[slot].name}_page_stride": stride for slot, stride in strides.items()}
    return Call(call.tensors, list(map(named.get, operator.defaults, call.attributes)))


def _with_copies(operator: Operator, call: Call, copies: Mapping[int, torch.dtype]) -> Call:
    tensors = list(call.tensors)
    if sum(tensors[slot].nbytes for slot in copies) > _LARGE_COPY_BYTES:
        # Check first, so that a refusal costs no memory.
        specs = [(each.shape, copies[slot]) if slot in copies else each for slot, each in enumerate(tensors)]
        operator.check(Call(specs, call.attributes))
    for slot, dtype in copies.items():
        if dtype is tensors[slot].dtype:
            tensors[slot] = tensors[slot].clone(memory_format=torch.contiguous_format)
        else:
            tensors[slot] = _narrowed(operator.parameters[slot].name, tensors[slot])
    for output, source in enumerate(operator.definition.overwritten, start=operator.input_count):
        if source is not None:
            tensors[output] = tensors[source]
    return Call(tensors, call.attributes)


def _narrowed(name: str, values: torch.Tensor) -> torch.Tensor:
    """Wide entries are clamped: wrapping could turn one into a real length, page or key."""
    narrow = values.clamp(_INT32.min, _INT32.max)
    # op_host would refuse such a length too, but would name the clamped value.
    if values.is_cpu and name.startswith("actual_seq_lengths") and not torch.equal(narrow, values):
        raise ValueError(f"{name} holds {values[narrow != values][0].item()}; allowed: lengths within the tensors")
    return narrow.int().contiguous()
