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
    """What listing the inputs found: the files to read, the paths that were skipped, and any warnings."""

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
    result = Listing()
    checked_folders = set[str]()
    for location in inputs:
        exists = location.exists()
        matches = [location.qualified()] if exists else _matches(location)
        if not matches:
            raise InputError(f"{location} does not exist, and matches no file as a glob. Check the path.")
        root, pattern = (matches[0], ()) if exists else location.before_wildcards()
        result.roots += matches
        result.listed += [root] if len(matches) > 10 else matches
        pieces_before = len(result.pieces)
        asks_for_private = any(part.startswith("_") for part in pattern)
        for match in matches:
            check_not_managed(match, checked_folders)
            by_wildcard = [] if asks_for_private else match.path[len(root.path.rstrip("/")) + 1 :].split("/")
            if match.path.endswith(FOLDER_MARK):
                continue
            if is_unfinished(match.path) or (_is_private(by_wildcard) and not _is_document(match, format)):
                for file in match.walk():
                    _skip(result, file.path)
            elif match.is_folder():
                _add_folder(result, match, format, [] if exists else match.path.split("/"))
            else:
                _add_file(result, match, format, matched=not exists)
        check_not_transactional([*(piece.path for piece in result.pieces[pieces_before:]), *result.skipped])
        if ruled_out := uncommitted([piece.path for piece in result.pieces[pieces_before:]], root):
            result.pieces = [piece for piece in result.pieces if piece.path not in ruled_out]
            result.skipped += sorted(ruled_out)
    real_folder = cache(os.path.realpath)

    def identity(piece: Piece) -> str:
        """Return the real path, so that a link is its target. A document keeps its own, as it may be in two classes."""
        folder, name = os.path.split(piece.path)
        if piece.format == "folders" or not piece.path.startswith("/"):
            return piece.path
        return os.path.realpath(piece.path) if os.path.islink(piece.path) else f"{real_folder(folder)}/{name}"

    result.pieces = sorted(
        {identity(piece): piece for piece in sorted(result.pieces, key=lambda piece: piece.path, reverse=True)}.values()
    )
    return result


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


def _skip(result: Listing, path: str) -> None:
    """Note the path as skipped, unless it is a checksum or a writer's marker."""
    name = path.rpartition("/")[2]
    if not (name.endswith(".crc") or name.startswith(MARKERS)):
        result.skipped.append(path)


def _partitions(folders: Sequence[str]) -> tuple[tuple[str, str | None], ...]:
    """Return the key and the value of each folder that is named key=value. Hive's null is None."""
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder[1:]]
    return tuple((key, None if value == "__HIVE_DEFAULT_PARTITION__" else value) for key, value in pairs)


def _piece(file: File, format: str, folders: Sequence[str], direct: bool) -> Piece:
    """Return the file as a piece, with the label or the partitions that its folders give."""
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
            if inner_format := format_of(data_members(ZipFile(archive))[0].filename):
                return inner_format
    return next((name for name, format in FORMATS.items() if format.starts and start.startswith(format.starts)), None)


def _add_file(result: Listing, location: Location, format: str | None, matched: bool) -> None:
    """Add one file to the listing. `matched` is whether a glob found it, so that its folders may be partitions."""
    file = next(location.walk())
    format = format or format_of(file.path) or _format_within(location, file)
    format = format or ("folders" if matched and file.path.endswith(".txt") else None)
    if format is None:
        raise InputError(f"The name of {file.path} does not tell its format. Pass --format: {listing(FORMATS)}.")
    folders = file.path.split("/")[:-1]
    result.pieces.append(
        _piece(file, format, folders[-1:] if format == "folders" else folders if matched else [], location.direct)
    )


def _add_folder(result: Listing, root: Location, format: str | None, above: list[str]) -> None:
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
            result.skipped.append(file.path)
        elif any(part.startswith((".", "~$")) or part.lower() in SYSTEM_FILES for part in parts):
            _skip(result, file.path)
        else:
            files[file] = parts
    paths = {file.path for file in files}
    unpacked_archives = {file for file in files if file.path.endswith(".zip") and file.path[:-4] in paths}
    formats = {file: None if file in unpacked_archives else format_of(file.path) for file in files}
    nested_formats = [
        formats[file] or "=" in parts[0]
        for file, parts in files.items()
        if len(parts) > 1 and not parts[-1].startswith(MARKERS)
    ]
    if format is None and 2 * nested_formats.count(False) > len(nested_formats):
        format = "folders"
        if 2 * sum(bool(_DATED.fullmatch("/".join(parts[:-1]))) for parts in files.values()) > len(nested_formats):
            raise InputError(
                f"The files in {root} have no suffix, and their folders look like dates, not classes. "
                "Name their format with --format, such as jsonl or, if each is a document, folders."
            )
    if format == "folders":
        wanted_files = {file for file, parts in files.items() if len(parts) > 1}
        if deep_paths := [file.path for file, parts in files.items() if len(parts) > 2]:
            result.warnings.append(
                f"Files lie in folders within a class, such as {min(deep_paths)}: the top one is the label."
            )
    else:
        data = [file for file, parts in files.items() if not _is_private(parts)]
        wanted_files = {file for file in data if formats[file] and format in (None, formats[file])}
        if format:  # Hive and Hadoop number their files, and give them no suffix
            wanted_files = (
                wanted_files | {file for file in data if _NUMBERED.fullmatch(files[file][-1])}
                if wanted_files
                else set(data)
            )
    if files and not wanted_files and any(file.size for file in files):
        raise InputError(
            f"{root} holds no data file that its name identifies, and no class folders. "
            "Pass --format, or give the folder that holds the class folders."
        )
    for file, parts in files.items():
        if file in wanted_files:
            folders = parts[:-1] if format == "folders" else [*above, *parts[:-1]]
            result.pieces.append(_piece(file, format or formats[file] or "", folders, root.direct))
        else:
            _skip(result, file.path)
