"""Terms beside columns, as one set of features. No method knows of this class."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest

import fsspark
from fsspark.kinds import dataset_of
from fsspark.maths.arrays import offsets_of
from fsspark.maths.cutoffs import Cut, ranked
from fsspark.maths.incidence import one_hot
from fsspark.methods.registry import METHODS
from fsspark.options import SPECS
from tests.support import read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


@dataclass(frozen=True)
class BothEncoder:
    """A term is a column of two codes. The features are in name order."""

    terms: object
    columns: object
    order: np.ndarray
    implied = False

    def _merged(self, of_a_term, of_columns):
        return np.append(np.full(len(self.terms.features), of_a_term), of_columns).astype(int)[self.order]

    @property
    def offsets(self):
        return offsets_of(self._merged(2, np.diff(self.columns.offsets)))

    @property
    def code_offsets(self):
        return offsets_of(np.diff(self.offsets) + 1)

    @property
    def indicators(self):
        return tuple(self._merged(3, self.columns.indicators))

    def encode(self, content):
        present = self.terms.encode(content["text"].combine_chunks()).toarray() > 0
        return np.hstack([present, self.columns.encode(content)])[:, self.order]

    def incidence(self, content, weigh=None):
        return one_hot(self.encode(content), self.offsets)

    def for_models(self):
        return replace(self, columns=self.columns.for_models())


class Both:
    included, frequencies = (), False

    def __init__(self, terms, columns):
        self.parts, self.totals, self.documents = (terms, columns), columns.totals, columns.documents
        self.count = self.scored = terms.count + columns.count

    def top(self, column, cut):
        tops = [part.top(column, Cut(k=part.count)).select(["feature", "score"]) for part in self.parts]
        return cut.apply(ranked(pa.concat_tables(tops)), self.count)

    def centres(self, names):
        return np.zeros(len(names)), np.ones(len(names))

    def encoder(self, names):
        names, df, encoders = zip(*(part.encoder(None) for part in self.parts), strict=True)
        order = np.argsort(pa.concat_arrays(names).to_pylist())
        return pa.concat_arrays(names).take(order), np.concatenate(df)[order], BothEncoder(*encoders, order)


@pytest.mark.parametrize("name", ["ig", "gain-ratio", "mrmr", "jmi", "cmim", "least-squares", "mst", "pil", "rfe"])
def test_a_method_chooses_as_if_each_term_were_a_column(name):
    random = np.random.default_rng(0)
    label = random.integers(2, size=200)
    noisy = [
        np.where(random.random(200) < rate, label, random.integers(2, size=200)) for rate in (0.7, 0.6, 0.3, 0.2, 0)
    ]
    words = dict(zip(("awful", "late", "the"), noisy[::2], strict=True))
    columns = {"label": label, "colour": np.array(["red", "blue"])[noisy[1]], "size": np.array(["s", "l"])[noisy[3]]}
    texts = [" ".join(word for word, held in words.items() if held[row]) for row in range(200)]
    mixed, method = pa.table(columns | {"text": texts}), METHODS[name]

    table, text = (dataset_of(corpus, corpus.options) for corpus in (read(mixed, table=True), read(mixed)))
    both = Both(method.features(text), method.features(table).among(["colour", "size"]))
    found = method.pick(table, both, Cut(k=3), **{option: SPECS[option].default for option in method.options})

    spelt_out = pa.table(columns | {word: np.array(["no", "yes"])[held] for word, held in words.items()})
    expected = fsspark.select(read(spelt_out, table=True), name, 3)
    assert (list(found.features), list(found.scores)) == (expected.features, pytest.approx(expected.scores))
    assert {"awful", "colour"} <= set(found.features)
