"""Which rank holds which key."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from ascend_attention import arguments
from ascend_attention.arguments import Lengths, PageTable


def _tensor(name: str, given: Any, beside: Iterable[object] = ()) -> Any:
    """The operators take lists for integer tensors, so these methods do. A list joins the tensors in `beside`."""
    if not isinstance(given, list | tuple | range):
        return given
    like = next((each for each in beside if isinstance(each, torch.Tensor)), None)
    return arguments.integer_tensor(name, given, torch.empty(0) if like is None else like)


@dataclass(frozen=True)
class Shard:
    """One rank's part of every request: position p lives on rank p % size, at local position p // size.

    So no key moves as a context grows, and neighbours, which tend to be picked together, are spread over all ranks.

    Example:
        shard = aa.distributed.Shard.of()
        local_key = key[:, shard.rank :: shard.size].contiguous()
    """

    rank: int
    size: int

    def __post_init__(self) -> None:
        if not 0 <= arguments.integer("rank", self.rank) < arguments.integer("size", self.size):
            raise ValueError(f"rank is {self.rank} and size is {self.size}; allowed: 0 <= rank < size")

    @classmethod
    def of(cls, group: "dist.ProcessGroup | None" = None) -> "Shard":
        """This process's shard in `group`, by default the group of all processes."""
        if not dist.is_available() or not dist.is_initialized():
            raise RuntimeError("there is no process group: call torch.distributed.init_process_group first")
        if (rank := dist.get_rank(group)) < 0:
            raise ValueError("group does not hold this process; allowed: a group that does")
        return cls(rank, dist.get_world_size(group))

    def lengths(self, lengths: Lengths) -> torch.Tensor:
        """How many keys it holds of requests this long."""
        whole: torch.Tensor = _tensor("lengths", lengths)
        return (whole - self.rank - 1) // self.size + 1

    def positions(self, positions: Lengths) -> torch.Tensor:
        """The local positions. Another rank's position gives -1, and so does -1."""
        whole = _tensor("positions", positions)
        return torch.where((whole >= 0) & (whole % self.size == self.rank), whole // self.size, -1)

    def slots(self, requests: Lengths, positions: Lengths, block_table: PageTable, page_size: int) -> torch.Tensor:
        """Where `set_rows` writes each token in this rank's paged cache, or -1 if the token is not this rank's.

        Args:
            requests: each token's row of `block_table`.
            positions: each token's position in the whole request, or -1.
            block_table: this rank's, whose pages hold local positions.
        """
        given = {"requests": requests, "positions": positions, "block_table": block_table}
        tensors = {name: _tensor(name, each, given.values()) for name, each in given.items()}
        arguments.require_tensors(**tensors)
        return self._slots(**tensors, page_size=page_size)

    def _slots(
        self, requests: torch.Tensor, positions: torch.Tensor, block_table: torch.Tensor, page_size: int
    ) -> torch.Tensor:
        if arguments.integer("page_size", page_size) < 1 or block_table.dim() != 2:
            raise ValueError(
                f"page_size is {page_size} and block_table has shape {list(block_table.shape)}; "
                "allowed: a positive size, and two axes"
            )
        local = self.positions(positions.long())
        batch, width = block_table.shape
        listed = (local >= 0) & (local < width * page_size) & (requests >= 0) & (requests < batch)
        entries = torch.where(listed, requests * width + local // page_size, batch * width)
        pages = torch.nn.functional.pad(block_table.flatten(), (0, 1), value=-1)[entries].long()
        if pages.is_cpu and (homeless := (local >= 0) & (pages < 0)).any():
            request, position = (each.expand_as(pages)[homeless][0] for each in (requests, positions))
            raise ValueError(f"block_table has no page for position {position} of request {request}")
        return torch.where(pages >= 0, pages * page_size + local % page_size, -1)
