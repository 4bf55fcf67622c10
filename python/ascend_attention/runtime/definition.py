"""An operator's OpDef, as its compiled library describes it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

AttributeValue = int | float | bool | str | list[int] | list[float] | tuple[float, ...]


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    dtypes: list[str]
    formats: list[int]
    auto_contiguous: bool
    ignore_contiguous: bool
    version: int
    dynamic: bool = False

    @property
    def takes_only_int32(self) -> bool:
        return "int32" in self.dtypes and "int64" not in self.dtypes


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    default: AttributeValue | None
    version: int = 0


@dataclass(frozen=True)
class Definition:
    type: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    attributes: list[Attribute]
    configs: dict[str, dict[str, bool]]

    @property
    def aclnn_name(self) -> str:
        """Of the newest aclnn functions, which take every input and attribute."""
        version = max([0, *(each.version for each in self.inputs), *(each.version for each in self.attributes)])
        return f"{self.type}V{version}" if version else self.type

    @cached_property
    def overwritten(self) -> list[int | None]:
        """For each output, the input that it overwrites. That is one with the same name."""
        names = [each.name for each in self.inputs]
        return [names.index(each.name) if each.name in names else None for each in self.outputs]

    @classmethod
    def parse(cls, type_name: str, described: dict[str, Any]) -> "Definition":
        return cls(
            type_name,
            [Parameter(**each) for each in described["inputs"]],
            [Parameter(**each) for each in described["outputs"]],
            [Attribute(**each) for each in described["attributes"]],
            described["configs"],
        )


@dataclass(frozen=True)
class KernelVariant:
    """Which binary of a kernel a call needs."""

    name: str  # Of the binary, for the package's own operators.
    arch: int
    dtypes: dict[str, str]
    template_arguments: list[str]
    tiling_key: int = 0


class KernelBinaries(NamedTuple):
    """Without one of their own, cube cores run the vector cores' binary."""

    vector: Path
    cube: Path | None = None
