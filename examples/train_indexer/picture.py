"""The course of the training, as two charts side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

Curve = Sequence[tuple[float, float]]
"""Steps, each with a value."""

_WIDTH, _HEIGHT = 620, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 24, 48, 122
_INK, _FAINT_INK, _GRID, _SPARSE_STAGE = (30, 30, 30), (100, 100, 100), (222, 225, 230), (255, 243, 222)
_COLOURS = [(0, 105, 175), (200, 75, 0), (0, 140, 100)]
_TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]


def _ticks(low: float, high: float) -> list[float]:
    unit = next((each for each in _TICKS if 6 * each >= high - low), high - low)
    return [unit * index for index in range(int(low // unit), int(high // unit) + 2)]


def _chart(title: str, curves: Mapping[str, Curve], sparse_from: int) -> Image.Image:
    image = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(15)
    steps, values = zip(*(point for curve in curves.values() for point in curve), strict=True)
    levels, end, floor = _ticks(min(values), max(values)), max(steps), _HEIGHT - _BOTTOM

    def place(step: float, value: float) -> tuple[float, float]:
        share = (value - levels[0]) / (levels[-1] - levels[0])
        return _LEFT + step / end * (_WIDTH - _LEFT - _RIGHT), floor - share * (floor - _TOP)

    draw.text((_LEFT, 14), title, _INK, ImageFont.load_default(18))
    draw.rectangle([place(sparse_from, levels[-1]), place(end, levels[0])], _SPARSE_STAGE)
    for level in levels:
        draw.line([place(0, level), place(end, level)], _GRID)
        draw.text((_LEFT - 8, place(0, level)[1]), f"{level:.3g}", _FAINT_INK, font, "rm")
    for step in (each for each in _ticks(0, end) if each <= end):
        draw.text((place(step, 0)[0], floor + 6), f"{step:g}", _FAINT_INK, font, "mt")
    for name, step in (("Warm-up steps", sparse_from / 2), ("Sparse steps", (sparse_from + end) / 2)):
        draw.text((place(step, 0)[0], floor + 26), name, _INK, font, "mt")
    for index, (name, curve) in enumerate(curves.items()):
        draw.line([place(*point) for point in curve], _COLOURS[index], 3, "curve")
        line = floor + 62 + 20 * index
        draw.line([(_LEFT, line), (_LEFT + 26, line)], _COLOURS[index], 3)
        draw.text((_LEFT + 34, line), name, _INK, font, "lm")
    return image


def save(path: Path, charts: Mapping[str, Mapping[str, Curve]], sparse_from: int) -> None:
    """`charts` has each chart's curves under its title."""
    image = Image.new("RGB", (_WIDTH * len(charts), _HEIGHT))
    for index, (title, curves) in enumerate(charts.items()):
        image.paste(_chart(title, curves, sparse_from), (index * _WIDTH, 0))
    image.save(path, optimize=True)
