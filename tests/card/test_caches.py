from pathlib import Path


def test_npu_tensors_give_what_cpu_tensors_give(card):
    assert card.python(Path(__file__).with_name("fill_caches.py")) == "the same\n"


def test_a_950_takes_fp8_tensors_eagerly_and_in_graphs(card, tmp_path):
    printed = card.python(Path(__file__).with_name("fill_fp8_caches.py"), soc="ascend950", cwd=tmp_path)
    assert printed.endswith("the same\n")
