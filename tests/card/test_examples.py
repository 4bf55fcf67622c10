from backends import ROOT


def test_the_eager_example(card):
    assert card.python(ROOT / "examples/eager_npu.py") == "(1, 2, 8, 64) on npu:0 matches the reference\n"
