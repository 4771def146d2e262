"""Paths that only Spark can reach: through Hadoop's file API or, on Connect, through Spark's own listing."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn
from urllib.parse import unquote

from pyspark.errors import AnalysisException

from fsspark.engines.spark.frames import literal
from fsspark.errors import InputError
from fsspark.files import File, Location, temporary_beside

RENAMING_SCHEMES = ("hdfs", "viewfs", "webhdfs", "swebhdfs")
"""File systems that rename atomically. On the others, object stores, one write is atomic."""


class HadoopLocation(Location):
    direct = False

    def __init__(self, path: str, jvm: Any, settings: Any) -> None:
        self._jvm, self._settings, self._api = jvm, settings, jvm.org.apache.hadoop.fs
        given = self._api.Path(path)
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
        """Hadoop takes ** for *, so it is left only the globs without one."""
        return super().matches() if "**" in self.path else self._locations(self._system.globStatus(self._path) or [])

    def _locations(self, statuses: Any) -> list[Location]:
        return [self.at(path) for path in sorted(status.getPath().toString() for status in statuses)]

    def walk(self) -> Iterator[File]:
        found = self._system.listFiles(self._path, True)
        while found.hasNext():
            status = found.next()
            yield File(status.getPath().toString(), status.getLen(), status.getModificationTime() / 1000)

    def read(self) -> bytes:
        if not self.exists():
            raise FileNotFoundError(self.path)
        return self.tail(None)

    def tail(self, size: int | None) -> bytes:
        """The last so many bytes, or all."""
        stream = self._system.open(self._path)
        try:
            if size is not None:
                stream.seek(max(self._system.getFileStatus(self._path).getLen() - size, 0))
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

    def write(self, data: bytes) -> None:
        renames = self.path.partition(":")[0] in RENAMING_SCHEMES
        target = self._api.Path(temporary_beside(self.path)) if renames else self._path
        stream = self._system.create(target, True)
        try:
            stream.write(data)
        finally:
            stream.close()
        if renames:
            rename = getattr(self._api, "Options$Rename")
            how = self._jvm.java.lang.reflect.Array.newInstance(rename.OVERWRITE.getClass(), 1)
            how[0] = rename.OVERWRITE
            self._api.FileContext.getFileContext(self._path.toUri(), self._settings).rename(target, self._path, how)

    def delete(self) -> None:
        self._system.delete(self._path, True)


class ListedLocation(Location):
    """For reading only. As in Spark itself, empty files and names that start with _ or a dot are not seen."""

    direct = False

    def __init__(self, path: str, session: Any) -> None:
        super().__init__(path.rstrip("/"))
        self._session = session

    def _load(self) -> Any:
        return self._session.read.load(literal(self.path), "binaryFile", recursiveFileLookup=True)

    @cached_property
    def _files(self) -> list[File] | None:
        try:
            rows = self._load().selectExpr("_metadata.file_path", "length", "unix_millis(modificationTime)").collect()
        except AnalysisException:
            return None
        return [File(unquote(path), size, time / 1000) for path, size, time in rows]

    def at(self, path: str) -> Location:
        return ListedLocation(path, self._session)

    def exists(self) -> bool:
        return self._files is not None

    def is_folder(self) -> bool:
        return self._files is not None and [file.path for file in self._files] != [self.path]

    def children(self) -> list[Location]:
        names = {file.path[len(self.path) + 1 :].partition("/")[0] for file in self.walk()}
        return [self / name for name in sorted(names - {""})]

    def walk(self) -> Iterator[File]:
        return iter(self._files or ())

    def read(self) -> bytes:
        if not self._files:
            raise FileNotFoundError(self.path)
        return bytes(self._load().first().content)

    def write(self, data: bytes) -> NoReturn:
        self.try_writing()

    def delete(self) -> NoReturn:
        self.try_writing()

    def try_writing(self) -> NoReturn:
        raise InputError(f"Spark Connect cannot write to {self}. Give a mounted path or an s3:// one.")
