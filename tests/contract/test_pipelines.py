"""Spark ML steps on stored data, on a classic session and on Spark Connect."""

import pytest

from tests.ml import pipelines
from tests.support import EIGHT, random_corpus

pytestmark = pytest.mark.slow

ROWS = [(float(label == "sport"), text) for label, text in EIGHT]
BANK_AND_GOAL = [[text.count("bank"), text.count("goal")] for _, text in EIGHT]


@pytest.mark.parametrize("form", ["parquet", "orc", "table"])
def test_models_apply_to_stored_data(on_spark, tmp_path, form):
    terms, slots, of_a_selection = on_spark(pipelines.every_model, ROWS, str(tmp_path), form)
    assert terms == BANK_AND_GOAL
    assert slots == [[bank] for bank, _ in BANK_AND_GOAL]
    assert of_a_selection == BANK_AND_GOAL


def test_a_model_applies_to_a_stream(on_spark, tmp_path):
    assert on_spark(pipelines.streamed, ROWS, str(tmp_path)) == BANK_AND_GOAL


def test_cross_validation_on_stored_data(on_spark, tmp_path):
    rows = [(float(labels[0][1]), text) for labels, text in random_corpus(0, documents=90)]
    assert on_spark(pipelines.cross_validated, rows, str(tmp_path)) == (10, 90)


def test_a_typed_table_is_transformed_without_python(on_spark, tmp_path):
    plan, found, expected = on_spark(pipelines.typed_table, str(tmp_path))
    assert "CASE WHEN" in plan
    assert "Python" not in plan
    assert found == expected
