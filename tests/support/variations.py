"""Other ways to pass the same inputs. A variation takes a call's inputs and returns those that it changes."""

import torch


def strided(tensor, axis):
    return torch.stack([torch.zeros_like(tensor), tensor], dim=axis + 1).select(axis + 1, 1)


def offset(tensor):
    return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)


def each(names, change):
    return lambda inputs: {name: change(inputs[name]) for name in names if name in inputs}


def ordinary_variations(tensors, integers):
    """Those that every operator with layouts takes. `integers` names its lengths and its page table."""
    return {
        "strided last axes": each(tensors, lambda tensor: strided(tensor, tensor.dim() - 1)),
        "strided first axes": each(tensors, lambda tensor: strided(tensor, 0)),
        "storage offsets": each(tensors, offset),
        "int64": each([*integers, "sparse_indices"], torch.Tensor.long),
        "lists": each(integers, torch.Tensor.tolist),
        "other letter cases": each(["layout_query", "layout_key", "layout_kv", "probs"], str.swapcase),
    }
