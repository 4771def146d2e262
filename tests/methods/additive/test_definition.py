"""`auto` on tables against its literal definition, and the meaning of its scores and verdicts."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csc_matrix
from scipy.sparse import random as random_sparse
from scipy.stats import entropy

import fsspark
from fsspark.maths import sums
from fsspark.methods.additive import inputs, overlaps
from scripts.benchmarks import draws
from tests.methods.additive import oracle
from tests.support import in_partitions, passes_under_the_sanitizers, read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
WORDS = ("good", "plain")


def table_of(seed, target, weighted=False, rows=900):
    """A slope, a curve with gaps, a threshold, a category, a pair, a word, and noise."""
    random = np.random.default_rng(seed)
    slope, curve, edge, noise, error = random.normal(size=(5, rows))
    plan = random.integers(4, size=rows)
    stars = random.integers(5, size=rows)
    held = random.random((rows, 2)) < 0.3
    latent = 1.5 * slope + 1.5 * np.cos(2 * curve) + 3 * (edge > 1.3) + np.array([0, 1.5, -1, 0.5])[plan]
    latent += 1.2 * np.sign(slope) * (stars % 2 - 0.4) + 1.5 * held[:, 0] + error
    labels = {"number": latent, "two": np.where(latent > 1, "yes", "no")}
    labels["three"] = np.array(["low", "mid", "high"])[np.digitize(latent, [-0.5, 1.5])]
    frame = pd.DataFrame({"slope": slope, "curve": np.where(random.random(rows) < 0.1, np.nan, curve), "edge": edge})
    frame = frame.assign(plan=[f"p{at}" for at in plan], stars=stars, noise=noise, label=labels[target])
    frame["note"] = [" ".join(np.compress(own, WORDS)) for own in held]
    return frame.assign(w=random.uniform(1, 3, rows)) if weighted else frame


def reading(frame):
    return {"table": True, "text": "note"} | ({"weight_column": "w"} if "w" in frame else {})


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("seed", "target"), [(0, "two"), (1, "three"), (2, "number")])
def test_the_literal_definition_gives_the_same(seed, target, weighted):
    frame = table_of(seed, target, weighted)
    columns = {name: oracle.Column(frame[name]) for name in ("slope", "curve", "edge", "plan", "stars", "noise")}
    columns |= {f"note:{word}": oracle.Column(frame["note"].str.contains(word), is_word=True) for word in WORDS}
    expected = oracle.forward(columns, frame["label"], frame["w"].to_numpy() if weighted else np.ones(len(frame)))
    found = fsspark.select(read(frame, **reading(frame)), k=len(expected))
    assert len(expected) >= 5
    assert found.features == list(expected)
    assert found.scores == pytest.approx(list(expected.values()), rel=2e-3)


@pytest.mark.parametrize("engine", ["embedded", pytest.param("spark", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("target", "memory"), [("three", 512), ("three", 0.01), ("number", 0.01)])
def test_any_engine_and_partitioning_gives_the_same(request, engine, target, memory):
    frame = table_of(0, target, weighted=True, rows=400)
    spark = request.getfixturevalue("spark") if engine == "spark" else None
    corpus = in_partitions(pa.table(frame[::-1].reset_index(drop=True)), 3, spark, memory=memory, **reading(frame))
    assert fsspark.select(corpus, k=3) == fsspark.select(read(frame, **reading(frame)), k=3)


@pytest.mark.parametrize("design", [{}, {"group_column": "unit"}, {"time_column": "unit"}])
def test_inputs_that_are_judged_one_by_one_give_the_same(monkeypatch, design):
    frame = table_of(1, "three").assign(unit=np.arange(900) // 9)
    frame = frame.assign(
        is_up=frame.slope > 0, is_first=frame.plan == "p1", note=frame.note.str.replace("good", "a1 b2")
    )
    together = fsspark.select(read(frame, **reading(frame), **design), k=5)
    monkeypatch.setattr(inputs, "STRIPE_CELLS", 1)
    monkeypatch.setattr(overlaps, "EFFECTS_AT_ONCE", 1)
    apart = fsspark.select(read(frame, **reading(frame), **design), k=5)
    assert apart.features == together.features
    assert apart.scores == pytest.approx(together.scores)
    for found in (together, apart):
        repeats = found.tables["columns"].to_pandas().set_index("feature").repeats
        assert repeats.dropna().to_dict() == {"is_up": "slope", "is_first": "plan"}


def test_the_scores_add_up_to_what_the_true_model_gains():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(20_000, 6)), columns=[*"abcdef"])
    chances = 1 / (1 + np.exp(-frame.a - frame.b**2 / 2 - (frame.c > 0)))
    frame["label"] = random.random(len(frame)) < chances
    truth = entropy([chances.mean(), 1 - chances.mean()], base=2) - entropy([chances, 1 - chances], base=2).mean()
    found = fsspark.select(read(frame, table=True), k=6)
    assert sum(found.scores) == pytest.approx(truth, rel=0.07)
    assert found.scores[3:] == [0, 0, 0]


def test_each_column_gets_its_verdict():
    strong, other, slight, noise, blur, error = np.random.default_rng(0).normal(size=(6, 20_000))
    columns = {"strong": strong, "twin": strong + blur / 5, "other": other, "slight": slight, "noise": noise}
    frame = pd.DataFrame(columns).assign(constant=1, label=2 * strong + other + slight / 10 + error)
    found = fsspark.select(read(frame, table=True))
    columns = found.tables["columns"].to_pandas().set_index("feature")
    assert columns.verdict.dropna().to_dict() == {
        "strong": "confirmed",
        "other": "confirmed",
        "twin": "redundant",
        "slight": "minor",
        "noise": "no signal",
    }
    assert columns.repeats.dropna().to_dict() == {"twin": "strong"}
    assert columns.alone["twin"] == pytest.approx(4 / 1.04 / 6.01, abs=0.02)
    assert found.to_pandas().verdict.tolist() == ["confirmed", "confirmed"]
    assert fsspark.select(read(frame, table=True), k=5).details["verdicts"]["noise"] == "tentative"


@pytest.mark.parametrize("real", [0, draws.REAL])
def test_noise_is_seldom_selected_or_confirmed(real):
    shapes = [shape for shape in draws.SHAPES if shape != "200 x 300"]
    found = [draws.shaped(shape, seed, real) for shape in shapes for seed in range(6)]
    assert sum(map(draws.confirms_noise if real else bool, found)) <= (2 if real else 1)


def test_the_kernel_sums_as_numpy_does(monkeypatch):
    random = np.random.default_rng(0)
    codes = random.integers(5, size=(7, 300), dtype=np.uint16)
    values = random.integers(-9, 9, size=(200, 2)) * 1.0
    firsts = random.integers(3, size=200) * 35
    arguments = (codes, 50, np.arange(8) * 5, np.arange(35, dtype=np.int32), firsts, values, 105)
    design = (random_sparse(200, 30, 0.2, "csr", random_state=0) * 16).rint()
    assert sums._kernel is not None
    compiled = [sums.sum_by_cell(*arguments), sums.gram(design, values[:, 0].copy())]
    with pytest.raises(ValueError, match="do not fit"):
        sums.sum_by_cell(*arguments[:-1], 104)
    monkeypatch.setattr(sums, "_kernel", None)
    assert np.array_equal(compiled[0], sums.sum_by_cell(*arguments))
    assert np.array_equal(compiled[1], sums.gram(design, values[:, 0]))


def test_the_sums_by_word_are_those_of_the_dense_matrix(monkeypatch):
    random = np.random.default_rng(0)
    holds = random.random((300, 9)) < np.linspace(0, 1, 9)
    values = random.integers(-9, 9, size=(200, 2)) * 1.0
    groups = random.integers(256, size=200)
    cells = np.stack([~holds, holds], axis=2)[50:250]
    expected = np.einsum("rg,rwc,rv->gwcv", np.eye(256)[groups], cells, values)
    for kernel in (sums._kernel, None):
        monkeypatch.setattr(sums, "_kernel", kernel)
        for words in (slice(0, 4), slice(4, 9)):
            found = sums.sum_by_word(csc_matrix(holds), words, 50, groups, values, 256)
            assert np.array_equal(found, expected[:, words])
        assert not sums.sum_by_word(csc_matrix(holds), words, 300, groups[:0], values[:0], 256).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "test", [test_the_kernel_sums_as_numpy_does, test_the_sums_by_word_are_those_of_the_dense_matrix]
)
def test_under_the_sanitizers(tmp_path, test):
    assert passes_under_the_sanitizers("maths/_sums", "fsspark.maths.sums", f"{__file__}::{test.__name__}", tmp_path)
