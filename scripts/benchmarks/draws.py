"""Seeded tables and corpora of many designs, in which it is known which features tell the label."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

import fsspark

ROWS = 1200
REAL = 3
REAL_NAMES = [f"real{at}" for at in range(REAL)]
Noise = Callable[[Generator, int], Any]
"""Returns so many unrelated columns with a variance of 1, shape (ROWS, columns)."""


def independent(random: Generator, columns: int) -> Any:
    return random.normal(size=(ROWS, columns))


def of_subjects(random: Generator, columns: int) -> Any:
    """Return columns of 120 subjects, who account for from none of a column's variance to all of it."""
    shares = np.linspace(0.8, 0, columns)
    shares[1::4] = 1
    traits = random.normal(size=(120, columns)).repeat(ROWS // 120, axis=0)
    return traits * np.sqrt(shares) + independent(random, columns) * np.sqrt(1 - shares)


def autoregressive(persistence: float, random: Generator, columns: int) -> Any:
    series = lfilter([1], [1, -persistence], random.normal(size=(ROWS + 100, columns)), axis=0)[100:]
    return (series - series.mean(axis=0)) / series.std(axis=0)


def as_it_is(frame: pd.DataFrame, random: Generator) -> pd.DataFrame:
    return frame


def balanced(frame: pd.DataFrame, random: Generator) -> pd.DataFrame:
    return frame.assign(w=1 / frame["label"].map(frame["label"].value_counts()))


def heavy_tailed(frame: pd.DataFrame, random: Generator) -> pd.DataFrame:
    return frame.assign(w=random.lognormal(sigma=1.5, size=len(frame)))


def oversampled(frame: pd.DataFrame, random: Generator) -> pd.DataFrame:
    return frame.loc[frame.index.repeat(np.where(frame["label"] == "c1", 4, 1))].reset_index(drop=True)


def with_subjects(frame: pd.DataFrame, random: Generator) -> pd.DataFrame:
    return frame.assign(who=frame.index // (ROWS // 120))


def with_times(frame: pd.DataFrame, random: Generator) -> pd.DataFrame:
    return frame.assign(when=frame.index)


@dataclass(frozen=True)
class Design:
    noise: Noise = independent
    shares: tuple[float, ...] = (0.5, 0.5)
    """Of the classes."""
    finish: Callable[[pd.DataFrame, Generator], pd.DataFrame] = as_it_is
    roles: dict[str, Any] = field(default_factory=dict)
    effect: float = 0.5
    """Of each real feature on the number that the label is cut from, whose noise has a variance of 1."""


IN_TIME = partial(Design, finish=with_times, roles={"time_column": "when"})
DESIGNS = {
    "plain": Design(effect=0.18),
    "a rare class": Design(shares=(0.97, 0.03)),
    "weights tied to the class": Design(
        shares=(0.6, 0.25, 0.09, 0.04, 0.02), finish=balanced, roles={"weight_column": "w"}
    ),
    "heavy-tailed weights": Design(finish=heavy_tailed, roles={"weight_column": "w"}),
    "copies": Design(shares=(0.8, 0.2), finish=oversampled),
    "subjects": Design(of_subjects, finish=with_subjects, roles={"group_column": "who"}),
    "AR(0.8)": IN_TIME(partial(autoregressive, 0.8)),
    "AR(0.95)": IN_TIME(partial(autoregressive, 0.95)),
    "random walks": IN_TIME(partial(autoregressive, 1.0)),
}


def drawn(design: Design, seed: int, real: int, text: bool = False) -> fsspark.Corpus:
    """Return 20 columns or 60 words of noise, and so many features whose names begin with `real`."""
    random = np.random.default_rng([seed, real, text])
    noise = 60 if text else 20
    values = design.noise(random, 1 + noise + real)
    features = pd.DataFrame(values[:, 1:], columns=[f"noise{at}" for at in range(noise)] + REAL_NAMES[:real])
    latent = pd.Series(values[:, 0] + design.effect * values[:, 1 + noise :].sum(axis=1))
    label = pd.qcut(latent, np.append(0, np.cumsum(design.shares)).clip(max=1), labels=False).map("c{}".format)
    if text:
        features = pd.DataFrame({"text": [" ".join(features.columns[row]) for row in features.to_numpy() > 0.5]})
    frame = design.finish(features.assign(label=label), random)
    return fsspark.read(frame, table=not text, engine="embedded", **design.roles)


def by_default(corpus: fsspark.Corpus) -> list[str]:
    return fsspark.select(corpus).features


def by_p_value(corpus: fsspark.Corpus) -> list[str]:
    return fsspark.select(corpus, "chi2", p_value=0.01, correction="fwe").features


def by_advice(corpus: fsspark.Corpus) -> list[str]:
    try:
        recommendation = fsspark.evaluate(corpus, ["ig"], [REAL], model="linear", folds=3).recommendation
    except fsspark.InputError:  # the early rows of a random walk may all be of one class
        return []
    return list(recommendation["features"]) if recommendation else []


def _numbers(rows: int, columns: int, random: Generator) -> pd.DataFrame:
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("noise")


def _of_every_kind(rows: int, random: Generator) -> pd.DataFrame:
    columns = {f"noise words{count}": random.integers(count, size=rows).astype(str) for count in (2, 3, 8, 30, 100)}
    columns |= {f"noise flag{share}": random.random(rows) < share for share in (0.005, 0.02, 0.1)}
    columns |= {"noise count": random.poisson(2, rows), "noise amount": random.lognormal(size=rows)}
    columns["noise with gaps"] = np.where(random.random(rows) < 0.6, np.nan, random.normal(size=rows))
    return pd.DataFrame(columns).rename(columns=lambda name: name.replace(" ", "_"))


def _cut(*shares: float) -> Callable[[Any], Any]:
    return lambda latent: pd.qcut(latent, np.append(0, np.cumsum(shares)).clip(max=1), labels=False).astype(str)


SHAPES: dict[str, tuple[Callable[[Generator], pd.DataFrame], Callable[[Any], Any]]] = {
    "60 x 30": (partial(_numbers, 60, 30), _cut(0.5, 0.5)),
    "200 x 300": (partial(_numbers, 200, 300), _cut(0.5, 0.5)),
    "5,000 x 10": (partial(_numbers, 5000, 10), _cut(0.5, 0.5)),
    "every kind of column": (partial(_of_every_kind, 1000), _cut(0.7, 0.3)),
    "a class of 2%": (partial(_of_every_kind, 2000), _cut(0.98, 0.02)),
    "eight classes": (partial(_numbers, 800, 15), _cut(*[0.125] * 8)),
    "a number": (partial(_of_every_kind, 500), lambda latent: latent),
    "a skewed number": (partial(_of_every_kind, 1000), np.exp),
}
"""The columns of noise, and what makes the label from a number."""


def shaped(shape: str, seed: int, real: int) -> fsspark.Selection:
    """Return the default selection from independent rows of this shape, with so many real columns."""
    random = np.random.default_rng([seed, real])
    noise_of, label_of = SHAPES[shape]
    frame = noise_of(random)
    values = random.normal(size=(len(frame), real))
    label = label_of(0.7 * values.sum(axis=1) + random.normal(size=len(frame)))
    frame = frame.assign(**dict(zip(REAL_NAMES, values.T, strict=False)), label=label)
    return fsspark.select(fsspark.read(frame, table=True, engine="embedded"))


def confirms_noise(selection: fsspark.Selection) -> bool:
    verdicts = selection.details["verdicts"]
    return any(name.startswith("noise") and verdict == "confirmed" for name, verdict in verdicts.items())
