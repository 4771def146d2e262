"""Building a measure on a corpus: its rows, and the evaluator that scores subsets of them.

A measure says what a subset is worth. A space is the numbered list of candidate features, and a slot is one column of a
model's design matrix.
"""

from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.dataset import Dataset
from fsspark.data.documents import Documents
from fsspark.data.encoder import TERM, Encoder
from fsspark.data.features import Candidates
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks
from fsspark.errors import InputError
from fsspark.maths.arrays import Array, splitmix64
from fsspark.maths.information import entropy_shares, symmetrical_uncertainty
from fsspark.methods.evaluation.confusion import DIRECT_MEASURES, RATIOS, WRAPPER_MEASURES, Validation
from fsspark.methods.evaluation.copies import row_keys
from fsspark.methods.evaluation.evaluators import Evaluator
from fsspark.methods.evaluation.folding import FoldsOf
from fsspark.methods.evaluation.model_sample import ModelSample
from fsspark.methods.evaluation.rows import Measure, Rows
from fsspark.methods.models.naive_bayes import NaiveBayes, Training
from fsspark.methods.models.slots import Slots, targets_of
from fsspark.methods.search.cfs import Merit
from fsspark.methods.search.joint import JOINT_MEASURES, JointMeasure
from fsspark.methods.search.subsets import Lattice
from fsspark.methods.space import Space

NAIVE_BAYES = "naive-bayes"
UNEVEN = 4
BYTES_OF_AN_ENTRY = 13
"""The most that an entry takes in a matrix of rows, with room for a fold whose rows are longer than the others."""


def metric_of(data: Dataset, model: Any = None) -> str:
    """Return the metric that the user asked for, or else one that suits the label and the model.

    Where classes are uneven, always naming the largest would pass for skill under micro-F1. Naive Bayes keeps to the
    metrics that add over rows, and is judged on the bins of a numeric target.
    """
    model = data.options.classifier if model is None else model
    sizes = data.totals.masses
    is_naive_bayes = isinstance(model, str) and model == NAIVE_BAYES
    if data.options.metric or (data.numeric and not is_naive_bayes):
        return data.options.metric or "r2"
    if data.totals.multi_label or not len(sizes) or sizes.max() <= UNEVEN * sizes.min():
        return "f1-micro"
    return "average-precision" if len(sizes) == 2 and not is_naive_bayes else "f1-macro"


def rows_of(corpus: Corpus, space: Space, folds_of: FoldsOf, keyed: bool) -> Blocks[Rows]:
    """Return the corpus as blocks of Rows over the space.

    `keyed` gives each row a key by its content, for work whose result depends on the rows' order.
    """

    def rows(encoder: Encoder, batch: Documents, labels: csr_matrix) -> Rows:
        values = encoder.encode(batch.content)
        keys = _keys(values, labels, batch) if keyed else np.zeros(len(batch))
        target = np.zeros(len(batch), np.uint8) if batch.target is None else batch.target
        return Rows(values, labels, folds_of(batch), keys, target, batch.weights)

    return space.scan(corpus, rows)


def _keys(values: Any, labels: csr_matrix, batch: Documents) -> Array:
    """Return a hash of each row's values, labels or target, and weight."""
    keys = splitmix64(row_keys(values)) + row_keys(labels if batch.target is None else batch.target[:, None])
    return keys if batch.weights is None else keys + splitmix64(batch.weights.view(np.uint64))


def _size(rows: Blocks[Rows], more_per_row: int) -> tuple[int, int]:
    """Return the size of the rows in bytes, with `more_per_row` for each, and their number of observations."""
    size, observations = rows.map(
        lambda block: np.array([block.nbytes + more_per_row * len(block.keys), block.labels.nnz])
    ).fold(np.add)
    return int(size), int(observations)


def _too_large(data: Dataset, size: int) -> InputError:
    """Return the error to raise when rows of so many bytes are over --memory."""
    return InputError(
        f"The data takes {size / 2**20:,.1f} MB, over --memory {data.options.memory:g} for one process. Raise that, "
        "--exclude columns of many values, lower --candidates, ask for a --sample, or use naive Bayes, which "
        "spreads the rows."
    )


def check_size(data: Dataset, rows: Blocks[Rows], more_per_row: int) -> int:
    """Return the size of the rows in bytes. Raise InputError if that is over --memory."""
    if (size := _size(rows, more_per_row)[0]) > data.options.budget:
        raise _too_large(data, size)
    return size


def _adds_over_rows(space: Space, validation: Validation, model: Any) -> bool:
    """Return whether the model is naive Bayes, fitted and judged from counts, so that no process needs all the rows."""
    if not isinstance(model, str) or model != NAIVE_BAYES or set(validation.names) & set(DIRECT_MEASURES):
        return False
    return not (space.totals.weights or validation.by_subject or TERM in (space.encoder.indicators or ()))


def sample_for(
    data: Dataset, features: Candidates, totals: Totals, validation: Validation, model: Any
) -> ModelSample | None:
    """Return the sample of rows with these totals that the model can hold, or None where it can hold them all.

    A model that cannot do the job is refused here, before any work.
    """
    space = Space.of(features, labels=True)
    if _adds_over_rows(space, validation, model):
        return None
    _wrapped(data, space, validation, model, None)
    slots = Slots(space.encoder.indicators or (), 0 if model == NAIVE_BAYES else targets_of(validation))
    entries = len(space) if space.encoder.code_offsets is not None else space.df.sum() / features.documents
    for_models = Slots(space.encoder.for_models().indicators or (), slots.targets) if slots.targets else slots
    size = totals.labelled * (BYTES_OF_AN_ENTRY * entries + 8 * for_models.widths[~for_models.terms].sum() + 24)
    if size <= data.options.budget:
        return None
    sizes = np.array([totals.sizes[name] for name in totals.judged])
    sample = ModelSample.of(sizes, data.options.budget / size, data.options.seed)
    return sample._replace(rows=sample.rows * totals.labelled // int(sizes.sum()))


def evaluator_for(
    data: Dataset,
    space: Space,
    parts: list[tuple[Corpus, FoldsOf]],
    validation: Validation,
    model: Any,
    way: str,
    lattice: Lattice | None = None,
    dense: bool = False,
    sample: ModelSample | None = None,
) -> Evaluator:
    """Return an evaluator of `validation.names` on the rows of these corpora.

    The way `executors` is subsets or rows. `dense` gives a model terms as it gives it a table's numbers. With a
    `sample`, which `sample_for` gives, the model sees only that.
    """
    names = validation.names
    is_naive_bayes = isinstance(model, str) and model == NAIVE_BAYES
    is_joint = names[0] in (*JOINT_MEASURES, "alone")
    uses_a_model = names[0] in WRAPPER_MEASURES or names[0].partition("-")[0] in RATIOS
    uses_sklearn = uses_a_model and (dense or not _adds_over_rows(space, validation, model))
    if validation.regresses and not data.numeric:
        raise InputError(f"{names[0]} needs a numeric target. Pass --target numeric, or choose another measure.")
    if uses_sklearn and way == "rows":
        raise InputError("--evaluator rows works with naive Bayes and the count-based measures. Use subsets.")
    space = replace(space, encoder=space.encoder.for_models()) if uses_sklearn and not is_naive_bayes else space
    indicators = space.encoder.indicators or ((0,) * len(space) if dense else None)
    slots = Slots(indicators or (), 0 if is_naive_bayes else targets_of(validation))
    with journal.stage("Building the matrix"):
        rows = data.engine.union([rows_of(corpus, space, folds_of, uses_sklearn) for corpus, folds_of in parts])
        rows = (rows if sample is None else rows.map(sample.taken)).keep()
        size, observations = _size(
            rows, len(space) * (is_joint + 8 * dense) + 8 * uses_sklearn * int(slots.widths[~slots.terms].sum())
        )
        too_large = size > data.options.budget and sample is None
        if too_large and (uses_sklearn or way in ("driver", "subsets")):
            raise _too_large(data, size)
        way = "rows" if too_large else "subsets" if way == "executors" else way
        measure: Measure
        if is_joint:
            is_weighted = space.totals.weights is not None and "alone" not in names
            weight = (
                rows.map(lambda block: int(np.diff(block.labels.indptr) @ block.weights)).fold(add)
                if is_weighted
                else 0
            )
            measure = JointMeasure(names, validation.classes, weight or observations, is_weighted)
        elif not uses_a_model:
            measure = _merit(parts[0][0], space, data.options.budget)
        elif uses_sklearn:
            measure = _wrapped(data, space, validation, model, slots if indicators else None)
        else:
            offsets = space.encoder.code_offsets
            training = rows.map(lambda block: Training.of(block, validation, offsets)).fold(Training.plus)
            measure = NaiveBayes(**vars(validation), training=training, offsets=offsets)
        return Evaluator(measure, rows, lattice or Lattice(len(space), len(space)), way, size)


def _wrapped(data: Dataset, space: Space, validation: Validation, classifier: Any, slots: Slots | None) -> Measure:
    """Return the measure that fits this scikit-learn model. Refuse one that cannot do the job."""
    from sklearn.utils.validation import has_fit_parameter  # scikit-learn takes a second to import

    from fsspark.methods.models.estimators import model_of
    from fsspark.methods.models.wrapped import Wrapped

    options = data.options
    dense = slots is not None
    frequencies = space.frequencies
    steps, model = model_of(
        classifier, options.classifier_option, options.seed, dense, frequencies, validation.regresses
    )
    if space.totals.weights and not has_fit_parameter(model, "sample_weight"):
        raise InputError(
            f"--classifier {classifier!r} cannot honour --weight-column. Use another, such as linear or trees."
        )
    has_terms = slots is not None and slots.terms.any()
    term_steps = (
        model_of(
            classifier,
            options.classifier_option,
            options.seed,
            dense=False,
            frequencies=True,
            regresses=validation.regresses,
        )[0]
        if has_terms
        else None
    )
    return Wrapped(**vars(validation), steps=steps, model=model, slots=slots, term_steps=term_steps)


def _merit(corpus: Corpus, space: Space, budget: int) -> Merit:
    """Return the measure of CFS, from the symmetrical uncertainty of each feature with the class and each other."""
    if 8 * len(space) ** 2 > budget:
        raise InputError(f"cfs holds {len(space):,} x {len(space):,} values, over --memory. Lower --candidates.")
    counts = space.cooccurrence(corpus, budget, observations=True)
    variables = counts.variables
    moments = counts.moments
    entropies = variables.entropies

    def between(features: Array, rows: csr_matrix) -> list[Array]:
        """Return the symmetrical uncertainty of each of these features with every feature."""
        joints = zip(features, variables.joint_with(features, rows), strict=True)
        return [symmetrical_uncertainty(entropies[feature], entropies, joint) for feature, joint in joints]

    pairs = np.vstack([row for block in counts.map(np.arange(len(space)), between) for row in block])
    joint = variables.joint_entropies(moments.cross.T.tocsr(), moments.sizes)
    return Merit(symmetrical_uncertainty(entropies, entropy_shares(moments.sizes, variables.n).sum(), joint), pairs)
