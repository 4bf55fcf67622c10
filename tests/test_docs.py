import re

import pytest

from backends import ROOT

PAGES = [
    "lightning_indexer",
    "graph_mode",
    "models",
    "int8_attention",
    "w8a8_linear",
    "int8_opt_attention",
    "quant_lightning_indexer",
    "sparse_flash_attention",
]
PAGES += ["set_rows", "kv_caches", "uniform_causal_attention"]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
