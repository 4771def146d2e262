"""How a column's values become numbers and codes.

A code is a small whole number that stands for a word, a number or a bin of numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark import journal
from fsspark.data.spelling import meaning
from fsspark.data.typed_cells import LARGEST_EXACT, TYPED_DURATION
from fsspark.errors import InputError
from fsspark.maths.arrays import (
    CELLS_AT_ONCE,
    Array,
    FloatArray,
    IntArray,
    distinct,
    distinct_rows,
    flags,
    gathered,
    positions,
)
from fsspark.table.cells import as_numbers, canonical, cells_of, is_blank, nearest, spelt, tidy
from fsspark.table.dates import DURATION, ISO, parse_dates
from fsspark.table.numbers import PLAIN_PATTERN, are_long_numbers, matching, parse_numbers, plain_numbers, without_units

LARGEST = np.finfo(np.float64).max
GROUP = "group"
UNLISTED = ""
"""Among a coding's words, it stands for all those that are not listed. No cell is this word, since it means missing."""


@dataclass(frozen=True)
class Coding:
    """How one column's values become codes. Missing has the last code, and a value never seen has the next."""

    name: str
    words: tuple[str, ...] | None = None
    numbers: tuple[float, ...] | None = None
    cuts: tuple[float, ...] | None = None
    decimal: str = "."
    missing: tuple[str, ...] = ()
    unit: str | None = None
    date_format: str | None = None
    more_formats: tuple[str, ...] = ()
    """The formats of the dates that `date_format` does not read."""
    others: tuple[str, ...] = ()
    """Words among its numbers. Each has a code, after the bins. An empty one stands for all that are not listed."""
    finite: tuple[float, ...] = ()
    """Where it has infinities, its least and greatest other number. They stand for those in `raw`."""
    folded: bool = False
    """Whether a word that it does not know may be another spelling of one that it does. Bins then refuse none."""
    rows: tuple[int, ...] = field(default=(), compare=False)
    """In a selection: the labelled rows that had each code."""
    woe: tuple[float, ...] = field(default=(), compare=False)
    """In a selection for two classes: the weight of evidence of each code."""
    members: tuple["Coding", ...] = ()
    """The codings of its columns, where it is a group. Each of its words is then a combination of their codes."""
    sentinels: tuple[float, ...] = ()
    """Codes among its numbers, such as -999. Each has a code, after the bins and before `others`, and is no number."""
    nested: bool = False
    """Whether it is a field, a value or a position of a nested column."""
    in_plain_digits: bool = field(default=True, compare=False)
    """Whether its numbers were typed or plain. Otherwise some had a currency, a separator of thousands or the like."""
    is_flag: bool = False
    """Whether a missing cell is 0, as where a list lacks a value."""

    def to_json(self) -> dict[str, Any]:
        """Return the coding's fields, in the types of JSON."""
        return vars(self) | {"members": [member.to_json() for member in self.members]}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Coding":
        """Return the coding that `to_json` described."""
        lists: dict[str, Any] = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
        lists["members"] = tuple(map(cls.from_json, saved.get("members", ())))
        return cls(**saved | lists)

    @property
    def inputs(self) -> tuple["Coding", ...]:
        """The coding of each column that it reads."""
        return self.members or (self,)

    @property
    def is_dummy(self) -> bool:
        """Whether the column's values are just 0 and 1, or false and true."""
        return self.numbers == (0, 1) or self.words == ("false", "true")

    @property
    def size(self) -> int:
        """The number of its codes, counting the code for missing but not the code for a value never seen."""
        return len(self.words or ()) + self.ordered + len(self.sentinels) + len(self.others) + 1

    @property
    def ordered(self) -> int:
        """How many of its first codes are bins or numbers, in rising order."""
        return len(self.numbers or ()) if self.cuts is None else len(self.cuts) + 1

    @property
    def unlisted_code(self) -> int:
        """The code of a value that it does not list."""
        words = self.words or ()
        return words.index(UNLISTED) if UNLISTED in words else self.size

    @property
    def unlisted_share(self) -> float:
        """The share of the fitted rows whose values it does not list."""
        return [*self.rows, 0][self.unlisted_code] / sum(self.rows) if any(self.rows) else 0.0

    def pooling(self, codes: IntArray) -> tuple["Coding", IntArray]:
        """Return a coding in which these words share the last word's code, and the new code of each old one."""
        is_kept = np.ones(self.size, bool)
        is_kept[codes] = False
        if is_kept.all():
            return self, np.arange(self.size)
        words = (*compress(self.words or (), is_kept), UNLISTED)
        new_codes = np.where(is_kept, np.cumsum(is_kept) - 1, len(words) - 1)
        new_codes[-1] = len(words)
        return replace(self, words=words), new_codes

    @property
    def type(self) -> str:
        """The column's type: category, group, number, date or duration."""
        if self.words is not None:
            return GROUP if self.members else "category"
        return "number" if self.date_format is None else DURATION if self.date_format == DURATION else "date"

    def with_finite_ends(self, lows: FloatArray, highs: FloatArray) -> "Coding":
        """Return the coding with its `finite` ends, from its values in order, each a range.

        It is unchanged unless it has infinities and two other values.
        """
        is_finite = np.abs(lows) != LARGEST
        if not 1 < is_finite.sum() < len(is_finite):
            return self
        return replace(self, finite=(float(lows[is_finite][0]), float(highs[is_finite][-1])))

    def raw(self, cells: pa.Array) -> FloatArray:
        """Return the numbers of a numeric column, with NaN for missing and for a sentinel."""
        numbers = self._read(cells)[0]
        if self.sentinels:
            numbers = np.where(nearest(numbers, np.array(self.sentinels)) < 0, numbers, np.nan)
        return (
            np.where(np.abs(numbers) == LARGEST, numbers.clip(self.finite[0], self.finite[1]), numbers)
            if self.finite
            else numbers
        )

    def _parse(self, words: pa.Array) -> FloatArray:
        """Return the number, or the seconds of the date, that each word spells, or NaN."""
        if self.date_format is not None:  # a typed date arrives in ISO's spelling
            moments = np.fmin.reduce([parse_dates(words, format) for format in {self.date_format, ISO}])
            for format in self.more_formats:
                moments = np.where(np.isnan(moments), parse_dates(words, format), moments)
            return moments
        if self.unit is not None:
            bare_numbers, units = without_units(words)
            words = pc.if_else(pc.equal(units, self.unit).fill_null(False), bare_numbers, words)
        return parse_numbers(words, self.decimal)

    def _comparable(self, words: pa.Array) -> pa.Array:
        """Return the words as they can be read. Durations and plain numbers cannot be compared without a unit."""
        if self.date_format == DURATION and matching(words, PLAIN_PATTERN).any():
            raise InputError(
                f"Column {self.name!r} held durations when it was fitted, but now holds numbers without a unit. "
                "Give it a type of duration, or spell the unit, as in 90s."
            )
        if self.date_format is not None or not (are_durations := matching(words, TYPED_DURATION)).any():
            return words
        words = pc.replace_substring_regex(words, TYPED_DURATION, r"\1")
        self._check_scale(parse_numbers(words.filter(pa.array(are_durations)), "."))
        return words

    def _check_scale(self, counts: FloatArray) -> None:
        """Warn where durations, as counts of their unit, differ from the fitted numbers by over about 30 times."""
        sizes = [np.abs(numbers[numbers != 0]) for numbers in (counts, np.array(self.cuts or self.numbers or ()))]
        if all(map(len, sizes)) and abs(np.log10(np.median(sizes[0]) / np.median(sizes[1]))) > 1.5:
            journal.warn(
                f"Column {self.name!r} was fitted without its unit, and these durations seem to be in another. "
                "Give them in the unit that was fitted, or select again."
            )

    def _read(self, cells: pa.Array) -> tuple[FloatArray, Array]:
        """Return the numbers, and which cells hold a word.

        A binned column that had no words when fitted refuses one.
        """
        spelt_out = cells.type == pa.string()
        if (
            spelt_out
            and (self.decimal, self.date_format) == (".", None)
            and (quick_numbers := plain_numbers(cells)) is not None
        ):
            numbers = quick_numbers
            is_word = np.zeros(len(cells), bool)
        elif spelt_out or self.date_format is not None:
            words, ids = distinct(spelt(cells))
            words = self._comparable(tidy(words, self.missing))
            numbers = self._parse(words)
            if (is_word := np.isnan(numbers)).any():
                is_word &= flags(pc.is_valid(words)) & ~is_blank(words)
            if is_word.any() and self.date_format is None:  # a number that was typed, or a truth value
                numbers = np.where(
                    is_word & (positions(words, pa.array(self.others, pa.string())) < 0), as_numbers(words), numbers
                )
                is_word &= np.isnan(numbers)
            if is_word.any() and self.cuts is not None and not self.folded:
                raise InputError(
                    f"Column {self.name!r} held {self.type}s when it was fitted, but now holds "
                    f"{words[int(is_word.argmax())].as_py()[:60]!r}. Correct that value."
                )
            numbers = numbers[ids]
            is_word = is_word[ids]
        else:
            numbers = cells.to_numpy(zero_copy_only=False)
            is_word = np.zeros(len(cells), bool)
        if self.is_flag:
            numbers = np.nan_to_num(numbers)
        elif self.missing:
            numbers = np.where(np.isin(numbers, parse_numbers(pa.array(self.missing), self.decimal)), np.nan, numbers)
        return np.minimum(np.maximum(numbers, -LARGEST), LARGEST) + 0.0, is_word

    def codes(self, cells: pa.Array) -> IntArray:
        """Return the code of each cell."""
        if self.words is not None:
            self._check_digits(cells)
            words, ids = distinct(spelt(cells))
            return self._word_codes(tidy(words, self.missing))[ids]
        numbers, is_word = self._read(cells)
        if self.cuts is None:
            codes = nearest(numbers, np.array(self.numbers, np.float64))
            codes = np.where(codes < 0, self.size, codes)
        else:
            codes = np.searchsorted(self.cuts, numbers)
        if self.cuts is not None and is_word.any():
            words = Coding(self.name, self.others, folded=True)
            codes[is_word] = self.size - words.size + words.codes(cells.filter(pa.array(is_word)))
        if self.sentinels:
            places = nearest(numbers, np.array(self.sentinels))
            codes = np.where(places < 0, codes, self.ordered + places)
        codes[np.isnan(numbers) & ~is_word] = self.size - 1
        return codes

    def codes_of_counted(self, values: pa.Array) -> IntArray:
        """Return the code of each value as it was counted: a word, or a number. A date is then its seconds."""
        return (self if values.type == pa.string() else replace(self, date_format=None)).codes(values)

    def _tells_long_numbers_apart(self) -> bool:
        """Return whether it has a word that is a whole number which no float holds."""
        words = pa.array(self.words, pa.string())
        return any(int(word) != float(word) for word in words.filter(pa.array(are_long_numbers(words))).to_pylist())

    def _check_digits(self, cells: pa.Array) -> None:
        """Raise if the cells are floats too large to tell apart the long whole numbers among the coding's words."""
        may_be_rounded = cells.type != pa.string() and (pc.max(pc.abs(cells)).as_py() or 0) >= LARGEST_EXACT
        if may_be_rounded and self._tells_long_numbers_apart():
            raise InputError(
                f"Column {self.name!r} holds floats, which have lost the last digits of its codes. "
                "Give it as whole numbers or as text."
            )

    def _word_codes(self, words: pa.Array) -> IntArray:
        """Return each word's code: by the word as it is, else in another spelling, else by the number it spells."""
        known_words = pa.array(self.words, pa.string())
        is_missing = flags(pc.is_null(words))
        codes = positions(words, known_words)
        if ((codes < 0) & ~is_missing).any():
            codes = np.where(codes < 0, positions(canonical(words), canonical(known_words)), codes)
            is_missing |= flags(pc.is_in(canonical(words), value_set=pa.array(self.missing, pa.string())))
        if self.folded and (is_unknown := (codes < 0) & ~is_missing).any():
            places = {meaning(word): at for at, word in enumerate(self.words or ())}
            codes[is_unknown] = [
                places.get(meaning(word), -1) for word in words.filter(pa.array(is_unknown)).to_pylist()
            ]
        if ((codes < 0) & ~is_missing).any():
            by_number = (codes < 0) & ~(are_long_numbers(words) & self._tells_long_numbers_apart())
            codes = np.where(by_number, nearest(as_numbers(words), as_numbers(known_words)), codes)
        return np.where(is_missing, self.size - 1, np.where(codes < 0, self.unlisted_code, codes))


def cells_for(table: pa.Table, codings: Sequence[Coding]) -> Iterator[pa.Array]:
    """Yield what each coding takes: the cells of its column, or the combinations of its group's."""
    cells = cells_of(table, (member.name for coding in codings for member in coding.inputs))
    for coding in codings:
        yield _combinations(coding.members, cells) if coding.members else next(cells)


def _combinations(members: Sequence[Coding], cells: Iterator[pa.Array]) -> pa.Array:
    """Return a word for each row that names each member whose code is not 0, as in `=2:1 5:3`.

    It is missing where all of them are.
    """
    kind = np.min_scalar_type(max(member.size for member in members))
    codes = np.stack([member.codes(next(cells)).astype(kind) for member in members], axis=1)
    first_rows, ids = distinct_rows(codes)
    words = ["=" + " ".join(f"{at}:{row[at]}" for at in np.flatnonzero(row)) for row in codes[first_rows]]
    is_missing = (codes[first_rows] == [member.size - 1 for member in members]).all(axis=1)
    return pa.array(words, pa.string(), mask=is_missing).take(ids)


def combination(word: str) -> dict[int, int]:
    """Return the codes in a word that `_combinations` made, by the place of the member."""
    return {int(at): int(code) for at, code in (pair.split(":") for pair in word[1:].split())}


def numbers_of(table: pa.Table, codings: Sequence[Coding]) -> FloatArray:
    """Return a block of numeric columns, shape (columns, rows)."""
    columns = list(cells_of(table, (coding.name for coding in codings)))
    return numbers_in(columns, codings) if columns else np.empty((0, len(table)))


def numbers_in(columns: Sequence[pa.Array], codings: Sequence[Coding]) -> FloatArray:
    """Return the numbers in these columns, shape (columns, rows). Columns that are spelt alike are read together."""
    block = np.empty((len(codings), len(columns[0])))
    columns_by_spelling: dict[tuple[Any, ...], list[int]] = {}
    for at, (cells, coding) in enumerate(zip(columns, codings, strict=True)):
        is_fitted = coding.cuts is not None or coding.numbers is not None
        may_be_refused = is_fitted and (
            cells.type == pa.string() or coding.date_format is not None
        )  # it may be refused, and the error must name it
        read_alone = may_be_refused or bool(coding.more_formats or coding.finite or coding.sentinels)
        spelling = (
            coding.decimal,
            coding.missing,
            coding.unit,
            coding.date_format,
            coding.is_flag,
            coding.name * read_alone,
        )
        columns_by_spelling.setdefault((cells.type.id, *spelling), []).append(at)
    for same_spelling in columns_by_spelling.values():
        for group in gathered(same_spelling, lambda _: block.shape[1], CELLS_AT_ONCE):
            block[group] = (
                codings[group[0]].raw(pa.concat_arrays([columns[at] for at in group])).reshape(len(group), -1)
            )
    return block
