"""What readers take and give: a piece of a file in, batches of records and an account of them out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import pyarrow as pa

from fsspark.errors import InputError
from fsspark.options import Options

LARGEST_RECORD = 64 << 20
BATCH_BYTES = 8 << 20
SAMPLES = 100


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
    """Bytes in a text format; shares of the rows in a columnar one."""
    line: int = 0
    """Lines before `start`."""
    data: bytes | None = None
    """The content, where the driver had to fetch it."""

    @property
    def gzipped(self) -> bool:
        return self.path.lower().endswith(".gz")


@dataclass
class Audit:
    """What was met in reading, apart from the documents. Audits add."""

    rejected: Counter[str] = field(default_factory=Counter)
    samples: list[dict[str, Any]] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)
    """The first warning of each kind."""
    headers: dict[str, list[str]] = field(default_factory=dict)
    """A file for each set of columns."""
    unlabelled: dict[str, list[str]] = field(default_factory=dict)
    """The first file that has no label column, with the columns that it has."""
    columns: set[str] = field(default_factory=set)
    label_columns: set[str] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)

    def add(self, other: "Audit") -> "Audit":
        self.rejected.update(other.rejected)
        if other.samples:
            self.samples = sorted(self.samples + other.samples, key=lambda s: (s["file"], s["at"]))[:SAMPLES]
        for kind, message in other.warnings.items():
            self.warnings[kind] = min(message, self.warnings.get(kind, message))
        for file, names in other.headers.items():
            if len(self.headers) < 2 and names not in self.headers.values():
                self.headers[file] = names
        self.unlabelled = dict(sorted((self.unlabelled | other.unlabelled).items())[:1])
        self.columns |= other.columns
        self.label_columns |= other.label_columns
        self.kinds |= other.kinds
        return self

    @classmethod
    def sum(cls, audits: Iterable["Audit"]) -> "Audit":
        return reduce(cls.add, audits, cls())

    def to_json(self) -> dict[str, Any]:
        return {name: sorted(value) if isinstance(value, set) else value for name, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Audit":
        empty = cls()
        return cls(**{name: type(getattr(empty, name))(value) for name, value in saved.items()})


class Records(NamedTuple):
    """A batch of records with the file's own column names. `fixed` is false where records choose their own keys."""

    table: pa.Table
    file: str
    audit: Audit
    fixed: bool = True


class Reading:
    """A reader's hold on one piece: the options, and the account since the last batch."""

    def __init__(self, piece: Piece, options: Options, every_column: bool = False) -> None:
        self.piece, self.options, self.every_column = piece, options, every_column
        self.audit = Audit()

    def refuse(self, at: int | None, problem: str, unit: str = "line") -> InputError:
        return InputError(f"{self.piece.path}{'' if at is None else f', {unit} {at}'}: {problem}")

    def reject(self, at: int, reason: str, problem: str, record: str, unit: str = "line") -> None:
        """A bad record: the end of the run, or an entry in the account if the user chose to skip."""
        if self.options.on_bad_record == "fail":
            raise self.refuse(at, f"{problem} Correct it, or pass --on-bad-record skip.", unit)
        self.audit.rejected[reason] += 1
        if len(self.audit.samples) < SAMPLES:
            sample = {"file": self.piece.path, "at": at, "unit": unit, "reason": reason, "record": record[:500]}
            self.audit.samples.append(sample)

    def warn(self, kind: str, message: str) -> None:
        self.audit.warnings.setdefault(kind, f"{self.piece.path}: {message}")

    def batch(self, table: pa.Table, fixed: bool = True) -> Records:
        audit, self.audit = self.audit, Audit()
        for name, value in self.piece.columns:
            if name not in table.column_names:
                table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        return Records(table, self.piece.path, audit, fixed)

    def too_large(self, at: int | None) -> InputError:
        return self.refuse(at, f"a record is over the limit of {LARGEST_RECORD >> 20} MB. Split or remove it.")

    def undecodable(self, error: UnicodeError, lines_before: int) -> InputError:
        if isinstance(error, UnicodeDecodeError):
            lines_before += error.object[: error.start].count(b"\n")
        remedy = "Name its encoding with --encoding, such as cp1252 or utf-16."
        return self.refuse(lines_before + 1, f"the file is not valid {self.options.encoding}. {remedy}")
