"""One pass that sums the model's residuals in the cells of every input, and the evidence for each term that follows.

An input is a column or a word, its cells are its values or bins, and a stripe is a run of inputs that are summed at
once. A question is one yes-or-no fork among the classes. A partner is the other column of a term for a pair. A dealing
is one way of putting dependent rows into groups, such as stretches of time.
"""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, IntArray, divide_or_zero
from fsspark.maths.sums import in_units, sum_by_cell, sum_by_word
from fsspark.methods.additive.changes import with_changes
from fsspark.methods.additive.evidence import Evidence, of_any
from fsspark.methods.additive.inputs import Inputs, Stripe
from fsspark.methods.additive.model import Equation, Fit, Shape
from fsspark.methods.additive.rows import Block, Frame, Rows
from fsspark.methods.additive.shapes import Shapes, of_pairs, split_or_curve

WHOLE_SHAPES: tuple[Shape, ...] = ("line", "steps", "values")
"""The shapes of which an input has one term. It has a split for each of its cells."""
MOST_EFFECTS = 256
"""The effects of more values are estimated once, when their term is added. Only their common size is fitted again."""


class Residuals(NamedTuple):
    """What a worker needs to give each row of one question a score and a variance."""

    equation: Equation
    dispersion: float
    stretch_means: FloatArray
    """Each stretch's sum of residuals over its sum of curvatures. Its rows are judged against that mean."""

    @classmethod
    def of(cls, fit: Fit, frame: Frame) -> "Residuals":
        """Return what scores the rows under this fit of one question."""
        means = divide_or_zero(*fit.sums.by_stretch)
        share_between = float(divide_or_zero(means @ fit.sums.by_stretch[0], np.array(fit.sums.squares.residuals)))
        dispersion = frame.family.dispersion(fit.sums.squares, share_between if frame.design.in_time[0] else 0.0)
        return cls(fit.equation, dispersion, means)

    def of_rows(self, frame: Frame, block: Block, number: int) -> FloatArray:
        """Return each row's score and its variance, shape (rows, 2).

        A third of the variance is the squared score. That makes score² / variance follow the deviance to the third
        order, where the model's own variance would overrate a few rare answers or one outlier.
        """
        question = frame.questions[number]
        asked_rows = block.asked(question)
        predictor = self.equation.predictor(frame, block, asked_rows)
        _, residuals, curvatures = frame.family.pointwise(frame.answers(block, question), predictor)
        means = self.stretch_means[frame.design.stretches_of(block.groups[:, asked_rows])]
        scores = block.weights[asked_rows] * (residuals - curvatures * means)
        variances = (2 * self.dispersion * block.weights[asked_rows] * curvatures + scores**2) / 3
        scale = frame.family.variance_scale(self.dispersion, frame.heaviest)
        return np.column_stack([in_units(scores, 4 * frame.weight), in_units(variances, 4 * frame.weight * scale)])


def by_cell(
    stripe: Stripe, block: Block, asked_rows: slice, values: FloatArray, groups: Array, count: int
) -> FloatArray:
    """Return the sums of two values of each row, shape (groups, the cells of the stripe's inputs, 2)."""
    inputs = stripe.inputs
    if inputs.columns:
        width = int(inputs.offsets[-1])
        cells = np.arange(width, dtype=np.int32)
        firsts = groups.astype(np.int32) * width
        codes = block.codes[stripe.columns]
        return sum_by_cell(codes, asked_rows.start, inputs.offsets, cells, firsts, values, count * width).reshape(
            count, -1, 2
        )
    return sum_by_word(block.words, stripe.words, asked_rows.start, groups, values, count).reshape(count, -1, 2)


def _by_levels(
    frame: Frame, stripe: Stripe, block: Block, asked_rows: slice, values: FloatArray, partner: int
) -> FloatArray:
    """Return the sums in each level of the stripe's columns with each of the partner, shape (levels, partner's, 2)."""
    inputs = stripe.inputs
    levels = frame.inputs.columns[partner].level
    count = int(levels[-1]) + 1
    firsts = levels.astype(np.int32).take(block.codes[partner, asked_rows])
    size = count * int(inputs.level_offsets[-1])
    codes = block.codes[stripe.columns]
    return sum_by_cell(codes, asked_rows.start, inputs.offsets, inputs.levels * count, firsts, values, size).reshape(
        -1, count, 2
    )


class _Sums(NamedTuple):
    """Sums of the scores and of the variances. The first axis of each array is the questions."""

    singly: list[FloatArray]
    """The sums by cell, for each of the design's dealings."""
    in_pairs: list[FloatArray]
    """The sums by pairs of levels, for each partner."""


def _of_rows(residuals: Sequence[Residuals], frame: Frame, block: Block) -> list[FloatArray]:
    """Return, for each question, the score and the variance of each of the block's rows that it is put to."""
    return [of_question.of_rows(frame, block, number) for number, of_question in enumerate(residuals)]


def _in_pairs(
    partners: Sequence[int], frame: Frame, stripe: Stripe, block: Block, of_rows: list[FloatArray]
) -> list[FloatArray]:
    """Return one block's sums by pairs of levels, for each partner. Words are in no pairs."""
    asked_rows = [block.asked(question) for question in frame.questions]
    return [
        np.stack(
            [_by_levels(frame, stripe, block, *question, partner) for question in zip(asked_rows, of_rows, strict=True)]
        )
        for partner in (partners if stripe.inputs.columns else ())
    ]


def _summed(partners: Sequence[int], frame: Frame, stripe: Stripe, block: Block, of_rows: list[FloatArray]) -> _Sums:
    """Return one block's sums for the inputs of one stripe."""
    by_question = []
    for question, values in zip(frame.questions, of_rows, strict=True):
        asked_rows = block.asked(question)
        dealings = zip(block.groups[:, asked_rows], frame.design.counts, strict=True)
        by_question.append([by_cell(stripe, block, asked_rows, values, groups, count) for groups, count in dealings])
    return _Sums([*map(np.stack, zip(*by_question, strict=True))], _in_pairs(partners, frame, stripe, block, of_rows))


class Scan(NamedTuple):
    """The evidence for every term that could be added to the model."""

    shapes: dict[Shape, Evidence]
    """The evidence for each input, by the shape of its term."""
    freedom: dict[Shape, FloatArray]
    """Each term's degrees of freedom. One that has none is not tried."""
    pairs: dict[int, Evidence]
    """The evidence for each column in a pair, by its partner."""
    splits: IntArray
    """The cell of each input's best split, shape (questions, inputs)."""
    cells: dict[int, FloatArray]
    """The score and the variance of each cell's own effect, shape (2, questions, cells), for inputs of many values."""
    design_effects: FloatArray
    """The largest design effect among each input's shapes, shape (questions, inputs)."""


def scan(rows: Rows, model: Sequence[Fit], partners: Sequence[int], known_effects: FloatArray | None) -> Scan:
    """Return the evidence for each term that could be added to the model.

    A pair has the larger design effect of its columns. A partner's design effect is taken from the `known_effects`.
    """
    residuals = [Residuals.of(fit, rows.frame) for fit in model]
    effects = {partner: 1.0 if known_effects is None else known_effects[:, [partner]] for partner in partners}
    judge = partial(_judged, residuals, effects)
    parts = rows.by_stripe(partial(_of_rows, residuals), partial(_summed, partners), judge)
    return Scan(
        {shape: _joined(part.shapes[shape] for part in parts) for shape in parts[0].shapes},
        {shape: np.concatenate([part.freedom[shape] for part in parts], axis=1) for shape in parts[0].freedom},
        {partner: _joined(part.pairs[partner] for part in parts if part.pairs) for partner in partners},
        np.concatenate([part.splits for part in parts], axis=1),
        {input: arrays for part in parts for input, arrays in part.cells.items()},
        np.concatenate([part.design_effects for part in parts], axis=1),
    )


def scan_pairs(rows: Rows, model: Sequence[Fit], partners: Sequence[int], effects: FloatArray) -> dict[int, Evidence]:
    """Return the `pairs` of a scan for further partners. `effects` are that scan's design effects."""
    residuals = [Residuals.of(fit, rows.frame) for fit in model]
    dispersion = np.array([[of_question.dispersion] for of_question in residuals])

    def judged(frame: Frame, stripe: Stripe, sums: list[FloatArray]) -> list[Evidence]:
        """Return the evidence for the stripe's columns in a pair with each partner."""
        return [
            of_pairs(stripe.inputs, cells, dispersion, np.maximum(effects[:, stripe.columns], effects[:, [partner]]))
            for partner, cells in zip(partners, sums, strict=False)
        ]

    parts = rows.by_stripe(partial(_of_rows, residuals), partial(_in_pairs, partners), judged)
    return {partner: _joined(part[at] for part in parts if part) for at, partner in enumerate(partners)}


def _joined(evidences: Iterable[Evidence]) -> Evidence:
    """Return the evidence for the inputs of several stripes, one after another."""
    return Evidence(*(np.concatenate(arrays, axis=1) for arrays in zip(*evidences, strict=True)))


def _by_shape(
    first_dealing: Shapes, judging_dealings: Sequence[Shapes], inputs: Inputs, dispersion: FloatArray
) -> tuple[dict[Shape, Evidence], FloatArray]:
    """Return the evidence for each shape but the split, and the largest design effect among each input's shapes."""
    largest_effects = np.ones((len(dispersion), len(inputs)))
    shapes = dict.fromkeys(WHOLE_SHAPES, Evidence.none(largest_effects.shape))
    for shape in first_dealing.scores.keys() & WHOLE_SHAPES:
        effect = _design_effect(shape, judging_dealings, np.ones(largest_effects.shape))
        largest_effects = np.maximum(largest_effects, effect)
        shapes[shape] = first_dealing.evidence(shape, dispersion, effect)
    return shapes, largest_effects


def _design_effect(shape: Shape, dealings: Sequence[Shapes], least: FloatArray) -> FloatArray:
    """Return the largest design effect that any of the dealings shows for each term of a shape, or else the `least`."""
    return reduce(np.maximum, (dealing.design_effect(shape) for dealing in dealings), least)


def _judged(
    residuals: Sequence[Residuals], partners: dict[int, FloatArray | float], frame: Frame, stripe: Stripe, sums: _Sums
) -> Scan:
    """Return the scan of one stripe. `partners` has each partner's design effects."""
    inputs = stripe.inputs
    design = frame.design
    dispersion = np.array([[of_question.dispersion] for of_question in residuals])
    by_dealing = [
        Shapes(inputs, cell_sums, in_time) for cell_sums, in_time in zip(sums.singly, design.in_time, strict=True)
    ]
    judging_dealings = list(compress(by_dealing, design.judging))
    first_dealing = by_dealing[0]
    shapes, largest_effects = _by_shape(first_dealing, judging_dealings, inputs, dispersion)
    freedom = dict.fromkeys((*WHOLE_SHAPES, "split"), np.zeros(largest_effects.shape)) | first_dealing.freedom
    split = Evidence.none(largest_effects.shape)
    splits = np.zeros(largest_effects.shape, np.int64)
    if "split" in first_dealing.scores:
        # A split may lie in too few groups to show its own design effect, so it has at least that of its input.
        effect = _design_effect("split", judging_dealings, inputs.whole.of_terms(largest_effects))
        split, splits = of_any(first_dealing.evidence("split", dispersion, effect), freedom["split"] > 0, inputs.whole)
        freedom["split"] = inputs.whole.by_term(freedom["split"])
    if design.in_time[0] and design.judging[0]:
        means = np.array([of_question.stretch_means[:-1] for of_question in residuals])
        shapes = with_changes(shapes, inputs, sums.singly[0][:, :-1, :, 1], means)
    pairs = {
        partner: of_pairs(inputs, pair_sums, dispersion, np.maximum(largest_effects, effect))
        for (partner, effect), pair_sums in zip(partners.items(), sums.in_pairs, strict=False)
    }
    cells = {
        stripe.columns.start + at: first_dealing.of_cells()[..., slice(*inputs.offsets[at : at + 2])].copy()
        for at in np.flatnonzero(np.diff(inputs.offsets) > MOST_EFFECTS).tolist()
    }
    return Scan(split_or_curve(shapes, split), freedom, pairs, splits, cells, largest_effects)
