"""Takes an operator's place in `torch.ops._C_ascend`."""

from functools import cached_property, partial
from typing import Any

from ascend_attention._torch import private
from ascend_attention.vllm.extension import Form
from ascend_attention.vllm.refusals import ours_or_vendors
from ascend_attention_tools.vllm_plugin import installed_version


class StandIn:
    """It looks at the vendor's operator only when it is first used.

    Loading vllm-ascend's extension any sooner would keep `ASCEND_RT_VISIBLE_DEVICES` from taking effect.
    """

    def __init__(self, name: str, form: Form) -> None:
        self._name, self._form = name, form

    def install(self) -> None:
        setattr(private.vllm_ascend_operators(), self._name, self)

    def _unknown(self, found: str) -> RuntimeError:
        known = f"_C_ascend.{self._name} with some of {', '.join(sorted(self._form.parameters()))}"
        return RuntimeError(f"the plugin needs {known}; vllm-ascend {installed_version()} has {found}")

    @cached_property
    def _vendors(self) -> Any:
        namespace = private.vllm_ascend_operators()
        delattr(namespace, self._name)  # torch then looks it up afresh.
        try:
            return getattr(namespace, self._name)
        except AttributeError:
            raise self._unknown("not loaded such an operator") from None
        finally:
            self.install()

    @cached_property
    def _names_and_defaults(self) -> tuple[list[str], dict[str, Any]]:
        arguments = private.schema_of(self._vendors.default).arguments
        names = [each.name for each in arguments]
        if not set(names) <= self._form.parameters():
            raise self._unknown(f"({', '.join(names)})")
        return names, {each.name: each.default_value for each in arguments if each.has_default_value()}

    def __call__(self, *positional: Any, **named: Any) -> Any:
        names, defaults = self._names_and_defaults
        given = defaults | dict(zip(names, positional, strict=False)) | named
        ours, vendors = partial(self._form.function, **given), partial(self._vendors, *positional, **named)
        return ours_or_vendors(self._form.part, ours, vendors)

    def __getattr__(self, name: str) -> Any:
        """The overloads, such as `default`, stay the vendor's."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._vendors, name)
