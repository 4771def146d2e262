import os
from collections import Counter

import pyarrow as pa
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from fsspark.errors import InputError
from fsspark.options import Options
from fsspark.text.token_options import tokeniser_of
from fsspark.text.tokens import Tokeniser
from fsspark.text.words import visible
from tests import oracles

AWKWARD = (
    "aAHJIzZ09 "
    "_-'<=>\n\t\0\u00a0éÉßİıΣςσﬁ①½㈱Ａｶ\u0301\u0307\u030c\u0331\u0338किा猫喝ひカー々ไท้ง한😀\u200d\u00ad\u200b\ufe0fລາខ្ញ，。"
)


def bags(documents, tokeniser=None):
    terms, values = (tokeniser or Tokeniser()).bag(pa.array(documents) if isinstance(documents, list) else documents)
    return [{terms[at].as_py(): count for at, count in zip(row.indices, row.data, strict=True)} for row in values]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("किताब पानी", ["किताब", "पानी"]),
        ("café cafe\u0301 CAFÉ", ["café"] * 3),
        ("猫喝牛奶", ["猫喝", "喝牛", "牛奶"]),
        ("abc猫def コーヒー", ["abc", "猫", "def", "コー", "ーヒ", "ヒー"]),
        ("Straße ΟΔΟΣ don't a_b", ["strasse", "οδοσ", "don", "t", "a", "b"]),
        ("a=\u0338b", ["a", "b"]),
        (f"{'x' * 255} {'y' * 256} {'猫' * 300}", ["x" * 255] + ["猫猫"] * 299),
    ],
)
def test_known_texts(text, expected):
    assert bags([text]) == [Counter(expected)]


def has_no_tag(text):
    return ">" not in text.partition("<")[2]


@settings(max_examples=400)
@given(st.lists(st.text(AWKWARD, max_size=12).filter(has_no_tag), min_size=1, max_size=4), st.integers(1, 3))
def test_equals_the_definition(texts, longest):
    words = [oracles.tokens(text) for text in texts]
    sizes = range(1, longest + 1)
    expected = [Counter(" ".join(own[at : at + n]) for n in sizes for at in range(len(own) - n + 1)) for own in words]
    assert bags(texts, Tokeniser(ngrams=longest)) == expected


def test_a_slice_with_nulls():
    assert bags(pa.array(["skipped", None, "", "Two words"])[1:]) == [{}, {}, {"two": 1, "words": 1}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"stop_words": "english"}, ["cats", "aren", "t", "running", "42", "b2b", "miles"]),
        ({"stem": "english", "drop_numbers": True}, ["the", "cat", "aren", "t", "run", "b2b", "mile"]),
        ({"token_pattern": r"[a-z']{5,}"}, ["aren't", "running", "miles"]),
    ],
)
def test_options(options, expected):
    assert bags(["The cats aren't running 42 B2B miles"], tokeniser_of(Options(**options))) == [Counter(expected)]


def test_stop_words_from_a_file_are_normalised(tmp_path):
    (tmp_path / "stop.txt").write_text("\ufeffSTRASSE\r\n# und\n\nCafe\u0301\n", encoding="utf-8")
    assert bags(["Straße und Café"], tokeniser_of(Options(stop_words=str(tmp_path / "stop.txt")))) == [{"und": 1}]


def test_stop_words_from_a_pipe_are_refused():
    reading, writing = os.pipe()
    os.write(writing, b"the\n")
    os.close(writing)
    with open(reading), pytest.raises(InputError, match="Save the words to a file"):
        tokeniser_of(Options(stop_words=f"/dev/fd/{reading}"))


def test_ready_made_tokens_are_taken_as_they_are():
    assert bags([["New York", "a", "a", "", None], None]) == [{"New York": 1, "a": 2}, {}]


def test_the_ignorables_are_unicodes():
    every = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
    removed = [char for char, left in zip(every, visible(pa.array(every)).to_pylist(), strict=True) if not left]
    assert removed == regex.findall(r"(?!\u200b)\p{Default_Ignorable_Code_Point}", "".join(every))


def test_the_first_rules_stay_as_they_were():
    assert bags(["a\u00adb ❤\ufe0f ລາວ"], Tokeniser(rules=1)) == [{"a": 1, "b": 1, "\ufe0f": 1, "ລາວ": 1}]


def test_an_emoji_sequence_is_one_token_in_its_place():
    family = "👨\u200d👩\u200d👧"
    found = bags([f"a{family}b👍🏽", None, "🇩🇪🇫🇷 ©", "1\ufe0f\u20e3"], Tokeniser(emoji=True, ngrams=2))
    assert [set(bag) for bag in found] == [
        {"a", family, "b", "👍", f"a {family}", f"{family} b", "b 👍"},
        set(),
        {"🇩🇪", "🇫🇷", "🇩🇪 🇫🇷"},
        {"1\u20e3"},
    ]
