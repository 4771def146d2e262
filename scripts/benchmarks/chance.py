"""How often noise gets through, and how much that is real is found, by simulation."""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fsspark
from benchmarks import draws
from benchmarks.harness import Bench
from benchmarks.tables import load, quality

RUNS = 100
WAYS = {
    "auto": (draws.by_default, False),
    "chi2": (draws.by_p_value, False),
    "evaluate": (draws.by_advice, False),
    "chi2 on text": (draws.by_p_value, True),
}


def _quietly() -> None:
    warnings.simplefilter("ignore")
    threadpool_limits(1)


def _mean(trial: Callable[[int], float], runs: int) -> float:
    with ProcessPoolExecutor(2, initializer=_quietly) as pool:
        return float(np.mean(list(pool.map(trial, range(runs), chunksize=5))))


def _takes_noise(design: str, way: str, seed: int) -> float:
    select, text = WAYS[way]
    return bool(select(draws.drawn(draws.DESIGNS[design], seed, 0, text)))


def _share_found(design: str, way: str, seed: int) -> float:
    select, text = WAYS[way]
    found = select(draws.drawn(draws.DESIGNS[design], seed, draws.REAL, text))
    return len(set(found) & set(draws.REAL_NAMES)) / draws.REAL


def calibration(bench: Bench) -> None:
    """Of 100 runs on noise, those that select or recommend anything; and the share of planted features found."""
    print(f"{'':<28}{''.join(f'{way:>14}' for way in WAYS)}")
    for design in draws.DESIGNS:
        cells = []
        for way in WAYS:
            wrong = _mean(partial(_takes_noise, design, way), RUNS)
            found = _mean(partial(_share_found, design, way), RUNS // 5)
            cells.append(f"{wrong * 100:8.0f}; {found:.2f}")
        print(f"{design:<28}{''.join(cells)}", flush=True)


def _selects_anything(shape: str, seed: int) -> float:
    return len(draws.shaped(shape, seed, 0)) > 0


def _confirms_noise(shape: str, seed: int) -> float:
    return draws.confirms_noise(draws.shaped(shape, seed, draws.REAL))


def error_rates(bench: Bench) -> None:
    """The share of 300 runs on noise that select anything, and of 100 beside real columns that confirm any noise."""
    for shape in draws.SHAPES:
        alone = _mean(partial(_selects_anything, shape), 3 * RUNS)
        beside = _mean(partial(_confirms_noise, shape), RUNS)
        print(f"{shape:<24}{alone:8.3f}{beside:8.2f}", flush=True)


def later_rows(bench: Bench) -> None:
    """Trees on the last quarter of the rows: with the default selection from the rest, and with all the columns."""
    warnings.simplefilter("ignore")
    for name, time in (("hotel", "arrival_date"), ("fraud", "TX_DATETIME")):
        frame, target = load(bench, name)
        train, test = np.split(np.argsort(frame[time].to_numpy(), kind="stable"), [len(frame) * 3 // 4])
        seen: pd.DataFrame = frame.assign(the_target=target).iloc[train]
        corpus = fsspark.read(seen, label="the_target", table=True, time_column=time, engine="embedded")
        chosen = fsspark.select(corpus).features
        kept, every = (quality(own, target, train, test) for own in (frame[chosen], frame.drop(columns=time)))
        print(f"{name}: {kept:.3f} with {len(chosen)} columns, and {every:.3f} with all")
