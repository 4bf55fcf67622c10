"""An operator's OpDef, as its compiled library describes it."""

from dataclasses import dataclass
from typing import Any

AttributeValue = int | float | bool | str


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    dtypes: list[str]
    formats: list[int]
    auto_contiguous: bool
    ignore_contiguous: bool


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    default: AttributeValue | None


@dataclass(frozen=True)
class Definition:
    type: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    attributes: list[Attribute]
    configs: dict[str, dict[str, bool]]
    tiling_struct: str

    @classmethod
    def parse(cls, type_name: str, described: dict[str, Any]) -> "Definition":
        return cls(
            type_name,
            [Parameter(**each) for each in described["inputs"]],
            [Parameter(**each) for each in described["outputs"]],
            [Attribute(**each) for each in described["attributes"]],
            described["configs"],
            described["tiling_struct"],
        )


@dataclass(frozen=True)
class KernelVariant:
    """Which binary of a kernel a call needs."""

    arch: int
    dtypes: dict[str, str]
    template_arguments: list[str]
