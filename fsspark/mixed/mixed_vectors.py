"""Applying a selection of columns and terms.

A slot is one position in the output vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fsspark.data.names import Header
from fsspark.data.vector_encoders import Slots, VectorEncoder
from fsspark.errors import InputError
from fsspark.mixed.names import COLUMNS, source_of
from fsspark.options import InputOptions, Options
from fsspark.table.coding import Coding
from fsspark.table.column_vectors import ColumnVectors
from fsspark.text.encoder import TermEncoder
from fsspark.text.term_vectors import TermVectors
from fsspark.text.tokens import Tokeniser


@dataclass(frozen=True)
class ColumnTermVectors(TermVectors):
    """What fills the slots of the selected terms of one column of text in a table."""

    def reading(self, options: Options) -> Options:
        """Return the options under which a file is read as a table, with this column as text."""
        return replace(options, table=True, text_column=tuple(dict.fromkeys(options.text_column + self.text_columns)))

    def columns_in(self, names: Sequence[str], options: InputOptions, file: str, fixed: bool) -> list[str]:
        """Return a list of the column of text. If it is absent and the names are `fixed`, as a header's are, raise."""
        [text] = self.text_columns
        if (column := Header(names).reach(text)) is None and fixed:
            raise InputError(f"{file} lacks the column of text {text!r}. Add it.")
        return [column or text]


def mixed_slots(
    features: Sequence[str], codings: list[Coding], idf: Sequence[float], tokeniser: Tokeniser, texts: Sequence[str]
) -> Slots:
    """Return an encoder for the columns and one for each text that has any terms, with the places of their slots."""
    sources = [source_of(name, texts) for name in features]
    places: dict[str, list[int]] = {COLUMNS: []}
    for at, (source, _) in enumerate(sources):
        places.setdefault(source, []).append(at)
    encoders: list[VectorEncoder] = [ColumnVectors(codings)]
    for text, indices in list(places.items())[1:]:
        terms = TermEncoder(tokeniser, pa.array([sources[at][1] for at in indices]))
        encoders.append(ColumnTermVectors("text", terms, [idf[at] for at in indices], (text,)))
    return Slots(encoders, np.concatenate([*places.values()]).astype(np.int64))
