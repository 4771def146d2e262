"""The codes of a column of categories, as SQL.

A word is looked up as it is, then without its case, and then as a number. A coding says which word has which code.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from sqlglot import exp

from fsspark.data.spelling import fold_label, meaning
from fsspark.sql.expressions import Expression, as_double, as_text, case, number, text
from fsspark.table.cells import as_numbers, spelt
from fsspark.table.coding import UNLISTED, Coding
from fsspark.table.numbers import are_long_numbers

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,2})?$"


def codes_of_words(coding: Coding, column: Expression, results: Sequence[Expression]) -> Expression:
    """Return SQL that gives each row the entry of `results` for its word's code. The last is for a value never seen."""
    word = exp.Trim(this=as_text(column), expression=text(SPACES))
    known_words = [spelling for spelling in coding.words or () if spelling != UNLISTED]
    exact_codes = _codes(
        coding, [form for spelling in known_words for form in (spelling, unicodedata.normalize("NFD", spelling))]
    )
    exact_codes |= dict.fromkeys(("", *coding.missing), coding.size - 1)
    caseless_codes = _caseless(coding, known_words) if coding.folded else {}
    exact_codes = {
        spelling: code
        for spelling, code in exact_codes.items()
        if not spelling.isascii() or caseless_codes.get(fold_label(spelling)) != code
    }
    lookups = [
        case([(column.is_(exp.null()), results[coding.size - 1])]),
        case([(text(spelling), results[code]) for spelling, code in exact_codes.items()], of=word),
        case(
            [(text(spelling), results[code]) for spelling, code in caseless_codes.items()],
            of=_without_case(word, caseless_codes),
        ),
        case(
            [(number(spelling), results[code]) for spelling, code in _by_number(coding, known_words).items()],
            of=_as_number(word),
        ),
    ]
    return exp.Coalesce(this=lookups[0], expressions=[*filter(None, lookups[1:]), results[coding.unlisted_code].copy()])


def _codes(coding: Coding, words: Sequence[str]) -> dict[str, int]:
    """Return the code that the coding gives each of these words."""
    return dict(zip(words, coding.codes(pa.array(words, pa.string())).tolist(), strict=True))


def _caseless(coding: Coding, known: Sequence[str]) -> dict[str, int]:
    """Return the code of each spelling in lower case, for the words whose case means nothing."""
    codes: dict[str, int] = {}
    for word, code in _codes(coding, known).items():
        if meaning(word) == fold_label(word) == meaning(word.upper()) == meaning(word.lower()):
            spellings = (word.lower().removesuffix("."), meaning(word))
            forms = (unicodedata.normalize(form, spelling) for form in ("NFC", "NFD") for spelling in spellings)
            codes |= dict.fromkeys((spelling.replace("ς", "σ") for spelling in forms if spelling), code)
    return codes


def _without_case(word: Expression, caseless: dict[str, int]) -> Expression:
    """Return SQL for the word in lower case and without a final full stop. An engine's LOWER may know only ASCII."""
    lowered = exp.Lower(this=exp.RegexpReplace(this=word.copy(), expression=text("[.]$"), replacement=text("")))
    letters = sorted({letter for spelling in caseless for letter in spelling if not letter.isascii()})
    capitals = {letter.upper(): letter for letter in letters if len(letter.upper()) == 1 and letter.upper() != letter}
    capitals = {capital: letter for capital, letter in capitals.items() if not capital.isascii()}
    capitals |= {"ς": "σ"} if "σ" in letters else {}
    if not capitals:
        return lowered
    return exp.Anonymous(
        this="TRANSLATE", expressions=[lowered, text("".join(capitals)), text("".join(capitals.values()))]
    )


def _by_number(coding: Coding, known: Sequence[str]) -> dict[float, int]:
    """Return the code of each number that a known word spells: 10 has the code of 10.0, and 1 has the code of true."""
    words = pa.array(known, pa.string())
    numbers = as_numbers(words)
    numbers = np.unique(numbers[np.isfinite(numbers) & ~are_long_numbers(words)])
    return dict(zip(numbers.tolist(), coding.codes(spelt(pa.array(numbers))).tolist(), strict=True))


def _as_number(word: Expression) -> Expression:
    """Return SQL for the number that the word spells, with 1 for true and 0 for false, or else null."""
    lowered = exp.Lower(this=word.copy())
    is_number = exp.RegexpLike(this=word.copy(), expression=text(NUMBER))
    truths = [(lowered.eq(text(name)), number(value)) for value, name in enumerate(("false", "true"))]
    return case([(is_number, as_double(word)), *truths])
