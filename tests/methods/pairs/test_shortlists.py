"""Shortlists, batches and runs of steps, made tiny, against the literal definitions."""

import numpy as np
import pytest

import fsspark
from fsspark.maths import pair_kernel
from fsspark.methods import shortlists
from fsspark.methods.pairs import term_strength, unlabelled
from fsspark.methods.redundancy import least_squares
from tests import oracles
from tests.methods.pairs.test_pairs import assert_same
from tests.support import corpus_of, random_corpus

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")


@pytest.fixture(autouse=True, params=["compiled", "plain"])
def tiny(request, monkeypatch):
    monkeypatch.setattr(shortlists, "SMALLEST", 3)
    monkeypatch.setattr(shortlists, "GROWTH", 2)
    monkeypatch.setattr(shortlists, "FIRST_SIZES", dict.fromkeys(shortlists.FIRST_SIZES, 1))
    monkeypatch.setattr(unlabelled, "QUICK_ALONE", 0)
    monkeypatch.setattr(least_squares, "LEADERS", 4)
    monkeypatch.setattr(least_squares, "NEEDED", 2)
    monkeypatch.setattr(least_squares, "CHECKED_AT_ONCE", 2)
    if request.param == "plain":
        monkeypatch.setattr(pair_kernel, "_kernel", None)


def straining(seed):
    """With ties, terms that never meet, terms in nearly every document, and a tail of rare ones, some of them twins."""
    random = np.random.default_rng(seed)
    rows = random_corpus(seed, documents=150, terms=8, multi_label=seed % 2)
    words = [[name for name in labels if random.random() < 0.8] for labels, _ in rows]
    for term in range(60):
        holders = random.choice(150, 148 if term < 2 else 2 + (term < 8), replace=False)
        for at in holders:
            words[at] += [f"r{term:02}", *[f"a{term}"] * (term % 10 == 9)]
    return [(labels, " ".join([text, *more])) for (labels, text), more in zip(rows, words, strict=True)]


@pytest.mark.parametrize("seed", range(4))
def test_mst_and_pil(seed):
    rows = straining(seed)
    k = 3 + 2 * seed
    terms, counts, *_ = oracles.dense(rows)
    edges = oracles.pair_weights(counts > 0, "mi")
    corpus = corpus_of(rows, 1)
    heaviest = {at: max(weight for pair, weight in edges.items() if at in pair) for at in range(len(terms))}
    found = fsspark.select(corpus, "mst", k)
    assert_same(found, terms, {at: heaviest[at] for at in oracles.best(heaviest)[:k]})
    assert found.details["weighed"] < len(terms) or seed > 0
    steered = fsspark.select(corpus, "mst", k, include=["r20"])
    assert steered.features[0] == "r20"
    assert steered.scores[0] == pytest.approx(heaviest[terms.index("r20")])
    over = fsspark.select(corpus, "mst", threshold=0.11)
    assert set(over.features) == {terms[at] for at, weight in heaviest.items() if weight > 0.11}
    sums = oracles.pil_selection(edges, len(terms), k)
    assert_same(fsspark.select(corpus, "pil", k), terms, {at: sums[at] for at in oracles.best(sums)})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", ["mrmr", "jmi", "cmim", "least-squares"])
def test_greedy_methods(method, seed):
    rows = straining(seed)
    k = 3 + 2 * seed
    terms, counts, _, members = oracles.dense(rows)
    first = [terms.index("r20")] * (seed > 1)
    if method == "least-squares":
        expected = oracles.least_squares(counts > 0, members, k, first=first)
    else:
        expected = oracles.informative(method, counts > 0, members, k, first)
    assert_same(fsspark.select(corpus_of(rows, 1), method, k, include=["r20"] * len(first)), terms, expected)


@pytest.mark.parametrize("method", ["mrmr", "jmi", "cmim"])
def test_a_shortlist_leaves_out_what_cannot_matter(method):
    assert fsspark.select(corpus_of(straining(1), 1), method, 2).details["weighed"] < 30


def test_pil_spares_what_is_included(monkeypatch):
    batched = fsspark.select(corpus_of(straining(1), 1), "pil", 5, include=["r20"])
    monkeypatch.setattr(unlabelled, "WORTH_A_ROUND", 0)
    monkeypatch.setattr(pair_kernel, "_kernel", None)
    assert batched == fsspark.select(corpus_of(straining(1), 1), "pil", 5, include=["r20"])
    assert batched.features[0] == "r20"


@pytest.mark.parametrize("spare", [0, 4])
def test_term_strength_where_a_task_has_let_related_pairs_go(monkeypatch, spare):
    monkeypatch.setattr(term_strength, "SPARE", spare)
    rows = straining(2)[:50]
    terms, counts, *_ = oracles.dense(rows)
    values = dict(enumerate(oracles.term_strength(counts)))
    found = fsspark.select(corpus_of(rows, 1), "term-strength")
    assert_same(found, terms, {at: values[at] for at in oracles.best(values)})
