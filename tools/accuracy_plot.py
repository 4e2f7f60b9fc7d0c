"""Predicted against measured time, as a small SVG."""

from collections.abc import Mapping

import numpy as np

_LEFT, _TOP, _SIDE, _GAP = 70, 20, 340, 80
_DECADES = (0.5, 6.5)
_TIME_TICKS = {1: "10 us", 2: "100 us", 3: "1 ms", 4: "10 ms", 5: "100 ms", 6: "1 s"}
_ERROR_LIMIT = 0.3
_COLOURS = ("#1f77b4", "#d95f02")


def accuracy_svg(families: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """From each family's measured and predicted microseconds. The second panel shows the same rows' errors."""
    right, bottom = _LEFT + _SIDE + _GAP, _TOP + _SIDE
    parts = [f'<rect width="100%" height="100%" fill="white"/>{_line(_LEFT, bottom, _LEFT + _SIDE, _TOP, "#888")}']
    for left, title in ((_LEFT, "predicted, held out"), (right, "error")):
        parts += [
            _text(left + 6, _TOP + 14, title, "start"),
            _text(left + _SIDE / 2, bottom + 36, "measured", "middle"),
        ]
        parts.append(f'<rect x="{left}" y="{_TOP}" width="{_SIDE}" height="{_SIDE}" fill="none" stroke="#888"/>')
        parts += [_text(left + _along(10**power), bottom + 16, tick, "middle") for power, tick in _TIME_TICKS.items()]
    parts += [_text(_LEFT - 6, bottom - _along(10**power) + 4, tick, "end") for power, tick in _TIME_TICKS.items()]
    for error in (-0.2, -0.1, 0.0, 0.1, 0.2):
        y = _height_of(error)
        parts += [_line(right, y, right + _SIDE, y, "#ddd"), _text(right - 6, y + 4, f"{error:+.0%}", "end")]
    for place, (family, (measured, predicted)) in enumerate(families.items()):
        points = [
            *zip(_LEFT + _along(measured), bottom - _along(predicted), strict=True),
            *zip(right + _along(measured), _height_of(predicted / measured - 1), strict=True),
        ]
        dots = "".join(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" opacity="0.6"/>' for x, y in points)
        label = _text(_LEFT + _SIDE - 10, bottom - 30 + 18 * place, f"{family.upper()} family", "end")
        parts.append(f'<g fill="{_COLOURS[place % len(_COLOURS)]}">{label}{dots}</g>')
    size = f'width="{right + _SIDE + 20}" height="{bottom + 46}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>\n"])


def _along(us: np.ndarray | float) -> np.ndarray:
    return np.interp(np.log10(us), _DECADES, (0, _SIDE))


def _height_of(error: np.ndarray | float) -> np.ndarray:
    return np.interp(error, (-_ERROR_LIMIT, _ERROR_LIMIT), (_TOP + _SIDE, _TOP))


def _line(x1: float, y1: float | np.ndarray, x2: float, y2: float | np.ndarray, colour: str) -> str:
    return f'<line x1="{x1:.0f}" y1="{y1:.0f}" x2="{x2:.0f}" y2="{y2:.0f}" stroke="{colour}"/>'


def _text(x: float | np.ndarray, y: float | np.ndarray, text: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{text}</text>'
