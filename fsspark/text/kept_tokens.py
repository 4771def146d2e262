"""The terms of each document, kept from the pass that counted them, so that the text is cut only once.

A chunk is the text between two ASCII separators. It holds no, one or several terms.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from fsspark.data.documents import Documents
from fsspark.maths.arrays import presence
from fsspark.maths.ragged import Ragged
from fsspark.text.chunks import word_counts


class KeptTokens(NamedTuple):
    """The terms of a batch of documents, by way of their chunks."""

    chunks: Ragged
    """The chunks of each document. Their strings are not kept."""
    terms: Ragged
    """The terms of each chunk."""
    documents: Documents
    """The documents, without their content."""

    @classmethod
    def of(cls, chunks: Ragged, terms: Ragged, documents: Documents) -> "KeptTokens":
        """Return the tokens of these documents, without their text or the chunks' strings."""
        without_text = replace(documents, content=pa.nulls(len(documents)))
        return cls(
            chunks._replace(strings=pa.nulls(len(chunks.strings))),
            terms,
            without_text.take(np.arange(len(without_text))),
        )

    @classmethod
    def of_values(cls, terms: pa.Array, values: csr_matrix, documents: Documents) -> "KeptTokens":
        """Return the tokens in which each term is a chunk, from a matrix of the shape (documents, terms)."""
        term_offsets = np.arange(len(terms) + 1, dtype=np.int32)
        return cls.of(
            Ragged(terms, values.indices, values.indptr), Ragged(terms, term_offsets[:-1], term_offsets), documents
        )

    def presence_of(self, terms: pa.Array) -> csr_matrix:
        """Return which of these terms each document holds, shape (documents, terms)."""
        return presence(word_counts(self.chunks, self.terms.among(terms)))
