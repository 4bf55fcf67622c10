"""In a prefill on a card, neighbouring rows read their keys together. Each must still attend to its own list."""

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.sparse_bounds import packed_bounds, sparse_bounds
from ascend_attention.samples.kv_quant_sparse_flash_attention import packed
from ascend_attention.workloads import PICKS, sparse_inputs
from ops.sparse_flash_attention.cases import GROUP_CASES
from support.backends import running_on_cores

# With shared picks, the union of 8 rows is most of a short context, and a small part of a long one.
each_form = pytest.mark.parametrize("keys", [400, 6000], ids=["in place", "union"])


def prefill(keys, **sizes):
    sizes = {"rows": 16, "heads": 4, "head_dim": 32, "sparse_count": 256, "picks": "shared"} | sizes
    return sparse_inputs(requests=1, keys=keys, **sizes) | {"return_softmax_lse": True}


def attend(soc, inputs, attention=aa.sparse_flash_attention, **options):
    """The result, and how many bytes the vector cores loaded, which is mostly what they gathered."""
    with aa.simulate(soc, figures={"cube_cores": 2}, **options) as run:
        result = attention(**inputs)
    return result, run.launches[0].pipes["vector core MTE2"].bytes


def token(inputs, name, position):
    return inputs[name][inputs["block_table"][0, position // 128], position % 128]


@pytest.mark.parametrize("name", GROUP_CASES)
def test_is_within_the_bounds(name, soc):
    with running_on_cores(soc, 2):
        GROUP_CASES[name].check()


@pytest.mark.parametrize(("keys", "share"), [(400, 0.15), (6000, 0.5)], ids=["in place", "union"])
@pytest.mark.parametrize("picks", ["shared", "shuffled"])
def test_rows_gather_less_unless_a_pick_is_repeated(picks, keys, share, soc):
    inputs = prefill(keys, head_dim=512)
    if picks == "shuffled":
        inputs["sparse_indices"] = inputs["sparse_indices"].flip(-1).roll(77, -1)
    result, together = attend(soc, inputs)
    assert sparse_bounds(inputs).mismatch(result) is None
    inputs["sparse_indices"][0, 3::8, 0, 200] = inputs["sparse_indices"][0, 3::8, 0, 7]
    result, apart = attend(soc, inputs)
    assert sparse_bounds(inputs).mismatch(result) is None
    assert together < share * apart


@each_form
def test_packed_rows_are_unpacked_once_for_a_group(keys, soc):
    inputs = packed(prefill(keys, head_dim=512), torch.int8)
    result, loaded = attend(soc, inputs, aa.kv_quant_sparse_flash_attention)
    assert packed_bounds(inputs).mismatch(result) is None
    assert loaded < 0.7 * inputs["sparse_indices"].numel() * inputs["key"].shape[-1]


@each_form
@pytest.mark.parametrize("junk", [torch.nan, -torch.inf])
@pytest.mark.parametrize("name", ["key", "value"])
def test_junk_reaches_only_the_rows_that_list_it(name, junk, keys, soc):
    inputs = prefill(keys, dtype=torch.float16 if junk < 0 else torch.bfloat16)
    lists = inputs["sparse_indices"][0, :, 0]
    position = int(lists[5, 100])
    lists[lists == position] = -1
    lists[5, 100] = position
    bounds = sparse_bounds(inputs)
    token(inputs, name, position)[0, -1] = junk
    out = attend(soc, inputs)[0].attention_out[0].clone()
    assert not out[5].isfinite().all()
    out[5] = bounds.attention_out.low[0, 5]
    assert bounds.attention_out.mismatch("attention_out", out[None]) is None


@each_form
def test_unvalidated_wild_picks_and_pages_are_absent(keys, soc):
    inputs = prefill(keys)
    picks, table = inputs["sparse_indices"], inputs["block_table"].clone()
    wild = picks.clone()
    wild[..., 10:14] = torch.tensor([2**31 - 1, -(2**31), keys, 2**24 + 1])
    picks[..., 10:14] = -1
    result, _ = attend(soc, inputs | {"sparse_indices": wild}, validate=False)
    assert sparse_bounds(inputs).mismatch(result) is None
    table[0, 1] = len(inputs["key"])
    result, _ = attend(soc, inputs | {"block_table": table}, validate=False)
    picks[picks // 128 == 1] = -1
    assert sparse_bounds(inputs).mismatch(result) is None


@pytest.mark.parametrize("keys", [160 * 1024, 160 * 1024 + 1])
def test_the_longest_context_that_a_bitmap_covers(keys, soc):
    inputs = prefill(keys, rows=6, head_dim=16)
    inputs["sparse_indices"][0, -1, 0, -1] = keys - 1
    assert sparse_bounds(inputs).mismatch(attend(soc, inputs)[0]) is None


@pytest.mark.parametrize("picks", PICKS)
def test_each_kind_of_sample_picks_is_causal_and_distinct(picks):
    lists = prefill(270, rows=32, picks=picks)["sparse_indices"][0, :, 0]
    for seen, row in enumerate(lists.tolist(), start=239):
        listed = row[: min(seen, 256)]
        assert row[len(listed) :] == [-1] * (256 - len(listed))
        assert len(set(listed) & set(range(seen))) == len(listed)
        assert (listed == sorted(listed)) == (picks != "scattered")


def test_shared_sample_picks_overlap_as_a_models_do():
    lists = prefill(8192, rows=8, sparse_count=2048)["sparse_indices"]
    assert len(lists.unique()) == pytest.approx(3276, rel=0.05)
