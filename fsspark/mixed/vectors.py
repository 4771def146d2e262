"""Applying the selected terms of one of a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fsspark.data.names import Header
from fsspark.errors import InputError
from fsspark.options import InputOptions, Options
from fsspark.text.vectors import TermVectors


@dataclass(frozen=True)
class ColumnTermVectors(TermVectors):
    def reading(self, options: Options) -> Options:
        return replace(options, table=True, text_column=tuple(dict.fromkeys(options.text_column + self.text_columns)))

    def columns_in(self, names: Sequence[str], options: InputOptions, file: str, fixed: bool) -> list[str]:
        [text] = self.text_columns
        if (found := Header(names).reach(text)) is None and fixed:
            raise InputError(f"{file} lacks the column of text {text!r}. Add it.")
        return [found or text]
