import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_attention as aa
from ascend_attention.samples.record import BF16, FP16, INT8
from support.backends import EACH_KIND, ROOT, assert_same, running_on

TENSORS = {"latent": (1, 32), "index_key": aa.nn.CacheFormat((2, 16), INT8, FP16)}


def new_cache(pages=6):
    return aa.nn.PagedKVCache(TENSORS, pages, 16, dtype=BF16)


def rows_of(count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return {name: torch.randn(count, *new_cache(1)[name].shape[2:], generator=generator) for name in TENSORS}


def read(cache, tensor, request):
    return tensor[cache.block_table([request])[0]].flatten(0, 1)[: cache.lengths([request])[0]]


def assert_holds(cache, request, pieces):
    latent, keys = (torch.cat([each[name] for each in pieces]) for name in TENSORS)
    values, scales = aa.reference.quantize(keys)
    assert_same(read(cache, cache["latent"], request), latent.to(BF16))
    assert_same(read(cache, cache["index_key"], request), values)
    assert_same(read(cache, cache.scales("index_key"), request), scales.half())


def assert_unchanged(cache, before):
    assert (cache.get_extra_state(), cache.free_pages) == (before.get_extra_state(), before.free_pages)
    for pair in zip(cache.buffers(), before.buffers(), strict=True):
        assert_same(*pair)


STEPS = st.tuples(
    st.sampled_from(["add", "extend", "extend", "truncate", "free"]), st.integers(0, 9), st.integers(0, 40)
)


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=5, max_size=14))
def test_any_history_matches_plain_lists(steps):
    cache, model = new_cache(), {}
    for seed, (action, choice, count) in enumerate(steps):
        request = cache.requests[choice % len(model)] if model else None
        rows, before = rows_of(count, seed), copy.deepcopy(cache)
        try:
            if action == "add" or request is None:
                model[cache.add(**rows)] = [rows]
            elif action == "extend":
                cache.extend(request, **rows)
                model[request].append(rows)
            elif action == "truncate":
                cache.truncate(request, min(count, int(cache.lengths([request]))))
                model[request] = [{name: torch.cat([each[name] for each in model[request]])[:count] for name in rows}]
            else:
                cache.free(request)
                del model[request]
        except aa.nn.OutOfPagesError:
            assert count > 16 * cache.free_pages
            assert_unchanged(cache, before)
        assert cache.requests == list(model)
        assert cache.free_pages == 6 - sum(-(-length // 16) for length in cache.lengths().tolist())
        for each, pieces in model.items():
            assert_holds(cache, each, pieces)


def test_running_out_of_pages_changes_no_request_of_the_batch():
    cache = new_cache(3)
    first, second = cache.add(**rows_of(16)), cache.add(**rows_of(10))
    before = copy.deepcopy(cache)
    for call in (lambda: cache.reserve({first: 1, second: 7}), lambda: cache.add(**rows_of(17))):
        with pytest.raises(aa.nn.OutOfPagesError, match="need 2 more pages of 16; 1 of 3 are free"):
            call()
        assert_unchanged(cache, before)
    cache.free(first)
    assert_holds(cache, cache.add(**rows_of(32)), [rows_of(32)])


@pytest.mark.parametrize("backend", EACH_KIND)
def test_a_batch_is_reserved_once_and_written_a_tensor_at_a_time(backend):
    cache = new_cache()
    first, second = cache.add(**rows_of(15)), cache.add()
    slots, rows = cache.reserve({second: 17, first: 2}), rows_of(20, seed=1)
    with running_on(backend):
        for name, each in rows.items():
            cache.write([*slots.tolist(), -1], **{name: each})
    assert_holds(cache, second, [{name: each[:17] for name, each in rows.items()}])
    assert_holds(cache, first, [rows_of(15), {name: each[17:19] for name, each in rows.items()}])
    assert cache.block_table([second, first]).tolist() == [[1, 2], [0, 3]]


@pytest.mark.parametrize("backend", EACH_KIND)
def test_it_feeds_the_indexer_and_int8_attention(backend):
    generator = torch.Generator().manual_seed(0)
    tensors = {"key": (1, 32), "value": (1, 32), "index_key": aa.nn.CacheFormat((1, 32), FP16)}
    cache = aa.nn.PagedKVCache(tensors, 12, 16, dtype=INT8)
    dense = {name: torch.randn(2, 70, 1, 32, generator=generator).half() for name in tensors}
    query, weights = torch.randn(2, 1, 4, 32, generator=generator).half(), torch.rand(2, 1, 4, generator=generator)
    (q, q_scale), (k, k_scale), (v, v_scale) = map(aa.quantize, (query, dense["key"], dense["value"]))
    with running_on(backend):
        requests = [cache.add(), cache.add()]
        for part in (slice(20), slice(20, 70)):  # In turns, so that their pages interleave.
            for request in requests:
                cache.extend(request, **{name: each[request, part] for name, each in dense.items()})
        table, lengths = cache.block_table(), cache.lengths()
        picks, _ = aa.lightning_indexer(
            query,
            cache["index_key"],
            weights,
            block_table=table,
            actual_seq_lengths_key=lengths,
            layout_key="PA_BSND",
            sparse_count=8,
        )
        assert_same(picks, aa.lightning_indexer(query, dense["index_key"], weights, sparse_count=8)[0])
        out = aa.int8_attention(
            *(q, cache["key"], cache["value"], q_scale, cache.scales("key"), cache.scales("value")),
            block_table=table,
            actual_seq_lengths_kv=lengths,
            layout_kv="PA_BSND",
            sparse_indices=picks,
        )
        assert_same(out, aa.int8_attention(q, k, v, q_scale, k_scale, v_scale, sparse_indices=picks))


def with_keys(keys):
    return lambda cache: cache.extend(1, **rows_of(20) | {"index_key": keys})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (with_keys(torch.zeros(19, 2, 16)), ValueError, r"index_key has shape \[19, 2, 16\]; allowed: \[20, 2, 16\]"),
        (with_keys(torch.zeros(20, 2, 16).double()), TypeError, "the dtype of index_key"),
        (with_keys(torch.zeros(20, 2, 16, device="meta")), ValueError, "index_key is on meta"),
        (with_keys(None), TypeError, "index_key is of type NoneType"),
        (lambda cache: cache.add(latent=torch.ones(2, 1, 32)), ValueError, "index_key is missing"),
        (lambda cache: cache.add(**rows_of(2), rope=torch.ones(2)), ValueError, "no tensor 'rope'"),
        (lambda cache: cache.extend(1), ValueError, "no rows"),
        (lambda cache: cache.extend(0, **rows_of(1)), ValueError, "request is 0"),
        (lambda cache: cache.free(0), ValueError, "request is 0"),
        (lambda cache: cache.free("1"), TypeError, "request is '1'"),
        (lambda cache: cache.truncate(1, 6), ValueError, "length is 6"),
        (lambda cache: cache.reserve({1: 20, 7: 1}), ValueError, "request is 7"),
        (lambda cache: cache.reserve({1: -1}), ValueError, r"tokens\[1\] is -1"),
        (lambda cache: cache.reserve({1: 2**62}), aa.nn.OutOfPagesError, "are free"),
        (lambda cache: cache.write([0, 96], **rows_of(2)), ValueError, "holds 96"),
        (lambda cache: cache.block_table(1), TypeError, "requests is 1"),
        (lambda cache: cache.load_state_dict(new_cache(7).state_dict()), ValueError, "has 7 pages of 16"),
    ],
)
def test_a_bad_call_changes_nothing(call, error, message):
    cache = new_cache()
    cache.free(cache.add())
    cache.add(**rows_of(5, seed=1))
    before = copy.deepcopy(cache)
    with pytest.raises(error, match=message):
        call(cache)
    assert_unchanged(cache, before)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"pages": 0}, ValueError, "pages is 0"),
        ({"page_size": 24}, ValueError, "page_size is 24"),
        ({"dtype": torch.float64}, TypeError, "the dtype of latent"),
        ({"tensors": {}}, TypeError, "tensors is"),
        ({"tensors": {"key.0": (1, 16)}}, ValueError, "the name 'key.0'"),
        ({"tensors": {"key": 16}}, TypeError, "the shape of key"),
        ({"tensors": {"key": aa.nn.CacheFormat((1, 16), INT8, BF16)}}, TypeError, "the scale_dtype of key"),
    ],
)
def test_a_bad_description_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        aa.nn.PagedKVCache(**{"tensors": TENSORS, "pages": 2} | change)


def test_a_stored_state_dict_goes_on_where_it_stopped_and_a_damaged_one_is_refused():
    state, cache = torch.load(ROOT / "tests/data/caches_v1.pt")["paged"], new_cache(3)
    cache.load_state_dict(state)
    assert (cache.requests, cache.free_pages) == ([1], 1)
    assert cache.add(**rows_of(16)) == 2
    counting = torch.arange(17.0)[:, None, None]
    assert_holds(cache, 1, [{"latent": counting.expand(-1, 1, 32), "index_key": counting.expand(-1, 2, 16)}])

    before = copy.deepcopy(cache)
    with pytest.raises(ValueError, match="latent_pages has shape"):
        cache.load_state_dict(state | {"latent_pages": torch.zeros(3, 16, 1, 16)})
    state["_extra_state"]["requests"][1]["pages"] = [1, 1]
    with pytest.raises(ValueError, match="damaged: request 1"):
        cache.load_state_dict(state)
    assert_unchanged(cache, before)


def test_a_batch_axis_is_not_taken_for_the_count_of_tokens():
    with pytest.raises(ValueError, match=r"key has shape \[1, 30, 2, 16\]; allowed: \[tokens, 2, 16\]"):
        aa.nn.PagedKVCache({"key": (2, 16)}, pages=1).add(key=torch.zeros(1, 30, 2, 16))


def test_a_state_dict_holds_only_the_pages_in_use():
    cache, loaded = new_cache(500), new_cache(500)
    requests = [cache.add(**rows_of(20, seed)) for seed in range(4)]
    cache.free(requests[1])
    cache.extend(requests[0], **rows_of(13, seed=9))
    state = cache.state_dict()
    assert state["latent_pages"].untyped_storage().nbytes() == 7 * cache["latent"][0].nbytes
    loaded.load_state_dict(state)
    assert_holds(loaded, requests[0], [rows_of(20), rows_of(13, seed=9)])
    assert_holds(loaded, requests[3], [rows_of(20, seed=3)])


def test_a_stored_state_dict_of_version_2():
    cache, counting = new_cache(4), torch.arange(17.0)[:, None, None]
    cache.load_state_dict(torch.load(ROOT / "tests/data/paged_cache_v2.pt"))
    assert (cache.requests, cache.block_table().tolist(), cache.add()) == ([1], [[1, 3]], 3)
    assert_holds(cache, 1, [{"latent": counting.expand(-1, 1, 32), "index_key": counting.expand(-1, 2, 16)}])


@pytest.mark.parametrize("table", [None, {}, {"pages": 6, "page_size": 16, "next_id": 1, "requests": {0: [3]}}])
def test_a_page_table_that_is_none_is_named(table):
    with pytest.raises(ValueError, match="the state dict is damaged: its page table"):
        new_cache().load_state_dict(new_cache().state_dict() | {"_extra_state": table})
