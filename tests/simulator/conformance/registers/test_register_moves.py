"""Loads, stores, masks and shuffles of registers."""

import torch
import torch.nn.functional as F

BYTES, SHORTS, WORDS = torch.uint8, torch.int16, torch.int32


def untouched(count, dtype):
    return torch.full((count * dtype.itemsize,), 0xEE, dtype=BYTES).view(dtype)


def widened(values, ratio):
    return F.pad(values[:, None], (0, ratio - 1))


def bits_of(values):
    return (values.view(BYTES)[:, None] >> torch.arange(8) & 1).flatten().to(BYTES)


def test_each_distribution_of_a_load(expect, noise):
    given = noise(2, BYTES).flatten()
    shorts, words = given.view(SHORTS), given.view(WORDS)
    results = {
        "BRC_B8": given[:1].repeat(256),
        "BRC_B16": shorts[:1].repeat(128),
        "BRC_B32": words[:1].repeat(64),
        "US_B8": given[:128].repeat_interleave(2),
        "US_B16": shorts[:64].repeat_interleave(2),
        "DS_B8": given[::2],
        "DS_B16": shorts[::2],
        "UNPACK_B8": widened(given[:128], 2),
        "UNPACK_B16": widened(shorts[:64], 2),
        "UNPACK_B32": widened(words[:32], 2),
        "UNPACK4_B8": widened(given[:64], 4),
        "BLK": given[:32].repeat(8),
        "E2B_B16": shorts[:8].repeat_interleave(16),
        "E2B_B32": words[:8].repeat_interleave(8),
        "DINTLV_B16": shorts.view(-1, 2).T,
        "after an update, and with an offset": shorts[80:208],
        "whole blocks, of which any lane is on": F.pad(shorts.view(8, 32)[:3, :16], (0, 0, 0, 5)),
        "unaligned": shorts[3:131],
    }
    expect("loads", given, results)


def test_each_distribution_of_a_store(expect, noise):
    given = noise(2, SHORTS)
    even, odd = given
    unaligned = torch.cat([untouched(3, SHORTS), even[:20], odd[:30]])
    results = {
        "NORM": even[:20],
        "FIRST_ELEMENT_B32": even[:2],
        "PACK_B16": even.view(BYTES)[:40:2],
        "PACK_B32": even[:40:2],
        "PACK_B64": even.view(WORDS)[:40:2],
        "PACK4_B32": even.view(BYTES)[:80:4],
        "INTLV_B16, which ignores the mask": given.T,
        "blocks": torch.cat([even[:16], untouched(32, SHORTS), even[16:20]]),
        "unaligned": unaligned,
        "without StoreUnAlignPost, the last part of a block is lost": unaligned[:48],
    }
    expect("stores", given, results)


def test_gathers_and_scatters(expect, noise):
    values = noise(2, WORDS).flatten()
    indices = torch.arange(64) * 37 % 128
    results = {
        "from UB": F.pad(values[indices[:50]], (0, 14)),
        "from a register, where indices wrap": values[indices % 64],
        "to UB": untouched(128, WORDS).scatter(0, indices[:50], values),
    }
    expect("by_index", torch.cat([values, indices.int()]), results)


def test_masks_have_a_bit_for_each_byte(expect, noise):
    given = noise(2, BYTES)
    byte = torch.arange(256)
    a, b = bits_of(given[0, :32]), bits_of(given[1, :16]).repeat_interleave(2)

    def lanes(size, count, period=1):
        return ((byte % (size * period) == 0) & (byte < size * count)).to(BYTES)

    results = {
        "ALL": lanes(2, 128),
        "VL3": lanes(2, 3),
        "M3": lanes(2, 128, period=3),
        "Q": lanes(2, 32),
        "ALLF": lanes(2, 0),
        "UpdateMask": torch.stack([lanes(4, 64), lanes(4, 6), lanes(4, 0)]),
        "loaded": a,
        "loaded twice over": b,
        "from a register": bits_of(given[0, 24:32]).repeat_interleave(4),
        "Not": (1 - a) * b,
        "Pack": F.pad(a[::2], (128, 0)),
        "UnPack": widened(a[:128], 2),
        "stored": (a[::2].view(16, 8) << torch.arange(8)).sum(1).to(BYTES),
    }
    expect("masks", given, results)


def test_shuffles(expect, noise):
    given = noise(2, SHORTS)
    results = {
        "Interleave": given.T,
        "DeInterleave": given.view(-1, 2).T,
        "Pack": F.pad(given[0].to(BYTES), (128, 0)),
        "UnPack keeps the sign": given[0, 64:].int(),
    }
    expect("shuffles", given, results)


def test_a_squeeze_tells_the_next_store_how_much_to_write(expect, noise):
    given = noise(2, WORDS)
    kept, positive = given[given > 0], (given[1] > 0).int()
    results = {
        "Squeeze": torch.cat([kept, untouched(128 - len(kept), WORDS)]),
        "Unsqueeze": (positive.cumsum(0) - positive).int(),
    }
    expect("squeeze", given, results)
