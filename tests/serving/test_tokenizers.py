"""Runs of characters, trained tokenizers, the user's own function, and the stop words of other languages."""

import json
import pickle
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import hf_hub_download
from sklearn.feature_extraction.text import CountVectorizer

import fsspark
from fsspark.sklearn import TermVectorizer
from tests.support import EIGHT, read

pytestmark = pytest.mark.filterwarnings("ignore::fsspark.FsSparkWarning")
LABELS, TEXTS = map(list, zip(*EIGHT, strict=True))
WORD_PIECES = [
    ["Die", "Kr", "##edit", "##kar", "##tena", "##bre", "##chn", "##ung", "ist", "fa", "##ls", "##ch"],
    ["Das", "Fußball", "##spiel", "war", "s", "##ch", "##ön"],
    ["語", "Kr", "##edit", "##kar", "##te"],
    ["Fußball", "!"],
]
"""What the library itself makes of the texts in the test of a trained tokenizer."""


@pytest.mark.parametrize("lengths", [(1, 1), (2, 4), (3, 5), (5, 5)])
def test_runs_of_characters_are_those_of_scikit_learn(lengths):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice([*"abAB  \t\n.,éßﬁ語😀\u00a0¨"], random.integers(30))) for _ in range(80)]
    corpus = read(pd.DataFrame({"text": texts, "label": [*"xy"] * 40}), char_ngrams=lengths, min_df=1)
    selection = fsspark.select(corpus, "df", percent=100)
    peer = CountVectorizer(analyzer="char_wb", ngram_range=lengths, lowercase=False)
    expected = peer.fit_transform([unicodedata.normalize("NFKC", text).casefold() for text in texts]).toarray()
    assert sorted(selection.features) == list(peer.get_feature_names_out())
    expected = expected[:, [peer.vocabulary_[term] for term in selection.features]]
    assert np.array_equal(selection.vectorise(texts).toarray(), expected)
    assert selection.df == (expected > 0).sum(axis=0).tolist()


def test_runs_of_characters_in_every_command(cli, eight):
    run = cli("select", eight, "--char-ngrams", 6, "-k", 2).folder
    assert fsspark.load(run).selection.features == [" bank ", " goal "]
    assert cli("rescore", eight, "--char-ngrams", "5-6", "-k", 1).manifest["selected"] == 1
    assert cli("transform", eight, "--selection", run).manifest["empty_vectors"] == 1 / 8


@pytest.mark.slow
def test_a_trained_tokenizer_is_stored_in_the_selection(cli, tmp_path):
    file = shutil.copy(hf_hub_download("google-bert/bert-base-multilingual-cased", "tokenizer.json"), tmp_path)
    texts = ["Die Kreditkartenabrechnung ist falsch " * 200, "Das Fußballspiel war schön", "語 Kreditkarte", "Fußball!"]
    pd.DataFrame({"text": texts * 2, "label": [*"ab"] * 4}).to_csv(tmp_path / "in.csv", index=False)
    run = cli("select", tmp_path / "in.csv", "--tokenizer", file, "-m", "chi2").folder
    tokens = [WORD_PIECES[0] * 200, *WORD_PIECES[1:]]
    features = fsspark.load(run).selection.features
    assert set(features) == set().union(*tokens)
    (tmp_path / "tokenizer.json").unlink()
    code = "import sys, fsspark; print(fsspark.load(sys.argv[1]).selection.vectorise(sys.argv[2:]).toarray().tolist())"
    found = json.loads(subprocess.check_output([sys.executable, "-c", code, run, *texts]))
    assert found == [[own.count(term) for term in features] for own in tokens]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--char-ngrams 5-3", "a range such as 3-5"),
        ("--char-ngrams 3 --ngrams 2", "does not go with --ngrams"),
        ("--tokenizer absent.json", "cannot be read as a tokenizer.json"),
        ("--tokenizer damaged.json", "cannot be read as a tokenizer.json"),
        ("--stop-words klingon", "neither a file nor a language"),
    ],
)
def test_bad_options_are_refused(refused, eight, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "damaged.json").write_text('{"version": "1.0", "model": {"ty')
    assert message in refused("select", eight, *words.split())


@pytest.mark.parametrize(("module", "words"), [("tokenizers", "--tokenizer x"), ("stop_words", "--stop-words german")])
def test_an_extra_that_is_absent_is_named(refused, eight, monkeypatch, module, words):
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install" in refused("select", eight, *words.split())


def shouted(text):
    return text.upper().split()


def test_a_function_is_pickled_with_the_estimator_and_the_selection_says_that_it_needs_it():
    vectoriser = pickle.loads(pickle.dumps(TermVectorizer("chi2", 2, tokenizer=shouted).fit(TEXTS, LABELS)))
    assert list(vectoriser.get_feature_names_out()) == ["BANK", "GOAL"]
    assert vectoriser.transform(["goal Goal bank"]).toarray().tolist() == [[1, 2]]
    with pytest.raises(fsspark.InputError, match="needs the function shouted"):
        vectoriser.selection_.vectorise(["goal"])


def test_the_stop_words_of_another_language():
    texts = ["Der Ball und das Tor", "Die Bank für das Geld"] * 2
    terms = TermVectorizer("chi2", stop_words="german").fit(texts, [0, 1] * 2).get_feature_names_out()
    assert sorted(terms) == ["ball", "bank", "geld", "tor"]
