"""What readers take and give: a piece of a file in, batches of records and an account of them out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa

from fsspark.data.nested.sources import Nesting
from fsspark.errors import InputError
from fsspark.maths.arrays import gathered, to_ipc
from fsspark.options import InputOptions

LARGEST_RECORD = 64 << 20
BATCH_BYTES = 8 << 20
SMALL_BATCH = 1 << 18
SAMPLES = 100
MOST_SPELLINGS = 5000
TOO_MANY = {"": 1}
"""Stands in for the counts of the labels where there are more than MOST_SPELLINGS."""
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")


def compression_of(path: str) -> str | None:
    """Return the path's suffix of compression, such as ".gz", or None."""
    suffix = path[path.rfind(".") :].lower()
    return suffix if suffix in COMPRESSIONS else None


class Piece(NamedTuple):
    """A file, or a part of one that can be read alone."""

    path: str
    format: str
    size: int
    modified: float = 0
    columns: tuple[tuple[str, str | None], ...] = ()
    """Values that the path gives to every record: the class folder, or key=value partitions."""
    start: float = 0
    stop: float | None = None
    """`start` and `stop` are bytes in a text format, and shares of the rows in a columnar one."""
    line: int = 0
    """Lines before `start`."""
    data: bytes | None = None
    """The content, where a worker cannot open the file itself."""
    direct: bool = True
    """Whether a worker can open it without Spark."""
    changed: int = 0
    """The file's stamp of change, as in `File.changed`."""
    stamp: str = ""
    """Where it is a partition of a catalog table, a hash that changes with its rows."""

    @property
    def compression(self) -> str | None:
        """The file's suffix of compression, such as ".gz", or None."""
        return compression_of(self.path)


@dataclass
class ReadLog:
    """What was met in reading, apart from the documents. ReadLogs add."""

    rejected: Counter[str] = field(default_factory=Counter)
    samples: list[dict[str, Any]] = field(default_factory=list)
    """Where the first rejected records are, and why. Their content, which formats 1 and 2 stored, may be private."""
    warnings: dict[str, str] = field(default_factory=dict)
    """The first warning of each kind."""
    headers: dict[str, list[str]] = field(default_factory=dict)
    """A file for each set of columns."""
    unlabelled: dict[str, list[str]] = field(default_factory=dict)
    """The first file that has no label column, with the columns that it has."""
    columns: set[str] = field(default_factory=set)
    label_columns: set[str] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    label_shapes: set[str] = field(default_factory=set)
    """What the label cells look like, which decides how they are read."""
    label_types: set[str] = field(default_factory=set)
    """What the source's types say of the labels. It is not stored."""
    label_counts: Counter[str] = field(default_factory=Counter)
    """The count of each spelling of a label, or else TOO_MANY. Only `rescore` stores it."""
    categorical: set[str] = field(default_factory=set)
    """Columns that the file declares to be categories."""
    formats: set[str] = field(default_factory=set)
    with_emoji: int = 0
    """Documents that hold an emoji."""
    kernels: set[str] = field(default_factory=set)
    """What cut the text into tokens. It is of this run, and is not stored."""
    nesting: Nesting = field(default_factory=Nesting)
    """What was seen of the nested columns. It is not stored."""
    digest: int | None = None
    """The sum of the hashes of a Spark DataFrame's rows, to tell whether two passes saw the same. It is not stored."""

    def add(self, other: "ReadLog") -> "ReadLog":
        """Add another log to this one, in place, and return this one."""
        if other.rejected:
            self.rejected.update(other.rejected)
        if other.samples:
            self.samples = sorted(self.samples + other.samples, key=lambda s: (s["file"], s["at"]))[:SAMPLES]
        for kind, message in other.warnings.items():
            self.warnings[kind] = min(message, self.warnings.get(kind, message))
        for file, names in other.headers.items():
            if len(self.headers) < 2 and names not in self.headers.values():
                self.headers[file] = names
        if other.unlabelled:
            self.unlabelled = dict(sorted((self.unlabelled | other.unlabelled).items())[:1])
        self.with_emoji += other.with_emoji
        self.nesting.add(other.nesting)
        if other.label_counts:
            self.count_labels(other.label_counts)
        if other.digest is not None:
            self.digest = (self.digest or 0) + other.digest
        for name, value in vars(other).items():
            if value and isinstance(value, set):
                getattr(self, name).update(value)
        return self

    def reject(self, file: str, at: int, unit: str, reason: str) -> None:
        """Count a rejected record, and keep its place if it is among the first. `unit` is "line" or "row"."""
        self.rejected[reason] += 1
        if len(self.samples) < SAMPLES:
            self.samples.append({"file": file, "at": at, "unit": unit, "reason": reason})

    def count_labels(self, counts: Mapping[str, int]) -> None:
        """Add these counts of the labels' spellings. Past MOST_SPELLINGS they all become TOO_MANY."""
        self.label_counts.update(counts)
        if len(self.label_counts) > MOST_SPELLINGS or "" in self.label_counts:
            self.label_counts = Counter(TOO_MANY)

    @classmethod
    def sum(cls, logs: Iterable["ReadLog"]) -> "ReadLog":
        """Return a new log that is the sum of these."""
        return reduce(cls.add, logs, cls())

    def to_json(self) -> dict[str, Any]:
        """Return the fields that are stored and not empty, in the types of JSON."""
        not_stored = ("kernels", "digest", "label_counts", "label_types", "nesting")
        values = {name: value for name, value in vars(self).items() if value and name not in not_stored}
        return {name: sorted(value) if isinstance(value, set) else value for name, value in values.items()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "ReadLog":
        """Return the log that `to_json` described, without any content of rejected records."""
        empty = cls()
        log = cls(**{name: type(getattr(empty, name))(value) for name, value in saved.items()})
        log.samples = [{key: value for key, value in sample.items() if key != "record"} for sample in log.samples]
        return log


class Records(NamedTuple):
    """A batch of records with the file's own column names. `fixed` is false where records choose their own keys."""

    table: pa.Table
    file: str
    log: ReadLog
    fixed: bool = True
    label: str | None = None
    """The column that the format itself takes for the label."""
    decoded: bool = False
    """Whether the reader decoded its strings, so that they are known to be valid."""
    indicators: tuple[str, ...] = ()
    """The columns that the format takes for a label each, in place of `label`."""
    places: tuple[str, Sequence[int]] = ("row", ())
    """The line or the row of each record, where a weight may yet make it a bad one."""

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        """Return the parts as one batch, under the name of the first file."""
        if len(parts) == 1:
            return parts[0]
        table = pa.concat_tables([part.table for part in parts]).combine_chunks()
        return parts[0]._replace(table=table, log=ReadLog.sum(part.log for part in parts))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the table as IPC. Columns may be slices of one array, and pickle would store all of it for each."""
        return _unpickled, (to_ipc(self.table), *self[1:])


def small_runs(batches: Iterable[Records]) -> Iterator[list[Records]]:
    """Yield small batches of one shape together, since a batch has a fixed cost. A large one comes alone."""
    for _, same_shape in groupby(
        batches, lambda records: (records.table.schema, records.table.schema.metadata, *records[3:-1])
    ):
        yield from gathered(same_shape, lambda records: records.table.get_total_buffer_size() + 1024, SMALL_BATCH)


def _unpickled(data: pa.Buffer, *rest: Any) -> Records:
    """Return the records that `Records.__reduce__` described."""
    return Records(pa.ipc.open_stream(data).read_all(), *rest)


class Reading:
    """A reader's hold on one piece: the options, and the account since the last batch."""

    def __init__(self, piece: Piece, options: InputOptions, every_column: bool = False, floats: bool = True) -> None:
        self.piece = piece
        self.options = options
        self.every_column = every_column
        self.floats = floats
        self.log = ReadLog()
        self._unit = "row"
        self._places = list[int]()

    @property
    def decimal(self) -> str | None:
        """The decimal mark that the user named, if these options have one."""
        return getattr(self.options, "decimal", None)

    def found_at(self, places: Iterable[int], unit: str = "line") -> None:
        """Note the lines or rows of the next records, where a bad weight or count may have to be reported."""
        if self.options.weight_column or self.options.count_column:
            self._unit = unit
            self._places += places

    def refuse(self, at: int | None, problem: str, unit: str = "line") -> InputError:
        """Return the error to raise for a problem in this file, at a line or row if one is given."""
        return InputError(f"{self.piece.path}{'' if at is None else f', {unit} {at}'}: {problem}")

    def reject(self, at: int, reason: str, problem: str, unit: str = "line") -> None:
        """Raise for a bad record or, if the user chose to skip those, enter it in the log."""
        if self.options.on_bad_record == "fail":
            format_hint = f" If the file is not {self.piece.format}, pass --format." if at == 1 else ""
            raise self.refuse(at, f"{problem}{format_hint} Correct it, or pass --on-bad-record skip.", unit)
        self.log.reject(self.piece.path, at, unit, reason)

    def warn(self, kind: str, message: str) -> None:
        """Enter a warning about this file in the log, unless it has one of this kind."""
        self.log.warnings.setdefault(kind, f"{self.piece.path}: {message}")

    def batch(self, table: pa.Table, fixed: bool = True) -> Records:
        """Return the table as records, with the columns that the path gives and the log since the last batch."""
        log = self.log
        self.log = ReadLog()
        log.formats.add(self.piece.format)
        for name, value in self.piece.columns:
            if name not in table.column_names:
                table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        places = self._places
        self._places = []
        return Records(table, self.piece.path, log, fixed, places=(self._unit, places * (len(places) == len(table))))

    def too_large(self, at: int | None) -> InputError:
        """Return the error to raise for a record that is over LARGEST_RECORD."""
        return self.refuse(at, f"a record is over the limit of {LARGEST_RECORD >> 20} MB. Split or remove it.")

    def undecodable(self, error: UnicodeError, lines_before: int) -> InputError:
        """Return the error to raise for bytes that are not in the file's encoding, with their line."""
        if isinstance(error, UnicodeDecodeError):
            lines_before += error.object[: error.start].count(b"\n")
        remedy = "Name its encoding with --encoding, such as cp1252 or utf-16."
        return self.refuse(lines_before + 1, f"the file is not valid {self.options.encoding}. {remedy}")
