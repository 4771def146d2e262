"""From --include and --ban, as a person writes them, to the names of features."""

from collections.abc import Sequence

import pyarrow as pa

from fsspark import journal
from fsspark.errors import InputError, listing, suggestion
from fsspark.options import SteeringOptions
from fsspark.readers.names import Header
from fsspark.readers.tokeniser import lines_of
from fsspark.steps.counting import Counts


def listed(names: Sequence[str], flag: str) -> list[str]:
    """With each @file replaced by its lines."""
    lines = (line for name in names for line in (lines_of(name[1:], flag) if name.startswith("@") else [name]))
    return [line.strip() for line in lines if line.strip()]


def _apart(included: list[str], banned: list[str]) -> tuple[list[str], list[str]]:
    if both := [name for name in included if name in banned]:
        raise InputError(f"{listing(both)} is named by both --include and --ban. Drop one.")
    return list(dict.fromkeys(included)), banned


def columns(options: SteeringOptions, names: Sequence[str]) -> tuple[list[str], list[str]]:
    header, included, banned = Header(names), listed(options.include, "--include"), listed(options.ban, "--ban")
    for name in included:
        if header.find(name) is None:
            raise header.lacks("The table", name, "--include")
    if absent := [name for name in banned if header.find(name) is None]:
        journal.warn(f"--ban names {listing(absent)}, which the table does not have.{suggestion(absent[0], names)}")
    return _apart(list(filter(None, map(header.find, included))), list(filter(None, map(header.find, banned))))


def terms(options: SteeringOptions, counts: Counts, kind: str, strict: bool) -> tuple[list[str], list[str]]:
    """A phrase that is longer than a term stands for the longest terms in it. `strict` refuses an absent one."""

    def terms_in(phrase: str) -> list[str]:
        content = pa.array([phrase]) if kind == "text" else pa.array([[phrase]])
        found = counts.tokeniser.bag(content).terms.to_pylist() if kind != "sparse" else [phrase]
        longest = max((term.count(" ") for term in found), default=0)
        return [term for term in found if term.count(" ") == longest]

    phrases = {phrase: terms_in(phrase) for phrase in listed(options.include, "--include")}
    included = [term for found in phrases.values() for term in found]
    if phrases:
        wanted = pa.array(included, pa.string())
        present = set(counts.shards.flat_map(lambda shard: shard.only(wanted).features.to_pylist()).collect())
        absent = [phrase for phrase, found in phrases.items() if not found or not present.issuperset(found)]
        if absent and strict:
            raise InputError(
                f"--include names {listing(absent)}, which no document holds as a term. Correct it, or drop it."
            )
        included = [term for term in included if term in present]
    return _apart(included, [term for phrase in listed(options.ban, "--ban") for term in terms_in(phrase)])
