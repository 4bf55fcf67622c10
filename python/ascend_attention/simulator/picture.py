"""A launch's timeline as a picture: a band for each pipe with a line for each core, and one each for L2 and HBM."""

import math
import os

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageDraw, ImageFont

from ascend_attention.simulator.launch import MEMORIES, PIPES, Launch

_LEFT, _WIDTH, _RIGHT = 210, 1100, 100
_TOP, _BAND, _GAP, _BOTTOM = 98, 64, 10, 56
_IDLE, _LAUNCH = np.array([238, 240, 243]), (255, 236, 200)
_INK, _FAINT_INK = (30, 30, 30), (100, 100, 100)
_COLOURS = {
    "scalar": (90, 90, 90),
    "vector": (0, 140, 100),
    "cube": (200, 75, 0),
    "MTE1": (170, 80, 140),
    "MTE2": (0, 105, 175),
    "MTE3": (60, 160, 215),
    "Fixpipe": (205, 140, 0),
    "L2": (110, 90, 190),
    "HBM": (190, 50, 60),
}


def _busy_per_pixel(slices: npt.NDArray[np.void], launch: Launch) -> npt.NDArray[np.float64]:
    """The share of each pixel's time that one core's pipe spends working."""
    if len(slices) == 0:
        return np.zeros(_WIDTH)
    after = np.cumsum(slices["duration_us"])
    starts, time_us = slices["start_us"], launch.time_us
    # A merged slice's work is spread over the time that its parts came from, or it would draw stripes.
    spread = np.minimum(starts + 2 * launch.grain_us, np.append(starts[1:], time_us))
    times = np.column_stack([starts, np.maximum(starts + slices["duration_us"], spread)]).ravel()
    worked = np.column_stack([after - slices["duration_us"], after]).ravel()
    edges = np.interp(np.linspace(0, time_us, _WIDTH + 1), times, worked)
    return np.asarray(np.diff(edges) / (time_us / _WIDTH), dtype=np.float64)


def _band(launch: Launch, kind: str, pipe: str) -> Image.Image:
    own = launch.slices[launch.slices["pipe"] == PIPES.index(pipe)]
    cores = [index for index, name in enumerate(launch.cores) if name.startswith(kind)]
    busy = np.stack([_busy_per_pixel(own[own["core"] == core], launch) for core in cores]).clip(0, 1)
    pixels = _IDLE + busy[..., None] * (np.array(_COLOURS[pipe]) - _IDLE)
    return Image.fromarray(pixels.round().astype(np.uint8)).resize((_WIDTH, _BAND), Image.Resampling.BOX)


def _memory_band(launch: Launch, memory: str) -> Image.Image:
    own = launch.memory_slices[launch.memory_slices["pipe"] == len(PIPES) + MEMORIES.index(memory)]
    heights = _busy_per_pixel(own, launch) * _BAND
    filled = (heights - np.arange(_BAND)[::-1, None]).clip(0, 1)
    return Image.fromarray((_IDLE + filled[..., None] * (np.array(_COLOURS[memory]) - _IDLE)).round().astype(np.uint8))


def _bands(launch: Launch) -> list[tuple[str, float, Image.Image]]:
    bands = []
    for name, use in launch.pipes.items():
        kind, _, pipe = name.rpartition(" ")
        bands.append((f"{kind}s: {pipe}", use.busy_share, _band(launch, kind, pipe)))
    for memory, share in zip(MEMORIES, (launch.l2_busy_share, launch.hbm_busy_share), strict=True):
        bands.append((f"{memory}, shared", share, _memory_band(launch, memory)))
    return bands


def _tick_step(time_us: float) -> float:
    power = 10.0 ** math.floor(math.log10(time_us / 10))
    return next(power * factor for factor in (1, 2, 5, 10) if time_us / (power * factor) <= 10)


def save(launch: Launch, path: str | os.PathLike[str]) -> None:
    bands = _bands(launch)
    axis = _TOP + len(bands) * (_BAND + _GAP)
    image = Image.new("RGB", (_LEFT + _WIDTH + _RIGHT, axis + _BOTTOM), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(15)
    bottleneck, share = launch.bottleneck
    title = f"{launch.operator} on {launch.soc}: {launch.time_us:,.1f} us, modelled"
    draw.text((_LEFT, 14), title, _INK, ImageFont.load_default(20))
    note = f"Busiest: {bottleneck}, {share:.0%}. Colour means busy: a line for each core, or for a memory the height."
    draw.text((_LEFT, 44), note, _FAINT_INK, font)
    launched = _LEFT + launch.launch_us / launch.time_us * _WIDTH
    for row, (name, busy_share, band) in enumerate(bands):
        top = _TOP + row * (_BAND + _GAP)
        image.paste(band, (_LEFT, top))
        draw.text((_LEFT - 12, top + _BAND / 2), name, _INK, font, anchor="rm")
        draw.text((_LEFT + _WIDTH + 12, top + _BAND / 2), f"{busy_share:.0%} busy", _INK, font, anchor="lm")
    draw.rectangle([(_LEFT, _TOP - 22), (launched, axis - _GAP - 1)], _LAUNCH)
    draw.text((_LEFT + 4, _TOP - 20), f"launch, {launch.launch_us:.1f} us", _INK, font)
    for time in np.arange(0, launch.time_us, _tick_step(launch.time_us)):
        x = _LEFT + time / launch.time_us * _WIDTH
        draw.line([(x, axis - _GAP), (x, axis - 3)], _FAINT_INK)
        draw.text((x, axis), f"{time:g}", _FAINT_INK, font, anchor="ma")
    draw.text((_LEFT + _WIDTH / 2, axis + 24), "microseconds", _FAINT_INK, font, anchor="ma")
    image.save(path, format="PNG")
