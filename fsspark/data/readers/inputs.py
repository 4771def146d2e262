"""From the paths that a user gives to the files to read, and those left out."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote
from zipfile import ZipFile

from fsspark.data.readers.commits import (
    TABLE_LOGS,
    check_not_managed,
    check_not_transactional,
    is_iceberg_log,
    is_unfinished,
    managed_table,
    uncommitted,
)
from fsspark.data.readers.formats import FORMATS, check_format, format_of
from fsspark.data.readers.streams import SURELY_FINE, chunks_of, data_members, file_of
from fsspark.data.records import Piece, Reading
from fsspark.errors import InputError, listing
from fsspark.files import File, Location, alternatives
from fsspark.options import InputOptions

SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_")
FOLDER_MARK = "_$folder$"
"""The end of the empty object that EMR writes beside a folder on S3."""
_DATED = re.compile(r"(19|20)\d\d([-/]?\d\d){1,2}([-/T]\d\d)*|\d\d(/\d\d)+")
_NUMBERED = re.compile(r"[^.]*\d[^.]*")


@dataclass
class Listing:
    pieces: list[Piece] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    roots: list[Location] = field(default_factory=list)
    """The files and folders that were named, or matched."""
    listed: list[Location] = field(default_factory=list)
    """A few places that hold all the files, to be listed again when looking for changes."""


def list_inputs(inputs: Sequence[Location], format: str | None) -> Listing:
    """Return the files to read, and those left out.

    A path that exists is taken literally, and any other as a glob. A file named twice is read once.
    """
    check_format(format)
    found = Listing()
    checked = set[str]()
    for given in inputs:
        exists = given.exists()
        matches = [given.qualified()] if exists else _matches(given)
        if not matches:
            raise InputError(f"{given} does not exist, and matches no file as a glob. Check the path.")
        root, pattern = (matches[0], ()) if exists else given.before_wildcards()
        found.roots += matches
        found.listed += [root] if len(matches) > 10 else matches
        before = len(found.pieces)
        asks_for_private = any(part.startswith("_") for part in pattern)
        for match in matches:
            check_not_managed(match, checked)
            by_wildcard = [] if asks_for_private else match.path[len(root.path.rstrip("/")) + 1 :].split("/")
            if match.path.endswith(FOLDER_MARK):
                continue
            if is_unfinished(match.path) or (_is_private(by_wildcard) and not _is_document(match, format)):
                for file in match.walk():
                    _skip(found, file.path)
            elif match.is_folder():
                _add_folder(found, match, format, [] if exists else match.path.split("/"))
            else:
                _add_file(found, match, format, matched=not exists)
        check_not_transactional([*(piece.path for piece in found.pieces[before:]), *found.skipped])
        if out := uncommitted([piece.path for piece in found.pieces[before:]], root):
            found.pieces = [piece for piece in found.pieces if piece.path not in out]
            found.skipped += sorted(out)
    real_folder = cache(os.path.realpath)

    def identity(piece: Piece) -> str:
        """Return the real path, so that a link is its target. A document keeps its own, as it may be in two classes."""
        folder, name = os.path.split(piece.path)
        if piece.format == "folders" or not piece.path.startswith("/"):
            return piece.path
        return os.path.realpath(piece.path) if os.path.islink(piece.path) else f"{real_folder(folder)}/{name}"

    found.pieces = sorted({identity(p): p for p in sorted(found.pieces, key=lambda p: p.path, reverse=True)}.values())
    return found


def _matches(glob: Location) -> list[Location]:
    """Return what a glob matches. Its braces are choices, unless a folder on the way is named with them."""
    by_path = {}
    for place in map(glob.at, alternatives(glob.path)):
        for match in [place.qualified()] if place.exists() else place.matches():
            by_path[match.path] = match
    return [by_path[path] for path in sorted(by_path)] or glob.matches()


def _is_private(names: Sequence[str]) -> bool:
    """Return whether one of these names marks what is not data, as _SUCCESS does, and _date=1 does not."""
    return any(name.startswith("_") and "=" not in name for name in names)


def _is_document(match: Location, format: str | None) -> bool:
    """Return whether the file is a document in a class folder, where a name that starts with _ means nothing."""
    return not match.name.startswith(MARKERS) and (format == "folders" or (not format and match.name.endswith(".txt")))


def _skip(found: Listing, path: str) -> None:
    name = path.rpartition("/")[2]
    if not (name.endswith(".crc") or name.startswith(MARKERS)):
        found.skipped.append(path)


def _partitions(folders: Sequence[str]) -> tuple[tuple[str, str | None], ...]:
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder[1:]]
    return tuple((key, None if value == "__HIVE_DEFAULT_PARTITION__" else value) for key, value in pairs)


def _piece(file: File, format: str, folders: Sequence[str], direct: bool) -> Piece:
    columns = (("label", folders[0]),) if format == "folders" else _partitions(folders)
    return Piece(file.path, format, file.size, file.modified, columns, direct=direct, changed=file.changed)


def _format_within(location: Location, file: File) -> str | None:
    """Return the format of a file whose name does not tell: from the name inside a zip, or from how it starts."""
    if not location.direct and file.size > SURELY_FINE >> 4:
        return None
    piece = Piece(file.path, "", file.size, data=None if location.direct else location.read())
    reading = Reading(piece, InputOptions())
    start = next(chunks_of(reading), b"").lstrip(b"\xef\xbb\xbf \r\n")
    if piece.compression == ".zip":
        with file_of(reading) as archive:
            if named := format_of(data_members(ZipFile(archive))[0].filename):
                return named
    return next((name for name, format in FORMATS.items() if format.starts and start.startswith(format.starts)), None)


def _add_file(found: Listing, location: Location, format: str | None, matched: bool) -> None:
    file = next(location.walk())
    format = format or format_of(file.path) or _format_within(location, file)
    format = format or ("folders" if matched and file.path.endswith(".txt") else None)
    if format is None:
        raise InputError(f"The name of {file.path} does not tell its format. Pass --format: {listing(FORMATS)}.")
    folders = file.path.split("/")[:-1]
    found.pieces.append(
        _piece(file, format, folders[-1:] if format == "folders" else folders if matched else [], location.direct)
    )


def _add_folder(found: Listing, root: Location, format: str | None, above: list[str]) -> None:
    """Add the folder's files to the listing.

    The folders `above` it, which a glob went through, may be partitions too.
    """
    files = {}
    for file in root.walk():
        parts = file.path[len(root.path.rstrip("/")) + 1 :].split("/")
        if any(part in TABLE_LOGS for part in parts) or (parts[-2:-1] == ["metadata"] and is_iceberg_log(file.path)):
            raise managed_table(root)
        if file.path.endswith(FOLDER_MARK):
            continue
        if is_unfinished(file.path):
            found.skipped.append(file.path)
        elif any(part.startswith((".", "~$")) or part.lower() in SYSTEM_FILES for part in parts):
            _skip(found, file.path)
        else:
            files[file] = parts
    paths = {file.path for file in files}
    unpacked = {file for file in files if file.path.endswith(".zip") and file.path[:-4] in paths}
    named = {file: None if file in unpacked else format_of(file.path) for file in files}
    nested = [
        named[file] or "=" in parts[0]
        for file, parts in files.items()
        if len(parts) > 1 and not parts[-1].startswith(MARKERS)
    ]
    if format is None and 2 * nested.count(False) > len(nested):
        format = "folders"
        if 2 * sum(bool(_DATED.fullmatch("/".join(parts[:-1]))) for parts in files.values()) > len(nested):
            raise InputError(
                f"The files in {root} have no suffix, and their folders look like dates, not classes. "
                "Name their format with --format, such as jsonl or, if each is a document, folders."
            )
    if format == "folders":
        wanted = {file for file, parts in files.items() if len(parts) > 1}
        if deep := [file.path for file, parts in files.items() if len(parts) > 2]:
            found.warnings.append(
                f"Files lie in folders within a class, such as {min(deep)}: the top one is the label."
            )
    else:
        data = [file for file, parts in files.items() if not _is_private(parts)]
        wanted = {file for file in data if named[file] and format in (None, named[file])}
        if format:  # Hive and Hadoop number their files, and give them no suffix
            wanted = wanted | {file for file in data if _NUMBERED.fullmatch(files[file][-1])} if wanted else set(data)
    if files and not wanted and any(file.size for file in files):
        raise InputError(
            f"{root} holds no data file that its name identifies, and no class folders. "
            "Pass --format, or give the folder that holds the class folders."
        )
    for file, parts in files.items():
        if file in wanted:
            folders = parts[:-1] if format == "folders" else [*above, *parts[:-1]]
            found.pieces.append(_piece(file, format or named[file] or "", folders, root.direct))
        else:
            _skip(found, file.path)
