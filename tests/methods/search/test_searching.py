import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import make_scorer, precision_score, recall_score
from sklearn.model_selection import PredefinedSplit, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import CategoricalNB, MultinomialNB
from sklearn.tree import DecisionTreeClassifier

import fsspark
from fsspark.data.documents import Documents
from fsspark.methods.evaluation.folding import FoldCounts
from fsspark.methods.evaluation.folds import HELD_OUT
from tests import oracles
from tests.support import corpus_in_files, corpus_of, random_corpus, random_table, read, rows_of, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
SCORERS = {
    "accuracy": "accuracy",
    "precision": make_scorer(precision_score, average="macro", zero_division=0),
    "recall": make_scorer(recall_score, average="macro", zero_division=0),
    "f1-micro": "f1_micro",
    "f1-macro": "f1_macro",
}
SMALLEST = {
    "monk1": [1, 2, 5],
    "monk2": [1, 2, 3, 4, 5, 6],
    "monk3": [2, 4, 5],
    "corral": [1, 2, 3, 4],
    "parity": [2, 3, 4, 6, 8],
    "vote": [1, 2, 3, 4, 9, 11, 13, 15, 16],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALLEST)
@pytest.mark.parametrize("strategy", ["breadth-first", "depth-first", "branch-and-bound"])
def test_smallest_consistent_subsets(data, name, strategy):
    path = data / "tables" / f"{name}.csv"
    header = path.read_text().splitlines()[0].split(",")
    found = fsspark.search(read(path, table=True), strategy)
    assert sorted(header.index(own) + 1 for own in found.features) == SMALLEST[name]
    assert found.details["search"]["optimal"]


@pytest.mark.parametrize(("strategy", "options"), [("breadth-first", {}), ("depth-first", {"max_features": 5})])
def test_mushroom(data, strategy, options):
    header, *rows = (line.split(",") for line in (data / "tables" / "mushroom.csv").read_text().splitlines())
    found = fsspark.search(read(data / "tables" / "mushroom.csv", table=True), strategy, **options)
    assert len(found) == 4
    assert found.details["search"]["optimal"]
    assert oracles.inconsistency(rows, [row[-1] for row in rows], [*map(header.index, found.features)]) == 0


def folds_of(corpus, content, labels, count=5, holdout=0.0, groups=None):
    return FoldCounts.of(corpus).folds(corpus, count, holdout).of(Documents(content, pa.array(labels), groups))


def text_folds(corpus, rows, **more):
    return folds_of(corpus, pa.array([text for _, text in rows]), [labels for labels, _ in rows], **more)


def assert_fitness(found, model, x, y, folds):
    expected = cross_validate(model, x, y, cv=PredefinedSplit(folds), scoring=SCORERS)
    assert found.details["search"]["values"] == pytest.approx(
        [expected[f"test_{name}"].mean() for name in SCORERS], abs=1e-12
    )


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("classifier", [None, "sklearn.naive_bayes.MultinomialNB"])
def test_fitness_on_terms_equals_scikit_learns(tmp_path, multi_label, classifier):
    rows = random_corpus(1, documents=120, multi_label=multi_label)
    corpus = corpus_in_files(tmp_path, rows)
    (terms, counts, _, members) = oracles.dense(rows)
    found = fsspark.search(corpus, "eliminate", measure=list(SCORERS), tolerance=0.03, classifier=classifier)
    assert 1 < len(found) < len(terms)
    model, y = (
        (OneVsRestClassifier(MultinomialNB()), members) if multi_label else (MultinomialNB(), members.argmax(axis=1))
    )
    assert_fitness(found, model, counts[:, sorted(map(terms.index, found.features))], y, text_folds(corpus, rows))


def test_fitness_on_a_table_equals_scikit_learns(tmp_path):
    header, rows = random_table(3, rows=150)
    corpus = read(write_csv(tmp_path / "in.csv", rows, header), table=True)
    cells = np.array(rows)
    found = fsspark.search(corpus, "eliminate", measure=list(SCORERS), tolerance=0.01)
    codes = np.column_stack(
        [np.unique(cells[:, header.index(name)], return_inverse=True)[1] for name in sorted(found.features)]
    )
    folds = folds_of(corpus, pa.table(list(cells.T[:-1]), names=header[:-1]), [row[-1:] for row in rows])
    assert_fitness(found, CategoricalNB(min_categories=codes.max(axis=0) + 1), codes, cells[:, -1], folds)


def test_scikit_learn_gets_raw_numbers(tmp_path):
    x = np.random.default_rng(0).random((200, 3)).round(4)
    path = write_csv(tmp_path / "in.csv", [(*row, int(row[1] > 0.9)) for row in x], ("a", "b", "c", "class"))
    tree = f"{DecisionTreeClassifier.__module__}.DecisionTreeClassifier"
    found = fsspark.search(read(path, table=True), "greedy", measure="accuracy", classifier=tree)
    assert found.features == ["b"]
    assert found.scores[0] > 0.98  # five bins could not pass 0.92


@pytest.mark.parametrize("measure", ["information-gain", "gain-ratio", "cfs"])
def test_count_based_measures_equal_their_definitions(tmp_path, measure):
    rows = random_corpus(2, multi_label=True)
    terms, counts, _, members = oracles.dense(rows)
    found = fsspark.search(corpus_in_files(tmp_path, rows), "beam", measure=measure, objective="best", max_features=3)
    documents, label = members.nonzero()
    x = [counts[documents, terms.index(name)] > 0 for name in found.features]

    def uncertainty(one, other):
        return 2 * oracles.mi(one, other) / (oracles.mi(one, one) + oracles.mi(other, other))

    expected = {
        "information-gain": oracles.mi(*x, label),
        "gain-ratio": oracles.mi(*x, label) / oracles.mi(*x, sum(own * 2**at for at, own in enumerate(x))),
        "cfs": sum(uncertainty(own, label) for own in x) / np.sqrt(sum(uncertainty(a, b) for a in x for b in x)),
    }
    assert found.details["search"]["value"] == pytest.approx(expected[measure], abs=1e-12)


@pytest.mark.parametrize("measure", ["f1-macro", "inconsistency"])
def test_one_seed_gives_one_search_however_it_is_evaluated(measure):
    rows = random_corpus(6, documents=90, terms=25)
    options = {"measure": measure, "population": 12, "generations": 2, "max_features": 5, "objective": "best"}
    found = [
        fsspark.search(corpus_of(rows[::step], partitions), "genetic", evaluator=way, seed=0, **options)
        for way, partitions, step in (("driver", 1, 1), ("subsets", 2, -1), ("rows", 3, 1))
    ]
    assert found[0] == found[1] == found[2]
    assert found[0].tables["history"] == found[1].tables["history"] == found[2].tables["history"]


@pytest.mark.parametrize("way", ["auto", "rows"])
def test_the_genetic_algorithm_runs_on_executors_with_one_job_a_generation(spark, jobs, way):
    corpus = corpus_of(random_corpus(0, documents=90, terms=40), spark=spark)
    used = []
    for generations in (1, 4):
        before = jobs()
        found = fsspark.search(corpus, "genetic", population=20, generations=generations, evaluator=way)
        used.append(jobs() - before)
    assert used[1] - used[0] == 3
    assert found.details["search"]["processes"] > 1


def test_folds_are_stratified_or_grouped(tmp_path):
    rows = [(["rare" if at < 20 else "common"], f"w{at}") for at in range(200)]
    folds = text_folds(corpus_in_files(tmp_path, rows), rows)
    assert np.bincount(folds[:20]).tolist() == [4] * 5
    assert np.ptp(np.bincount(folds)) <= 2
    groups = [str(at % 10) for at in range(200)]
    path = write_csv(
        tmp_path / "in.csv",
        [(x[0], text, g) for (x, text), g in zip(rows, groups, strict=True)],
        ("label", "text", "g"),
    )
    folds = text_folds(read(path, group_column="g"), rows, groups=pa.array(groups))
    assert len(set(zip(groups, folds, strict=True))) == 10
    assert np.bincount(folds).tolist() == [40] * 5


def test_repeated_rows_are_not_trained_against_their_own_label(tmp_path):
    random = np.random.default_rng(0)
    x = random.integers(2, size=(2000, 4))
    path = write_csv(
        tmp_path / "in.csv", np.column_stack([x, x[:, 0] ^ (random.random(2000) < 0.1)]), (*"abcd", "class")
    )
    options = {"measure": "accuracy", "classifier": "sklearn.tree.DecisionTreeClassifier", "max_features": 1}
    with pytest.warns(fsspark.FsSparkWarning, match="Most rows repeat"):
        found = fsspark.search(read(path, table=True), "greedy", **options)
    assert found.features == ["a"]
    assert found.scores == [pytest.approx(0.9, abs=0.02)]


def test_the_held_out_rows_are_unseen(tmp_path):
    rows = random_corpus(3, documents=150)
    corpus = corpus_in_files(tmp_path, rows)
    (terms, counts, _, members) = oracles.dense(rows)
    found = fsspark.search(corpus, "greedy", holdout=0.3, max_features=4)
    out = text_folds(corpus, rows, holdout=0.3) == HELD_OUT
    y = members.argmax(axis=1)
    x = counts[:, [terms.index(name) for name in found.features]]
    assert found.documents == (~out).sum()
    assert found.df == (x[~out] > 0).sum(axis=0).tolist()
    assert found.details["search"]["holdout_value"] == pytest.approx(
        MultinomialNB().fit(x[~out], y[~out]).score(x[out], y[out])
    )


def test_budgets_and_resuming(cli, tmp_path):
    rows = [(labels[0], text) for labels, text in random_corpus(0, documents=90, terms=40)]
    path = write_csv(tmp_path / "in.csv", rows)
    command = ("search", path, "--strategy", "genetic", "--population", 20, "--generations", 4, "--evaluator", "driver")
    whole = cli(*command, out=tmp_path / "whole")
    stopped = cli(*command, "--max-evaluations", 50).manifest["search"]
    assert stopped["stopped_by"] == "max-evaluations"
    assert stopped["evaluations"] == 50
    assert not stopped["optimal"]
    resumed = cli(*command, "--resume")
    assert "Resuming from 50" in resumed.err
    assert resumed.manifest["search"] == whole.manifest["search"]
    assert rows_of(resumed.folder / "history.parquet", "step") == rows_of(whole.folder / "history.parquet", "step")
    assert "--seed changed" in cli(*command, "--resume", "--seed", 1).err
    assert cli(*command, "--max-seconds", 0).manifest["search"]["stopped_by"] == "max-seconds"
    write_csv(path, rows[1:])
    assert "the data changed" in cli(*command, "--resume").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--strategy", "genetic", "--direction", "forward"], "branch-and-bound (backward)"),
        (["--strategy", "gredy"], "Did you mean 'greedy'"),
        (["--strategy", "eliminate", "--objective", "best"], "--objective smallest"),
        (["--strategy", "greedy", "--measure", "cfs,recall"], "within one kind"),
        (["--strategy", "greedy", "--width", 3], "belongs to --strategy beam"),
        (["--strategy", "greedy", "--classifier", "os.getcwd"], "cannot be used"),
        (["--strategy", "greedy", "--classifier", "svm", "--evaluator", "rows"], "works with naive Bayes"),
        (["--strategy", "greedy", "--folds", 50], "too few"),
    ],
)
def test_what_makes_no_sense_is_refused(refused, eight, options, message):
    assert message in refused("search", eight, *options)


def test_an_empty_answer_is_published_with_a_warning(cli, tmp_path):
    path = write_csv(tmp_path / "in.csv", [(a, b, a ^ b) for a in (0, 1) for b in (0, 1)], ("a", "b", "class"))
    command = ("search", path, "--table", "--strategy", "greedy", "--objective", "best")
    done = cli(*command, plain=True)
    assert done.status == 0
    assert "Selected 0 of 2" in done.out
    assert "--look-ahead 2" in done.err
    assert cli(*command, "--look-ahead", 2).manifest["selected"] == 2
