"""Paths that only Spark can reach: on a classic session, through Hadoop's file API."""

from collections.abc import Iterator
from typing import Any

from fsspark.files import File, Location, canonical, scheme_of, temporary_beside

RENAMING_SCHEMES = ("hdfs", "viewfs", "webhdfs", "swebhdfs")
"""File systems that rename atomically. On the others, object stores, one write is atomic."""


class HadoopLocation(Location):
    """A location on one of Hadoop's file systems, which the driver reaches through the JVM."""

    direct = False

    def __init__(self, path: str, jvm: Any, settings: Any) -> None:
        self._jvm = jvm
        self._settings = settings
        self._api = jvm.org.apache.hadoop.fs
        hadoop_path = self._api.Path(canonical(path) if scheme_of(path) else path)
        self._system = hadoop_path.getFileSystem(settings)
        self._path = self._system.makeQualified(hadoop_path)
        super().__init__(self._path.toString())

    def at(self, path: str) -> Location:
        """Return the location of another path, with the same Hadoop settings."""
        return HadoopLocation(path, self._jvm, self._settings)

    def exists(self) -> bool:
        """Return whether there is a file or a folder at this path."""
        return bool(self._system.exists(self._path))

    def is_folder(self) -> bool:
        """Return whether there is a folder at this path."""
        return bool(self._system.isDirectory(self._path))

    def children(self) -> list[Location]:
        """Return what this folder holds, sorted by name, or nothing if there is no such folder."""
        return self._locations(self._system.listStatus(self._path)) if self.is_folder() else []

    def matches(self) -> list[Location]:
        """Return what this glob matches.

        Hadoop takes ** for *, so it is left only the globs without one. Its wildcards also match hidden names, which
        are dropped here.
        """
        if "**" in self.path:
            return super().matches()
        hidden_parts = sum(part.startswith(".") for part in self.path.split("/"))
        matches = self._locations(self._system.globStatus(self._path) or [])
        return [
            match for match in matches if sum(part.startswith(".") for part in match.path.split("/")) == hidden_parts
        ]

    def _locations(self, statuses: Any) -> list[Location]:
        """Return the locations of Hadoop's FileStatus objects, sorted by path."""
        return [self.at(path) for path in sorted(status.getPath().toString() for status in statuses)]

    def walk(self) -> Iterator[File]:
        """Yield this file, or every file below this folder."""
        statuses = self._system.listFiles(self._path, True)
        while statuses.hasNext():
            status = statuses.next()
            yield File(status.getPath().toString(), status.getLen(), status.getModificationTime() / 1000)

    def read(self) -> bytes:
        """Return the file's bytes."""
        if not self.exists():
            raise FileNotFoundError(self.path)
        return self.tail(None)

    def tail(self, size: int | None) -> bytes:
        """Return the file's last `size` bytes, or all of them for None."""
        stream = self._system.open(self._path)
        try:
            if size is not None:
                stream.seek(max(self._system.getFileStatus(self._path).getLen() - size, 0))
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

    def write(self, data: bytes) -> None:
        """Create or replace the file in one step: by a rename where that is atomic, and otherwise by one write."""
        if self.path.partition(":")[0] in RENAMING_SCHEMES:
            temporary = self._api.Path(temporary_beside(self.path))
            self._create(temporary, data)
            self._replace_with(temporary)
        else:
            self._create(self._path, data)

    def _create(self, path: Any, data: bytes) -> None:
        """Write the data to a Hadoop path, over any file that is there."""
        stream = self._system.create(path, True)
        try:
            stream.write(data)
        finally:
            stream.close()

    def _replace_with(self, temporary: Any) -> None:
        """Rename the temporary file to this path, over any file that is there."""
        rename = getattr(self._api, "Options$Rename")
        rename_options = self._jvm.java.lang.reflect.Array.newInstance(rename.OVERWRITE.getClass(), 1)
        rename_options[0] = rename.OVERWRITE
        self._api.FileContext.getFileContext(self._path.toUri(), self._settings).rename(
            temporary, self._path, rename_options
        )

    def delete(self) -> None:
        """Remove the file, or the folder and all that it holds."""
        self._system.delete(self._path, True)
