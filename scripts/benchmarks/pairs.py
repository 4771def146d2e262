"""Methods that work on pairs, from the text of the 20 Newsgroups training split to a selection."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import Bench, command
from benchmarks.ranking import script
from fsspark.maths.arrays import pack

METHODS = ("mst", "mrmr", "cmim", "jmi", "pil", "least-squares", "term-strength")
MATRIX = r"""
import sys, numpy as np, pyarrow.parquet
from sklearn.feature_extraction.text import CountVectorizer
table = pyarrow.parquet.read_table(sys.argv[1])
vectoriser = CountVectorizer(binary=True, min_df=2, token_pattern=r"[^\W_]+", dtype=np.int32)
vectoriser.set_params(max_features=int(sys.argv[2]) or None)
x, y = vectoriser.fit_transform(table["text"].to_pylist()), np.unique(table["label"], return_inverse=True)[1]
"""
SCIPY = """
by_term, df, n = x.T.tocsr(), np.asarray(x.sum(axis=0)).ravel(), x.shape[0]
shares = np.arange(n + 1) * np.log2(np.maximum(np.arange(n + 1), 1))
own = shares[df] + shares[n - df]
for start in range(0, len(df), 200):
    block = (by_term[start : start + 200] @ x).tocoo()
    both, one, other = block.data, df[start + block.row], df[block.col]
    joint = shares[both] + shares[one - both] + shares[other - both] + shares[n - one - other + both]
    block.data = (joint - own[start + block.row] - own[block.col] + shares[n]) * (start + block.row != block.col)
    block.max(axis=1)
"""
FAST_SELECT = "import fast_select; fast_select.mRMR(100, backend='cpu').fit(x.toarray(), y)"
FASTCAN = "import fastcan; fastcan.FastCan(100, verbose=0).fit(x.toarray() * 1.0, np.eye(y.max() + 1)[y, 1:])"


def _select(bench: Bench, path: Any, method: str, *more: Any) -> Any:
    return partial(command, "select", path, "-o", bench.scratch(), "-m", method, *more)


def with_rare_terms(table: pa.Table, terms: int, first: int = 0) -> pa.Table:
    """With so many more terms, each in two documents."""
    random = np.random.default_rng(first)
    rows = len(table)
    one = random.integers(rows, size=terms)
    holders = np.append(one, (one + random.integers(1, rows, size=terms)) % rows)
    order = np.argsort(holders)
    words = pc.binary_join_element_wise("zq", pa.array(first + order % terms).cast(pa.string()), "")
    more = pc.binary_join(pack(words, holders[order].searchsorted(np.arange(rows + 1))), " ")
    return pa.table({"text": pc.binary_join_element_wise(table["text"], more, " "), "label": table["label"]})


def rare(bench: Bench) -> Path:
    def make(path: Path) -> None:
        pq.write_table(with_rare_terms(pq.read_table(bench.split("newsgroups")), 1_100_000), path, row_group_size=4096)

    return bench.made("rare.parquet", make)


def methods(bench: Bench) -> None:
    """1,000 of 55,691 terms beside chi2, as whole embedded processes."""
    bench.race({name: _select(bench, bench.split("newsgroups"), name) for name in ("chi2", "auto", *METHODS)})


def rare_terms(bench: Bench) -> None:
    """The same, with 1.1 million more terms that are in two documents each."""
    bench.race({name: _select(bench, rare(bench), name) for name in ("chi2", *METHODS[:3])})


def pair_peers(bench: Bench) -> None:
    """As whole processes. The peers that need a dense matrix pick 100 of the 2,000 commonest terms, and we of all."""
    path = bench.split("newsgroups")
    bench.race({"mst": _select(bench, path, "mst"), "SciPy": script(MATRIX + SCIPY, path, "0")})
    ours = {name: _select(bench, path, name, "-k", 100) for name in ("mrmr", "jmi", "least-squares")}
    peers = {"fast-select's mRMR": FAST_SELECT, "fastcan": FASTCAN}
    bench.race(ours | {name: script(MATRIX + code, path, "2000") for name, code in peers.items()})
