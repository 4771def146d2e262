"""A column's codings and tables, from the counts of its values; and the scores of a block of columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc

from fsspark.core.arrays import (
    Array,
    FloatArray,
    IntArray,
    distinct,
    divide_or_zero,
    mixed,
    offsets_of,
    run_starts,
    top_positions,
)
from fsspark.core.chance import expected_bits, p_of_gain
from fsspark.core.information import bits, entropy_shares, information
from fsspark.core.table.binning import Cells, between, even_cuts, mdl_cuts, quantile_cuts
from fsspark.core.table.cells import spelt
from fsspark.core.table.coding import Coding
from fsspark.core.table.column_types import ColumnRules
from fsspark.core.table.numbers import FEW_VALUES
from fsspark.core.table.value_counts import MISSING, ValueCounts

MOST_LEVELS, RARE = 255, 5
MOST_CODES = 1000
"""Whole numbers are tried as categories up to this many values."""
_NAMES_AN_INDEX = re.compile(r"(?i:(^|[\W_])(id|index|key|no|nr)\.?$|^unnamed|^row)|I[Dd]$")


class Coded(NamedTuple):
    """A column under one coding. `values` is how many codes occur, and `tries` how many codings it was chosen from."""

    coding: Coding
    cells: Cells
    values: int
    tries: float = 1.0


class ColumnProfile(NamedTuple):
    codings: dict[str, Coded]
    """mdl, quantile, auto and, where whole numbers may be codes, categories."""
    facts: dict[str, Any]


class _Values(NamedTuple):
    """A column's distinct values, without missing: their rows, and every cell, with missing as the next value."""

    rows: IntArray
    missing: int
    cells: Cells

    def coded(self, coding: Coding, codes: Array, tries: float = 1.0) -> Coded:
        values = int(codes[-1] + 1 if len(codes) else 0) + (self.missing > 0)
        if coding.cuts is None:
            return Coded(coding, self.cells, values)
        width = int(self.cells.classes.max(initial=0)) + 1
        keys = np.append(codes, coding.size - 1)[self.cells.values] * width + self.cells.classes
        counts = np.bincount(keys, self.cells.counts).astype(np.int64)
        return Coded(coding, Cells(*np.divmod(np.flatnonzero(counts), width), counts[counts > 0]), values, tries)


def profile(coding: Coding, seen: ValueCounts, classes: int, rules: ColumnRules) -> ColumnProfile:
    """`coding` has the column's type, and `seen` is its summed counts."""
    assert seen.counts is not None
    keys = seen.values if coding.words is None else distinct(seen.values)[1]
    starts = run_starts(keys[1:] != keys[:-1])
    ids, rows, marks = starts, seen.counts * (seen.slots <= classes), seen.marks
    if len(starts) < len(keys):
        ids = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
        rows, marks = np.add.reduceat(rows, starts), np.add.reduceat(marks, starts)
    count = len(starts) - int(keys[-1] == MISSING if coding.words is None else seen.values.null_count > 0)
    labelled = slice(None) if seen.slots.all() else seen.slots > 0
    cells = Cells(ids[labelled], seen.slots[labelled] - 1, seen.counts[labelled])
    if cells.classes.max(initial=-1) >= classes:
        merged, which = np.unique(cells.values * classes + cells.classes % classes, return_inverse=True)
        cells = Cells(*np.divmod(merged, classes), np.bincount(which, cells.counts).astype(np.int64))
    values = _Values(rows[:count], int(rows[count:].sum()), cells)
    df = int(values.rows.sum())
    facts = {"feature": coding.name, "type": coding.type, "df": df, "distinct": count, "uncounted": seen.shift > 0}
    facts |= {"fingerprint": int(mixed(marks).sum()), "identifier": False, "low": 0.0, "middle": 0.0, "high": 0.0}
    if coding.words is not None:
        coding = replace(coding, words=tuple(seen.values.take(starts[:count]).to_pylist()))
        facts["identifier"] = df >= 10 and count >= 0.9 * df and 2 * df >= rows.sum()
        return ColumnProfile(dict.fromkeys(BINNINGS, values.coded(coding, np.arange(count))), facts)
    lows = seen.values[starts[:count]]
    highs = lows if seen.highs is None else seen.highs[starts[:count]]
    if count:
        facts |= {"low": lows[0], "middle": lows[np.searchsorted(np.cumsum(values.rows), df / 2)], "high": highs[-1]}
    if count <= FEW_VALUES:
        coded = values.coded(replace(coding, numbers=tuple(lows.tolist())), np.arange(count))
        return ColumnProfile(dict.fromkeys(BINNINGS, coded), facts)
    if 4 * count > df or seen.shift:  # values that seldom repeat say the same only if they are in the same order
        running = np.cumsum(marks[:count])[:-1]
        facts["fingerprint"] = int(mixed(running).sum()) + int(mixed(marks[:count].sum() - running).sum()) & (2**64 - 1)
    whole = (
        coding.type == "number"
        and not coding.unit
        and (lows == np.floor(lows)).all()
        and (highs == np.floor(highs)).all()
    )
    if whole and df == rows.sum() and (values.rows <= highs - lows + 1).all():
        facts["identifier"] = bool(highs[-1] - lows[0] < 2 * df or _NAMES_AN_INDEX.search(coding.name))
    codings = _binnings(coding, values, lows, highs, classes, rules)
    if whole and count <= min(MOST_CODES, df / 5):
        words = tuple(spelt(pa.array(lows)).to_pylist())
        codings["categories"] = values.coded(Coding(coding.name, words=words, missing=coding.missing), np.arange(count))
    return ColumnProfile(codings, facts)


BINNINGS = ("mdl", "quantile", "auto")


def _binnings(
    coding: Coding, values: _Values, lows: FloatArray, highs: FloatArray, classes: int, rules: ColumnRules
) -> dict[str, Coded]:
    def binned(cuts: tuple[float, ...], tries: float = 1.0) -> Coded:
        edges = np.concatenate([[0], lows.searchsorted(cuts, "right"), [len(lows)]])
        return values.coded(replace(coding, cuts=cuts), np.arange(len(cuts) + 1).repeat(edges[1:] - edges[:-1]), tries)

    def by_quantiles(bins: int) -> Coded:
        return binned(between(lows, highs, (quantile_cuts if rules.version > 1 else even_cuts)(values.rows, bins)))

    present = np.searchsorted(values.cells.values, len(lows))
    sides = mdl_cuts(Cells(*(part[:present] for part in values.cells))).ravel()
    cuts = between(lows[sides], highs[sides], np.arange(0, len(sides), 2))
    quantile, finer = by_quantiles(rules.bins), auto_bins(int(values.rows.sum()), classes, rules.bins)
    mdl = binned(cuts, float(len(lows)) ** min(len(cuts), 50))
    return {"mdl": mdl, "quantile": quantile, "auto": quantile if finer == rules.bins else by_quantiles(finer)}


def auto_bins(rows: int, classes: int, bins: int) -> int:
    """More rows can fill more bins."""
    return max(bins, min(int((rows / max(classes, 2)) ** 0.25), 10))


def table_scores(columns: Sequence[Coded], sizes: IntArray) -> dict[str, Array]:
    """The scores of a block of columns, from the cells that are not 0."""
    n, width = int(sizes.sum()), np.array([column.coding.size for column in columns])
    values, classes, counts = map(np.concatenate, zip(*(column.cells for column in columns), strict=True))
    starts = offsets_of(width)
    values = values + np.repeat(starts[:-1], [len(column.cells.values) for column in columns])
    rows = np.bincount(values, counts, starts[-1]).astype(np.int64)

    def by_column(of_values: Array) -> Array:
        return np.add.reduceat(of_values, starts[:-1])

    joint = np.zeros(len(rows), np.int64)
    np.add.at(joint, values, entropy_shares(counts, n))
    spread = by_column(entropy_shares(rows, n))
    gain = information(spread, entropy_shares(sizes, n).sum(), by_column(joint))
    expected = rows[values] * (sizes[classes] / n)
    of_empty_cells = rows * (n - np.bincount(values, sizes[classes], len(rows))) / n
    chi2 = by_column(np.bincount(values, (counts - expected) ** 2 / expected, len(rows)) + of_empty_cells)
    freedom = (by_column((rows > 0).astype(int)) - 1) * (len(sizes) - 1)
    luck = by_column(expected_bits(rows, sizes)) / n
    return {
        "ig": gain,
        "gain_ratio": divide_or_zero(gain, bits(spread)),
        "chi2": np.where(freedom > 0, chi2, 0.0),
        "p_value": np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), chi2), 1.0),
        "adjusted_ig": gain - luck,
        "p_chance": np.minimum(p_of_gain(gain, luck, n) * [column.tries for column in columns], 1),
    }


def summarised(
    profiles: Sequence[ColumnProfile], sizes: IntArray | None
) -> tuple[list[dict[str, Coding]], list[dict[str, Any]]]:
    """Each column's codings, and its facts with the scores under each. Without classes there are no `sizes`."""
    tables = list({id(coded): coded for column in profiles for coded in column.codings.values()}.values())
    scores = {} if sizes is None else table_scores(tables, sizes)
    rows = zip([coded.values for coded in tables], *(column.tolist() for column in scores.values()), strict=True)
    scored = {
        id(coded): dict(zip(["values", *scores], row, strict=True)) for coded, row in zip(tables, rows, strict=True)
    }
    codings, summaries = [], []
    for options, facts in profiles:
        found = {name: scored[id(coded)] for name, coded in options.items()}
        are_codes = (
            sizes is not None and "categories" in found and _are_codes(found, len(options["mdl"].coding.cuts or ()))
        )
        chosen = {name: "categories" if are_codes and name == "auto" else name for name in BINNINGS}
        codings.append({name: options[source].coding for name, source in chosen.items()})
        levels = _frequent(options[chosen["auto"]].cells)
        summaries.append(
            facts | {"codes": are_codes, "levels": levels} | {name: found[source] for name, source in chosen.items()}
        )
    return codings, summaries


def _frequent(cells: Cells) -> tuple[list[int], bool]:
    """The codes that `auto` tells apart, and whether there are rarer ones, which it pools."""
    rows = np.bincount(cells.values, cells.counts)
    frequent = np.sort(top_positions(rows, MOST_LEVELS))
    frequent = frequent[rows[frequent] >= (RARE if len(rows) > FEW_VALUES + 2 else 1)]
    return frequent.tolist(), bool(len(frequent) < np.count_nonzero(rows))


def _are_codes(scores: dict[str, dict[str, float]], mdl_cuts: int) -> bool:
    """Whether whole numbers tell far more as categories than in order."""
    apart, binned = scores["categories"], scores["auto"]
    luck = (apart["ig"] - apart["adjusted_ig"]) - (binned["ig"] - binned["adjusted_ig"])
    far_more = apart["adjusted_ig"] > 2 * max(binned["adjusted_ig"], 0) + max(luck, 0.01) and apart["p_chance"] < 1e-6
    return far_more and (apart["adjusted_ig"] > 1.5 * scores["mdl"]["adjusted_ig"] or 4 * mdl_cuts > apart["values"])
