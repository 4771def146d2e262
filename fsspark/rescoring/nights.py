"""A night: the labelled documents that are there now, and were not in what was last published."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import add

from fsspark import journal
from fsspark.data.corpus import Corpus
from fsspark.data.documents import Documents
from fsspark.data.readers.splitting import weight
from fsspark.data.records import Piece
from fsspark.data.row_keys import keys_of
from fsspark.data.totals import Totals
from fsspark.engines.base import Blocks
from fsspark.engines.parquet import write_tables
from fsspark.files import Location
from fsspark.maths.arrays import Array
from fsspark.rescoring.keys import KEY_SCHEMA, key_tables, matched, stored_keys
from fsspark.rescoring.state import FRAME, row_keys
from fsspark.rescoring.updating import Update
from fsspark.store.runs import Run
from fsspark.text.tally import Tally

SHARD_BYTES = 128 << 20


@dataclass(frozen=True)
class Night:
    """The labelled documents that are new since the last published run."""

    documents: Blocks[Documents]
    totals: Totals
    shards: int
    """How many parts its documents are dealt into, so that one fits a worker."""
    tallies: Blocks[Tally] | None = None
    """The counts of its terms, where they have been counted already."""

    @classmethod
    def of(cls, documents: Blocks[Documents], shards: int) -> "Night":
        """Return the night of these documents, which are kept and counted."""
        documents = documents.keep()
        return cls(documents, documents.map(Totals.of).fold(add, Totals()), shards)

    def among(self, keys: Location) -> "Night":
        """Return the part of the night whose keys were saved in this folder."""
        saved_keys = stored_keys(self.documents.engine, keys)
        return Night.of(matched(self.documents, saved_keys, wanted=True, shards=self.shards), self.shards)

    def save_keys(self, folder: Location) -> None:
        """Write the keys of the night's rows to this folder."""
        write_tables(
            self.documents.map(lambda batch: ("", keys_of(batch))).map_partitions(key_tables), KEY_SCHEMA, folder
        )


def night_of(update: Update, corpus: Corpus, published: Run, documents: int) -> Night | None:
    """Return what is new since the published run, or None if no file has new content.

    `documents` is the number of documents in the whole corpus.
    """
    pieces, gone_paths = (
        _changed_files(update) if update.earlier else (_modified_since(update.pieces, published, documents), [])
    )
    if update.pieces and not pieces:
        return None
    size = sum(map(weight, pieces)) if pieces else 1000 * documents
    shards = corpus.engine.whole_waves(size / SHARD_BYTES) if size > 1 << 20 else 1
    rows = (corpus.only(pieces) if len(pieces) < len(update.pieces) else corpus).where(Documents.labelled).scan(iter)
    if earlier_keys := _earlier_keys(update, [*gone_paths, FRAME], pieces):
        return Night.of(matched(rows, corpus.engine.union(earlier_keys), wanted=False, shards=shards), shards)
    if update.added is None:
        return Night.of(rows, shards)
    paths = {piece.path for piece in pieces}
    totals = reduce(add, (facts.totals for path, facts in update.added.files.items() if path in paths), Totals())
    return Night(rows, totals, shards, update.added.tallies(paths))


def _modified_since(pieces: list[Piece], run: Run, documents: int) -> list[Piece]:
    """Return the files that were modified since a run that has no state, such as one of `select`.

    Where the times show no change but the number of documents does, any file may have changed, so all are returned.
    """
    listed_at = datetime.fromisoformat(run.manifest.get("listed") or run.manifest["created"]).timestamp()
    modified_pieces = [piece for piece in pieces if max(piece.modified, piece.changed / 1e9) > listed_at]
    return modified_pieces or pieces * (documents != run.manifest["documents"])


def _changed_files(update: Update) -> tuple[list[Piece], list[str]]:
    """Return the files that are new, and those that are gone. One that was only touched or renamed is neither."""
    assert update.earlier is not None
    unchanged_paths = update.files.keys() - {piece.path for piece in update.new}
    gone_checksums = {
        path: entry.checksum for path, entry in update.earlier.files.items() if path not in unchanged_paths
    }
    checksums = {piece.path: update.files[piece.path].checksum for piece in update.new}
    twins = Counter(gone_checksums.values()) & Counter(checksums.values())
    del twins[None]

    def without_twins(checksums: dict[str, int | None]) -> list[str]:
        """Return the paths of these files, but for those whose checksum is both among the new and among the gone."""
        twins_left = twins.copy()
        paths = []
        for path, checksum in checksums.items():
            twins_left.subtract([checksum])
            paths += [path] * (twins_left[checksum] < 0)
        return paths

    new_paths = set(without_twins(checksums))
    return [piece for piece in update.new if piece.path in new_paths], without_twins(gone_checksums)


def _earlier_keys(update: Update, gone: list[str], new: list[Piece]) -> list[Blocks[Array]]:
    """Return the stored keys of the rows of the files that are gone. Warn of a rewritten file that has none."""
    run_of_keys = update.earlier.keys if update.earlier and update.reads_alike else {}
    by_run: dict[str, list[str]] = {}
    for path in gone:
        if path in run_of_keys:
            by_run.setdefault(run_of_keys[path], []).append(path)
    by_run = {id: paths for id, paths in by_run.items() if row_keys(update.output, id).exists()}
    rewritten_paths = {piece.path for piece in new}.intersection(gone).difference(*by_run.values())
    if rewritten_paths:
        journal.warn(
            f"The earlier rows of {min(rewritten_paths)} are not known, so the guards take all of its rows for new. "
            "A few bad rows among them would pass."
        )
    engine = update.corpus.engine
    return [
        stored_keys(engine, row_keys(update.output, id), None if paths == [FRAME] else paths)
        for id, paths in by_run.items()
    ]
