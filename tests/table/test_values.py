"""Values that are not what they seem: codes among numbers, quantities that look like identifiers, and rare names."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fsspark
from fsspark.sklearn import ColumnSelector, FeatureVectorizer, TermVectorizer
from tests.support import CASES, EIGHT, read, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")

VALUES = CASES / "values"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def chosen(done):
    return fsspark.load(done.folder).selection


def accounts(frame, **options):
    selection = fsspark.select(read(frame, table=True), "ig", frame.shape[1], **options)
    return {row["feature"]: row for row in selection.tables["columns"].to_pylist()}


def test_a_sentinel_is_no_amount(cli):
    done = cli("select", VALUES / "sentinel.csv", "--table", "-m", "f-test")
    assert chosen(done).features[0] == "tenure"
    assert "such as -999" in done.manifest["notes"][0]
    assert "-999" in [row["bin"] for row in rows_of(done.folder / "bins.parquet")]
    frame = pd.read_csv(VALUES / "sentinel.csv")
    pipeline = make_pipeline(FeatureVectorizer(), LogisticRegression())
    assert cross_val_score(pipeline, frame.drop(columns="label"), frame["label"], scoring="roc_auc").mean() > 0.8


@pytest.mark.parametrize(
    ("values", "sentinels"),
    [
        ([1, 2, 3, 4, 5, 98, 99], (98, 99)),
        ([-999, *range(40), 999], (-999, 999)),
        ([-9999.9, *np.arange(30) / 7], (-9999.9,)),
        ([0, *range(500, 540)], ()),
        ([1, 2, 50, 100], ()),
        ([-1, 0, 1], ()),
        (list(2 ** np.arange(14)), ()),
    ],
)
def test_which_numbers_are_sentinels(values, sentinels):
    cells = np.repeat(values, 6)
    frame = pd.DataFrame({"x": cells, "label": cells > np.median(cells)})
    selection = fsspark.select(read(frame, table=True), "f-test", 1)
    raw = selection.vectorise(frame, "raw").toarray().ravel()
    assert tuple(np.unique(cells[np.isnan(raw)])) == sentinels
    codes = selection.vectorise(frame).toarray().ravel()
    assert all((codes == codes[cells == code][0]).sum() == 6 for code in sentinels)


def test_a_sentinel_among_the_labels(cli):
    done = cli("select", VALUES / "sentinel-label.csv", "--table")
    assert chosen(done).features == ["sensor"]
    assert done.manifest["unlabelled"] == (pd.read_csv(VALUES / "sentinel-label.csv")["label"] == -200).sum()
    assert "pass --target numeric" in done.manifest["warnings"][0]
    assert cli("select", VALUES / "sentinel-label.csv", "--table", "--target", "numeric").manifest["unlabelled"] == 0


def test_a_few_words_in_a_numeric_target(cli, refused, tmp_path, random):
    prices = random.integers(100, 400, 600).astype(object)
    frame = pd.DataFrame(
        {"x": prices + random.normal(size=600) * 90, "label": np.where(np.arange(600) < 4, "on request", prices)}
    )
    frame.to_csv(path := tmp_path / "in.csv", index=False)
    assert "'on request'. Name those with --unlabelled" in refused("select", path, "--table")
    assert cli("select", path, "--table", "--unlabelled", "on request").manifest["target"] == "numeric"


@pytest.mark.parametrize("kind", [str, "category"])
def test_a_y_that_only_looks_like_numbers_is_classes(kind):
    numbers = np.arange(600) % 30
    y = pd.Series(numbers * 7 + 100).astype(kind)
    selector = ColumnSelector("ig", 1).fit(pd.DataFrame({"x": [f"v{number}" for number in numbers]}), y)
    assert selector.selection_.scores == pytest.approx([np.log2(30)])


def test_a_name_is_judged_by_its_whole_words(random):
    scattered = random.choice(90_000, (4, 500), replace=False)
    long = random.choice(10**8, (3, 500), replace=False) + 7 * 10**8
    long[:, -1] = long[:, 0]
    quantities = dict(zip(["AMOUNT_PAID", "rows_scanned", "grid", "valid"], scattered, strict=True))
    quantities |= {"sales_rank": random.permutation(500) + 1, "TOTAL_BID": long[2]}
    identifiers = {"id": long[0], "CLIENTNUM": long[1], "customerID": random.permutation(scattered[0])}
    found = accounts(pd.DataFrame(quantities | identifiers | {"label": random.integers(2, size=500)}))
    assert {name for name, row in found.items() if row["reason"].startswith("identifier")} == identifiers.keys()


def test_dates_of_emails_and_a_constant_with_noise(random):
    moments = pd.date_range("2023-05-01", periods=300, freq="7h", tz="UTC")
    label = np.arange(300) < 150
    columns = {
        "sent": moments.strftime("%a, %d %b %Y %H:%M:%S +0000"),
        "tweeted": moments.strftime("%a %b %d %H:%M:%S +0000 %Y"),
    }
    columns |= {"constant": 1 + label * 3e-12 + random.random(300) * 1e-12, "whole": 10**12 + np.arange(300) % 3}
    found = accounts(pd.DataFrame(columns | {"label": label}))
    assert found["sent"]["type"] == found["tweeted"]["type"] == "date"
    assert found["constant"]["reason"] == "constant: one value, but for rounding"
    assert found["whole"]["status"] == "selected"


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl"])
def test_typed_numbers_beside_decimal_commas(tmp_path, suffix):
    frame = pd.DataFrame(
        {"typed": np.arange(40) / 8, "spelt": [f"{n % 20},5" for n in range(40)], "label": np.arange(40) < 20}
    )
    path = tmp_path / f"in.{suffix}"
    frame.to_excel(path, index=False) if suffix == "xlsx" else frame.to_json(path, orient="records", lines=True)
    selection = fsspark.select(read(path, table=True, decimal=","), "ig", 2)
    assert selection.vectorise(frame, "raw").toarray().tolist() == [[n / 8, n % 20 + 0.5] for n in range(40)]


@pytest.mark.parametrize("name", ["Total", ""])
def test_totals_under_the_header(cli, tmp_path, random, name):
    frame = pd.DataFrame(
        {
            "shop": random.choice(["a", "b"], 50),
            "x": random.integers(99, size=50),
            "label": random.integers(999, size=50),
        }
    )
    pd.concat([frame.sum().to_frame().T.assign(shop=name), frame]).to_csv(tmp_path / "in.csv", index=False)
    manifest = cli("select", tmp_path / "in.csv", "--table", "-k", 1).manifest
    assert manifest["documents"] == 50
    assert "The row under the header sums the others, so it is left out." in manifest["notes"]


def test_a_surveys_three_header_rows(cli):
    manifest = cli("select", VALUES / "three-header-rows.csv", "--table", "--label-column", "Q4").manifest
    assert manifest["documents"] == 300
    assert all(map(str.isdigit, manifest["categories"]))
    assert any("2 row(s) under the header" in note for note in manifest["notes"])


def test_information_value_finds_weak_columns(cli):
    done = cli("select", VALUES / "iv-weak.csv", "--table", "-m", "iv", "--threshold", 0.02)
    assert chosen(done).features[:2] == ["strong", "medium"]
    assert set(chosen(done).features[2:]) == {"weak1", "weak2"}


def test_information_value_pools_rare_values(cli):
    selection = chosen(cli("select", VALUES / "iv-many-values.csv", "--table", "-m", "iv"))
    assert selection.features == ["score", "town"]
    assert selection.scores[1] == 0
    assert selection.vectorise([{"score": 600, "town": "t114"}], "woe")[0, 1] == 0


@pytest.mark.parametrize("method", ["iv", "ig"])
def test_a_weight_of_evidence_has_the_sign_of_its_rate(cli, method):
    done = cli("select", VALUES / "woe-empty-bin.csv", "--table", "--label-column", "y", "-m", method)
    frame = pd.read_csv(VALUES / "woe-empty-bin.csv")
    excess = frame.groupby("product")["y"].transform("mean") - frame["y"].mean()
    assert (np.sign(chosen(done).vectorise(frame, "woe").toarray().ravel()) == np.sign(excess)).all()


def test_a_forest_keeps_a_category_beside_continuous_noise(random):
    frame = pd.DataFrame(
        {f"noise{at}": random.normal(size=600) for at in range(3)} | {"kind": random.choice(["a", "b"], 600)}
    )
    frame["label"] = 0.5 * (frame["kind"] == "a") + random.normal(size=600)
    assert fsspark.select(read(frame, table=True), "rfe", 1, model="forest").features == ["kind"]


@pytest.mark.parametrize("more", [[], ["--feature-group", "both=name,x"], ["-m", "mst"], ["--text-column", "text"]])
def test_no_file_holds_a_name_that_one_row_has(cli, tmp_path, random, more):
    label = random.integers(2, size=1000)
    names = np.where(random.random(1000) < 0.8, np.array(["ann", "bob"])[label], "cy").astype(object)
    names[:180] = [f"Private{at}" for at in range(180)]
    frame = pd.DataFrame({"name": names, "x": random.integers(2, size=1000), "text": "some words", "label": label})
    frame.to_csv(tmp_path / "in.csv", index=False)
    done = cli("select", tmp_path / "in.csv", "--table", "-k", 2, *more)
    for file in done.folder.iterdir():
        content = str(rows_of(file)) if file.suffix == ".parquet" else file.read_text()
        assert "Private" not in content, file.name
    assert "ann" in json.dumps(chosen(done).to_json())
    codes = chosen(done).first(1).vectorise(frame.assign(x=0)[:181]).toarray().ravel()
    assert len(set(codes[:180])) == 1


def test_turkish_letters(cli):
    terms = set(chosen(cli("select", VALUES / "turkish.csv", "--stem", "turkish", "-m", "df")).features)
    assert {term for term in terms if term[:2] in ("ia", "i̇", "ıa", "ki", "kı")} == {"ia", "kırık"}
    plain = chosen(cli("select", VALUES / "turkish.csv", "-m", "df"))
    assert [term for term in plain.features if "ade" in term] == ["iade"]


def test_each_of_several_labels_gets_a_term(cli):
    selection = chosen(cli("select", VALUES / "multi-label.csv", "--label-separator", ";", "-k", 10))
    assert set(selection.categories) == {"bill", "ship", "login", "legal", "safety"}


@pytest.mark.parametrize("mean", [1.5, 3, 8])
def test_one_count_among_dummies_keeps_its_amount(random, mean):
    count = random.poisson(mean, 3000)
    dummies = np.hstack([np.eye(10)[random.integers(10, size=3000)] for _ in range(3)])
    y = random.random(3000) < 1 / (1 + np.exp(-((count > mean + 1) * 2.0 + dummies[:, 0] - 1)))
    dense = np.column_stack([dummies, count])
    scores = [ColumnSelector("ig", 2).fit(x, y).selection_.scores for x in (dense, csr_matrix(dense))]
    assert scores[0] == scores[1]


def test_terms_from_tokens_and_from_a_generator():
    labels, texts = map(list, zip(*EIGHT, strict=True))
    with pytest.raises(fsspark.InputError, match="fitted on tokens input, and cannot apply to text"):
        TermVectorizer(k=2).fit([text.split() for text in texts], labels).transform(texts)
    assert TermVectorizer(k=2).fit_transform(iter(texts), labels).shape == (8, 2)


def test_a_selector_of_columns_leaves_their_types():
    label = np.arange(40) < 20
    frame = pd.DataFrame(
        {"day": pd.date_range("2026-01-01", periods=40), "n": np.arange(40) % 7 * label, "z": np.arange(40) % 2}
    )
    pipeline = make_pipeline(ColumnSelector("ig", 2), FunctionTransformer())
    assert pipeline.fit_transform(frame, label).tolist() == frame[["day", "n"]].to_numpy().tolist()
    polars = pl.from_pandas(frame)
    kept = ColumnSelector("ig", 2).set_output(transform="polars").fit_transform(polars, label)
    assert kept.equals(polars.select("day", "n"))
    assert kept.schema == polars.select("day", "n").schema
    with pytest.raises(fsspark.InputError, match="Give one cut-off"):
        ColumnSelector(k=2, options={"percent": 50}).fit(frame, label)
    with pytest.raises(fsspark.InputError, match="'event', 'time'"):
        ColumnSelector().fit(frame, np.zeros(40, [("event", bool), ("time", float)]))


def test_evaluate_leaves_features_out_by_identity(random):
    label = random.choice(["agreed", "universities"], 200)
    hint = np.where(random.random(200) < 0.8, label == "agreed", False)
    texts = [
        f"{own} {'hint' * mark} w{random.integers(9)} x{at}"
        for at, (own, mark) in enumerate(zip(label, hint.tolist(), strict=True))
    ]
    advice = fsspark.evaluate(
        read(pd.DataFrame({"text": texts, "label": label}), stem="english"), ["ig"], [1]
    ).recommendation
    assert advice["features"] == ["hint"]
    table = pd.DataFrame({"@id": [f"row {at}" for at in range(200)], "hint": hint, "label": label})
    assert fsspark.evaluate(read(table, table=True), ["ig"], [1]).recommendation["ban"] == ["@id"]
