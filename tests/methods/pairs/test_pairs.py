"""Methods on pairs. A budget of a few kB makes many blocks, and rules out sharing the matrix."""

import random

import numpy as np
import pytest

import fsspark
from fsspark.methods.pairs import cooccurrence as pairs
from tests import oracles
from tests.support import corpus_in_files, corpus_of, random_corpus, random_table, read, rows_of, write_csv

TINY = 0.008


@pytest.fixture(params=["driver", "broadcast", "sharded"])
def way(request, tmp_path, monkeypatch):
    """Opens rows as a corpus whose co-occurrence rows are made in one of the three ways."""
    if request.param == "broadcast":
        monkeypatch.setattr(pairs, "PRODUCTS_A_SECOND", 0)
    if request.param == "sharded":
        return lambda rows: corpus_of(random.Random(0).sample(rows, len(rows)), 3, memory=TINY)
    return lambda rows: corpus_in_files(tmp_path, rows)


def assert_same(selection, names, expected):
    assert selection.features == [names[at] for at in expected]
    assert selection.scores == pytest.approx(list(expected.values()), abs=1e-9)


def test_the_tree_of_the_eight_documents(cli, tmp_path):
    texts = ["goal goal team", "goal team", "goal", "team", "bank loan", "bank", "bank team", "bank loan"]
    done = cli("select", write_csv(tmp_path / "in.csv", [(text,) for text in texts], ("text",)), "-m", "mst", "--tree")
    edges = {(row["source"], row["target"]): row["weight"] for row in rows_of(done.folder / "edges.parquet", "source")}
    assert edges == pytest.approx(
        {("bank", "goal"): 0.5488, ("bank", "loan"): 0.3113, ("loan", "team"): 0.3113}, abs=1e-4
    )
    assert fsspark.load(done.folder).selection.partners == ["goal", "bank", "bank", "loan"]
    assert "6 pairs" in done.err


@pytest.mark.parametrize("weight", ["mi", "pmi"])
def test_mst_and_pil(way, weight):
    rows = random_corpus(1)
    terms, counts, *_ = oracles.dense(rows)
    edges = oracles.pair_weights(counts > 0, weight)
    corpus = way([([], text) for _, text in rows])
    found = fsspark.select(corpus, "mst", 7, weight=weight, tree=True)
    assert set(found.features) == {terms[at] for at in oracles.mst_selection(edges, len(terms), 7)}
    tree = [(row["source"], row["target"]) for row in found.tables["edges"].to_pylist()]
    assert tree == [(terms[i], terms[j]) for i, j in oracles.kruskal(edges, len(terms))]
    sums = oracles.pil_selection(edges, len(terms), 7)
    assert_same(fsspark.select(corpus, "pil", 7, weight=weight), terms, {at: sums[at] for at in oracles.best(sums)})


@pytest.mark.parametrize(
    ("seed", "memory", "options"), [(0, 512, {}), (1, 0.015, {"related": 3}), (2, 0.015, {"similarity": 0.6})]
)
def test_term_strength(seed, memory, options):
    rows = random_corpus(seed, documents=30)
    rows = [([], text) for _, text in rows + rows[:4]] + [([], "")]
    terms, counts, *_ = oracles.dense(rows)
    values = dict(enumerate(oracles.term_strength(counts, **options)))
    found = fsspark.select(corpus_of(rows, 1 + seed), "term-strength", memory=memory, **options)
    assert_same(found, terms, {at: values[at] for at in oracles.best(values)})


def test_term_strength_needs_a_positive_threshold(refused, eight):
    assert "--related 10 needs 40 pairs" in refused("select", eight, "-m", "term-strength")


@pytest.mark.parametrize(("method", "seed"), [("mrmr", 0), ("jmi", 1), ("cmim", 2)])
def test_informative_criteria(way, method, seed):
    rows = random_corpus(seed, multi_label=seed > 0)
    terms, counts, _, members = oracles.dense(rows)
    assert_same(fsspark.select(way(rows), method, 7), terms, oracles.informative(method, counts > 0, members, 7))


def test_least_squares(way):
    rows = random_corpus(4, multi_label=True)
    terms, counts, _, members = oracles.dense(rows)
    assert_same(fsspark.select(way(rows), "least-squares"), terms, oracles.least_squares(counts > 0, members, 99))


def test_least_squares_with_a_factor_past_the_budget_and_its_variants(tmp_path):
    rows = random_corpus(5, documents=60, terms=40, multi_label=True)
    terms, counts, _, members = oracles.dense(rows)
    corpus = corpus_in_files(tmp_path, rows)
    held = 8 * len(terms) * 8.5 / 2**20  # room for eight rows of the factor
    found = fsspark.select(corpus, "least-squares", 10, memory=held, candidates=len(terms))
    assert_same(found, terms, oracles.least_squares(counts > 0, members, 10))
    sublinear = np.where(counts > 0, 1 + np.floor(np.log2(np.maximum(counts, 1))), 0)
    found = fsspark.select(corpus, "least-squares", 10, term_frequency=True, balance=0.5, ridge=3)
    assert_same(found, terms, oracles.least_squares(sublinear, members, 10, 3, 0.5))


@pytest.mark.parametrize("memory", [512, TINY])
def test_table_columns(tmp_path, memory):
    header, rows = random_table(3)  # it has no suspected leak, which the others would not be weighed against
    corpus = read(write_csv(tmp_path / "in.csv", rows, header), table=True, memory=memory)
    cells = np.array(rows)
    edges = oracles.pair_weights(cells[:, :-1], "mi")
    members = cells[:, [-1]] == np.unique(cells[:, -1])
    assert set(fsspark.select(corpus, "mst", 3).features) == {header[at] for at in oracles.mst_selection(edges, 6, 3)}
    sums = oracles.pil_selection(edges, 6, 3)
    assert_same(fsspark.select(corpus, "pil", 3), header, {at: sums[at] for at in oracles.best(sums)})
    for method in ("mrmr", "jmi", "cmim"):
        assert_same(fsspark.select(corpus, method, 4), header, oracles.informative(method, cells[:, :-1], members, 4))


def test_a_shortlist_and_a_sample_are_only_by_request_and_are_recorded(cli, tmp_path):
    path = write_csv(tmp_path / "in.csv", [(text,) for _, text in random_corpus(0, documents=400)], ("text",))
    manifest = cli("select", path, "-m", "mst", "--candidates", 5, "--sample", 0.5).manifest
    assert manifest["options"]["candidates"] == 5
    assert manifest["options"]["sample"] == 0.5
    assert manifest["selected"] == 5
    assert 150 < manifest["documents"] < 250


def test_rows_are_fetched_in_batches(spark, tmp_path, jobs, monkeypatch):
    monkeypatch.setattr(pairs, "PRODUCTS_A_SECOND", 0)
    corpus = corpus_in_files(tmp_path, random_corpus(0, documents=150, terms=400), spark)
    for method, options, most in (
        ("mst", {}, 8),
        ("mst", {"tree": True}, 8 + 9),
        ("pil", {}, 9),
        ("least-squares", {}, 25),
    ):
        before = jobs()
        assert len(fsspark.select(corpus, method, 100, **options)) == 100
        assert jobs() - before <= most, method
