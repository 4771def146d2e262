import random

import numpy as np
import pyarrow.parquet as pq
import pytest
from chispa import assert_approx_df_equality
from scipy.stats import chi2
from sklearn.feature_extraction.text import CountVectorizer

import fsspark
from fsspark.methods.registry import METHODS
from tests import oracles
from tests.support import corpus_in_files, corpus_of, random_corpus, read, rows_of


def test_the_eight_documents(spark, eight):
    rows = [
        ("bank", 4, 8.0, 1.0, 1.0),
        ("goal", 3, 4.8, 0.5488, 1.0),
        ("loan", 2, 2.6667, 0.3113, 1.0),
        ("team", 4, 2.0, 0.1887, 0.585),
    ]
    rows += [(term, df, 0.0, 0.0, 0.0) for term, df in (("rain", 2), ("the", 8), ("win", 2))]
    expected = spark.createDataFrame(rows, ["feature", "df", "chi2", "ig", "pmi_max"])
    found = fsspark.score(fsspark.count(fsspark.read(spark, str(eight))))
    assert_approx_df_equality(found.select(expected.columns), expected, 1e-4, ignore_row_order=True)
    assert set(found.where("feature = 'the'").first()[2:]) == {0}


@pytest.fixture(scope="module", params=[False, True], ids=["one label", "several labels"])
def case(request, tmp_path_factory):
    rows = random_corpus(3, multi_label=request.param)
    terms, counts, _, members = oracles.dense(rows)
    expected = {term: oracles.scores(counts[:, at] > 0, members) for at, term in enumerate(terms)}
    return rows, fsspark.count(corpus_in_files(tmp_path_factory.mktemp("case"), rows)), expected


def test_every_score_equals_the_oracles(case):
    _, counts, expected = case
    found = {row.pop("feature"): row for row in fsspark.score(counts).to_dict("records")}
    assert found == {term: pytest.approx(row, rel=1e-9, abs=1e-9) for term, row in expected.items()}


@pytest.mark.parametrize(
    "method", [name for name, own in METHODS.items() if not own.documents and "terms" in own.kinds]
)
def test_every_ranking(case, method):
    rows, counts, expected = case
    if method.endswith("round-robin"):
        wanted = oracles.round_robin(rows, method.partition("-")[0])
    else:
        values = {term: row[method.replace("-", "_")] for term, row in expected.items()}
        wanted = {term: values[term] for term in oracles.best(values)}
    found = fsspark.select(counts, method, percent=100)
    assert found.features == list(wanted)
    assert found.scores == pytest.approx(list(wanted.values()), abs=1e-9)


def test_cut_offs(case):
    rows, counts, expected = case
    values = {term: row["chi2"] for term, row in expected.items()}
    order = oracles.best(values)
    p = chi2.sf(sorted(values.values(), reverse=True), 2)
    assert fsspark.select(counts, "chi2", threshold=values[order[4]]).features == [
        t for t in order if values[t] > values[order[4]] + 1e-9
    ]
    assert fsspark.select(counts, "chi2", percent=20).features == order[: -(-len(order) // 5)]
    assert fsspark.select(counts, "chi2", p_value=0.2).features == order[: (p < 0.2).sum()]
    assert fsspark.select(counts, "chi2", p_value=0.9, correction="fwe").features == order[: (p < 0.9 / len(p)).sum()]
    assert fsspark.select(counts, threshold=0.05).features == [
        t for t, s in oracles.round_robin(rows, "ig").items() if s > 0.05
    ]


def test_df_limits(eight):
    counts = fsspark.count(read(eight))
    assert fsspark.select(counts, "df", min_df=3, max_df=0.5).features == ["bank", "team", "goal"]
    assert fsspark.select(counts, "df", drop_top=2, min_df=3).features == ["team", "goal"]
    with pytest.warns(fsspark.FsSparkWarning, match="only 7"):
        assert len(fsspark.select(counts, "mi-avg", k=50)) == 7


@pytest.mark.parametrize("seed", range(2))
def test_partitioning_and_order_change_nothing_and_counts_add(tmp_path, seed):
    rows = random_corpus(seed, classes=4, multi_label=True) + [([], "t01 nameless")] * 2
    whole = fsspark.count(corpus_of(rows, 1))
    shuffled = random.Random(seed).sample(rows, len(rows))
    fsspark.count(corpus_of(shuffled[:3], 4)).save(tmp_path / "part")
    added = fsspark.Counts.load(tmp_path / "part") + fsspark.count(corpus_of(shuffled[3:], 3))
    assert added.totals == whole.totals
    with pytest.warns(fsspark.FsSparkWarning, match="no label"):
        assert fsspark.score(added, min_df=1).equals(fsspark.score(whole, min_df=1))
    assert fsspark.select(added, "df") == fsspark.select(whole, "df")


def test_counts_of_different_tokenisers_do_not_add(eight):
    with pytest.raises(fsspark.InputError, match="tokeniser"):
        fsspark.count(read(eight)) + fsspark.count(read(eight, ngrams=2))


def test_strong_terms_rank_by_the_statistic(tmp_path):
    rows = [(["A"], "zz aa" if at < 1900 else "zz") for at in range(2000)] + [
        (["B"], "aa" * (at < 100)) for at in range(2000)
    ]
    found = fsspark.select(corpus_in_files(tmp_path, rows), "chi2", p_value=0.01)
    assert found.features == ["zz", "aa"]
    assert found.scores == pytest.approx([4000, 3240])


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_no_overflow(spark, ansi):
    own = spark.newSession()
    own.conf.set("spark.sql.ansi.enabled", ansi)
    frame = own.range(200_000).selectExpr("id % 2 as label", "if(id % 2 = 0, 'perfect', '') as text")
    assert fsspark.score(fsspark.read(own, frame)).select("chi2", "chi2_max").first() == pytest.approx(
        (200_000, 200_000)
    )


def test_round_robin_asks_for_more_when_categories_want_the_same_terms(tmp_path):
    everyone = [f"c{at:04}" for at in range(3000)]
    rows = [(everyone, " ".join(f"t{at:02}" for at in range(last + 1))) for last in range(40)] + [(["z"], "")] * 40
    assert fsspark.select(corpus_in_files(tmp_path, rows), "ig-round-robin", 30).features == [
        f"t{at:02}" for at in range(30)
    ]


KNOWN = {
    "reuters": (15_148, {"ig": {"lt": 0.611705, "vs": 0.446756}, "chi2_avg": {"vs": 1494.667998, "cts": 1432.798826},
                         "chi2_max": {"deflation": 7769}, "pmi_avg": {"tinker": 0.848683}}),
    "newsgroups": (55_691, {"ig": {"windows": 0.155097, "god": 0.151694}, "pmi_avg": {"maria": 0.530618},
                            "chi2_avg": {"clipper": 298.735403, "encryption": 269.511221},
                            "chi2_max": {"clipper": 5388.406874, "encryption": 4865.072190}}),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("name", KNOWN)
def test_the_public_corpora(cli, data, name):
    done = cli("select", data / name / "train.parquet", "-m", "ig")
    assert done.manifest["features"] == KNOWN[name][0]
    assert done.manifest["selected"] == 1000
    counts = fsspark.load(done.folder).counts()
    for column, expected in KNOWN[name][1].items():
        found = fsspark.select(counts, column.replace("_", "-"), len(expected))
        assert found.features == list(expected)
        assert found.scores == pytest.approx(list(expected.values()), abs=1e-6)
    table = pq.read_table(data / name / "train.parquet").to_pydict()
    labels = table.get("labels") or [[label] for label in table["label"]]
    members = np.array([[category in own for category in done.manifest["categories"]] for own in labels])
    sample = random.Random(0).sample(rows_of(done.folder / "scores.parquet"), 12)
    vectoriser = CountVectorizer(token_pattern=r"[^\W_]+", vocabulary=[row["feature"] for row in sample])
    for row, present in zip(sample, vectoriser.transform(table["text"]).T.toarray() > 0, strict=True):
        del row["feature"]
        assert row == pytest.approx(oracles.scores(present, members), rel=1e-9, abs=1e-9)
