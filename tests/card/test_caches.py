from pathlib import Path


def test_npu_tensors_give_what_cpu_tensors_give(card):
    assert card.python(Path(__file__).with_name("fill_caches.py")) == "the same\n"
