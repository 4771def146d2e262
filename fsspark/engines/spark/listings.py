"""Paths that only Spark can reach, on Spark Connect. Its client can list and read them with queries, and no more."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NoReturn
from urllib.parse import unquote

from pyspark.errors import AnalysisException

from fsspark.engines.spark.frames import literal
from fsspark.errors import InputError
from fsspark.files import File, Location, canonical, split_uri

EVERY_NAME = {"recursiveFileLookup": True, "ignoredPathSegmentRegex": ""}
LISTS_EVERY_NAME = (4, 3)
"""An older server passes over the names that start with _ or a dot."""


def _query(session: Any, glob: str) -> list[File] | None:
    """Return the files that a glob matches, or None where nothing does. An empty file has no row, and so no time."""
    try:
        frame = session.read.load(glob, "binaryFile", **EVERY_NAME)
        rows = frame.selectExpr("_metadata.file_path", "length", "unix_millis(modificationTime)").collect()
        sizes_and_times = dict.fromkeys(frame.inputFiles(), (0, 0)) | {path: (size, time) for path, size, time in rows}
    except AnalysisException:
        return None
    return list(
        {
            (path := canonical(unquote(uri))): File(path, size, time / 1000)
            for uri, (size, time) in sizes_and_times.items()
        }.values()
    )


def _listing(session: Any, path: str) -> list[File] | None:
    """Return the files at or under a path, sorted, or None if there is no such path.

    Hidden ones are among them. Before Spark 4.3, they are sought only as deep as the visible files go.
    """
    files = _query(session, literal(path))
    if files and tuple(map(int, session.version.split(".")[:2])) < LISTS_EVERY_NAME:
        # It does list a hidden folder that is asked for by a glob, such as the log of a Delta table.
        depth = max(split_uri(file.path)[1].count("/") for file in files) - split_uri(path)[1].count("/")
        for level in range(depth):
            files += _query(session, f"{literal(path)}/{'*/' * level}[_.]*") or []
    return files and sorted(set(files), key=lambda file: split_uri(file.path)[1])


class ListedLocation(Location):
    """A path that is listed by queries.

    Those made from one another share their listings, so a folder is listed once.
    """

    direct = False

    def __init__(self, path: str, session: Any, listings: dict[str, list[File]] | None = None) -> None:
        super().__init__(canonical(path))
        self._session = session
        self._listings = {} if listings is None else listings

    def _files(self) -> list[File] | None:
        """Return the files at or under this path, or None where there is no such path."""
        path = split_uri(self.path)[1]
        prefix = f"{path.rstrip('/')}/"
        for root, files in self._listings.items():
            if path == root:
                return files
            if path.startswith(f"{root.rstrip('/')}/"):
                at, start, stop = (
                    bisect_left(files, key, key=lambda file: split_uri(file.path)[1])
                    for key in (path, prefix, f"{prefix[:-1]}0")  # 0 is the character after /
                )
                return files[start:stop] or [file for file in files[at : at + 1] if file.path.endswith(path)] or None
        if (listed_files := _listing(self._session, self.path)) is not None:
            self._listings[path] = listed_files
        return listed_files

    def qualified(self) -> Location:
        """Return this location with the scheme and the authority that the server gives its files."""
        files = self._files()
        return self.at(split_uri(files[0].path)[0] + split_uri(self.path)[1]) if files else self

    def at(self, path: str) -> Location:
        """Return the location of another path, which shares this one's listings."""
        return ListedLocation(path, self._session, self._listings)

    def exists(self) -> bool:
        """Return whether there is a file or a folder at this path."""
        return self._files() is not None

    def is_folder(self) -> bool:
        """Return whether the path exists and is not a single file."""
        files = self._files()
        return files is not None and [split_uri(file.path)[1] for file in files[:2]] != [split_uri(self.path)[1]]

    def children(self) -> list[Location]:
        """Return the files and the folders of files in this folder, sorted by name."""
        start = len(self.qualified().path.rstrip("/")) + 1
        return [self / name for name in sorted({file.path[start:].partition("/")[0] for file in self.walk()} - {""})]

    def walk(self) -> Iterator[File]:
        """Return this file, or every file below this folder, as last listed."""
        return iter(self._files() or ())

    def look_again(self, paths: Collection[str]) -> Iterator[File]:
        """Return the files at these paths that a new listing of this location finds."""
        return (file for file in ListedLocation(self.path, self._session).walk() if file.path in paths)

    def read(self) -> bytes:
        """Return the file's bytes, by a query."""
        with suppress(AnalysisException):
            row = self._session.read.load(literal(self.path), "binaryFile", **EVERY_NAME).first()
            return b"" if row is None else bytes(row.content)
        raise FileNotFoundError(self.path)

    def write(self, data: bytes) -> NoReturn:
        """Raise InputError, since a client cannot write here."""
        self.try_writing()

    def delete(self) -> NoReturn:
        """Raise InputError, since a client cannot delete here."""
        self.try_writing()

    def try_writing(self) -> NoReturn:
        """Raise InputError, since a client cannot write here."""
        raise InputError(f"Spark Connect cannot write to {self}. Give a mounted path or an s3:// one.")
