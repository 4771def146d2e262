"""Runs of characters within words, as scikit-learn's `char_wb` makes them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsspark.data.spelling import normalise
from fsspark.maths.arrays import offsets_of, ranges, unpack
from fsspark.maths.ragged import Ragged
from fsspark.text.words import substrings, visible


def split_at_spaces(texts: pa.Array) -> tuple[Ragged, Ragged]:
    """Return the chunks of each text between ASCII spaces, and the normalised words of each distinct chunk."""
    chunks = Ragged.of(*unpack(pc.ascii_split_whitespace(texts)))
    words = [normalise(chunk).split() for chunk in visible(chunks.strings).to_pylist()]
    return chunks, Ragged.of(*unpack(pa.array(words, pa.list_(pa.string()))))


def char_ngrams(words: Ragged, shortest: int, longest: int) -> Ragged:
    """Return the same rows with each word's runs of characters in its place.

    A word has a space at both ends. One that is then shorter than the shortest run is its own one run.
    """
    padded = pc.binary_join_element_wise(" ", words.strings, " ", "")
    lengths = pc.utf8_length(padded).to_numpy().astype(np.int64)
    sizes = np.arange(shortest, longest + 1)
    counts = np.maximum(lengths[:, None] - sizes + 1, sizes == shortest)
    starts = ranges(offsets_of(lengths)[:-1].repeat(len(sizes)), counts.ravel())
    ends = starts + np.minimum(sizes, lengths[:, None]).ravel().repeat(counts.ravel())
    runs = Ragged.of(substrings("".join(padded.to_pylist()), starts, ends), offsets_of(counts.sum(axis=1)))
    of_words = np.diff(runs.offsets)[words.ids]
    ids = runs.ids[ranges(runs.offsets[words.ids], of_words)]
    return Ragged(runs.strings, ids, offsets_of(of_words)[words.offsets])
