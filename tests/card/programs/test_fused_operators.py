"""torch_npu's fused operators, each against the formula in its documentation and the shapes of its meta kernel."""

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

import ascend_attention as aa
from support.backends import assert_same

torch.manual_seed(0)
X, Y = torch.randn(2, 3, 1, 2, 64).half()
GAMMA, ANGLES = torch.rand(64).half() + 0.5, torch.rand(3, 1, 2, 32)
A, B = torch.randint(-128, 128, (5, 32), dtype=torch.int8), torch.randint(-128, 128, (32, 8), dtype=torch.int8)
SCALE, ROW_SCALE, BIAS = torch.rand(8) / 500, torch.rand(5), torch.randn(8)


def run(name, *given, **named):
    results = getattr(torch_npu, name)(
        *tree_map_only(torch.Tensor, torch.Tensor.npu, given), **tree_map_only(torch.Tensor, torch.Tensor.npu, named)
    )
    on_meta, named = tree_map_only(torch.Tensor, lambda each: each.to("meta"), (given, named))
    for result, meta in zip(
        tree_leaves(results), tree_leaves(getattr(torch_npu, name)(*on_meta, **named)), strict=True
    ):
        assert (result.shape, result.dtype) == (meta.shape, meta.dtype)
    return tree_map_only(torch.Tensor, torch.Tensor.cpu, results)


def assert_near(actual, expected, atol=5e-3):
    assert_close(actual.double(), expected.double(), atol=atol, rtol=2e-3)


def normed(x, epsilon=1e-6):
    return F.rms_norm(x.double(), [64], GAMMA.double(), epsilon)


def turned(real, imaginary):
    return torch.view_as_real(torch.complex(real.float(), imaginary.float()) * torch.polar(torch.ones(()), ANGLES))


def halves(x):
    return torch.cat([x, x], -1).half()


def test_the_norms():
    y, inverse_rms = run("npu_rms_norm", X, GAMMA, 0.1)
    assert_near(y, normed(X, 0.1))
    assert_near(X * inverse_rms * GAMMA, y)
    y, _, total = run("npu_add_rms_norm", X, Y, GAMMA)
    assert_near(y, normed(X + Y))
    assert_same(total, X + Y)


def test_swiglu():
    assert_near(run("npu_swiglu", X, 2), F.silu(X[:, :, :1]) * X[:, :, 1:])


def test_rope():
    cos, sin = halves(ANGLES.cos()), halves(ANGLES.sin())
    assert_near(run("npu_rotary_mul", X, cos, sin), turned(X[..., :32], X[..., 32:]).mT.flatten(-2))
    of_pairs = turned(X[..., ::2], X[..., 1::2])
    assert_near(run("npu_interleave_rope", X, cos, sin), of_pairs.mT.flatten(-2))
    each_twice = (each[..., :32].repeat_interleave(2, -1) for each in (cos, sin))
    assert_near(run("npu_rotary_mul", X, *each_twice, "interleave"), of_pairs.flatten(-2))


def test_the_gradients_of_the_norm_and_of_rope():
    def gradients(device, norm, rope):
        x, gamma, cos, sin = (each.float().to(device).requires_grad_() for each in (X, GAMMA, Y[:1], Y[1:2]))
        return torch.autograd.grad((rope(norm(x, gamma), cos, sin) * Y.to(device)).sum(), (x, gamma, cos, sin))

    def rope(x, cos, sin):
        return x * cos + torch.cat([-x[..., 32:], x[..., :32]], -1) * sin

    fused = gradients("npu", lambda *given: torch_npu.npu_rms_norm(*given)[0], torch_npu.npu_rotary_mul)
    assert_close(fused, gradients("cpu", lambda x, gamma: F.rms_norm(x, [64], gamma, 1e-6), rope), check_device=False)


def test_quantising():
    values, scale = run("npu_dynamic_quant", X, smooth_scales=GAMMA)
    assert_near(scale, (X.float() * GAMMA).abs().amax(-1) / 127, 0)
    assert_near(values, X.float() * GAMMA / scale[..., None], 0.5)
    assert not any(each.any() for each in run("npu_dynamic_quant", X * 0))
    scales, zeros = GAMMA.float() / 50, torch.arange(64).int()
    assert_near(run("npu_quantize", X, scales, zeros, torch.qint8, -1), (X / scales + zeros).clamp(-128, 127), 0.5)
    values, _, total = run("npu_add_rms_norm_quant", X, Y, GAMMA, scales, None)
    assert_near(values, (normed(total) / scales).clamp(-128, 127), 0.6)
    values, _, total, scale, _ = (
        each.cpu() for each in torch_npu.npu_add_rms_norm_dynamic_quant(X.npu(), Y.npu(), GAMMA.npu())
    )
    assert_near(values * scale[..., None], normed(total), 0.02)


def test_the_quantised_matmul():
    product, whole_bias = A.double() @ B.double(), torch.arange(8).int() * 100
    options = {"pertoken_scale": ROW_SCALE, "output_dtype": torch.float16}
    scaled = product * SCALE * ROW_SCALE[:, None]
    assert_near(run("npu_quant_matmul", A, B, SCALE, bias=BIAS, **options), scaled + BIAS)
    expected = ((product + whole_bias) * SCALE + BIAS).clamp(-128, 127)
    assert_near(run("npu_quant_matmul", A, B, SCALE, bias=whole_bias, offset=BIAS), expected, 0.5)


def test_quantising_by_blocks():
    x = torch.cat([X, 9 * Y, X], -1).flatten(0, 2)
    values, scales = run("npu_dynamic_block_quant", x)
    assert_near(scales, torch.stack([each.float().abs().amax(-1) for each in x.split(128, -1)], -1) / 127, 0)
    assert_near(values, x / scales.repeat_interleave(128, -1)[:, :192], 0.5)


def test_mxfp8():
    def widened(values, scales):
        return values.double() * 2.0 ** (scales.double() - 127).flatten(-2).repeat_interleave(32, -1)

    sizes = 4.0 ** torch.arange(4).repeat_interleave(32)
    x, weight = (torch.randn(*shape, 128).mul(sizes).bfloat16() for shape in ((3, 2), (2, 8)))
    (x8, x_scale), (w8, w_scale) = (run("npu_dynamic_mx_quant", each, dst_type=292) for each in (x, weight))
    assert x8.float().abs().view(-1, 32).amax(-1).min() >= 256
    assert_close(widened(x8, x_scale), x.double(), rtol=0.125, atol=1e-3)
    expected = torch.einsum("mbk,bnk->mbn", widened(x8, x_scale), widened(w8, w_scale))
    x8, x_scale, w8, w_scale = (each.npu() for each in (x8, x_scale, w8.mT, w_scale.transpose(1, 2)))
    options = {
        "scale_dtype": 293,
        "pertoken_scale_dtype": 293,
        "group_sizes": [1, 1, 32],
        "output_dtype": torch.float32,
    }
    first = torch.ops.npu.npu_quant_matmul(x8[:, 0], w8[0], w_scale[0], pertoken_scale=x_scale[:, 0], **options)
    assert_near(first.cpu(), expected[:, 0], 0.05)
    options = {"x1_scale": x_scale, "x2_scale": w_scale, "group_sizes": [0, 0, 32]}
    assert_near(torch.ops.npu.npu_transpose_quant_batchmatmul(x8, w8, torch.float32, **options).cpu(), expected, 0.05)


def test_the_batched_matmul():
    x, weight = X[:, 0], torch.randn(2, 64, 8).half()
    actual = run("npu_transpose_batchmatmul", x, weight, perm_x1=(1, 0, 2), perm_x2=(0, 1, 2), perm_y=(1, 0, 2))
    assert_near(actual, torch.einsum("mbk,bkn->mbn", x.double(), weight.double()))


@pytest.mark.parametrize("mode", ["PA", "Norm"])
def test_the_latent_cache_write(mode):
    shape, index = ((3, 4, 1, 64), [5, 0, -1, 11, 2, 7]) if mode == "PA" else ((3, 1, 4, 64), [[1, 0], [-1, 3], [2, 0]])
    slots = torch.tensor(index if mode == "PA" else [1, 0, -1, 7, 10, 8])
    given = torch.cat([X, Y], -1), GAMMA, halves(ANGLES.cos()), halves(ANGLES.sin()), torch.tensor(index)
    caches = [torch.zeros(shape).half() for _ in range(2)]
    results = run("npu_kv_rmsnorm_rope_cache", *given, *caches, cache_mode=mode, is_output_kv=True)
    assert_near(results[2], turned(Y[..., ::2], Y[..., 1::2]).mT.flatten(-2))
    assert_near(results[3], normed(X, 1e-5))
    for cache, rows in zip(results[:2], results[2:], strict=True):
        assert_same(cache, aa.reference.set_rows(torch.zeros(shape).half(), slots, rows))


def test_the_mla_prolog():
    x, gamma, angles = X[:, 0, :1].bfloat16(), GAMMA.bfloat16(), ANGLES[:, 0, :1]
    shapes = (64, 64), (64, 2 * 80), (2, 16, 64), (64, 128)
    weights = query_down, query_up, key_up, kv_down = [torch.randn(each).bfloat16() / 8 for each in shapes]
    caches, slots = torch.zeros(2, 2, 4, 1, 64).bfloat16().npu(), torch.tensor([[5], [-1], [2]])
    given = x, *weights, gamma, gamma, halves(angles.sin()).bfloat16(), halves(angles.cos()).bfloat16()
    options = {"cache_index": slots.npu(), "query_norm_flag": True}
    query, rope, _, low_rank, _ = torch_npu.npu_mla_prolog_v3(*(each.npu() for each in given), *caches, **options)

    def roped(rows):
        pairs = torch.view_as_complex(rows.float().unflatten(-1, (32, 2))) * torch.polar(torch.ones(()), angles)
        return torch.cat([pairs.real, pairs.imag], -1)

    assert_near(low_rank.cpu(), normed(x.double() @ query_down.double()), 0.05)
    heads, kv = (low_rank.cpu().double() @ query_up.double()).view(3, 2, 80), x.double() @ kv_down.double()
    assert_near(query.cpu()[:, 0], torch.einsum("tnd,ndl->tnl", heads[..., :16], key_up.double()), 0.05)
    assert_near(rope.cpu()[:, 0], roped(heads[..., 16:]), 0.05)
    for cache, rows in zip(caches.cpu(), (normed(kv[..., :64]), roped(kv[..., 64:])), strict=True):
        assert_near(cache, aa.reference.set_rows(torch.zeros(2, 4, 1, 64), slots.flatten(), rows.float()), 0.05)


def test_the_cache_scatters():
    slots, rows = torch.tensor([9, -1, 2]), X[:, 0]
    expected = aa.reference.set_rows(torch.zeros(3, 4, 2, 64).half(), slots, rows)
    flat = torch.zeros(12, 2, 64).half().npu()
    assert_same(run("npu_scatter_nd_update", flat, slots[:, None], rows), expected.flatten(0, 1))
    assert not flat.any()
    torch_npu.npu_scatter_nd_update_(flat, slots[:, None].npu(), rows.npu())
    assert_same(flat.cpu(), expected.flatten(0, 1))
    for mode, wanted in (("Norm", expected), ("PA_NZ", expected.view(3, 4, 8, 16).transpose(1, 2).contiguous())):
        keys, values = (torch.zeros_like(wanted).npu() for _ in range(2))
        torch_npu.npu_scatter_pa_kv_cache(rows.npu(), -rows.npu(), keys, values, slots.npu(), cache_mode=mode)
        assert_close((keys.cpu(), values.cpu()), (wanted, -wanted), atol=0, rtol=0)


def test_atbs_cache_write_and_product():
    keys, values = (torch.zeros(3, 4, 2, 64).half().npu() for _ in range(2))
    torch_npu._npu_reshape_and_cache(X[:, 0].npu(), Y[:, 0].npu(), keys, values, torch.tensor([4, 5, 6]).int().npu())
    assert_same(values[1, :3].cpu(), Y[:, 0])
    total = torch.ones(64, 64).npu()
    torch_npu._npu_matmul_add_fp32(X[0, 0].npu(), Y[0, 0].npu(), total)
    assert_near(total.cpu(), 1 + X[0, 0].double().T @ Y[0, 0].double())


def test_format_casts_keep_the_values():
    assert_same(torch_npu.npu_format_cast(torch_npu.npu_format_cast(B.npu(), 29), 2).cpu(), B)


def test_our_kernels_answer_for_the_vendors():
    query, key = X.transpose(1, 2), torch.randn(3, 20, 1, 64).half()
    (query8, query_scale), (key8, key_scale) = aa.quantize(query), aa.quantize(key)
    given = query8, key8, query[..., 0], query_scale.half(), key_scale.half(), 0, 0
    picks = run("npu_quant_lightning_indexer", *given, sparse_count=8)
    with pytest.raises(ValueError, match="hifloat8"):
        run("npu_quant_lightning_indexer", *given, query_dtype=torch_npu.hifloat8)
    with aa.simulate(torch.npu.get_device_name()):
        assert_same(picks, aa.quant_lightning_indexer(*given, sparse_count=8))
        expected = aa.sparse_flash_attention(query, key, key, picks, 0.1).attention_out
    assert_same(
        torch_npu.npu_sparse_flash_attention(query.npu(), key.npu(), key.npu(), picks.npu(), 0.1)[0].cpu(), expected
    )


def test_our_kernel_answers_for_the_vendors_packed_attention():
    query, cache = torch.randn(1, 1, 4, 576).half(), aa.reference.packed.pack_656(torch.randn(1, 20, 1, 576).half())
    given = query, cache, cache, torch.arange(8).int().view(1, 1, 1, 8), 0.1
    with aa.simulate(torch.npu.get_device_name()):
        expected = aa.kv_quant_sparse_flash_attention(*given, key_quant_mode=2, value_quant_mode=2).attention_out
    assert_same(run("npu_kv_quant_sparse_flash_attention", *given, 2, 2, attention_mode=2), expected)
