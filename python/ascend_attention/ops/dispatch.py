"""When a call may go round torch's dispatcher, which takes longer than a small operator does."""

import torch

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_idle(*arguments: object) -> bool:
    """Whether the dispatcher would do nothing but hand these arguments to the CPU kernel."""
    if (
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch._C._autograd._profiler_enabled()
    ):
        return False
    for each in arguments:
        if type(each) in _PLAIN_TYPES:
            tensor: torch.Tensor = each  # type: ignore[assignment]
            if not tensor.is_cpu or tensor.is_neg() or tensor._is_zerotensor():
                return False
            if tensor.requires_grad and torch.is_grad_enabled():
                return False
        elif each is not None and torch.Tensor in type(each).__mro__:
            return False
    return True
