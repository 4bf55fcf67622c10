"""Arithmetic, casts, reductions and histograms in registers."""

import pytest
import torch
import torch.nn.functional as F

ACTIVE_LANES = 50
TYPES = [torch.float32, torch.float16, torch.int16]
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def masked(values, others=0):
    return torch.where(torch.arange(values.shape[-1]) < ACTIVE_LANES, values, others).to(values.dtype)


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("dtype", TYPES)
def test_lanes_outside_the_mask_become_zero_unless_the_call_merges(expect, dtype):
    lanes = 256 // dtype.itemsize
    a, b, before = given = (normal(3, lanes) * 20).to(dtype)
    results = {
        "Add": masked(a + b),
        "Sub": masked(a - b),
        "Mul": masked(a * b),
        "Min": masked(a.minimum(b)),
        "Muls": masked(a * 3),
        "Maxs": masked(a.clamp(min=2)),
        "Abs": masked(a.abs()),
        "Neg": masked(-a),
        "MulAddDst rounds once": masked((a.double() * b + before).to(dtype)),
        "Max, merging": masked(a.maximum(b), before),
        "Move": masked(a, before),
        "Duplicate": masked(a[0].repeat(lanes)),
        "Arange": torch.arange(lanes).flip(0).to(dtype),
        "Compare and Select": masked(a.minimum(b), b),
    }
    expect("arithmetic", given, results, TYPES.index(dtype))


def test_real_functions_flush_subnormals_unless_their_mode_keeps_them(launch):
    a, b, before = given = normal(3, 64)
    b.abs_()[0] = 1e-40
    flushed = F.pad(b[1:], (1, 0))
    results = [a.exp(), flushed.log(), a / flushed, (a - b).exp(), F.leaky_relu(a, 0.25)]
    results += [(before.double() * a + b).float(), flushed.sqrt(), b.sqrt()]
    out, _ = launch("real_functions", given, len(results))
    torch.testing.assert_close(out.view(torch.float32), masked(torch.stack(results)), rtol=3e-7, atol=0)


@pytest.mark.parametrize("dtype", [torch.int32, torch.uint32])
def test_carries_make_64_bit_sums_of_32_bit_ones(expect, noise, dtype):
    a, b = longs = noise(4, torch.int64).view(2, 64)

    def words(values):
        return values.view(torch.int32).unflatten(-1, (-1, 2)).movedim(-1, 0).contiguous()

    low = words(longs)[0].view(dtype).long()
    results = {"AddC": words(a + b), "SubC": words(a - b), "Mull": words(low[0] * low[1])}
    expect("long_arithmetic", words(longs), results, dtype.is_signed)


def test_a_pair_of_registers_has_64_lanes_of_64_bits(expect, noise):
    a, b = given = noise(4, torch.int64).view(2, 64)
    expect("pairs", given, {"selected": torch.where(a < b, 3 * a, b)[:ACTIVE_LANES]})


def as_dtype(narrow):
    return lambda x: (narrow(x), narrow(x).to(x.dtype))


def as_nibbles(codes, values):
    return (codes[::2] & 15 | codes[1::2] << 4).to(torch.uint8), values


def to_int4(x):
    whole = x.round().clamp(-8, 7).long()
    return as_nibbles(whole, whole.to(x.dtype))


def to_e2m1(x):
    odd_loses_ties = torch.arange(8) % 2 / 1024
    codes = ((x.abs().clamp(max=6)[:, None] - E2M1).abs() + odd_loses_ties).argmin(1)
    return as_nibbles(codes + 8 * x.signbit(), E2M1[codes].copysign(x).to(x.dtype))


def to_e1m2(x):
    quarters = (4 * x).ceil().clamp(-7, 7)
    return as_nibbles(quarters.abs().long() + 8 * x.signbit(), quarters / 4)


# The wide type, the narrow element's place within it, and the results there and back.
CASTS = {
    "bf16": (torch.float32, 1, as_dtype(lambda x: x.bfloat16())),
    "e4m3": (torch.float32, 2, as_dtype(lambda x: x.to(torch.float8_e4m3fn))),
    "e4m3, saturating": (torch.float32, 0, as_dtype(lambda x: x.clamp(-448, 448).to(torch.float8_e4m3fn))),
    "e5m2": (torch.float32, 3, as_dtype(lambda x: x.to(torch.float8_e5m2))),
    "int8, saturating": (torch.float16, 1, as_dtype(lambda x: x.floor().clamp(-128, 127).to(torch.int8))),
    "uint8, wrapping": (torch.int32, 1, as_dtype(lambda x: x.to(torch.uint8))),
    "int4": (torch.float16, 2, to_int4),
    "e2m1": (torch.bfloat16, 1, to_e2m1),
    "e1m2": (torch.bfloat16, 0, to_e1m2),
}


@pytest.mark.parametrize("name", CASTS)
def test_a_cast_gives_each_narrow_element_a_place_within_a_wide_one(expect, name):
    dtype, place, convert = CASTS[name]
    largest = 440 if name == "e4m3" else 60000  # The versions of PyTorch differ on what overflows to.
    edges = torch.tensor([0.25, 0.75, -1.25, 2.5, 5, 17, -19, 0.003, largest, -largest])
    given = torch.cat([edges, 3 * normal(256 // dtype.itemsize - len(edges))]).to(dtype)
    narrow, back = convert(given)
    placed = torch.zeros(len(narrow), 256 // narrow.nbytes, narrow.itemsize, dtype=torch.uint8)
    placed[:, place] = narrow[:, None].view(torch.uint8)
    expect("casts", given, {"there": placed, "back": back}, list(CASTS).index(name))


@pytest.mark.parametrize("masks_halves", [False, True])
def test_a_merging_cast_keeps_the_results_lanes_that_the_mask_has_off(expect, masks_halves):
    even, odd = given = normal(2, 64)
    merged = torch.stack([even, torch.zeros(64) if masks_halves else odd], 1)
    expect("merged_cast", given, {"merged": merged.half()}, masks_halves)


def test_reductions_cover_the_masked_lanes(expect):
    given = (normal(3, 64) * 8).round() + 0.0
    given[0, [7, 30, 60]] = torch.tensor([99.0, 99, 100])
    given[1].abs_().add_(1)[[4, 9]] = torch.tensor([0.0, -0.0])
    a = given[0]

    def row(*parts):
        words = torch.cat([torch.atleast_1d(part).view(torch.int32) for part in parts])
        return F.pad(words, (0, 64 - len(words)))

    results = {
        "sum": row(masked(a).sum()),
        "the first of equal maxima": row(a[7], torch.tensor(7).int()),
        "-0 is less than 0": row(torch.tensor(-0.0), torch.tensor(9).int()),
        "blocks": row(masked(a, -torch.inf).view(8, 8).amax(1)),
        "pairs": row(masked(a).view(32, 2).sum(1)),
    }
    expect("reductions", given, results)


def test_histograms_add_to_their_destination(expect, noise):
    given = noise(2, torch.uint8)
    counts = given[:, :200].flatten().bincount(minlength=256)
    expect("histograms", given, {"frequency": counts.short(), "cumulative": counts.cumsum(0).short()})


def test_calls_on_tensors_take_a_scalar_on_either_side_and_from_ub(expect):
    given = normal(2, 64)
    row, scalar = given[0], given[1, 3]
    results = {"Duplicate": scalar.repeat(64), "value first": 2 - row, "second": row - scalar, "first": scalar - row}
    expect("free_scalars", given, results)
