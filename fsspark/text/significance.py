"""Terms against chance, under the design of their corpus.

The design says which documents depend on each other, as a subject's do. A design effect is what that does to a test.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.corpus import Corpus
from fsspark.data.design import Design
from fsspark.data.documents import Documents, kind_of
from fsspark.data.effects import design_effects
from fsspark.data.row_keys import keys_of
from fsspark.maths.arrays import Array, positions, unchunked
from fsspark.maths.design_effects import Effects
from fsspark.text.counting import Counts
from fsspark.text.encoder import TermEncoder

BITS_OF_A_BYTE = 1
BITS_OF_A_TOKEN = 6
"""About how much a document's text tells it from the others."""


def bits_of_documents(documents: Documents) -> Array:
    """Return about how many bits each document holds."""
    is_text = kind_of(documents.content) == "text"
    lengths = (pc.binary_length if is_text else pc.list_value_length)(documents.content).fill_null(0).to_numpy()
    return np.asarray(lengths * (BITS_OF_A_BYTE if is_text else BITS_OF_A_TOKEN))


def keys_of_documents(bits: float, documents: Documents) -> Array:
    """Return a key that a document shares with its copies, or 0 where it holds under so many bits."""
    return np.asarray(keys_of(documents).view(np.uint64) * (bits_of_documents(documents) >= bits))


@dataclass
class TermEffects:
    """The design effects of a corpus's terms. The driver holds them for the terms that were last asked for."""

    corpus: Corpus
    counts: Counts
    design: Callable[[], Design]
    changes_rankings: bool
    """Whether the user named subjects or time, or asked for an adjustment. Otherwise only p-values ask."""
    _known: tuple[pa.Array, Effects] = field(
        default_factory=lambda: (pa.array([], pa.string()), Effects.none(0)), init=False
    )

    @property
    def any(self) -> bool:
        """Whether there can be any effect, because some documents depend on others or have weights."""
        return bool(self.design().dealings or self.counts.totals.weights)

    def of(self, terms: pa.Array | pa.ChunkedArray) -> Effects:
        """Return the effects on these terms, which may take a pass."""
        terms = unchunked(terms)
        if (positions(terms, self._known[0]) < 0).any():
            encoder = TermEncoder(self.counts.tokeniser, terms)
            self._known = terms, design_effects(self.corpus, self.design(), encoder, self.counts.totals)
        return self._known[1].take(positions(terms, self._known[0]))
