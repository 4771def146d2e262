"""The label as questions with a yes or a no: nested dichotomies (Fox, Applied Regression Analysis, 1997).

The classes are the leaves of Huffman's tree, and each fork asks on which side a row's class lies. The chance of a class
is the product of the chances of its answers, so each question has a logistic model of its own.
"""

import heapq
from typing import NamedTuple

import numpy as np

from fsspark.maths.arrays import IntArray

MOST_QUESTIONS = 63
"""Of more classes than these can tell apart, the rarest are merged."""


class Question(NamedTuple):
    """A question for the rows of the leaves from `first` to before `stop`. The answer is yes from `first_yes` on."""

    first: int
    first_yes: int
    stop: int


class Questions(NamedTuple):
    """The questions that tell the classes apart, and the leaf of each class."""

    questions: list[Question]
    """The first is put to every row."""
    leaf_of_class: IntArray

    @property
    def leaves(self) -> int:
        """The number of leaves in the tree of classes."""
        return self.questions[0].stop


ONE_NUMBER = Questions([Question(0, 1, 1)], np.zeros(1, np.int64))
"""The one question of a numeric target."""


def questions_of(weights: IntArray) -> Questions:
    """Return the questions that tell apart classes of these weights. Ties go by the classes' order."""
    heap: list[tuple[int, int, list[list[int]], list[Question]]] = [
        (int(weight), at, [[at]], []) for at, weight in enumerate(weights)
    ]
    heapq.heapify(heap)
    while len(heap) > 1:
        weight, first, leaves, questions = heapq.heappop(heap)
        other_weight, other_first, other_leaves, other_questions = heapq.heappop(heap)
        if len(heap) >= MOST_QUESTIONS:
            leaves = [leaves[0] + other_leaves[0]]
        else:
            shifted_questions = [Question(*(end + len(leaves) for end in question)) for question in other_questions]
            questions = [Question(0, len(leaves), len(leaves) + len(other_leaves)), *questions, *shifted_questions]
            leaves = leaves + other_leaves
        heapq.heappush(heap, (weight + other_weight, min(first, other_first), leaves, questions))
    _, _, leaves, questions = heap[0]
    leaf_of_class = np.zeros(len(weights), np.int64)
    for leaf, classes in enumerate(leaves):
        leaf_of_class[classes] = leaf
    return Questions(questions, leaf_of_class)
