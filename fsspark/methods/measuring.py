"""Building a measure on a corpus: its folds, its rows, and the evaluator that scores subsets of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pyspark import RDD
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.core.arrays import Array, IntArray, offsets_of
from fsspark.core.documents import Documents
from fsspark.core.encoding import TableEncoder
from fsspark.core.information import entropy_shares, symmetrical_uncertainty
from fsspark.core.measures.cfs import Merit
from fsspark.core.measures.confusion import Validation
from fsspark.core.measures.folds import Folds, mostly_repeats, places
from fsspark.core.measures.joint import JOINT_MEASURES, JointMeasure
from fsspark.core.measures.naive_bayes import NaiveBayes, Training
from fsspark.core.measures.rows import Measure, Rows
from fsspark.core.search.subsets import Lattice
from fsspark.core.tally import Totals
from fsspark.errors import InputError
from fsspark.methods.dataset import Dataset
from fsspark.methods.space import Space
from fsspark.readers.records import Audit
from fsspark.spark.blocks import collect, fold, keep
from fsspark.spark.corpus import Corpus
from fsspark.spark.evaluators import Evaluator

FoldsOf = Callable[[Documents], Array]
NAIVE_BAYES = "naive-bayes"


class Census(NamedTuple):
    """One pass over a corpus: what it holds, where its labelled rows fall for folds, and a digest of them."""

    totals: Totals
    audit: Audit
    places: Counter[tuple[str, int]]
    digest: int

    @classmethod
    def of(cls, corpus: Corpus) -> "Census":
        seed = corpus.options.seed

        def count(batches: Iterable[Documents]) -> Iterator[Census]:
            for batch in batches:
                labelled = batch[batch.labelled()]
                keys = labelled.keys()
                digest = int(labelled.identities(keys).sum())
                yield cls(Totals.of(batch), Audit(), Counter(places(labelled, keys, seed)), digest)

        def add(one: Any, other: Any) -> Census:
            one.places.update(other.places)
            return cls(
                one.totals + other.totals, one.audit.add(other.audit), one.places, (one.digest + other.digest) % 2**64
            )

        def nothing(audit: Audit) -> Census:
            return cls(Totals(), audit, Counter(), 0)

        with journal.stage("Dealing folds"):
            parts = corpus.audited_scan(count).map(lambda part: nothing(part) if isinstance(part, Audit) else part)
            return fold(parts, add)

    @property
    def multi_label(self) -> bool:
        return self.totals.sizes.total() > self.totals.labelled

    def folds(self, corpus: Corpus, count: int, holdout: float = 0.0) -> Folds:
        options = corpus.options
        grouped = options.group_column is not None
        if not grouped and (count > 1 or holdout) and mostly_repeats(self.places):
            grouped = True
            journal.warn(
                "Most rows repeat another. Identical rows share a fold, so the values are for combinations not seen in "
                "training. To spread the copies over folds, give a column of row ids to --group-column."
            )
        folds = Folds.deal(self.places, count, holdout, options.seed, grouped)
        if len(set(folds.assigned.values())) < count + (holdout > 0):
            what = "groups" if options.group_column else "distinct labelled rows"
            raise InputError(
                f"There are too few {what} for {count} folds{' and --holdout' * (holdout > 0)}. Lower --folds."
            )
        return folds


def constant(fold: int) -> FoldsOf:
    return lambda documents: np.full(len(documents), fold, np.int8)


def evaluator_for(
    data: Dataset,
    space: Space,
    parts: list[tuple[Corpus, FoldsOf]],
    validation: Validation,
    classifier: str,
    way: str,
) -> Evaluator:
    """An evaluator of `validation.names` on the rows of these corpora. The way `executors` is subsets or rows."""
    options, names = data.options, validation.names
    wrapped = names[0] not in (*JOINT_MEASURES, "cfs") and classifier != NAIVE_BAYES
    encoder = replace(space.encoder, raw=wrapped) if isinstance(space.encoder, TableEncoder) else space.encoder

    def rows_of(corpus: Corpus, folds_of: FoldsOf) -> RDD[Rows]:
        def rows(batch: Documents, labels: csr_matrix) -> Rows:
            return Rows(
                encoder.encode(batch.content),
                labels,
                folds_of(batch),
                batch.identities(batch.keys()) if wrapped else np.zeros(len(batch)),
            )

        return space.scan(corpus, rows)

    with journal.stage("Building the matrix"):
        rows = keep(data.spark.sparkContext.union([rows_of(*part) for part in parts]))
        indicators = _indicators(space) if wrapped else None
        dense = len(space) * (names[0] in JOINT_MEASURES) + 8 * sum(indicators or ())
        sizes = np.array(collect(rows.map(lambda own: (own.nbytes + dense * len(own.keys), own.labels.nnz))))
        size, observations = sizes.sum(axis=0).tolist()
        if wrapped and way == "rows":
            raise InputError("--evaluator rows works with naive Bayes and the count-based measures. Use subsets.")
        if size > options.budget and (wrapped or way in ("driver", "subsets")):
            raise InputError(
                f"The data takes {size / 2**20:,.1f} MB, over --memory {options.memory:g} for one process. "
                "Raise that, --exclude identifiers, ask for a --sample, or use naive Bayes, which works at any size."
            )
        way = "rows" if size > options.budget else "subsets" if way == "executors" else way
        measure: Measure
        if names[0] in JOINT_MEASURES:
            measure = JointMeasure(names, validation.classes, observations)
        elif names[0] == "cfs":
            measure = _merit(Dataset(options, parts[0][0]), space)
        elif wrapped:
            measure = _wrapped(data, space, validation, classifier)
        else:
            offsets: IntArray | None = None
            if isinstance(encoder, TableEncoder):
                offsets = offsets_of([coding.size + 1 for coding in encoder.codings])
            folds = validation.folds
            training = fold(rows.map(lambda own: Training.of(own, folds, offsets)), Training.plus)
            measure = NaiveBayes(**vars(validation), training=training, offsets=offsets)
        return Evaluator(data.spark, measure, rows, Lattice(len(space), len(space)), way)


def _wrapped(data: Dataset, space: Space, validation: Validation, name: str) -> Measure:
    from fsspark.core.measures.classifiers import Wrapped, classifier  # scikit-learn takes a second to import

    steps, model = classifier(name, data.options.classifier_option, data.options.seed, data.kind)
    return Wrapped(**vars(validation), steps=steps, model=model, word_counts=_indicators(space))


def _indicators(space: Space) -> tuple[int, ...] | None:
    if not isinstance(space.encoder, TableEncoder):
        return None
    return tuple(0 if coding.words is None else coding.size for coding in space.encoder.codings)


def _merit(data: Dataset, space: Space) -> Merit:
    if 8 * len(space) ** 2 > data.options.budget:
        raise InputError(f"cfs holds {len(space):,} x {len(space):,} values, over --memory. Lower --candidates.")
    with space.cooccurrence(data, observations=True) as counts:
        variables, moments = counts.variables, counts.moments
        own = variables.entropies

        def between(features: Array, rows: csr_matrix) -> list[Array]:
            joints = zip(features, variables.joint_with(features, rows), strict=True)
            return [symmetrical_uncertainty(own[feature], own, joint) for feature, joint in joints]

        pairs = np.vstack([row for block in counts.map(np.arange(len(space)), between) for row in block])
    joint = variables.joint_entropies(moments.cross.T.tocsr(), moments.sizes)
    return Merit(symmetrical_uncertainty(own, entropy_shares(moments.sizes, variables.n).sum(), joint), pairs)
