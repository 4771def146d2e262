"""Terms beside columns, against the same table with each term spelt out as a column."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import chi2_contingency
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import fsspark
from fsspark.methods import shortlists
from fsspark.sklearn import FeatureVectorizer
from tests import oracles
from tests.support import ROOT, in_partitions, read, reviews, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
TEXTS = ["title", "review"]


def select(frame, *arguments, text=TEXTS, **options):
    return fsspark.select(read(frame, table=True, text=text), *arguments, **options)


def spelt_out(frame):
    columns = {name: frame[name].fillna("") for name in ("stars", "colour", "size")}
    for text in TEXTS:
        bags = [set(cell.split()) for cell in frame[text].fillna("")]
        columns |= {f"{text}:{term}": [term in bag for bag in bags] for term in set().union(*bags)}
    return pd.DataFrame(columns).sort_index(axis=1).apply(lambda column: pd.factorize(column, sort=True)[0])


def test_rankings_and_scores():
    frame = reviews(0)
    columns = spelt_out(frame)
    label = frame["label"].to_numpy()
    gains = {name: oracles.mi(column.to_numpy(), label) for name, column in columns.items()}
    found = select(frame, "ig", 9)
    assert dict(zip(found.features, found.scores, strict=True)) == pytest.approx(
        {n: gains[n] for n in oracles.best(gains, 9)}
    )
    assert found.features == oracles.best(gains, 9)
    tests = {name: chi2_contingency(pd.crosstab(column, label), correction=False) for name, column in columns.items()}
    assert select(frame, "chi2", 9).features == sorted(tests, key=lambda name: tests[name].pvalue)[:9]
    kept = select(frame, "chi2", p_value=0.05, correction="fwe").features
    assert set(kept) == {name for name, test in tests.items() if test.pvalue < 0.05 / len(tests)}
    scores = fsspark.score(read(frame, table=True, text=TEXTS)).set_index("feature")
    assert scores["ig"].to_dict() == pytest.approx(gains)
    assert scores["p_value"].to_dict() == pytest.approx({name: test.pvalue for name, test in tests.items()})


@pytest.mark.parametrize("memory", [512, 0.02])
@pytest.mark.parametrize("method", ["mrmr", "jmi", "cmim"])
def test_greedy_methods_equal_their_definitions(monkeypatch, method, memory):
    monkeypatch.setattr(shortlists, "SMALLEST", 1)
    monkeypatch.setattr(shortlists, "FIRST_SIZES", dict.fromkeys(shortlists.FIRST_SIZES, 0))
    frame = reviews(1, rows=150)
    columns = spelt_out(frame)
    members = pd.get_dummies(frame["label"]).to_numpy()
    expected = oracles.informative(method, columns.to_numpy(), members, 8)
    found = select(frame, method, 8, memory=memory)
    assert found.features == list(columns.columns[list(expected)])
    assert found.scores == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("method", ["mrmr", "jmi", "cmim"])
def test_chance_is_allowed_for_as_in_a_table(method):
    frame = reviews(2)
    table = fsspark.select(read(spelt_out(frame).assign(label=frame["label"]), table=True), method, 5, adjust=True)
    found = select(frame, method, 5, adjust=True)
    assert found.features == table.features
    assert found.scores == pytest.approx(table.scores)


@pytest.mark.parametrize("memory", [512, 0.02])
def test_least_squares_adds_a_columns_indicators_in_one_step(monkeypatch, memory):
    monkeypatch.setattr("fsspark.methods.redundancy.least_squares.LEADERS", 3)
    frame = reviews(3)
    columns = spelt_out(frame)
    y = pd.get_dummies(frame["label"]).to_numpy(float)

    def explained(names):
        x = np.hstack([np.ones((len(y), 1)), *(pd.get_dummies(columns[name]).to_numpy(float) for name in names)])
        return ((x @ np.linalg.lstsq(x, y, rcond=1e-9)[0]) ** 2).sum()

    expected = {}
    for _ in range(9):
        gains = {name: explained([*expected, name]) - explained(expected) for name in columns if name not in expected}
        expected |= {name: gains[name] for name in oracles.best(gains, 1)}
    found = select(frame, "least-squares", 9, ridge=0, memory=memory)
    assert found.features == list(expected)
    assert found.scores == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("k", ["auto", 6])
def test_a_word_that_repeats_a_column_is_not_chosen_after_it(seed, k):
    frame = reviews(seed, rows=1500)
    assert "review:top" in select(frame, "ig", 3).features
    selection = select(frame, k=k)
    found = [name for name, score in zip(selection.features, selection.scores, strict=True) if score > 0]
    assert found[0] == "stars"
    assert {"review:love", "review:awful", "title:great"} <= set(found)
    assert "review:top" not in found
    assert k == 6 or not [name for name in found if name.startswith("review:w")]


def test_a_column_that_repeats_a_word_is_not_chosen_beside_it():
    frame = reviews(0, rows=1500)
    frame["loved"] = frame["review"].str.contains("love")
    assert len({"loved", "review:love"} & set(select(frame).features)) == 1


def test_columns_that_tell_only_together_are_found_beside_text():
    frame = reviews(0, rows=2000)
    random = np.random.default_rng(0)
    frame["a"] = random.integers(2, size=len(frame))
    frame["b"] = frame["a"] ^ (frame["label"] == "yes") ^ (random.random(len(frame)) < 0.1)
    assert {"a", "b"} <= set(select(frame, k=4).features)


def test_shuffled_labels_select_nothing():
    frame = reviews(0)
    assert select(frame.assign(label=np.random.default_rng(0).permutation(frame["label"]))).features == []


def test_steering_names_terms_by_their_column():
    found = select(reviews(0), "mrmr", 5, include=["Review:W3", "size"], ban=["review:love", "stars"]).features
    assert found[:2] == ["review:w3", "size"]
    assert {"review:love", "stars"}.isdisjoint(found)
    assert "title:love" in select(reviews(0), "ig", percent=100, ban=["review:love"]).features


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("select -m mst", "mst does not apply to tables with text"),
        ("select -m boruta", "boruta does not apply to tables with text"),
        ("search --strategy greedy", "A search cannot take --text-column with --table"),
        ("select --text-column comment", "has no column 'comment'"),
        ("select --text-column Review", "names a column twice"),
        ("select --exclude review", "both --text-column and --exclude"),
        ("select --ban review", "Name its terms"),
        ("select --include review:unheard", "no document holds"),
    ],
)
def test_refusals(refused, tmp_path, words, message):
    reviews(0).to_csv(path := tmp_path / "in.csv", index=False)
    command, *rest = words.split()
    assert message in refused(command, path, "--table", "--text-column", "review", *rest)


def test_text_alone_an_empty_text_and_columns_that_are_all_left_out():
    frame = reviews(0)[[*TEXTS, "label"]]
    expected = select(frame, k=3).features
    assert "review:top" in expected
    assert select(frame.assign(id=range(len(frame))), k=3).features == expected
    assert select(frame.assign(more=None), k=3, text=[*TEXTS, "more"]).features == expected
    assert fsspark.select(read(frame, text=TEXTS), "ig", 1).features == ["top"]


def test_one_matrix_in_the_order_of_the_features():
    frame = reviews(0)
    selection = pickle.loads(
        pickle.dumps(select(frame, "ig", 4, include=["review:love", "colour", "title:great", "stars"]))
    )
    rows = [
        {"review": "Love love it", "colour": "green", "title": None, "stars": 5},
        {"review": "", "colour": "new", "title": "great", "stars": 1},
    ]
    assert selection.vectorise(rows).toarray().tolist() == [[2, 1, 0, 4], [0, 4, 1, 0]]
    assert selection.vectorise(pd.DataFrame(rows), "binary").toarray().tolist() == [[1, 1, 0, 4], [0, 4, 1, 0]]
    assert np.stack(selection.transform(pd.DataFrame(rows), "raw")["features"]).tolist() == [[2, 1, 0, 5], [0, 4, 1, 1]]
    assert set(selection.keep_columns(frame)) == {"review", "colour", "title", "stars"}
    assert set(selection.without("title:great").keep_columns(frame)) == {"review", "colour", "stars"}
    assert selection.first(1).vectorise(frame[["review"]]).sum() == frame["review"].str.count("love").sum()
    with pytest.raises(fsspark.InputError, match="lacks the column of text 'title'"):
        selection.vectorise(frame.drop(columns="title"))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_commands(cli, tmp_path, suffix):
    frame = reviews(0)
    path = tmp_path / f"in.{suffix}"
    {
        "csv": lambda: frame.to_csv(path, index=False),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda: frame.to_parquet(path),
    }[suffix]()
    reading = (path, "--table", "--text-column", "title", "--text-column", "review")
    folder = cli("select", *reading, "-k", 5, "--examples", 1, "--stability", 2).folder
    selection = fsspark.load(folder).selection
    assert selection == select(frame, k=5)
    accounts = {row["feature"]: (row["type"], row["status"]) for row in rows_of(folder / "columns.parquet")}
    assert accounts["review"] == ("text", "selected")
    assert accounts["stars"] == ("number", "selected")
    assert len(accounts) == 5
    assert {row["feature"] for row in rows_of(folder / "examples.parquet")} == {
        name for name in selection.features if ":" in name
    }
    vectors = pq.read_table(cli("transform", path, "--selection", folder).folder / "vectors.parquet")
    assert "label" in vectors.column_names
    assert "review" not in vectors.column_names
    assert (
        sum(map(sum, vectors["features"].combine_chunks().field("values").to_pylist()))
        == selection.vectorise(frame).sum()
    )
    assert cli("score", *reading).manifest["features"] == spelt_out(frame).shape[1]


def test_any_partitioning_and_nested_text():
    table = pa.Table.from_pandas(frame := reviews(0))
    assert fsspark.select(in_partitions(table, 7, table=True, text=TEXTS), k=6) == select(frame, k=6)
    nested = table.drop_columns("review").append_column(
        "post", [pa.StructArray.from_arrays([table["review"].chunk(0)], ["body"])]
    )
    found = select(nested, k=6, text=["title", "post.body"])
    assert found.features == [name.replace("review:", "post.body:") for name in select(frame, k=6).features]
    assert (found.vectorise(nested) != select(frame, k=6).vectorise(frame)).nnz == 0


@pytest.mark.slow
@pytest.mark.parametrize("model", ["linear", "trees", "naive-bayes"])
def test_evaluate_sees_what_the_words_add(model):
    frame = reviews(0, rows=900)
    how = {"model": model, "metric": "auc", "folds": 3}
    how |= {"classifier_option": "max_iter=15"} if model == "trees" else {}
    result = fsspark.evaluate(read(frame, table=True, text=TEXTS), ["auto"], [1, 5], **how)
    _, stars, with_words, guess = (point["auc"] for point in result.curves)
    assert stars == pytest.approx(roc_auc_score(frame["label"], frame["stars"]), abs=0.02)
    assert with_words > stars + 0.05
    assert guess == 0.5
    assert "review:love" in result.recommendation["features"]


def test_rescore_watches_the_text_too(cli, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    command = ("rescore", inbox, "--table", "--text-column", "title", "--text-column", "review", "-k", 5)
    for night in range(2):
        reviews(night).to_csv(inbox / f"{night}.csv", index=False)
        assert cli(*command).status == 0
    assert fsspark.load(tmp_path / "out").selection == select(pd.concat([reviews(0), reviews(1)]), k=5)
    leaky = reviews(2)
    leaky.assign(review=leaky["review"] + " said" + leaky["label"]).to_csv(inbox / "2.csv", index=False)
    assert "seem to have leaked" in cli(*command).manifest["stopped_by_guards"][0]


def test_the_vectoriser_gives_what_a_linear_model_wants():
    frame = reviews(0).assign(price=lambda frame: np.where(frame.index % 9, frame.index * 1e4, np.nan))
    label = frame.pop("label")
    include = ["review:love", "price", "colour"]
    vectoriser = pickle.loads(pickle.dumps(FeatureVectorizer(TEXTS, 3, include=include).fit(frame, label)))
    price = ((frame["price"] - frame["price"].mean()) / frame["price"].std(ddof=0)).fillna(0)
    length = frame["review"].str.len()
    expected = {"price": price, "price=(missing)": frame["price"].isna()}
    expected |= {f"colour={name}": frame["colour"] == name for name in ("blue", "green", "red")}
    expected |= {
        "colour=(missing)": frame["colour"].isna(),
        "review:love": frame["review"].str.contains("love") / np.sqrt(length / length[length > 0].mean()).clip(1e-9),
    }
    assert list(vectoriser.get_feature_names_out()) == list(expected)
    assert vectoriser.transform(frame[vectoriser.feature_names_in_]).toarray() == pytest.approx(
        pd.DataFrame(expected).to_numpy(float)
    )
    new = pd.DataFrame({"price": [np.inf], "colour": ["mauve"], "review": [None]})
    assert vectoriser.set_output(transform="pandas").transform(
        new.reindex(columns=vectoriser.feature_names_in_)
    ).to_numpy().tolist() == [pytest.approx([price.max(), *[0] * 6])]
    model = make_pipeline(FeatureVectorizer(TEXTS), LogisticRegression()).fit(frame, label)
    unseen = reviews(1).assign(price=0)
    assert roc_auc_score(unseen["label"], model.decision_function(unseen.drop(columns="label"))) > 0.85


def test_the_stored_selection_opens():
    selection = fsspark.Selection.load(ROOT / "tests" / "fixtures" / "v4" / "mixed.json")
    assert selection.features == ["look", "review:love", "stars"]
    rows = [{"colour": "blue", "size": "l", "review": "love, love", "stars": 2}]
    assert selection.vectorise(rows).toarray().tolist() == [[0, 2, 1]]


def test_a_smaller_selection_is_the_start_of_a_larger_beside_a_pair():
    frame = reviews(0, rows=2000)
    random = np.random.default_rng(0)
    frame["a"] = random.integers(2, size=len(frame))
    frame["b"] = frame["a"] ^ (frame["label"] == "yes") ^ (random.random(len(frame)) < 0.2)
    larger = select(frame, k=20)
    for k in (1, 2, 3, 10):
        smaller = select(frame, k=k)
        assert smaller.features == larger.features[:k]
        assert smaller.scores == larger.scores[:k]
