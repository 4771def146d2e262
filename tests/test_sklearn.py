import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import fsspark
from fsspark import keywords
from fsspark.options import SPECS
from fsspark.sklearn import ColumnSelector, FeatureVectorizer, TermVectorizer
from tests.support import EIGHT, read

LABELS, TEXTS = map(list, zip(*EIGHT, strict=True))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([ColumnSelector(k=1), TermVectorizer(), FeatureVectorizer(k=1)])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips
    name = getattr(check, "func", check).__name__
    if "sample_weight_equivalence" not in name or not isinstance(estimator, FeatureVectorizer):
        check(estimator)
        return
    with pytest.raises(AssertionError, match="is not equivalent to fitting with removed or repeated data points"):
        check(estimator)  # it cannot apply: a weight says how much a row matters, and not how often it was seen


OF_NAMES_AND_OUTPUT = [
    "check_dataframe_column_names_consistency",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_get_feature_names_out_error",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_global_output_transform_pandas",
    "check_set_output_transform_polars",
    "check_global_set_output_transform_polars",
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OF_NAMES_AND_OUTPUT)
@pytest.mark.parametrize("estimator", [ColumnSelector(k=2), FeatureVectorizer(k=2)], ids=type)
def test_scikit_learns_checks_of_names_and_output(estimator, name):
    getattr(estimator_checks, name)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_names_and_output_of_terms(output):
    """scikit-learn's own checks of these feed numbers, so they cannot apply to an estimator of text."""
    estimator_checks.check_get_feature_names_out_error("TermVectorizer", TermVectorizer())
    vectoriser = TermVectorizer("chi2", 2).set_output(transform=output)
    frame = vectoriser.fit_transform(TEXTS, LABELS)
    assert type(frame).__module__.startswith(output)
    assert list(frame.columns) == list(vectoriser.get_feature_names_out()) == ["bank", "goal"]
    assert frame.to_numpy().tolist() == [[text.count("bank"), text.count("goal")] for text in TEXTS]


def test_terms_are_not_for_the_selector_of_columns():
    frame = pd.DataFrame({"review": ["good", "bad"] * 5, "x": range(10)})
    with pytest.raises(fsspark.InputError, match="use FeatureVectorizer"):
        ColumnSelector(options={"text_column": "review"}).fit(frame, [0, 1] * 5)


def test_columns_keep_their_names_and_values():
    frame = pd.DataFrame({"noise": [1, 2] * 4, "plan": list("aaaabbbb"), "size": [1.5, 1.5, 1.5, np.nan, 2, 2, 2, 1.5]})
    selector = pickle.loads(
        pickle.dumps(ColumnSelector(k=2, method="ig").set_output(transform="pandas").fit(frame, LABELS))
    )
    assert selector.transform(frame).equals(frame[["plan", "size"]])
    sparse = csr_matrix([[1, 0, 3], [1, 0, 2], [1, 5, 0], [1, 0, 0]] * 10)
    selector = ColumnSelector(k=2, include=["x0"]).fit(sparse, [0, 0, 1, 1] * 10)
    assert selector.get_support().tolist() == [True, False, True]


def test_terms_become_a_matrix():
    vectoriser = pickle.loads(pickle.dumps(TermVectorizer("chi2", 3, values="tfidf").fit(TEXTS, LABELS)))
    expected = TfidfVectorizer(vocabulary=["bank", "goal", "loan"], sublinear_tf=True).fit_transform(TEXTS).toarray()
    assert vectoriser.transform(pd.Series(TEXTS)).toarray() == pytest.approx(expected)
    assert list(vectoriser.set_output(transform="pandas").transform(TEXTS)) == ["bank", "goal", "loan"]


@pytest.mark.slow
def test_grid_search_with_no_spark():
    code = f"""
import sys
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from fsspark.sklearn import ColumnSelector, TermVectorizer
pipeline = make_pipeline(TermVectorizer("chi2"), ColumnSelector("chi2"), MultinomialNB())
search = GridSearchCV(pipeline, {{"columnselector__k": [1, 3]}}, cv=2, n_jobs=2).fit({TEXTS * 4}, {LABELS * 4})
print(search.best_params_["columnselector__k"], "pyspark" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["3", "False"]


def test_the_api_shows_itself(eight):
    assert set(fsspark.__all__) <= set(dir(fsspark))
    for name in fsspark.__all__:
        assert not inspect.isfunction(getattr(fsspark, name)) or ">>>" in getattr(fsspark, name).__doc__, name
    typed = {name for kind in vars(keywords).values() for name in getattr(kind, "__optional_keys__", ())}
    assert set(SPECS) - typed == {
        "strategy",
        "resume",
        "methods",
        "sizes",
        "test",
        "selection",
        "json",
        "quiet",
        "verbose",
        "source",
        "dialect",
        "keep_columns",
    }


def test_a_call_for_each_command_and_a_display_for_each_result(eight, tmp_path):
    out = tmp_path / "out"
    how = {"engine": "embedded"}
    first, second = (fsspark.rescore(eight, out, k=k, **how) for k in (2, 3))
    assert [run.id for run in fsspark.runs(out)] == [first.id, second.id]
    assert fsspark.rollback(out).id == fsspark.load(out).id == first.id
    assert fsspark.transform(eight, tmp_path / "vectors", first, **how).manifest["documents"] == 8
    assert "logger" in fsspark.demo(tmp_path / "demo", **how).selection.features
    selection = fsspark.select(read(pd.DataFrame({"text": [["<b>"], ["c"]] * 2, "label": list("xyxy")})))
    selection.report(tmp_path / "report.html")
    for page in (selection._repr_html_(), (tmp_path / "report.html").read_text()):
        assert "&lt;b&gt;" in page
        assert "<b>" not in page
    eight.with_name("more.csv").write_text(eight.read_text())
    assert "2 terms selected" in first._repr_html_()
    assert (
        "Recommended: ig"
        in fsspark.evaluate(
            read(eight), ["ig"], [3], read([eight, eight.with_name("more.csv")]), model="naive-bayes"
        )._repr_html_()
    )
