"""The tokeniser, which serves both fitting and applying.

Text is cut into chunks at ASCII separators. Everything costly (Unicode, stop words, stemming) then runs
on the distinct chunks only, and a sparse product turns documents x chunks into documents x terms.
"""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix, hstack

from fsspark.data.documents import COLUMN_BREAK
from fsspark.data.spelling import RULES, normalise
from fsspark.maths.arrays import Array, distinct, flags, move_columns, offsets_of, ones, positions, row_indices, unpack
from fsspark.maths.ragged import Ragged
from fsspark.text.char_ngrams import char_ngrams, split_at_spaces
from fsspark.text.chunks import chunks_in, word_counts
from fsspark.text.emoji import apart
from fsspark.text.markup import stripped, without_markup
from fsspark.text.trained_tokenizers import tokens_by
from fsspark.text.words import find_words, visible

LONGEST_TOKEN = 255


class Bag(NamedTuple):
    """Documents as values of terms. `values` has shape (documents, terms) and stores no zeros."""

    terms: pa.Array
    values: csr_matrix


@dataclass(frozen=True)
class Tokeniser:
    """The settings by which text is cut into terms."""

    stop_words: tuple[str, ...] = ()
    stem: str | None = None
    ngrams: int = 1
    drop_numbers: bool = False
    pattern: str | None = None
    emoji: bool = False
    rules: int = RULES
    """The version of the rules that cut the text. A stored selection is applied by those that it was fitted by."""
    strip: tuple[str, ...] = ()
    characters: tuple[int, ...] = ()
    """The shortest and the longest run of characters, where the terms are such runs."""
    trained: str | None = field(default=None, repr=False)
    """The text of a tokenizer.json, where that cuts the text."""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Tokeniser":
        """Return the tokeniser that `to_json` described. One that names no version of the rules has the first."""
        lists: dict[str, Any] = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
        first_rules: dict[str, Any] = {"rules": 1}
        return cls(**first_rules | saved | lists)

    def to_json(self) -> dict[str, Any]:
        """Return the tokeniser's fields, by name."""
        return asdict(self)

    def has_the_options_of(self, other: "Tokeniser") -> bool:
        """Return whether the two have the same settings, whatever their versions of the rules."""
        return replace(other, rules=self.rules) == self

    def bag(self, documents: pa.Array) -> Bag:
        """Return the term frequencies of an array of strings, or of lists of ready-made tokens."""
        return self.bag_of_clean(self.cleaned(documents))

    def counts(self, documents: pa.Array, terms: pa.Array) -> csr_matrix:
        """Return the frequencies of only these terms, shape (documents, terms)."""
        if self.ngrams > 1:
            all_terms, values = self.bag(documents)
            return move_columns(values, positions(all_terms, terms), len(terms))
        chunks, words = self._split(self.cleaned(documents))
        counts = word_counts(chunks, self._refine(words).among(terms))
        counts.sort_indices()
        return counts

    def cleaned(self, documents: pa.Array) -> pa.Array:
        """Return the documents without markup and whatever is to be stripped.

        The user's own pattern sees the markup.
        """
        if documents.type != pa.string():
            return documents
        text = stripped(
            without_markup(documents) if self.rules > 2 and not (self.pattern or self.trained) else documents,
            self.strip,
        )
        return self.cased(text)

    def cased(self, texts: pa.Array) -> pa.Array:
        """Return the texts with the letters lowered that its language lowers in its own way: in Turkish, I is ı."""
        if self.stem != "turkish" or self.rules < 4:
            return texts
        return pc.replace_substring(pc.replace_substring(texts, "I\u0307", "i"), "I", "ı")

    def bag_of_clean(self, documents: pa.Array) -> Bag:
        """Like `bag`, for documents that have already been `cleaned`."""
        if self.ngrams > 1 and self.rules > 2 and documents.type == pa.string():
            columns, offsets = unpack(pc.split_pattern(documents, COLUMN_BREAK))
            if len(columns) > len(documents) - documents.null_count:  # no n-gram spans two columns
                terms, values = self._bag(columns)
                return Bag(terms, ones(np.arange(len(columns)), offsets, len(columns)) @ values)
        return self._bag(documents)

    def _bag(self, documents: pa.Array) -> Bag:
        """Return the term frequencies of cleaned documents, in which an n-gram may span anything."""
        chunks, words = self._split(documents)
        words = self._refine(words)
        if self.ngrams == 1:
            return Bag(words.strings, word_counts(chunks, words))
        in_order = words.matrix()[chunks.ids]
        return _ngrams(Ragged(words.strings, in_order.indices, in_order.indptr[chunks.offsets]), self.ngrams)

    @property
    def cuts_words(self) -> bool:
        """Whether its terms are words, and not runs of characters or a trained tokenizer's pieces."""
        return not (self.characters or self.trained)

    @property
    def by_chunks(self) -> bool:
        """Whether the terms of a text are just the terms of its chunks."""
        return self.cuts_words and not self.pattern and not self.emoji and self.ngrams == 1

    def terms_in(self, chunks: pa.Array) -> Ragged:
        """Return the terms of each of these distinct chunks."""
        return self._refine(_short(_words(chunks, self.rules)))

    def _split(self, documents: pa.Array) -> tuple[Ragged, Ragged]:
        """Return the chunks of each document, and the words of each distinct chunk."""
        if not pa.types.is_string(documents.type):
            chunks = Ragged.of(*unpack(documents))
        elif self.trained:
            chunks = tokens_by(self.trained, documents)
        elif self.pattern is not None:
            chunks = _short(_matches(visible(documents) if self.rules > 1 else documents, self.pattern, self.rules))
        elif self.characters:
            return split_at_spaces(documents)
        elif self.emoji:
            return self._split_at_emoji(documents)
        else:
            chunks = chunks_in(documents)
            return chunks, _short(_words(chunks.strings, self.rules))
        chunk_offsets = np.arange(len(chunks.strings) + 1)
        return chunks, Ragged(chunks.strings, chunk_offsets[:-1], chunk_offsets)

    def _split_at_emoji(self, documents: pa.Array) -> tuple[Ragged, Ragged]:
        """Like `_split`, but each emoji is a chunk, and its own one word."""
        parts = [[text] if text.isascii() else apart(text) for text in documents.fill_null("").to_pylist()]
        chunks, words = replace(self, emoji=False)._split(
            pa.array([text for row in parts for text in row[::2]], pa.string())
        )
        emoji, emoji_ids = distinct(pa.array([symbol for row in parts for symbol in row[1::2]], pa.string()))
        first_texts = offsets_of([len(row) // 2 + 1 for row in parts])
        following_texts = np.delete(
            np.arange(1, first_texts[-1] + 1), first_texts[1:] - 1
        )  # the text that follows each emoji
        ids = np.insert(chunks.ids, chunks.offsets[following_texts], emoji_ids + len(chunks.strings))
        offsets = chunks.offsets[first_texts] + first_texts - np.arange(len(first_texts))
        emoji_places = np.arange(len(emoji))
        words = Ragged(
            pa.concat_arrays([words.strings, emoji]),
            np.append(words.ids, len(words.strings) + emoji_places),
            np.append(words.offsets, words.offsets[-1] + 1 + emoji_places),
        )
        return Ragged(pa.concat_arrays([chunks.strings, emoji]), ids, offsets), words.rename(words.strings)

    def _refine(self, words: Ragged) -> Ragged:
        """Return the terms that these words give."""
        words = self._stemmed(words)
        return char_ngrams(words, *self.characters) if self.characters else words

    def _stemmed(self, words: Ragged) -> Ragged:
        """Return the stems of the words that are wanted."""
        is_wanted = flags(pc.not_equal(words.strings, ""))
        if self.stop_words:
            is_wanted &= ~flags(pc.is_in(words.strings, value_set=pa.array(self.stop_words)))
        if self.drop_numbers:
            is_wanted &= ~flags(pc.utf8_is_numeric(words.strings))
        words = words.keep(is_wanted)
        if self.stem is None:
            return words
        from Stemmer import Stemmer  # executors need it only when stemming is asked for

        whole_words = words.strings.to_pylist()
        stems = Stemmer(self.stem, 0).stemWords(whole_words)
        return words.rename(
            pa.array([stem or word for stem, word in zip(stems, whole_words, strict=True)], pa.string())
        )


def _words(chunks: pa.Array, rules: int) -> Ragged:
    """Return the normalised words of each of these distinct chunks."""
    is_plain = flags(pc.ascii_is_alnum(chunks))
    other_words, counts = find_words(chunks.filter(pa.array(~is_plain)), rules)
    lengths = np.ones(len(chunks), np.int64)
    lengths[~is_plain] = counts
    strings, ids = _merged(chunks.filter(pa.array(is_plain)), other_words)
    in_order = np.empty_like(ids)
    in_order[np.argsort(np.repeat(~is_plain, lengths), kind="stable")] = ids
    return Ragged(strings, in_order, offsets_of(lengths))


def _merged(chunks: pa.Array, other_words: pa.Array) -> tuple[pa.Array, Array]:
    """Return the distinct words, and which each is, among plain chunks (many, and distinct) and a few other words."""
    if not (lowered_chunks := pc.ascii_lower(chunks)).equals(chunks):
        return distinct(pa.concat_arrays([lowered_chunks, other_words]))
    others, ids = distinct(other_words)
    matches = positions(chunks, others) if len(others) else np.zeros(0, int)
    places = np.full(len(others), -1)
    places[matches[matches >= 0]] = np.flatnonzero(matches >= 0)
    is_new = places < 0
    places[is_new] = len(chunks) + np.arange(is_new.sum())
    return pa.concat_arrays([chunks, others.filter(pa.array(is_new))]), np.append(np.arange(len(chunks)), places[ids])


def _matches(texts: pa.Array, pattern: str, rules: int) -> Ragged:
    """Return the matches of the user's pattern in each normalised text."""
    find = re.compile(pattern).finditer
    lines = pc.replace_substring(texts, COLUMN_BREAK, "\n")
    lists = [[match[0] for match in find(normalise(text or "", rules))] for text in lines.to_pylist()]
    return Ragged.of(*unpack(pa.array(lists, pa.list_(pa.string()))))


def _short(words: Ragged) -> Ragged:
    """Return the rows without the words that are longer than LONGEST_TOKEN."""
    return words.keep(flags(pc.less_equal(pc.utf8_length(words.strings), LONGEST_TOKEN)))


def _ngrams(words: Ragged, longest: int) -> Bag:
    """Return the counts of the runs of 1 to `longest` words, which are joined by a space."""
    document = row_indices(words.offsets)
    width = len(words.strings)
    layers = [words]
    starts = np.arange(len(words.ids))
    grams = words.ids
    for size in range(2, longest + 1):
        fits = starts + size <= words.offsets[document[starts] + 1]
        starts = starts[fits]
        pairs, grams = distinct(pa.array(grams[fits].astype(np.int64) * width + words.ids[starts + size - 1]))
        head, tail = np.divmod(pairs.to_numpy(), max(width, 1))
        names = pc.binary_join_element_wise(layers[-1].strings.take(head), words.strings.take(tail), " ")
        layers.append(Ragged(names, grams, np.searchsorted(starts, words.offsets)))
    terms, ids = distinct(pa.concat_arrays([layer.strings for layer in layers]))
    counts = hstack([layer.matrix() for layer in layers], format="csr")
    return Bag(terms, counts @ ones(ids, np.arange(len(ids) + 1), len(terms)))
