"""Which spellings of a name or a value are the same."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from fsspark.maths.arrays import flags

RULES = 4
"""The version of the rules for tokens, labels, cells and bins. What was stored under an earlier one keeps that."""

TWICE_DOTTED_I = "i\u0307"
_CASE_MATTERS = re.compile(r"[^\W\d_]|(?:([^\W\d_])\1)+")
"""A single letter, as in a grade or a code; or doubled ones, as in the genotypes AA, Aa and aa."""


def composed(texts: pa.Array) -> pa.Array:
    """Return the texts in Unicode's form NFC, so that the same text is the same string."""
    is_not_ascii = ~flags(pc.string_is_ascii(texts).fill_null(True))
    if not is_not_ascii.any():
        return texts
    composed_texts = [unicodedata.normalize("NFC", text) for text in texts.filter(pa.array(is_not_ascii)).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(is_not_ascii), pa.array(composed_texts, pa.string()))


def fold_label(name: str) -> str:
    """Return the name without its case, its Unicode form, a final full stop, or a whole number's .0 and +."""
    name = normalise(name).strip()
    return re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", name.removesuffix(".") or name)


def meaning(name: str) -> str:
    """Return a key that is the same for the spellings that surely mean one thing."""
    folded = fold_label(name)
    return name if _CASE_MATTERS.fullmatch(folded) else folded


def commonest_spellings(counts: Mapping[str, float]) -> dict[str, str]:
    """Return the commonest spelling of each name that has a commoner one."""
    commonest: dict[str, str] = {}
    in_order = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: best for name in in_order if (best := commonest.setdefault(meaning(name), name)) != name}


def without_a_locale(number: str, decimal: str | None) -> str:
    """Return a typed number with the user's decimal mark, spelt so that it cannot be taken for thousands."""
    padded = f"{number}0" if number[-4:-3] == "." and number[-3:].isdigit() else number
    return padded.replace(".", decimal or ".")


def normalise(text: str, rules: int = RULES) -> str:
    """Return the text in NFKC and without case. Unicode folds İ to an i with a second dot, which is dropped here."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded.replace(TWICE_DOTTED_I, "i") if rules > 3 else folded


def lookalikes(names: Iterable[str]) -> list[str]:
    """Return the names that fold to the same as another."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(fold_label(name), []).append(name)
    return [name for group in spellings.values() if len(group) > 1 for name in group]
