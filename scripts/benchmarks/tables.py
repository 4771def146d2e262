"""Selection on tables: its quality beside its peers', and its speed."""

import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import entropy
from sklearn import ensemble
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

import fsspark
from benchmarks.harness import Bench, Timed, apart, command, timed

TABLES = {
    "telco": ("business/telco.csv", "Churn"),
    "bank": ("business/bank.csv", "y"),
    "adult": ("business/adult_train.csv", "target"),
    "ames": ("business/ames.csv", "SalePrice"),
    "madelon": ("tables/madelon_train.csv", "class"),
    "splice": ("tables/splice.csv", "class"),
}
PLAIN = TABLES | {
    "crashes": ("business/crashes.csv", "dead"),
    "fraud": ("business/fraud.parquet", "TX_FRAUD"),
    **{name: (f"plain/{name}.parquet", "label") for name in ("cells", "coil", "glioma", "hotel", "spambase")},
}
LEAKS = ["injSeverity", "TX_FRAUD_SCENARIO"]
SIZES = (5, 10, 20)
COPY = " x 3"


def load(bench: Bench, name: str) -> tuple[pd.DataFrame, pd.Series]:
    path, target = PLAIN[name]
    as_text = partial(pd.read_csv, sep=";" if name == "bank" else ",", skipinitialspace=True)
    frame = (pd.read_parquet if path.endswith(".parquet") else as_text)(bench.data / path)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), "int64"))
    return frame.drop(columns=[target, *LEAKS], errors="ignore"), frame[target]


def with_junk(frame: pd.DataFrame) -> pd.DataFrame:
    """A rescaled copy of each number, random words with 60 and N/3 values, a constant, and ten columns of noise."""
    random = np.random.default_rng(0)
    n = len(frame)
    junk = {f"{name}{COPY}": frame[name] * 3 for name in frame.select_dtypes("number")}
    junk |= {f"junk words {count}": [f"w{at}" for at in random.integers(count, size=n)] for count in (60, n // 3)}
    junk |= {"junk constant": np.ones(n)} | {f"junk noise {at}": random.normal(size=n) for at in range(10)}
    return pd.concat([frame, pd.DataFrame(junk, index=frame.index)], axis=1)


def is_numeric(target: pd.Series) -> bool:
    return bool(target.nunique() > 20)


def encoded(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[bool]]:
    """Numbers, with the median for a missing one, and a code for each category."""
    words = [kind.kind == "O" for kind in frame.dtypes]
    columns = {
        n: pd.factorize(c, True)[0] + 1 if w else c.fillna(c.median())
        for (n, c), w in zip(frame.items(), words, strict=True)
    }
    return pd.DataFrame(columns, index=frame.index).fillna(0), words


def by_auto(frame: pd.DataFrame, target: pd.Series, k: int | str = max(SIZES)) -> list[str]:
    corpus = fsspark.read(frame.assign(the_target=target), label="the_target", table=True, engine="embedded")
    return fsspark.select(corpus, k=k).features


def by_mutual_information(frame: pd.DataFrame, target: pd.Series) -> list[str]:
    x, words = encoded(frame)
    words = [
        word and (not is_numeric(target) or x[name].nunique() < len(x)) for name, word in zip(x, words, strict=True)
    ]
    score = mutual_info_regression if is_numeric(target) else mutual_info_classif
    return list(
        x.columns[np.argsort(-score(x, target, discrete_features=np.array(words), random_state=0), kind="stable")]
    )


def by_forest(frame: pd.DataFrame, target: pd.Series) -> list[str]:
    forest = (ensemble.RandomForestRegressor if is_numeric(target) else ensemble.RandomForestClassifier)(
        n_jobs=2, random_state=0, max_samples=min(len(frame), 20_000)
    )
    return list(frame.columns[np.argsort(-forest.fit(encoded(frame)[0], target).feature_importances_, kind="stable")])


def by_lightgbm(frame: pd.DataFrame, target: pd.Series) -> list[str]:
    import lightgbm

    x, words = encoded(frame)
    few = [at for at, word in enumerate(words) if word and x.iloc[:, at].max() < 250]
    kind = lightgbm.LGBMRegressor if is_numeric(target) else lightgbm.LGBMClassifier
    trees = 100 if target.nunique() < 5 or is_numeric(target) else 20
    model = kind(n_estimators=trees, importance_type="gain", min_child_samples=_leaf(target), reg_lambda=1, verbose=-1)
    model.fit(x.to_numpy(float), target, categorical_feature=few)
    return list(frame.columns[np.argsort(-model.feature_importances_, kind="stable")])


def _leaf(target: pd.Series) -> int:
    return 20 if len(target) > 200 else 5


def by_mrmr(frame: pd.DataFrame, target: pd.Series) -> list[str]:
    from mrmr import mrmr_classif, mrmr_regression

    select = mrmr_regression if is_numeric(target) else mrmr_classif
    return list(select(encoded(frame)[0], target, K=10, n_jobs=1, show_progress=False))


SELECTORS: dict[str, Callable[[pd.DataFrame, pd.Series], list[str]]] = {
    "auto": by_auto,
    "mutual information": by_mutual_information,
    "random forest": by_forest,
    "mrmr-selection": by_mrmr,
}


def folds_of(frame: pd.DataFrame, target: pd.Series) -> Iterator[tuple[Any, Any]]:
    """Three folds. With few rows, one shuffle says mostly how it fell, so there are ten."""
    for seed in range(10 if len(frame) < 200 else 1):
        kind = KFold if is_numeric(target) else StratifiedKFold
        yield from kind(3, shuffle=True, random_state=seed).split(frame, target)


def quality(frame: pd.DataFrame, target: pd.Series, train: Any, test: Any) -> float:
    """AUC or R² of boosted trees."""
    x, words = encoded(frame)
    settings = {
        "categorical_features": [word and x[name].max() < 250 for name, word in zip(x, words, strict=True)],
        "random_state": 0,
        "l2_regularization": 1.0,
        "min_samples_leaf": _leaf(target),
        "max_iter": 100 if target.nunique() < 5 or is_numeric(target) else 20,
    }
    kind = ensemble.HistGradientBoostingRegressor if is_numeric(target) else ensemble.HistGradientBoostingClassifier
    model = kind(**settings).fit(x.iloc[train], target.iloc[train])
    if is_numeric(target):
        return float(r2_score(target.iloc[test], model.predict(x.iloc[test])))
    chances = model.predict_proba(x.iloc[test])
    return float(
        roc_auc_score(target.iloc[test], chances if chances.shape[1] > 2 else chances[:, 1], multi_class="ovr")
    )


def junk_in(names: list[str]) -> int:
    return (
        sum(name.startswith("junk") for name in names) + len(names) - len({name.removesuffix(COPY) for name in names})
    )


def tables(bench: Bench) -> None:
    """AUC or R² of boosted trees on 5 and on 10 columns, selected inside each of three folds, with junk planted."""
    warnings.simplefilter("ignore")
    rows = []
    for name in TABLES:
        frame, target = load(bench, name)
        frame = with_junk(frame)
        for train, test in folds_of(frame, target):
            for selector, select in SELECTORS.items():
                chosen = select(frame.iloc[train], target.iloc[train])
                values = {f"{k} columns": quality(frame[chosen[:k]], target, train, test) for k in SIZES[:2]}
                rows.append({"table": name, "selector": selector, **values, "junk in 5": junk_in(chosen[:5])})
    _show(rows)


def plain_tables(bench: Bench) -> None:
    """The same on 5, 10 and 20 columns of tables with no junk; and what -k auto loses against all the columns."""
    warnings.simplefilter("ignore")
    rows = []
    losses = []
    for name in PLAIN:
        frame, target = load(bench, name)
        for train, test in folds_of(frame, target):
            seen = frame.iloc[train], target.iloc[train]
            score = cache(lambda names: quality(frame[sorted(names)], target, train, test))  # noqa: B023
            for selector, select in {"auto": by_auto, "random forest": by_forest, "LightGBM": by_lightgbm}.items():
                chosen = select(*seen)
                rows.append(
                    {"table": name, "selector": selector}
                    | {f"{k} columns": score(frozenset(chosen[:k])) for k in SIZES}
                )
            kept = frozenset(by_auto(*seen, "auto"))
            losses.append(
                {"table": name, "selector": "-k auto", "kept": len(kept), "loss": score(frozenset(frame)) - score(kept)}
            )
    _show(rows)
    _show(losses)


def held_out_bits(frame: pd.DataFrame, target: pd.Series) -> float:
    """Return the bits for each row that slow, shallow boosted trees gain on unseen rows, over three folds."""
    x, words = encoded(frame)
    model = ensemble.HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=500,
        max_leaf_nodes=16,
        l2_regularization=10,
        early_stopping=True,
        categorical_features=[word and x[name].max() < 250 for name, word in zip(x, words, strict=True)],
        random_state=0,
    )
    chances = cross_val_predict(model, x, target, cv=list(folds_of(frame, target)), method="predict_proba")
    return float(entropy(target.value_counts(), base=2) - log_loss(target, chances) / np.log(2))


def true_scores(bench: Bench) -> None:
    """The sum of the default's scores, against the bits that trees gain from its selection on held-out rows."""
    warnings.simplefilter("ignore")
    for name in PLAIN:
        frame, target = load(bench, name)
        if len(frame) >= 2000 and not is_numeric(target):
            corpus = fsspark.read(frame.assign(the_target=target), label="the_target", table=True, engine="embedded")
            selection = fsspark.select(corpus)
            claimed = sum(selection.scores)
            gained = held_out_bits(frame[selection.features], target)
            print(f"{name:<10}{len(selection):>4} columns {claimed:8.4f} {gained:8.4f} bits {claimed / gained:6.2f}x")


def _show(rows: list[dict[str, Any]]) -> None:
    results = pd.DataFrame(rows)
    for column in results.columns[2:]:
        means = results.pivot_table(column, "selector", "table", sort=False)
        means["mean"] = means.mean(axis=1)
        print(f"\n{column}\n{means.round(4).to_string()}")


def write_floats(rows: int, columns: int, path: Path) -> None:
    random = np.random.default_rng(0)
    label = random.integers(2, size=rows)
    parts = range(0, rows, 1_000_000)
    schema = pa.schema({f"c{at}": pa.float64() for at in range(columns)} | {"label": pa.int64()})
    with pq.ParquetWriter(path, schema) as writer:
        for some in (label[start : start + parts.step] for start in parts):
            writer.write_table(
                pa.table(
                    [*(random.normal(size=len(some)) + some * (at % 10 == 0) for at in range(columns)), some], schema
                )
            )


def floats(bench: Bench, rows: int, columns: int) -> Path:
    return bench.made(f"floats-{rows}x{columns}.parquet", partial(apart, write_floats, rows, columns))


MUTUAL_INFORMATION = """
import sys, pandas
from sklearn.feature_selection import mutual_info_classif
frame = pandas.read_parquet(sys.argv[1])
mutual_info_classif(frame.drop(columns="label"), frame["label"], n_jobs=2)
"""


LIGHTGBM = """
import sys, lightgbm, pandas
frame = pandas.read_parquet(sys.argv[1])
model = lightgbm.LGBMClassifier(n_estimators=100, importance_type="gain", n_jobs=2, verbose=-1)
model.fit(frame.drop(columns="label"), frame["label"]).feature_importances_
"""


def table_speed(bench: Bench) -> None:
    """Distinct floats in Parquet, as whole processes on both cores, against LightGBM and mutual_info_classif."""
    for shape in ((500_000, 40), (2000, 10_000)):
        path = floats(bench, *shape)
        ours = {
            f"{name} {shape}": partial(command, "select", path, "--table", "-m", name, "-k", 20, "-o", bench.scratch())
            for name in ("ig", "auto")
        }
        bench.race(
            {
                **ours,
                "LightGBM": partial(subprocess.run, [sys.executable, "-c", LIGHTGBM, path], check=True),
                "scikit-learn": partial(subprocess.run, [sys.executable, "-c", MUTUAL_INFORMATION, path], check=True),
            }
        )


def table_growth(bench: Bench) -> None:
    """Ten times the rows, and ten times the columns, as whole embedded processes."""
    paths = {str(shape): floats(bench, *shape) for shape in ((200_000, 20), (2_000_000, 20), (200_000, 200))}
    bench.race(
        {
            name: partial(command, "select", path, "--table", "-m", "ig", "-o", bench.scratch())
            for name, path in paths.items()
        }
    )


def planted(rows: int, columns: int, seed: int) -> tuple[Any, Any]:
    x = np.random.default_rng(seed).normal(size=(rows, columns))
    return x, (x[:, 0] * x[:, 1] > 0) * 1


def peer_relieff(x: Any, y: Any) -> Any:
    from skrebate import ReliefF

    return ReliefF(n_neighbors=10, n_jobs=2).fit(x, y).feature_importances_


def peer_boruta(x: Any, y: Any) -> Any:
    from boruta import BorutaPy

    forest = ensemble.RandomForestClassifier(100, max_depth=7, n_jobs=2)
    return np.flatnonzero(BorutaPy(forest, n_estimators=100, random_state=0).fit(x, y).support_)


def ours(method: str, x: Any, y: Any) -> list[str]:
    frame = pd.DataFrame(x).rename(columns=str).assign(label=y)
    return fsspark.select(fsspark.read(frame, table=True, engine="embedded"), method).features[:3]


def on_planted(select: Callable[[Any, Any], Any], shape: tuple[int, int], tables: int) -> Timed:
    """A tiny table goes first, so that imports are not timed."""
    select(*planted(200, 2, 0))
    return timed(lambda: [select(*planted(*shape, seed)) for seed in range(tables)])


def model_based(bench: Bench) -> None:
    """relieff against skrebate at 2,000 x 100, and boruta against BorutaPy with the same forest at 1,000 x 20.

    Boruta gets five tables, since the number of its rounds is a matter of luck.
    """
    for method, peer, work in (("relieff", peer_relieff, ((2000, 100), 1)), ("boruta", peer_boruta, ((1000, 20), 5))):
        selectors = {method: partial(ours, method), "peer": peer}
        found = bench.race({name: partial(apart, on_planted, select, *work) for name, select in selectors.items()})
        print(f"{method} puts first {found[method].result}")


FAST_RELIEFF = """
import sys, pandas, fast_select
frame = pandas.read_parquet(sys.argv[1])
fast_select.ReliefF(20, n_neighbors=10, backend="cpu").fit(frame.drop(columns="label").to_numpy(), frame["label"])
"""


def relieff(bench: Bench) -> None:
    """5,000 x 100 against fast-select, as whole processes."""
    path = floats(bench, 5000, 100)
    ours = partial(command, "select", path, "--table", "-m", "relieff", "-k", 20, "-o", bench.scratch())
    bench.race(
        {
            "relieff": ours,
            "fast-select": partial(subprocess.run, [sys.executable, "-c", FAST_RELIEFF, path], check=True),
        }
    )
