import pytest
import torch

import ascend_attention as aa
from ops.sparse_attn_sharedkv_grad.cases import CASES as SHARED_CASES
from ops.sparse_flash_attention_grad.cases import CASES
from support.backends import EACH_KIND, SPOILS, assert_refused
from support.operator_samples import tensors_of

CALLS = {
    "listed": (aa.sparse_flash_attention_grad, CASES["ragged MLA"]),
    "shared": (aa.sparse_attn_sharedkv_grad, SHARED_CASES["all entries"]),
}
pytestmark = pytest.mark.parametrize("backend", EACH_KIND)


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("kind", CALLS)
def test_a_wrong_tensor_is_named(kind, spoil, backend):
    (operator, case), (change, error) = CALLS[kind], SPOILS[spoil]
    inputs = case.expected[1]
    for name, tensor in tensors_of(inputs).items():
        assert_refused(backend, error, name, lambda: operator(**inputs | {name: change(tensor)}))  # noqa: B023


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("listed", {"layout_kv": "PA_BSND"}, "layout_kv is 'PA_BSND'; allowed for a gradient: BSND, TND"),
        ("listed", {"key_rope": None}, "key_rope is None"),
        ("listed", {"value": torch.zeros(3, 1, 512).bfloat16()}, "value has shape"),
        ("listed", {"sparse_block_size": 3}, "sparse_block_size is 3"),
        ("listed", {"sparse_block_size": 128}, "sparse_indices holds"),
        ("listed", {"scale_value": torch.inf}, "scale_value is inf"),
        ("listed", {"actual_seq_lengths_kv": [9999] * 6}, "actual_seq_lengths_kv is 9999"),
        ("shared", {"cmp_ratio": 0}, "cmp_ratio is 0"),
        ("shared", {"ori_win_left": -1}, "ori_win_left is -1"),
        ("shared", {"seqused_q": [9999] * 6}, "seqused_q is 9999"),
    ],
)
def test_a_wrong_option_is_named(kind, changes, message, backend):
    operator, case = CALLS[kind]
    assert_refused(backend, ValueError, message, lambda: operator(**case.expected[1] | changes))
