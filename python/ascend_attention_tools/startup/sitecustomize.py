"""Python runs this at its start under `ascend-attention simulate`. It loads the card's Python half after torch_npu."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_CARD = "ascend_attention._simulated_card"
# Each of these may import the others, and the card needs them all to be whole.
_PACKAGES = ("torch", "torch_npu", "ascend_attention")
_LATER_MODULES = (".fx2ge_converter", ".vllm_ascend_C")  # The card has more to do once these are there.


class _Watcher:
    """A finder that leaves the finding to the others."""

    def __init__(self) -> None:
        self._open_imports = 0
        self._is_started = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _PACKAGES and not name.endswith(_LATER_MODULES):
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is not None and spec.loader is not None:
            self._watch(spec.loader)
        return spec

    def _watch(self, loader: Any) -> None:
        execute = loader.exec_module

        def execute_and_follow_up(module: ModuleType) -> None:
            self._open_imports += 1
            try:
                execute(module)
            finally:
                self._open_imports -= 1
            if self._open_imports == 0 and "torch_npu" in sys.modules:
                self._follow_up()

        loader.exec_module = execute_and_follow_up

    def _follow_up(self) -> None:
        is_first, self._is_started = not self._is_started, True
        if find_spec("ascend_attention") is None:
            if is_first:
                print(f"warning: {sys.executable} lacks ascend-attention, so torch's operators fail", file=sys.stderr)
            return
        if is_first:
            import_module(_CARD).start()
        import_module(_CARD).follow_imports()


def _run_the_hidden_sitecustomize() -> None:
    folders = [each for each in sys.path if Path(each) != Path(__file__).parent]
    if (spec := PathFinder.find_spec(__name__, folders)) and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


sys.meta_path.insert(0, _Watcher())
_run_the_hidden_sitecustomize()
