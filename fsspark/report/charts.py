"""The geometry of a line chart. The template draws it."""

import math
from typing import Any, NamedTuple

WIDTH = 520
HEIGHT = 320
LEFT = 62
RIGHT = 18
TOP = 14
BOTTOM = 46
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c6d31", "#444444")


class Point(NamedTuple):
    """A point of a line, with the half-height of its error bar."""

    x: float
    y: float
    spread: float = 0.0


def _ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """Return evenly spaced round numbers that cover a range."""
    rough_step = max((high - low or abs(high) or 1) / 5, least_step)
    power = 10 ** math.floor(math.log10(rough_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough_step)
    first = math.floor(low / step)
    return [at * step for at in range(first, max(math.ceil(high / step), first + 1) + 1)]


def line_chart(
    lines: dict[str, list[Point]],
    x_name: str,
    y_name: str,
    log_x: bool = False,
    level: tuple[str, float] | None = None,
    cut: tuple[str, float] | None = None,
) -> dict[str, Any]:
    """Return where everything is drawn. `level` is a named value across the chart, and `cut` one down it."""
    xs = sorted({x for line in lines.values() for x, *_ in line})
    ys = [y + side * spread for line in lines.values() for _, y, spread in line for side in (-1, 1)] + (
        [level[1]] if level else []
    )
    x_ticks = xs[:: len(xs) // 9 + 1] if log_x else _ticks(xs[0], xs[-1], 1)
    y_ticks = _ticks(min(ys), max(ys))
    scale = math.log if log_x else float
    start = scale(x_ticks[0])
    end = scale(max(x_ticks[-1], xs[-1]))

    def across(x: float) -> float:
        """Return the horizontal position of a value of x, in pixels."""
        return round(LEFT + (scale(x) - start) / (end - start or 1) * (WIDTH - LEFT - RIGHT), 1)

    def up(y: float) -> float:
        """Return the vertical position of a value of y, in pixels from the top."""
        return round(HEIGHT - BOTTOM - (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]) * (HEIGHT - TOP - BOTTOM), 1)

    return {
        "box": {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": WIDTH - RIGHT, "bottom": HEIGHT - BOTTOM},
        "x_name": x_name,
        "y_name": y_name,
        "x_ticks": [(across(x), f"{x:,.10g}") for x in x_ticks],
        "y_ticks": [(up(y), f"{y:,.6g}") for y in y_ticks],
        "level": level and (up(level[1]), level[0]),
        "cut": cut and (across(cut[1]), cut[0]),
        "lines": [
            {
                "name": name,
                "colour": COLOURS[at % len(COLOURS)],
                "points": [(across(x), up(y), f"{name}: {y:.4f} at {x:,}") for x, y, _ in line],
                "spreads": [(across(x), up(y - spread), up(y + spread)) for x, y, spread in line if spread],
            }
            for at, (name, line) in enumerate(lines.items())
        ],
    }
