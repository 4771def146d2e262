"""The examples in the docstrings of the public API run, and show what they say."""

import doctest
import random
from importlib import import_module
from operator import attrgetter

import pandas as pd
import pytest

import fsspark
import fsspark.sklearn

SELECTION_METHODS = ["first", "without", "to_pandas", "keep_columns", "report", "vectorise", "transform", "to_sql"]
METHODS = [f"Selection.{name}" for name in SELECTION_METHODS]
METHODS += ["Selection.save", "Selection.load", "Counts.save", "Counts.load"]
EMBEDDED = [name for name in fsspark.__all__ if name != "local_session"]
EMBEDDED += [*METHODS, *(f"sklearn.{name}" for name in fsspark.sklearn.__all__)]
ML = [f"ml.{name}" for name in import_module("fsspark.ml").__all__]

WORDS_OF_QUEUES = {
    "billing": {"refund": 0.95, "invoice": 0.45},
    "login": {"password": 0.85, "locked": 0.35},
    "shipping": {"parcel": 0.75, "late": 0.25},
}
"""The chance that a ticket of each queue holds each word."""
COMMON_WORDS = ["hello", "please", "help", "my", "account", "today", "thanks", "regards"]


def make_tickets():
    """Only `random()` is drawn from, since Python keeps its sequence the same in every version."""
    draw = random.Random(0).random
    rows = []
    for queue in list(WORDS_OF_QUEUES) * 100:
        chances = dict.fromkeys(COMMON_WORDS, 0.6) | WORDS_OF_QUEUES[queue]
        rows.append({"body": " ".join(word for word, chance in chances.items() if draw() < chance), "queue": queue})
    return pd.DataFrame(rows)


def make_customers():
    draw = random.Random(0).random
    rows = []
    for _ in range(600):
        plan = "monthly" if draw() < 0.5 else "yearly"
        calls = int(10 * draw())
        age = 18 + int(60 * draw())
        region = "north" if draw() < 0.5 else "south"
        churn = int(calls + 4 * (plan == "monthly") + 3 * draw() > 8)
        rows.append({"age": age, "plan": plan, "region": region, "calls": calls, "churn": churn})
    return pd.DataFrame(rows)


def examples_of(documented, names):
    return doctest.DocTestParser().get_doctest(documented.__doc__ or "", names, documented.__name__, None, 0)


def run_examples(documented, names):
    """Run the examples of a docstring, and return the names that they leave."""
    examples = examples_of(documented, names)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    result = runner.run(examples, out=report.append, clear_globs=False)
    assert not result.failed, "".join(report)
    return examples.globs


@pytest.fixture
def names(tmp_path, monkeypatch):
    """The names that an example may use: the data, and what the package's own docstring makes of it."""
    monkeypatch.chdir(tmp_path)
    tickets = make_tickets()
    tickets.to_csv("tickets.csv", index=False)
    return run_examples(fsspark, {"tickets": tickets, "customers": make_customers()})


@pytest.mark.parametrize("name", [*EMBEDDED, "local_session", *ML])
def test_a_public_name_has_an_example_with_a_result(name):
    examples = examples_of(attrgetter(name)(fsspark), {}).examples
    assert any(example.want for example in examples)


@pytest.mark.parametrize("name", EMBEDDED)
def test_an_example_holds(name, names):
    run_examples(attrgetter(name)(fsspark), names)


@pytest.mark.parametrize("name", ["local_session", *ML])
def test_an_example_holds_on_spark(name, spark, names):
    run_examples(attrgetter(name)(fsspark), names | {"spark": spark})
