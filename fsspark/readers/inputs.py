"""From the paths that a user gives to the files to read, and those left out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote

from fsspark.errors import InputError, listing
from fsspark.files import File, Location
from fsspark.options import FORMATS
from fsspark.readers.records import Piece

EXTENSIONS = {name: name for name in ("csv", "tsv", "jsonl", "json", "libsvm", "parquet", "orc")} | {
    "tab": "tsv",
    "ndjson": "jsonl",
    "svm": "libsvm",
    "svmlight": "libsvm",
    "pq": "parquet",
}
SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_")
TABLE_LOGS = ("_delta_log", "_spark_metadata", ".hoodie")


def format_of(path: str) -> str | None:
    stem, dot, extension = path.lower().removesuffix(".gz").rpartition("/")[2].rpartition(".")
    return EXTENSIONS.get(extension) if stem and dot else None


@dataclass
class Listing:
    pieces: list[Piece] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    roots: list[Location] = field(default_factory=list)


def list_inputs(inputs: Sequence[Location], format: str | None) -> Listing:
    """A path that exists is taken literally, and any other as a glob. A file named twice is read once."""
    found = Listing()
    for given in inputs:
        exists = given.exists()
        matches = [given] if exists else given.matches()
        if not matches:
            raise InputError(f"{given} does not exist, and matches no file as a glob. Check the path.")
        for match in matches:
            found.roots.append(match)
            if match.is_folder():
                _add_folder(found, match, format, "" if exists else match.name)
            elif not exists and match.name.startswith(("_", ".")) and format_of(match.name) is None:
                _skip(found, match.path)
            else:
                _add_file(found, next(match.walk()), format, matched=not exists)
    real_folder = cache(os.path.realpath)

    def identity(piece: Piece) -> str:
        """A link to a file or a folder is that file or folder; but a document may be linked into two classes."""
        folder, name = os.path.split(piece.path)
        if piece.format == "folders" or not piece.path.startswith("/"):
            return piece.path
        return os.path.realpath(piece.path) if os.path.islink(piece.path) else f"{real_folder(folder)}/{name}"

    found.pieces = sorted({identity(p): p for p in sorted(found.pieces, key=lambda p: p.path, reverse=True)}.values())
    return found


def _skip(found: Listing, path: str) -> None:
    name = path.rpartition("/")[2]
    if not (name.endswith(".crc") or name.startswith(MARKERS)):
        found.skipped.append(path)


def _partitions(folders: Sequence[str]) -> tuple[tuple[str, str | None], ...]:
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder[1:]]
    return tuple((key, None if value == "__HIVE_DEFAULT_PARTITION__" else value) for key, value in pairs)


def _piece(file: File, format: str, folders: Sequence[str]) -> Piece:
    columns = (("label", folders[0]),) if format == "folders" else _partitions(folders)
    return Piece(file.path, format, file.size, file.modified, columns)


def _add_file(found: Listing, file: File, format: str | None, matched: bool) -> None:
    format = format or format_of(file.path) or ("folders" if matched and file.path.endswith(".txt") else None)
    if format is None:
        raise InputError(f"The name of {file.path} does not tell its format. Pass --format: {listing(FORMATS)}.")
    folders = file.path.split("/")[:-1]
    found.pieces.append(_piece(file, format, folders[-1:] if format == "folders" else folders if matched else []))


def _add_folder(found: Listing, root: Location, format: str | None, matched_name: str) -> None:
    files = {}
    for file in root.walk():
        parts = file.path[len(root.path.rstrip("/")) + 1 :].split("/")
        if parts[0] in TABLE_LOGS:
            raise InputError(f"{root} is a managed table, whose files may be stale. Read it with --format catalog.")
        if any(part.startswith(".") or part.lower() in SYSTEM_FILES for part in parts):
            _skip(found, file.path)
        else:
            files[file] = parts
    named = {file: format_of(file.path) for file in files}
    nested = [
        named[file] or "=" in parts[0]
        for file, parts in files.items()
        if len(parts) > 1 and not parts[-1].startswith(MARKERS)
    ]
    if format is None and 2 * nested.count(False) > len(nested):
        format = "folders"
    if format == "folders":
        wanted = {file for file, parts in files.items() if len(parts) > 1}
        if deep := [file.path for file, parts in files.items() if len(parts) > 2]:
            found.warnings.append(
                f"Files lie in folders within a class, such as {min(deep)}: the top one is the label."
            )
    else:
        data = [file for file, parts in files.items() if not any(p.startswith("_") and "=" not in p for p in parts)]
        wanted = {file for file in data if named[file] and format in (None, named[file])} or set(data if format else [])
    if files and not wanted and any(file.size for file in files):
        raise InputError(
            f"{root} holds no data file that its name identifies, and no class folders. "
            "Pass --format, or give the folder that holds the class folders."
        )
    for file, parts in files.items():
        if file in wanted:
            folders = parts[:-1] if format == "folders" else [matched_name, *parts[:-1]]
            found.pieces.append(_piece(file, format or named[file] or "", folders))
        else:
            _skip(found, file.path)
