"""Paths on any file system that Spark can reach. This is the only code that touches Hadoop's file API."""

import glob
import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fsspark.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

RENAMING_SCHEMES = ("hdfs", "viewfs", "webhdfs", "swebhdfs")
"""File systems that rename atomically. On the others, object stores, one write is atomic."""


class File(NamedTuple):
    path: str
    size: int
    modified: float


class Location(ABC):
    """A file or folder. `path` is absolute: a plain path where it is local, and a URI otherwise."""

    local: bool

    def __init__(self, path: str) -> None:
        self.path = path

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def uri(self) -> str:
        """The path for Spark's writers."""
        return f"file://{self.path}" if self.local else self.path

    def holds(self, other: "Location") -> bool:
        return f"{other.real()}/".startswith(f"{self.real().rstrip('/')}/")

    def real(self) -> str:
        return self.path

    @abstractmethod
    def at(self, path: str) -> "Location":
        """Another path on the same file system."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def children(self) -> list["Location"]:
        """What a folder holds, by name; nothing if there is no such folder."""

    @abstractmethod
    def matches(self) -> list["Location"]:
        """What the path matches as a glob."""

    @abstractmethod
    def walk(self) -> Iterator[File]:
        """This file, or every file below this folder."""

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Create or replace the file in one step, so that no reader sees a part of it."""

    @abstractmethod
    def delete(self) -> None: ...


def _temporary(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name}.{uuid.uuid4().hex}.tmp"


class LocalLocation(Location):
    local = True

    def at(self, path: str) -> Location:
        return LocalLocation(path)

    def real(self) -> str:
        return os.path.realpath(self.path)

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def children(self) -> list[Location]:
        return [self / name for name in sorted(os.listdir(self.path))] if self.is_folder() else []

    def matches(self) -> list[Location]:
        here = os.getcwd() + "/"  # brackets in the working folder's name are not part of the pattern
        pattern = glob.escape(here) + self.path[len(here) :] if self.path.startswith(here) else self.path
        return [self.at(path) for path in sorted(glob.glob(pattern, recursive=True))]

    def walk(self) -> Iterator[File]:
        def refuse(error: OSError) -> None:
            raise error

        folders = os.walk(self.path, onerror=refuse, followlinks=True) if self.is_folder() else None
        try:
            for path in [self.path] if folders is None else (f"{at}/{n}" for at, _, names in folders for n in names):
                status = os.stat(path)
                yield File(path, status.st_size, status.st_mtime)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def read(self) -> bytes:
        return Path(self.path).read_bytes()

    def write(self, data: bytes) -> None:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        temporary = _temporary(self.path)
        with open(temporary, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, self.path)

    def delete(self) -> None:
        if self.is_folder():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            Path(self.path).unlink(missing_ok=True)


class HadoopLocation(Location):
    local = False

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
        return self._locations(self._system.globStatus(self._path) or [])

    def _locations(self, statuses: Any) -> list[Location]:
        return [self.at(path) for path in sorted(status.getPath().toString() for status in statuses)]

    def walk(self) -> Iterator[File]:
        found = self._system.listFiles(self._path, True)
        while found.hasNext():
            status = found.next()
            yield File(status.getPath().toString(), status.getLen(), status.getModificationTime() / 1000)

    def read(self) -> bytes:
        stream = self._system.open(self._path)
        try:
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

    def write(self, data: bytes) -> None:
        renames = self.path.partition(":")[0] in RENAMING_SCHEMES
        target = self._api.Path(_temporary(self.path)) if renames else self._path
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


def locate(path: str | os.PathLike[str], spark: "SparkSession | None" = None) -> Location:
    """A path as Spark means it: without a scheme, on the session's default file system."""
    path = os.fspath(path)
    scheme = re.match(r"file:(//(?=/))?(?=/)|[a-zA-Z][\w+.-]+://?", path)
    if scheme and scheme[0].startswith("file:"):
        return LocalLocation(os.path.abspath(path[scheme.end() :]))
    if spark is None:
        if scheme:
            raise InputError(f"{path} is not a local path: pass a Spark session to read it.")
        return LocalLocation(os.path.abspath(path))
    session: Any = spark
    settings = session._jsparkSession.sessionState().newHadoopConf()
    if not scheme and settings.get("fs.defaultFS", "file:").startswith("file:"):
        return LocalLocation(os.path.abspath(path))
    from py4j.protocol import Py4JJavaError

    try:
        return HadoopLocation(path, session._jvm, settings)
    except Py4JJavaError as error:
        cause = error.java_exception.getMessage()
        raise InputError(f"Spark cannot open {path}: {cause}. Check the scheme and its connector.") from None


def literal(uri: str) -> str:
    """A path for Spark's readers, which take every path as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)
