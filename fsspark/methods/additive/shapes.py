"""The evidence for each shape of term, from the sums of the model's residuals in the cells of every input.

An input is a column or a word, and its cells are its values or bins. A question is one yes-or-no fork among the
classes. A partner is the other column of a term for a pair.
"""

import numpy as np

from fsspark.maths.arrays import Array, FloatArray, divide_or_zero
from fsspark.maths.random_groups import spread, within_groups
from fsspark.methods.additive.evidence import Cells, Evidence, of_effects, of_slopes
from fsspark.methods.additive.inputs import Inputs
from fsspark.methods.additive.model import Shape


def split_or_curve(shapes: dict[Shape, Evidence], split: Evidence) -> dict[Shape, Evidence]:
    """Return the evidence in which each input has its split or else its steps and values, whichever has more."""
    is_split = split.log_factor > sum(np.maximum(shapes[shape].log_factor, 0) for shape in ("steps", "values"))
    ruled_out: dict[Shape, Array | bool] = {"line": False, "steps": is_split, "values": is_split, "split": ~is_split}
    shapes = {**shapes, "split": split}
    return {
        shape: evidence._replace(log_factor=np.where(ruled_out[shape], 0.0, evidence.log_factor))
        for shape, evidence in shapes.items()
    }


class Shapes:
    """The scores of each input's line, of its steps and splits beyond the line, and of its values beyond the steps.

    Arrays have the shape (questions, groups, coefficients). Where the groups are stretches of time, only the variance
    within them counts. Otherwise the last group holds the rows that are each on their own.
    """

    def __init__(self, inputs: Inputs, sums: FloatArray, in_time: bool) -> None:
        self._in_time = in_time
        self._cells = {"steps": inputs.steps, "values": inputs.values}
        by_group = sums[..., 1]
        self._group_sizes = by_group[..., : inputs.offsets[1]].sum(axis=-1, keepdims=True)
        self.scores: dict[Shape, FloatArray] = {}
        """The scores of each shape that any of the inputs can take."""
        self._variances: dict[Shape, FloatArray] = {}
        self.freedom: dict[Shape, Array] = {}
        scores = sums[..., 0] if inputs.are_binary else self._add_curves(inputs, sums[..., 0], by_group)
        self.scores["values"] = inputs.values.centred(scores, by_group.sum(axis=1, keepdims=True))
        self._variances["values"] = within_groups(by_group, self._group_sizes) if in_time else by_group
        self.freedom["values"] = inputs.values.freedom(self._variances["values"].sum(axis=1))

    def _add_curves(self, inputs: Inputs, scores: FloatArray, by_group: FloatArray) -> FloatArray:
        """Add the lines, the steps and the splits. Return the scores that are left beyond the mean and the line."""
        layout = inputs.whole
        variances = by_group.sum(axis=1, keepdims=True)
        of_groups = self._group_sizes
        line = inputs.line - layout.of_terms(
            divide_or_zero(layout.by_term(variances * inputs.line), of_groups.sum(1)[:, None])
        )
        of_line = layout.by_term(by_group * line**2)
        scores = layout.centred(scores, variances)
        slopes = layout.by_term(scores * line)
        scores = scores - variances * line * layout.of_terms(divide_or_zero(slopes, of_line.sum(axis=1, keepdims=True)))
        of_steps = inputs.values.by_parent(by_group)
        of_splits = _of_splits(inputs, by_group, line, self._in_time)
        if self._in_time:
            of_line = np.maximum(of_line - divide_or_zero(layout.by_term(by_group * line) ** 2, of_groups), 0)
            of_steps = within_groups(of_steps, of_groups)
        self.scores |= {"line": slopes, "steps": inputs.values.by_parent(scores), "split": inputs.by_side(scores)}
        self._variances |= {"line": of_line, "steps": of_steps, "split": of_splits}
        self.freedom |= {
            "line": (layout.by_term(np.abs(inputs.line)) > 0) * (layout.freedom(variances[:, 0]) > 0) * 1.0,
            "steps": inputs.steps.freedom(of_steps.sum(axis=1)),
            "split": (of_splits.sum(axis=1) > 0) * (layout.of_terms(layout.freedom(variances[:, 0])) > 1) * 1.0,
        }
        return scores

    def of_cells(self) -> FloatArray:
        """Return the score and the variance of each cell's own effect, shape (2, questions, cells)."""
        return np.stack([self.scores["values"].sum(axis=1), self._variances["values"].sum(axis=1)])

    def design_effect(self, shape: Shape) -> FloatArray:
        """Return how many times the variance of independent rows the groups show, on average over a term's cells.

        A stretch's score is a contrast within it, so its due share follows the term's own variance there. Other groups
        are due the share of their size, or a rare feature whose few subjects agree by luck would show no spread.
        """
        variances = self._variances[shape]
        sizes = variances if self._in_time else self._group_sizes
        real_groups = slice(None if self._in_time else -1)
        ungrouped_variance = 0 if self._in_time else variances[:, -1]
        ratios = divide_or_zero(
            spread(self.scores[shape][:, real_groups], sizes[:, real_groups]) + ungrouped_variance,
            variances.sum(axis=1),
        )
        if shape not in self._cells:
            return ratios
        return divide_or_zero(self._cells[shape].by_term(ratios), self.freedom[shape])

    def evidence(self, shape: Shape, dispersion: FloatArray, effect: FloatArray) -> Evidence:
        """Return the evidence for each input's term of this shape, under the design `effect`."""
        scores = self.scores[shape].sum(axis=1)
        variances = self._variances[shape].sum(axis=1)
        if shape not in self._cells:
            return of_slopes(scores, variances * effect, dispersion * effect)
        cells = self._cells[shape]
        scores = cells.centred(scores * (variances > 0), variances)
        return of_effects(scores, variances * cells.of_terms(effect), dispersion * effect, cells)


def _of_splits(inputs: Inputs, by_group: FloatArray, line: FloatArray, in_time: bool) -> FloatArray:
    """Return the variance of each split's score in each group, beyond the mean and the line."""
    of_groups = by_group[..., : inputs.offsets[1]].sum(axis=-1, keepdims=True)
    total = of_groups.sum(axis=1, keepdims=True)
    sides = inputs.by_side(by_group)
    share = divide_or_zero(sides.sum(axis=1, keepdims=True), total)
    variances = by_group.sum(axis=1, keepdims=True)
    of_line = inputs.whole.of_terms(inputs.whole.by_term(variances * line**2))
    residual_variance = share * (1 - share) - divide_or_zero(inputs.by_side(variances * line) ** 2, of_line * total)
    beyond_the_line = divide_or_zero(residual_variance * (residual_variance > 1e-9), share * (1 - share))
    if in_time:
        return within_groups(sides, of_groups) * beyond_the_line
    return np.maximum(sides * (1 - 2 * share) + of_groups * share**2, 0) * beyond_the_line


def of_pairs(inputs: Inputs, sums: FloatArray, dispersion: FloatArray, effect: FloatArray) -> Evidence:
    """Return the evidence for a table of each column's levels against one partner's, beyond its two margins."""
    questions, levels, count, _ = sums.shape
    scores = sums[..., 0]
    variances = sums[..., 1]
    first_column = slice(inputs.level_offsets[1])
    of_partner = divide_or_zero(scores[:, first_column].sum(axis=1), variances[:, first_column].sum(axis=1))
    scores = (scores - variances * of_partner[:, None]).reshape(questions, -1)
    variances = variances.reshape(questions, -1)
    cells = Cells(np.arange(levels + 1) * count, inputs.level_offsets)
    return of_effects(cells.centred(scores, variances), variances * cells.of_terms(effect), dispersion * effect, cells)
