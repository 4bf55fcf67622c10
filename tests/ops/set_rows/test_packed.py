"""Rows that are packed with their scales into 656 or 640 bytes."""

import struct

import pytest
import torch

import ascend_attention as aa
from ascend_attention.reference.packed import pack_640, pack_656, unpack_640, unpack_656
from ascend_attention.samples.record import BF16, FP8, FP16, INT8
from ops.set_rows.cases import PACKED_CASES, PACKED_FP8_CASES, PackedCase
from support.backends import (
    EACH_KIND,
    FP8_BACKENDS,
    assert_refused,
    assert_same,
    copied_shapes,
    running_on,
    running_on_cores,
    running_on_or_refusing_fp8,
)
from support.variations import offset, strided

SMALL = PackedCase((4, 8), 576, 10, BF16, INT8, rope_apart=True)
# The floating row's width, and the cache's dtype.
each_layout = pytest.mark.parametrize(("width", "dtype"), [(576, INT8), (576, FP8), (512, FP8)], ids=str)
each_fp8_backend = pytest.mark.parametrize("backend", FP8_BACKENDS)


def pack(rows, dtype, backend):
    cache = torch.ones(len(rows), 656 if rows.shape[1] == 576 else 640, dtype=dtype)
    with running_on(backend):
        return aa.set_rows(cache, range(len(rows)), rows, packed=True)


def unpack(packed, dtype):
    return (unpack_656 if packed.shape[-1] == 656 else unpack_640)(packed, dtype)


def as_bytes(tensor):
    return tensor.view(torch.uint8).numpy().tobytes()


@pytest.mark.parametrize("name", PACKED_CASES)
def test_int8_rows_match_the_reference_exactly(name, backend):
    with running_on(backend):
        PACKED_CASES[name].check()


@pytest.mark.parametrize("name", PACKED_FP8_CASES)
def test_fp8_rows_match_the_reference_exactly(name, backend):
    with running_on_or_refusing_fp8(backend):
        PACKED_FP8_CASES[name].check()


def test_the_bytes_of_a_656_byte_row(backend):
    row = torch.zeros(1, 576, dtype=FP16)
    row[0, [0, 1, 256, 511, 512, 575]] = torch.tensor([254, -6, 127, -63.5, 1.5, -2], dtype=FP16)
    expected = bytearray(656)
    expected[0], expected[1], expected[256], expected[511] = 127, 256 - 3, 127, 256 - 127
    expected[512:514], expected[638:] = struct.pack("<e", 1.5), struct.pack("<e4f", -2, 2, 0, 1, 0.5)
    assert as_bytes(pack(row, INT8, backend)) == as_bytes(pack_656(row)) == expected
    assert_same(unpack_656(pack_656(row), FP16), row)


@each_fp8_backend
def test_the_bytes_of_a_640_byte_row(backend):
    row = torch.zeros(1, 512, dtype=BF16)
    row[0, [0, 1, 64, 447, 448, 511]] = torch.tensor([448, -1, 450, 0.875, 1.5, -2], dtype=BF16)
    expected = bytearray(640)
    expected[:2], expected[126:128] = b"\xc0\x3f", b"\x00\xc0"
    expected[128], expected[129], expected[192], expected[575] = 0x7E, 0xB8, 0x76, 0x7E  # 448, -1, 224 and 448.
    expected[576:583] = [127, 128, 105, 105, 105, 105, 118]  # Zeros get the scale of 1e-4, which is 2^-22.
    assert as_bytes(pack(row, FP8, backend)) == as_bytes(pack_640(row)) == expected
    row[0, 64] = 448
    assert_same(unpack_640(pack_640(row)), row)


@each_fp8_backend
@pytest.mark.parametrize("source", [FP16, BF16], ids=str)
def test_scales_at_and_just_above_each_power_of_two(source, backend):
    edges = (1.75 * torch.exp2(torch.arange(-20.0, 16 if source == FP16 else 128))).to(source).view(torch.int16)
    rows = torch.stack([edges, edges + 1]).view(source).repeat_interleave(64, 1).flatten()
    rows = torch.nn.functional.pad(torch.nn.functional.pad(rows, (0, -len(rows) % 448)).view(-1, 448), (0, 64))
    assert_same(pack(rows, FP8, backend), pack_640(rows))


@each_layout
@each_fp8_backend
def test_what_is_not_finite_shows_in_its_tile_and_nowhere_else(width, dtype, backend):
    rows = torch.randn(4, width, generator=torch.Generator().manual_seed(0)).bfloat16()
    expected = unpack(pack(rows, dtype, backend), BF16)
    rows[:3, 130], rows[3, -1] = torch.tensor([torch.nan, torch.inf, -torch.inf]), torch.inf
    expected[:3, 128 : 256 if width == 576 else 192], expected[3, -1] = torch.nan, torch.inf
    torch.testing.assert_close(unpack(pack(rows, dtype, backend), BF16), expected, rtol=0, atol=0, equal_nan=True)


@each_layout
def test_an_outlier_channel_costs_only_its_own_tile_precision(width, dtype):
    rows = torch.randn(64, width, generator=torch.Generator().manual_seed(0)).bfloat16()
    rows[:, 5] *= 1000
    errors = (unpack(pack(rows, dtype, EACH_KIND[0]), BF16).float() - rows)[:, 128:]
    assert errors.norm() / rows[:, 128:].float().norm() < (0.008 if dtype == INT8 else 0.03)


def test_the_last_of_equal_slots_wins_whole(backend):
    slots = torch.arange(6, 306)
    slots[[0, 150, 298]] = 5
    rows = torch.arange(300.0).half()[:, None].expand(-1, 576)
    with running_on_cores(backend, 4):
        cache = aa.set_rows(torch.zeros(306, 656, dtype=INT8), slots, rows, packed=True)
    assert_same(cache[5], pack_656(rows[298]))


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize("vary", [offset, lambda x: strided(x, 0), lambda x: strided(x, x.dim() - 1)])
def test_offsets_and_strides(vary, backend):
    with running_on(backend):
        SMALL.check(lambda given: {name: vary(each) if torch.is_tensor(each) else each for name, each in given.items()})


@pytest.mark.parametrize("backend", EACH_KIND)
def test_strided_pages_are_written_in_place_and_their_gaps_are_not(backend):
    both, rows, slots = torch.zeros(4, 2, 2, 656, dtype=INT8), torch.ones(8, 576, dtype=BF16), torch.arange(8)
    with running_on(backend):
        assert copied_shapes(lambda: aa.set_rows(both[:, 1], slots, rows, packed=True)) == []
    assert_same(both[:, 1].flatten(0, 1), pack_656(rows))
    assert not both[:, 0].any()


REFUSALS = [
    ({"indices": [0] * 9 + [32]}, ValueError, r"indices holds 32 for row 9; allowed: -1\.\.31"),
    ({"indices": [0] * 9}, ValueError, r"rows has shape \[10, 512\]; allowed: 9 rows"),
    ({"dst": torch.zeros(4, 8, 576, dtype=INT8)}, ValueError, "a last one of 656 or 640"),
    ({"dst": torch.zeros(656, dtype=INT8)}, ValueError, r"dst has shape \[656\]"),
    ({"dst": torch.zeros(4, 8, 640, dtype=INT8)}, ValueError, "allowed for rows of 640 bytes: float8_e4m3fn"),
    ({"dst": torch.zeros(4, 8, 656, dtype=torch.uint8)}, TypeError, "dst has dtype uint8"),
    ({"rows": torch.zeros(10, 512)}, TypeError, "rows has dtype float32"),
    ({"rows": torch.zeros(10, 576, dtype=BF16)}, ValueError, "512 for the latents, as rope is given"),
    ({"rope": None}, ValueError, "576 for the latents and the rope part"),
    ({"rope": torch.zeros(10, 32, dtype=BF16)}, ValueError, r"rope has shape \[10, 32\]"),
    ({"rope": torch.zeros(10, 64, dtype=FP16)}, TypeError, "rope has dtype float16"),
    ({"scales": torch.zeros(4, 8)}, ValueError, "scales is given"),
    ({"packed": False}, ValueError, "rope is given"),
    ({"packed": 656}, TypeError, "packed is 656"),
]


@pytest.mark.parametrize("backend", EACH_KIND)
@pytest.mark.parametrize(("change", "error", "message"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_bad_input_is_refused_before_anything_is_written(change, error, message, backend):
    inputs = SMALL.inputs()
    assert_refused(backend, error, message, lambda: aa.set_rows(**inputs | change))
    assert_same(inputs["dst"], SMALL.inputs()["dst"])
