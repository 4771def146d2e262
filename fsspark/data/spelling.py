"""Which spellings of a name or a value are the same."""

import re
import unicodedata
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from fsspark.maths.arrays import flags

RULES = 2
"""The version of the rules for tokens and bins. What was stored under version 1 keeps that."""


def composed(texts: pa.Array) -> pa.Array:
    """In Unicode's form NFC, so that the same text is the same string."""
    other = ~flags(pc.string_is_ascii(texts).fill_null(True))
    if not other.any():
        return texts
    changed = [unicodedata.normalize("NFC", text) for text in texts.filter(pa.array(other)).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(other), pa.array(changed, pa.string()))


def fold_label(name: str) -> str:
    """What is left of a name without its case, its Unicode form, a final full stop, or a whole number's .0 and +."""
    name = normalise(name).strip()
    return re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", name.removesuffix(".") or name)


def normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def lookalikes(names: Iterable[str]) -> list[str]:
    """The names that fold to the same as another."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(fold_label(name), []).append(name)
    return [name for alike in spellings.values() if len(alike) > 1 for name in alike]
