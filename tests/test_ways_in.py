"""What each way in refuses, how it spells an option, and what it leaves of its process."""

import pickle
import pickletools
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
import pytest

import fsspark
from fsspark.cli import main
from fsspark.cli.parser import COMMANDS
from fsspark.messages import as_keywords, as_params
from fsspark.methods.unread_options import check_request
from fsspark.ml import FeatureSelector, TermSelector
from fsspark.options import SPECS, Options, flag
from fsspark.sklearn import ColumnSelector, FeatureVectorizer, TermVectorizer
from tests.support import EIGHT, TENNIS, TENNIS_HEADER, read, write_csv

LABELS, TEXTS = map(list, zip(*EIGHT, strict=True))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("select -m ig --ridge 50", "--ridge applies to 'least-squares', not to 'ig'"),
        ("select -m ig --ridge 1", "--ridge applies"),
        ("select --tree", "--tree applies to 'mst'"),
        ("select -m rfe --folds 3", "--folds applies to 'permutation'"),
        ("select -m chi2 --candidates 3", "--candidates applies"),
        ("select -m chi2 --correction fdr", "needs --p-value"),
        ("select -m term-strength --similarity 0.5 --related 3", "--related chooses"),
        ("select --max-missing 0.5", "does not apply to terms: it needs --table"),
        ("select --bins 3", "does not apply to terms"),
        ("select --table --ngrams 2", "does not apply to tables"),
        ("select --table --min-df 2", "does not apply to tables"),
        ("select --sheet two", "--sheet does not apply to csv"),
        ("evaluate -m ig,mrmr --weight pmi", "not to 'ig', 'mrmr'"),
        ("search --strategy greedy --patience 5", "belongs to --strategy best-first or beam or genetic"),
        ("search --strategy greedy --measure cfs --folds 3", "needs a --measure that uses a model"),
        ("select -m ig --model trees", "--classifier (or --model) applies to"),
        ("evaluate -m ig --test other.csv --folds 3", "--folds does not apply where there is a test set"),
        ("rescore --window-by modified", "needs --window"),
    ],
)
def test_an_option_that_nothing_reads_is_refused(refused, eight, words, message):
    assert message in refused(*words.split(), eight)


def test_a_file_and_a_corpus_may_hold_keys_for_other_methods(cli, eight, tmp_path):
    defaults = {"ridge": 50, "tree": True, "adjust": True, "candidates": 2, "correction": "fdr", "model": "knn"}
    (tmp_path / "c.toml").write_text('ridge = 50\ntree = true\ncandidates = 2\ncorrection = "fdr"\nmax-missing = 0.5')
    plain = fsspark.load(cli("select", eight, "-m", "chi2").folder).selection
    assert fsspark.load(cli("select", eight, "-m", "chi2", "--config", tmp_path / "c.toml").folder).selection == plain
    assert fsspark.select(read(eight, **defaults), "chi2") == plain


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda path: fsspark.select(read(path), master="yarn"), "too late for master= here: give it to fsspark.read"),
        (lambda path: fsspark.select(read(path), "ig", ridge=50), "ridge= applies to 'least-squares'"),
        (lambda path: fsspark.select(read(path), keep=3), "keep= does not apply to select"),
        (lambda path: fsspark.select(read(path), k=0), "k= must be at least 1"),
        (lambda path: fsspark.select(read(path, text="body")), "with text=, or pass table=True"),
        (lambda path: fsspark.select(read(path, label="--topic")), "no column '--topic'.*with label="),
        (lambda path: read(path, quiet=True), "quiet=True applies only to the command line"),
        (lambda path: fsspark.select(read(path)).vectorise(["a"], "raw"), "values= cannot be 'raw'"),
        (lambda _: TermVectorizer("ig", options={"ridge": 50}).fit(TEXTS, LABELS), "ridge= applies"),
        (lambda _: TermVectorizer(values="x").fit(TEXTS, LABELS), "^values= cannot be 'x'"),
        (lambda _: TermVectorizer().fit(TEXTS, LABELS).set_params(values="x").transform(TEXTS), "^values= cannot"),
        (lambda _: TermVectorizer(options={"engine": "spark"}).fit(TEXTS, LABELS), "runs embedded. Drop engine=,"),
        (lambda path: fsspark.select(read(path), "ig", model="trees"), r"^classifier= \(or model=\) applies to"),
        (lambda path: fsspark.evaluate(read(path), format="csv"), "too late for format= here"),
        (lambda path: fsspark.evaluate(read(path), ["ig"], [0]), "^k= must be at least 1"),
        (lambda path: fsspark.evaluate(read(path), ["ig"], [2], read(path), folds=3), "^folds= does not apply"),
        (lambda path: fsspark.select(read(path, table=True), table=False), "too late for table"),
        (lambda path: fsspark.select(fsspark.count(read(path)), target="numeric"), 'made with target="classes"'),
        (lambda path: fsspark.count(read(path), min_df=200), "^min_df= applies to score and select"),
        (lambda path: read(pd.read_csv(path), format="csv"), "^format= applies to files"),
        (lambda path: read(pd.read_csv(path), encoding="latin-1"), "^encoding= does not apply to a DataFrame"),
        (lambda path: fsspark.rescore(pd.read_csv(path), f"{path}.out", window="3d"), "^window= applies to files"),
    ],
)
def test_python_is_told_of_keywords(eight, call, message):
    with pytest.raises(fsspark.InputError, match=message):
        call(eight)


def test_a_switch_that_is_off_is_not_refused(eight):
    assert fsspark.select(read(eight, quiet=False), "ig", tree=False, table=False) == fsspark.select(read(eight), "ig")


def test_a_method_keeps_its_own_folds_beside_a_test_set():
    check_request("evaluate", Options().updated(methods=["ig", "permutation"], test="other.csv", folds=3))


def test_an_encoding_needs_a_text_file(cli, refused, eight, tmp_path):
    pd.read_csv(eight).to_parquet(path := tmp_path / "in.parquet")
    assert "--encoding does not apply to parquet" in refused("select", path, "--encoding", "latin-1")
    done = cli("evaluate", path, "--test", eight, "--encoding", "latin-1", "-m", "ig", "-k", 2)
    assert "--encoding" not in fsspark.load(done.folder).manifest["evaluation"]["recommendation"]["command"]


def test_the_input_that_is_not_a_run_is_named(cli, refused, eight, tmp_path):
    run = cli("score", eight).folder
    assert f"{eight} is not a run. Run `fsspark score`" in refused("select", run, eight)
    assert "* is not a run. A pattern" in refused("select", run, tmp_path / "out/runs/*")


@pytest.mark.parametrize(
    "words", ["applies to 'ig'", "belongs to another", "here: give it", "does not apply", "needs more"]
)
def test_the_word_after_a_flag_is_not_taken_for_its_value(words):
    assert [name for name in SPECS if not as_keywords(f"{flag(name)} {words}.").endswith(f" {words}.")] == []


def test_a_warning_in_python_names_keywords(tmp_path):
    path = write_csv(tmp_path / "in.csv", [*EIGHT, ("n/a", "the bank")])
    with pytest.warns(fsspark.FsSparkWarning, match='pass unlabelled="n/a"'):
        fsspark.select(read(path), k=2)


def test_spark_ml_is_told_of_params(spark):
    frame = spark.createDataFrame(EIGHT, ["label", "text"])
    with pytest.raises(fsspark.InputError, match=r"\(minDf=9, maxDf=1, dropTop=0\).*check inputCol"):
        TermSelector(minDf=9).fit(frame)
    with pytest.raises(fsspark.InputError, match="termFrequency=True applies to 'least-squares'"):
        TermSelector(method="ig", termFrequency=True).fit(frame)
    with pytest.raises(TypeError, match="maxMissing must be from 0 to 1"):
        FeatureSelector(maxMissing=2)


@pytest.mark.parametrize(
    ("message", "keywords", "params"),
    [
        ("Pass --target numeric.", 'Pass target="numeric".', 'Pass target="numeric".'),
        ("Use -m chi2 --p-value.", 'Use method="chi2" p_value=.', 'Use method="chi2" pValue.'),
        ("Check --format and --min-df 1,000.", "Check format= and min_df=1000.", "Check format and minDf=1000."),
        ("--classifier (or --model) is bad.", "classifier= (or model=) is bad.", "classifier is bad."),
        ("The label's '--table' is a-k or x--min-df.",) * 3,
    ],
)
def test_spelling(message, keywords, params):
    assert as_keywords(message) == keywords
    assert as_params(message, {}) == params


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_short_and_the_rest_is_one_flag_away(capsys, monkeypatch, command):
    def help(flag):
        with pytest.raises(SystemExit):
            main([command, flag])
        return capsys.readouterr().out

    monkeypatch.setenv("COLUMNS", "80")
    short = help("--help")
    full = help("--help-all")
    assert len(short.splitlines()) <= 64
    assert "--help-all" in short
    assert "--master" not in short
    assert "--master" in full


def test_the_installed_command_is_python_m():
    [installed] = distribution("fsspark").entry_points
    assert installed.load() is fsspark.cli.run
    assert "run()" in (Path(fsspark.__file__).parent / "__main__.py").read_text()


def test_a_pickle_names_only_public_classes():
    frame = pd.DataFrame(TENNIS, columns=TENNIS_HEADER)
    labels = frame.pop("class")
    for estimator, rows, y in (
        (TermVectorizer(k=3), TEXTS, LABELS),
        (ColumnSelector("ig", k=2), frame, labels),
        (FeatureVectorizer("Wind", 9), frame, labels),
    ):
        stored = pickle.dumps(estimator.fit(rows, y))
        named = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str) and "fsspark." in word}
        assert named == {"fsspark.sklearn", "fsspark.selection"}
        assert pickle.loads(stored).selection_ == estimator.selection_


def test_a_library_call_leaves_its_process_as_it_was(tmp_path):
    code = """
import csv, gc, multiprocessing, os, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import pandas, scipy.stats, sklearn.ensemble, sklearn.svm
import fsspark.api, fsspark.sklearn
def state():
    method = multiprocessing.get_start_method(allow_none=True)
    return csv.field_size_limit(), method, list(warnings.filters), dict(os.environ), gc.get_threshold()
def work(_):
    return fsspark.evaluate(fsspark.read(sys.argv[1]), ["ig"], [2], folds=2)
before = state()
work(0)
with ThreadPoolExecutor(3) as pool:
    list(pool.map(work, range(6)))
assert state() == before, (before[:3], state()[:3])
"""
    rows = [(label, f"{text} w{at % 5} {'x' * 200_000 * (at == 0)}") for at, (label, text) in enumerate(EIGHT * 3)]
    done = subprocess.run(
        [sys.executable, "-c", code, write_csv(tmp_path / "in.csv", rows)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
