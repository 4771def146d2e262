"""Rows whose words or columns go with their class, and nights of them that are honest, shuffled or leaked."""

import os

import numpy as np

from tests.support import write_csv


def rows(seed, count, fault="", shares=(0.4, 0.3, 0.3), table=False):
    random = np.random.default_rng(seed)
    topics = random.choice(len(shares), count, p=shares)
    words = np.where(random.random((count, 6)) < 0.6, topics[:, None], random.integers(3, size=(count, 6)))
    labels = random.permutation(topics) if fault == "shuffled" else topics
    cells = [
        [f"w{at}x{word}" for at, word in enumerate(row)] + [f"is{label}" if fault == "leaked" else "is"]
        for row, label in zip(words, labels, strict=True)
    ]
    return [(f"c{label}", *(row if table else [" ".join(row)])) for label, row in zip(labels, cells, strict=True)]


def write(path, rows):
    """Each write moves the file's time on, however coarse the clock is."""
    before = path.stat().st_mtime if path.exists() else 0
    write_csv(path, rows, ("label", "text") if len(rows[0]) == 2 else ("label", *"abcdefg"))
    os.utime(path, (max(before + 1, path.stat().st_mtime),) * 2)
    return path


def latest(out):
    return (out / "LATEST").read_text().strip()
