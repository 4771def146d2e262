"""From the curves of an evaluation to what should be recommended, if anything."""

import math
from typing import Any

import numpy as np

from fsspark.data.totals import Totals
from fsspark.maths.arrays import rounded
from fsspark.methods.evaluation.confusion import LOWER_IS_BETTER

Point = dict[str, Any]
DEFAULT_TOLERANCE = 0.01
ERRORS = 2.5
"""A selection must beat a guess by so many standard errors."""


def best_guess(constant: Point, test_totals: Totals) -> Point:
    """Return the curve's row for the best guess, from the row of a model without features.

    Under F1, answers at random can beat that model's one constant answer.
    """
    shares = np.sort(test_totals.masses[np.isin(test_totals.categories, test_totals.judged)] / test_totals.mass)[::-1]
    if "f1_micro" not in constant:
        return constant
    if not test_totals.multi_label:
        return constant | {name: max(value, 1 / len(shares)) for name, value in constant.items() if "macro" in name}
    micro = (2 * np.cumsum(shares) / (np.arange(len(shares)) + 1 + shares.sum())).max()
    return constant | {"f1_micro": float(micro), "f1_macro": float((2 * shares / (1 + shares)).mean())}


def _lead_by_chance(metric: str, guess: float, test_totals: Totals) -> float:
    """Return the lead over a guess that a model of noise could have by chance."""
    rows = test_totals.effective_rows
    rarest_rows = float((test_totals.masses * test_totals.class_rows_per_unit).min())
    if metric in ("r2", "log-loss", "rmse"):
        return ERRORS**2 / rows * {"r2": 1, "log-loss": 0.5, "rmse": guess / 2}[metric]
    if metric in ("average-precision", "auc"):
        rows = rarest_rows * (len(test_totals.sizes) - 1) * (3 if metric == "auc" else 1)
    return ERRORS * math.sqrt(guess * (1 - guess) / max(rows, 1))


def recommended(
    points: list[Point], guess: Point, metric: str, tolerance: float | None, test_totals: Totals, folds: int
) -> tuple[Point, Point] | None:
    """Return the point to recommend and the advice, or None if no selection beats a guess.

    Of the selections that beat a guess, it is the smallest within the tolerance of the best, or within its error. Of
    the selections of that size, it is the first method's that is within the error of their best.
    """
    key = metric.replace("-", "_")
    sign = -1 if metric in LOWER_IS_BETTER else 1

    def error(point: Point) -> float:
        """Return the standard error of the point's metric over the folds."""
        return float(point["spread"] or 0.0) / math.sqrt(folds)

    def near_best(points: list[Point], least: float) -> tuple[list[Point], float, float]:
        """Return the points near the best, its value, and the slack: the larger of `least` and its error."""
        best = max(points, key=lambda point: sign * point[key])
        slack = max(least, error(best))
        return [point for point in points if rounded(sign * (point[key] - best[key]) + slack) >= 0], best[key], slack

    lead = _lead_by_chance(metric, guess[key], test_totals)
    points = [point for point in points if sign * (point[key] - guess[key]) > max(lead, 2 * error(point))]
    if not points:
        return None
    scale = min(point[key] for point in points) if metric == "rmse" else 1.0
    near_points, best, slack = near_best(points, DEFAULT_TOLERANCE * scale if tolerance is None else tolerance)
    smallest_k = min(point["k"] for point in near_points)
    choice = near_best([point for point in near_points if point["k"] == smallest_k], 0.0)[0][0]
    advice = {"method": choice["method"], "k": smallest_k, "value": choice[key], "spread": choice["spread"]}
    return choice, advice | {"best": best, "tolerance": slack}
