"""Finding columns by their names, however those are spelt."""

import re
from collections.abc import Sequence
from functools import lru_cache

from fsspark.data.spelling import normalise
from fsspark.errors import InputError, listing, suggestion
from fsspark.options import InputOptions

LABEL_NAMES = ("label", "labels", "class", "category")
TEXT_NAMES = ("text", "features")
ROLES = ("time_column", "group_column", "weight_column", "count_column")
AS_NUMBERS = {"weight_column": "weight", "count_column": "count"}


@lru_cache(1 << 16)
def folded(name: str) -> str:
    """Return the name normalised, with single spaces, as names are compared."""
    return " ".join(normalise(name).split())


def named_columns(options: InputOptions) -> list[str]:
    """Return the columns that the options name for reading."""
    return [
        *options.text_column,
        *options.label_columns,
        *filter(None, [options.label_column, *roles(options).values()]),
    ]


def roles(options: InputOptions) -> dict[str, str]:
    """Return the columns that say something of each row and are never features, by the option that names each."""
    return {role: name for role in ROLES if (name := getattr(options, role))}


def lies_within(name: str, column: str) -> bool:
    """Return whether the name stands for a field, a value or a position of this nested column."""
    return name.startswith((f"{column}.", f"{column}:", f"{column}["))


class Header:
    """Column names, found whatever their case and spacing. `a.b` is a column, or else the field b of the column a."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._spellings: dict[str, list[str]] = {}
        for name in names:
            self._spellings.setdefault(folded(name), []).append(name)

    def find(self, *wanted: str) -> str | None:
        """Return the first of the wanted columns that exists."""
        for name in wanted:
            if spellings := self._spellings.get(folded(name)):
                return name if name in spellings else spellings[0]
        return None

    def reach(self, name: str) -> str | None:
        """Return the column of this name, or the name itself if it is a path into a column, or else None."""
        return self.find(name) or (name if "." in name and self.find(name.partition(".")[0]) else None)

    def source(self, name: str) -> str:
        """Return the column of this name, or else the nested one that it lies within, or else the name itself."""
        prefixes = (name[: mark.start()] for mark in re.finditer(r"[.:\[]", name))
        return self.find(name, *prefixes) or name

    def texts(self, options: InputOptions) -> list[str | None]:
        """Return the column of each text, or None where it is absent. By default it is one of TEXT_NAMES."""
        return [self.reach(name) for name in options.text_column] or [self.find(*TEXT_NAMES)]

    def label(self, options: InputOptions) -> str | None:
        """Return the column of labels, or None if it is absent or --label-columns is given."""
        if options.label_columns:
            return None
        return self.reach(options.label_column) if options.label_column else self.find(*LABEL_NAMES)

    def lacks(self, file: str, name: str, flag: str) -> InputError:
        """Return the error to raise when the file has no column of the name that this flag gave."""
        columns = [name for name in self.names if name]
        remedy = f"Name the right one with {flag}" + (", or pass --table." if flag == "--text-column" else ".")
        cause = f"{file} has no column {name!r}; it has {listing(columns)}.{suggestion(name, columns)}"
        return InputError(f"{cause} {self.other_remedy(file)}{remedy}")

    def other_remedy(self, file: str) -> str:
        """Return advice for names that may not be a header's, such as to pass --delimiter or --columns, or else ''."""
        if len(self.names) == 1 and (mark := re.search(r"[|;:\t]", self.names[0])):
            return f"If {mark[0]!r} separates its fields, pass it to --delimiter. "
        if not re.search(r"(?i)\.(csv|tsv|tab|data|txt|xlsx?)(\.\w+)?$", file):
            return ""
        sheet = "If the data is on another sheet, name that with --sheet. " if re.search(r"(?i)\.xlsx?\b", file) else ""
        if any(re.fullmatch(r"[-+]?[\d.,]+|(\S+\s+){3,}\S+", name) for name in self.names):
            return f"{sheet}The file seems to have no header: if so, name its columns with --columns. "
        return f"{sheet}If that first row is data, name the columns with --columns. "
