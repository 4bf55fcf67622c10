import pytest

import ascend_attention as aa
from ascend_attention.bench import running_mean, scatter
from ascend_attention.bench.harness import DisagreementError, Settings


@pytest.mark.parametrize(
    ("suite", "name", "wrong"),
    [
        (scatter, "set_rows", lambda **given: aa.set_rows(**given | {"rows": -given["rows"]})),
        (running_mean, "uniform_causal_attention", lambda **given: aa.uniform_causal_attention(**given | {"step": 1})),
    ],
)
def test_the_benchmark_runs_and_notices_a_wrong_result(suite, name, wrong, monkeypatch):
    (table,) = suite.measure(Settings(quick=True, repeats=1))
    assert "vs faster peer" in table.render()
    monkeypatch.setattr(suite, name, wrong)
    with pytest.raises(DisagreementError, match="ours"):
        list(suite.measure(Settings(quick=True, repeats=1)))
