"""All traffic between ranks: all-gather and all-reduce, which both gloo and HCCL offer."""

from typing import NamedTuple, Optional

import torch
import torch.distributed as dist

Group = Optional["dist.ProcessGroup"]


def gathered(tensor: torch.Tensor, group: Group) -> torch.Tensor:
    """Every rank's tensor, along a new first axis."""
    result = tensor.new_empty(dist.get_world_size(group), *tensor.shape)
    if tensor.numel():
        dist.all_gather(list(result), tensor.contiguous(), group)
    return result


class Softmax(NamedTuple):
    """Attention over some of a row's keys. Without any, `total` is 0."""

    out: torch.Tensor  # [..., N1, D]
    largest: torch.Tensor  # [..., N1], the largest logit.
    total: torch.Tensor  # [..., N1], the sum of exp(logit - largest).


def merged(local: Softmax, group: Group, sinks: torch.Tensor | None = None) -> Softmax:
    """Attention over all ranks' keys, in fp32. A row without keys is 0 in all three."""
    maxima, totals = gathered(torch.stack([local.largest, local.total]), group).unbind(1)
    is_empty = totals == 0
    if sinks is not None:
        maxima = torch.cat([maxima, sinks.expand_as(maxima[:1])])
        totals = torch.cat([totals, torch.ones_like(totals[:1])])
        is_empty = torch.cat([is_empty, is_empty.all(0, keepdim=True)])
    maxima = maxima.masked_fill(is_empty, -torch.inf)
    has_no_key = is_empty.all(0)
    largest = maxima.amax(0).masked_fill(has_no_key, 0)
    masses = totals * (maxima - largest).exp()
    total = masses.sum(0)
    share = masses[dist.get_rank(group)] / total.masked_fill(has_no_key, 1)
    out = (local.out * share[..., None]).contiguous()
    if out.numel():
        dist.all_reduce(out, dist.ReduceOp.SUM, group)
    return Softmax(out, largest, total)
