"""What a column's words look like, where nearly every row has its own."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

SENTENCES = "sentences"
_MOST = 2000
"""About the most words that are looked at, evenly spread. The shape only chooses the wording of a reason."""


def shape_of(words: Sequence[str]) -> str:
    """Return SENTENCES; or, where the words may be quantities, their common shape, such as 99.999,99 zł; or else ''.

    A shape reveals no value: its digits are all 9, and nine in ten of the words share the rest.
    """
    words = words[:: len(words) // _MOST + 1]
    if median(len(re.findall(r"\b[^\W\d]+(?:\s|$)", word)) for word in words) >= 5:
        return SENTENCES
    shapes = [re.sub(r"\d", "9", word) for word in words]
    outline, count = Counter(re.sub(r"9[9.,]*", "9", shape) for shape in shapes).most_common(1)[0]
    shape = next(shape for shape in shapes if re.sub(r"9[9.,]*", "9", shape) == outline)
    return shape if count >= 0.9 * len(words) and re.search(r"9[.,:/°']9", shape) and "@" not in shape else ""
