"""Paths that only Spark can reach: on a classic session, through Hadoop's file API."""

from collections.abc import Iterator
from typing import Any

from fsspark.files import File, Location, canonical, scheme_of, temporary_beside

RENAMING_SCHEMES = ("hdfs", "viewfs", "webhdfs", "swebhdfs")
"""File systems that rename atomically. On the others, object stores, one write is atomic."""


class HadoopLocation(Location):
    direct = False

    def __init__(self, path: str, jvm: Any, settings: Any) -> None:
        self._jvm = jvm
        self._settings = settings
        self._api = jvm.org.apache.hadoop.fs
        given = self._api.Path(canonical(path) if scheme_of(path) else path)
        self._system = given.getFileSystem(settings)
        self._path = self._system.makeQualified(given)
        super().__init__(self._path.toString())

    def at(self, path: str) -> Location:
        return HadoopLocation(path, self._jvm, self._settings)

    def exists(self) -> bool:
        return bool(self._system.exists(self._path))

    def is_folder(self) -> bool:
        return bool(self._system.isDirectory(self._path))

    def children(self) -> list[Location]:
        return self._locations(self._system.listStatus(self._path)) if self.is_folder() else []

    def matches(self) -> list[Location]:
        """Return what this glob matches.

        Hadoop takes ** for *, so it is left only the globs without one. Its wildcards also match hidden names, which
        are dropped here.
        """
        if "**" in self.path:
            return super().matches()
        hidden = sum(part.startswith(".") for part in self.path.split("/"))
        globbed = self._locations(self._system.globStatus(self._path) or [])
        return [match for match in globbed if sum(part.startswith(".") for part in match.path.split("/")) == hidden]

    def _locations(self, statuses: Any) -> list[Location]:
        return [self.at(path) for path in sorted(status.getPath().toString() for status in statuses)]

    def walk(self) -> Iterator[File]:
        statuses = self._system.listFiles(self._path, True)
        while statuses.hasNext():
            status = statuses.next()
            yield File(status.getPath().toString(), status.getLen(), status.getModificationTime() / 1000)

    def read(self) -> bytes:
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
        if self.path.partition(":")[0] in RENAMING_SCHEMES:
            temporary = self._api.Path(temporary_beside(self.path))
            self._create(temporary, data)
            self._replace_with(temporary)
        else:
            self._create(self._path, data)

    def _create(self, path: Any, data: bytes) -> None:
        stream = self._system.create(path, True)
        try:
            stream.write(data)
        finally:
            stream.close()

    def _replace_with(self, temporary: Any) -> None:
        rename = getattr(self._api, "Options$Rename")
        how = self._jvm.java.lang.reflect.Array.newInstance(rename.OVERWRITE.getClass(), 1)
        how[0] = rename.OVERWRITE
        self._api.FileContext.getFileContext(self._path.toUri(), self._settings).rename(temporary, self._path, how)

    def delete(self) -> None:
        self._system.delete(self._path, True)
