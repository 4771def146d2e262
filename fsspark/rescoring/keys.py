"""A key for each row, by which the rows of a rewritten file are told from those that were there before."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.readers.formats import PieceReader
from fsspark.data.records import ReadLog, Records
from fsspark.data.row_keys import keys_of
from fsspark.engines.base import Blocks, Engine
from fsspark.engines.parquet import read_tables
from fsspark.files import Location
from fsspark.maths.arrays import Array, gathered, offsets_of

KEY_SCHEMA = pa.schema({"file": pa.string(), "key": pa.int64()})


def key_tables(parts: Iterable[tuple[str, Array]]) -> Iterator[pa.Table]:
    """Return tables of the files' row keys, in which small files share a row group."""
    tables = (pa.table([pa.repeat(file, len(keys)), keys], schema=KEY_SCHEMA) for file, keys in parts)
    return map(pa.concat_tables, gathered(tables, lambda table: len(table) + 250, 200_000))


def keys_by_file(corpus: Corpus) -> Blocks[pa.Table]:
    """Return tables of the key and the file of each labelled row of the corpus."""
    documents_of = corpus.reader()

    def keys(batches: Iterable[Records]) -> Iterator[tuple[str, Array]]:
        """Yield each file's path with the keys of each of its batches."""
        for file, records in groupby(batches, lambda records: records.file):
            yield from ((file, keys_of(documents)) for documents in documents_of(records, ReadLog()))

    return corpus.source.records(PieceReader(keys, corpus.options, by_file=True)).map_partitions(key_tables)


def stored_keys(engine: Engine, folder: Location, files: list[str] | None = None) -> Blocks[Array]:
    """Return the keys that are stored in this folder, of these files or of all."""
    tables = read_tables(engine, folder, KEY_SCHEMA, (files and ("file", files)) or None)
    return tables.map(lambda table: table["key"].to_numpy())


def matched(documents: Blocks[Documents], keys: Blocks[Array], wanted: bool, shards: int) -> Blocks[Documents]:
    """Return the documents that have one of these keys or, if not `wanted`, the rest. A key matches one document."""

    def deal(part: Documents | Array) -> Iterator[tuple[int, tuple[Array, Documents | None]]]:
        """Yield the part's keys and any documents, divided by key into so many `shards`, one for each task."""
        keys = keys_of(part) if isinstance(part, Documents) else part
        for shard in np.unique(keys % shards).tolist():
            in_shard = keys % shards == shard
            yield shard, (keys[in_shard], part[in_shard] if isinstance(part, Documents) else None)

    def match(parts: Iterable[tuple[Array, Documents | None]]) -> Iterator[Documents]:
        """Yield the wanted documents of one shard."""
        parts = list(parts)
        batches = [(keys, batch) for keys, batch in parts if batch is not None]
        sorted_keys = np.sort(
            np.concatenate([np.zeros(0, np.int64), *(keys for keys, batch in parts if batch is None)])
        )
        document_keys = np.concatenate([sorted_keys[:0], *(keys for keys, _ in batches)])
        order = np.argsort(document_keys)
        is_matched = np.zeros(len(document_keys), bool)
        document_keys = document_keys[order]
        copies_before = np.arange(len(document_keys)) - document_keys.searchsorted(document_keys)
        is_matched[order] = copies_before < sorted_keys.searchsorted(document_keys, "right") - sorted_keys.searchsorted(
            document_keys
        )
        for (_, batch), start in zip(batches, offsets_of([len(keys) for keys, _ in batches]), strict=False):
            if len(wanted_documents := batch[is_matched[start : start + len(batch)] == wanted]):
                yield wanted_documents

    parts_of_both: list[Blocks[Any]] = [documents, keys]
    return documents.engine.union(parts_of_both).flat_map(deal).shuffle(shards).map_partitions(match)
