"""The compiled kernel against the plain path. FSSPARK_FUZZ sets how many random batches the fuzzer tries."""

import os
import platform
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsspark.data.documents import Documents
from fsspark.text import chunks
from fsspark.text.tally import Tally, tallies
from fsspark.text.tokens import Tokeniser
from tests.support import passes_under_the_sanitizers

pytestmark = pytest.mark.skipif(chunks.KERNEL == "plain", reason="the kernel was not built")
PIECES = [
    *"aAzZ09@[`{/: \n\0<=>IHéÉ猫喝ひカー々，。…\u3099\u0301\u0302\u0307\u0331\u0338\u00ad😀ไ\uffff",
    "x" * 15,
    "Y" * 63,
]


def terms_of(texts, ngrams):
    terms, values = Tokeniser(ngrams=ngrams, stop_words=("a",) * (ngrams == 1)).bag(texts)
    names = terms.to_pylist()
    return [{names[at]: count for at, count in zip(row.indices, row.data, strict=True)} for row in values]


def counts_of(texts, weighed):
    """Of two batches, in which a text has no label, one or two."""
    labels = pa.array([["x", "y"][: at % 3] for at in range(len(texts))], pa.list_(pa.string()))
    documents = Documents(texts, labels, weights=np.arange(len(texts)) % 4 << 38 if weighed else None)
    parts = list(tallies([documents[:2], documents[2:]], Tokeniser(stem="english")))
    return Tally.sum(parts).sorted().to_table().to_pylist() if parts else []


def assert_as_plain(texts):
    def everything():
        return terms_of(texts, 1), terms_of(texts, 2), counts_of(texts, False), counts_of(texts, True)

    found = everything()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "_kernel", None)
        assert found == everything()


def cut(data, offsets=None, secret=bytes(range(16))):
    table = chunks._kernel.table(chunks._KINDS, secret, True)
    return chunks._kernel.chunks(table, data, np.array([0, len(data)] if offsets is None else offsets, np.int32))


@settings(max_examples=200)
@given(st.lists(st.none() | st.text() | st.lists(st.sampled_from(PIECES)).map("".join), max_size=6), st.integers(0, 3))
def test_any_texts_and_slices(texts, skipped):
    assert_as_plain(pa.array(texts, pa.string())[skipped:])


def test_fuzzing():
    for seed in range(int(os.environ.get("FSSPARK_FUZZ", 40))):
        random = np.random.default_rng(seed)
        pieces = [PIECES[at] for at in random.choice(len(PIECES), random.integers(2, 12))]
        texts = [
            "".join(pieces[at] for at in random.integers(len(pieces), size=n)) for n in random.integers(300, size=8)
        ]
        assert_as_plain(pa.array(texts))
        data = random.choice([32, 65, 0x80, 0xB8, 0xE4, 0xEF, 0xFF], random.integers(200)).astype(np.uint8)  # not UTF-8
        text, ends, *_ = cut(data)
        assert np.frombuffer(ends, np.int32).max(initial=0) == len(text) <= 2 * len(data)
        assert chunks.places_of(b"\xe4", data).tolist() == [at for at, byte in enumerate(data) if byte == 0xE4]


def test_a_full_cutter_hands_on_its_tally(monkeypatch):
    monkeypatch.setattr(chunks, "MOST_DISTINCT", 3)
    batches = [Documents(pa.array([text]), pa.array([["x"]])) for text in ("a b a", "B c", "a", "é É")]
    found = [dict(zip(t.features.to_pylist(), t.df(True), strict=True)) for t in tallies(batches, Tokeniser())]
    assert found == [{"a": 1, "b": 2, "c": 1, "": 2}, {"a": 1, "é": 1, "": 2}]


def test_very_long_documents_and_chunks():
    assert_as_plain(pa.array([" ".join(f"w{at}" for at in range(60_000)), "x" * 3_000_000, "猫喝" * 100_000, ""]))


def test_chunks_that_collide_stay_apart():
    """With the secret known, these all have one hash. The product draws its secret afresh for each table."""
    words = [f"aaaaaaaa{at:0{width}}" for at in range(300) for width in (4, 20)]
    data = " ".join(words * 2).encode()
    ids = cut(data, secret=b"a" * 16)[2]
    assert np.frombuffer(ids, np.int32).tolist() == [*range(600)] * 2


def test_the_secret_is_new_for_each_table(monkeypatch):
    secrets = []
    table = chunks._kernel.table
    monkeypatch.setattr(chunks._kernel, "table", lambda *given: (secrets.append(given[1]), table(*given))[1])
    for _ in range(3):
        chunks.chunks_in(pa.array(["a b"]))
    assert len(set(secrets)) == 3


@pytest.mark.parametrize("offsets", [[], [0, 9], [2, 1], [-1, 1]])
def test_offsets_outside_the_data_are_refused(offsets):
    with pytest.raises(ValueError, match="do not fit"):
        cut(b"abc", offsets)


@pytest.mark.parametrize("weights", [np.ones(0, np.int64), np.ones(2, np.int64), np.ones(2, np.int32)])
def test_weights_that_do_not_fit_are_refused(weights):
    with pytest.raises(ValueError, match="do not fit"):
        chunks._kernel.counts(*[np.array(part, np.int32) for part in ([0], [0, 1]) * 3], 1, False, weights)


@pytest.mark.parametrize("place", range(6))
@pytest.mark.parametrize("wrong", [[1], [-1], [0, 2], [1, 0]])
def test_numbers_outside_their_tables_are_refused(place, wrong):
    given = [np.array(part, np.int32) for part in ([0], [0, 1]) * 3]
    assert [list(np.frombuffer(part, np.int32)) for part in chunks._kernel.counts(*given, 1, True)] == [
        [1],
        [0],
        [0, 1],
    ]
    given[place] = np.array([2] if place % 2 and wrong == [1] else wrong, np.int32)
    with pytest.raises(ValueError, match="do not fit"):
        chunks._kernel.counts(*given, 1, True)


@pytest.mark.parametrize("kind", [np.int16, np.int64])
def test_numbers_of_another_size_are_refused(kind):
    table = chunks._kernel.table(chunks._KINDS, bytes(16), True)
    with pytest.raises(ValueError, match="do not fit"):
        chunks._kernel.chunks(table, b"a b", np.zeros(2, kind))
    with pytest.raises(ValueError, match="do not fit"):
        chunks._kernel.chunks(table, np.zeros(3, kind), np.zeros(2, np.int32))
    with pytest.raises(ValueError, match="do not fit"):
        chunks._kernel.counts(*[np.zeros(2, kind)] * 6, 1, True)


def test_a_buffer_is_let_go_after_a_call():
    data = bytearray(b"a b")
    assert cut(data)[0] == b"ab"
    data += b" c"  # which a buffer that was still held would forbid
    assert cut(data)[0] == b"abc"


def test_a_table_that_two_threads_use_at_once_is_refused():
    table = chunks._kernel.table(chunks._KINDS, bytes(16), False)
    data = b"some words " * 1_000_000
    clashed = threading.Event()

    def work(_):
        for _ in range(200):
            try:
                clashed.is_set() or chunks._kernel.chunks(table, data, np.array([0, len(data)], np.int32))
            except RuntimeError as error:
                clashed.set()
                return str(error)
        return None

    with ThreadPoolExecutor(2) as pool:
        assert "another thread is using this table" in pool.map(work, range(2))


@pytest.mark.slow
@pytest.mark.skipif(platform.system() != "Linux", reason="it preloads GCC's sanitizer")
@pytest.mark.parametrize("flags", [[], ["-DFSSPARK_SCALAR"]], ids=["vector", "scalar"])
def test_under_the_sanitizers(tmp_path, flags):
    assert passes_under_the_sanitizers("text/_kernel", "fsspark.text.chunks", __file__, tmp_path, flags)
