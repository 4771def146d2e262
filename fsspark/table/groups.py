"""Several columns as one feature, whose value is the combination of theirs.

A coding says how a column's cells become codes, and a profile has a column's facts and scores.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fsspark.data.checks import has_classes
from fsspark.data.corpus import Corpus
from fsspark.data.names import Header, folded
from fsspark.data.steering import listed
from fsspark.errors import InputError, suggestion
from fsspark.options import Options
from fsspark.table.coded import BINNINGS, GRID
from fsspark.table.coding import GROUP, Coding
from fsspark.table.column_types import ColumnRules
from fsspark.table.counting import ColumnCounts, count_types
from fsspark.table.profiles import ColumnProfile, Tabled


def groups_of(texts: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    """Return each group's columns, from the values of --feature-group."""
    groups: dict[str, list[str]] = {}
    group_of: dict[str, str] = {}
    for text in texts:
        name, _, patterns = (part.strip() for part in text.partition("="))
        if not name or not patterns or name in groups:
            raise InputError(f"--feature-group needs a new name and its columns, such as city=city_*, not {text!r}.")
        groups[name] = sorted({column for pattern in patterns.split(",") for column in _matching(pattern, columns)})
        for column in groups[name]:
            if group_of.setdefault(column, name) != name:
                raise InputError(
                    f"Column {column!r} is in the groups {group_of[column]!r} and {name!r}. Keep it in one."
                )
    for name in filter(None, map(Header([column for column in columns if column not in group_of]).find, groups)):
        raise InputError(f"The group {name!r} has the name of a column outside it. Give it another name.")
    return groups


def _matching(pattern: str, columns: Sequence[str]) -> list[str]:
    """Return the column of this name, or the columns that match it with * as a wildcard. Raise if there are none."""
    glob = re.compile(".*".join(map(re.escape, folded(pattern).split("*"))))
    matches = (
        [name]
        if (name := Header(columns).find(pattern))
        else [column for column in columns if glob.fullmatch(folded(column))]
    )
    if not matches:
        raise InputError(
            f"--feature-group names {pattern.strip()!r}, which is not among the columns that can be "
            f"selected.{suggestion(pattern, columns)} Correct it."
        )
    return matches


def _check_steering(options: Options, groups: dict[str, list[str]]) -> None:
    """Raise if --include or --ban names a column that is within a group."""
    group_of = {column: name for name, columns in groups.items() for column in columns if column != name}
    for flag, names in (("--include", options.include), ("--ban", options.ban)):
        for column in filter(None, map(Header(list(group_of)).find, listed(names, flag))):
            raise InputError(
                f"{flag} names {column!r}, which is in the group {group_of[column]!r}. Name the group, or change it."
            )


def with_groups(corpus: Corpus, counts: ColumnCounts) -> ColumnCounts:
    """Return the counts with each group in place of its columns.

    One pass counts each group under every binning of its columns.
    """
    if not (groups := groups_of(corpus.options.feature_group, list(counts.profiles))):
        return counts
    _check_steering(corpus.options, groups)
    grouped_columns = sorted(column for columns in groups.values() for column in columns)
    fetched_codings = counts.fetch(
        grouped_columns, lambda column: {binning: tabled.shareable for binning, tabled in column.items()}
    )
    codings = dict(zip(grouped_columns, fetched_codings, strict=True))
    binnings = BINNINGS if has_classes(counts.totals) else ("quantile",)
    types: dict[tuple[Coding, ...], Coding] = {}
    versions: dict[str, dict[str, str]] = {name: {} for name in groups}
    for name, columns in groups.items():
        for binning in binnings:
            parts = tuple(counts.lenient(codings[column][binning]) for column in columns)
            versions[name][binning] = types.setdefault(parts, Coding(str(len(types)), (), members=parts)).name
    joint_counts = count_types(corpus, list(types.values()), counts.totals, counts.log, ColumnRules(), set())
    profiles = {name: profile for name, profile in counts.profiles.items() if name not in codings}
    chosen_profiles = {
        name: _chosen({binning: joint_counts.profiles[key] for binning, key in by_binning.items()})
        for name, by_binning in versions.items()
    }
    for name, by_binning in chosen_profiles.items():
        scores = {binning: profile.scores[binning] for binning, profile in by_binning.items() if binning != GRID}
        profiles[name] = by_binning["quantile"]._replace(name=name, type=GROUP, scores=scores, shape="")
    keys = {
        name: {binning: profile.name for binning, profile in by_binning.items()}
        for name, by_binning in chosen_profiles.items()
    }
    other_columns = counts.tabled.flat_map(partial(_outside, set(grouped_columns)))
    group_columns = (
        joint_counts.tabled.map(lambda column: (0, column["mdl"])).shuffle(1).map_partitions(partial(_named, keys))
    )
    grids = dict(
        zip(
            grouped_columns,
            counts.fetch(grouped_columns, lambda column: (column[GRID].coding, column[GRID].rows)),
            strict=True,
        )
    )
    members = {name: [grids[column] for column in columns] for name, columns in groups.items()}
    tabled = corpus.engine.union([other_columns, group_columns]).keep()
    return replace(counts, tabled=tabled, profiles=dict(sorted(profiles.items())), members=members)


def _chosen(versions: dict[str, ColumnProfile]) -> dict[str, ColumnProfile]:
    """Return the profile that a group takes under each binning.

    Quantile bins multiply. Where they set nearly every row apart, MDL's serve; and `auto` takes what tells most.
    """
    quantile = versions["quantile"]
    coarse = versions.get("mdl", quantile)
    usable = [version for version in versions.values() if not version.facts.identifier] or [coarse]
    best = usable[int(np.argmax([version.gain for version in usable]))]
    return {"mdl": coarse, "quantile": coarse if quantile.facts.identifier else quantile, "auto": best, GRID: best}


def _outside(grouped: set[str], column: dict[str, Tabled]) -> list[dict[str, Tabled]]:
    """Return a list of the column, or an empty one if it is in a group."""
    return [column] * (column["mdl"].coding.name not in grouped)


def _named(keys: dict[str, dict[str, str]], versions: Iterator[Tabled]) -> Iterator[dict[str, Tabled]]:
    """Yield each group's coding and table under each binning, with the group's name in place of its key."""
    by_key = {tabled.coding.name: tabled for tabled in versions}
    for name, by_binning in keys.items():
        yield {
            binning: by_key[key]._replace(coding=replace(by_key[key].coding, name=name))
            for binning, key in by_binning.items()
        }
