"""Paths that Python can open itself: local ones, and object stores through pyarrow."""

import glob
import os
import posixpath
import re
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from fsspark.errors import InputError, writing_to

OBJECT_STORES = ("s3",)


class File(NamedTuple):
    """A file as it was listed: its path, its size in bytes, and its time of modification in seconds."""

    path: str
    size: int
    modified: float
    changed: int = 0
    """When a local file was last changed in any way, in nanoseconds. Unlike `modified`, no program can set it."""


class Location(ABC):
    """A file or folder. `path` is absolute: a plain path where it is local, and a URI otherwise."""

    direct = True
    """Whether a worker can open it without Spark."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    def uri(self) -> str:
        """Return the path as a URI, as Spark's writers need it."""
        return f"file://{self.path}" if self.path.startswith("/") else self.path

    def holds(self, other: "Location") -> bool:
        """Return whether the other location is this one or lies below it."""
        return f"{other.real()}/".startswith(f"{self.real().rstrip('/')}/")

    def real(self) -> str:
        """Return the path with any symbolic links resolved."""
        return self.path

    def qualified(self) -> "Location":
        """Return this location, spelt as the paths of the files below it will be."""
        return self

    @abstractmethod
    def at(self, path: str) -> "Location":
        """Return the location of another path on the same file system."""

    @abstractmethod
    def exists(self) -> bool:
        """Return whether there is a file or a folder at this path."""

    @abstractmethod
    def is_folder(self) -> bool:
        """Return whether there is a folder at this path."""

    @abstractmethod
    def children(self) -> list["Location"]:
        """Return what this folder holds, sorted by name, or nothing if there is no such folder."""

    def before_wildcards(self) -> tuple["Location", tuple[str, ...]]:
        """Split the path, as a glob, into the folder before its first wildcard and the remaining parts."""
        parts = self.path.split("/")
        first_wildcard = next((at for at, part in enumerate(parts) if re.search(r"[*?\[{]", part)), len(parts))
        return self.at("/".join(parts[:first_wildcard]) or "/").qualified(), tuple(parts[first_wildcard:])

    def matches(self) -> list["Location"]:
        """Return the files and folders that the path matches as a glob, by the rules of Python's `glob`."""
        root, pattern = self.before_wildcards()
        if not pattern or not root.is_folder():
            return []
        below = (file.path[len(root.path.rstrip("/")) + 1 :].split("/") for file in root.walk())
        paths = {tuple(names[:end]) for names in below for end in range(1, len(names) + 1)}
        return [root / "/".join(names) for names in sorted(paths) if fits_glob(names, pattern)]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold an exclusive advisory lock on this folder, where the file system has locks."""
        yield

    def try_writing(self) -> None:
        """Raise the error that a write into this folder would raise, if any, and leave nothing behind."""
        probe = self.at(temporary_beside((self / "probe").path))
        probe.write(b"")
        probe.delete()

    def look_again(self, paths: Collection[str]) -> Iterator[File]:
        """Yield the files at these paths as they are now, if they exist. Any outside this location may be missed."""
        now = self.at(self.path)
        return (file for file in (now.walk() if now.exists() else ()) if file.path in paths)

    @abstractmethod
    def walk(self) -> Iterator[File]:
        """Yield this file, or every file below this folder."""

    @abstractmethod
    def read(self) -> bytes:
        """Return the file's bytes."""

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Create or replace the file in one step, so that no reader sees a part of it."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file, or the folder and all that it holds. It need not exist."""


def alternatives(pattern: str) -> list[str]:
    """Return the Python globs that a Hadoop glob stands for: a{b,c} is ab and ac, and [^x] is [!x]."""
    innermost = re.search(r"\{([^{}]*)\}", pattern)
    if innermost is None:
        return [pattern.replace("[^", "[!")]
    before = pattern[: innermost.start()]
    after = pattern[innermost.end() :]
    return [glob for choice in innermost[1].split(",") for glob in alternatives(before + choice + after)]


def fits_glob(names: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Return whether a path's parts match a glob's. As in Python's `glob`, no wildcard matches a leading dot."""
    if not names or not pattern:
        return not names and pattern in ((), ("**",))
    visible = not names[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        return fits_glob(names, pattern[1:]) or (visible and fits_glob(names[1:], pattern))
    return visible and fnmatchcase(names[0], pattern[0]) and fits_glob(names[1:], pattern[1:])


def temporary_beside(path: str) -> str:
    """Return a unique, hidden path in the same folder as this one."""
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name}.{uuid.uuid4().hex}.tmp"


def _local_file(path: str) -> File:
    """Return the size and the times of a local file."""
    status = os.stat(path)
    return File(path, status.st_size, status.st_mtime, status.st_ctime_ns)


class LocalLocation(Location):
    """A location on this machine's file system."""

    def at(self, path: str) -> Location:
        """Return the location of another local path."""
        return LocalLocation(path)

    def real(self) -> str:
        """Return the path with any symbolic links resolved."""
        return os.path.realpath(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold an exclusive advisory lock on this folder, where the platform and the mount have locks."""
        if find_spec("fcntl") is None:
            yield
            return
        import fcntl

        folder = os.open(self.path, os.O_RDONLY)
        try:
            with suppress(OSError):  # some mounts have no locks
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            with suppress(OSError):  # a worker that was forked meanwhile would keep the lock
                fcntl.flock(folder, fcntl.LOCK_UN)
            os.close(folder)

    def exists(self) -> bool:
        """Return whether there is a file or a folder at this path."""
        return os.path.exists(self.path)

    def is_folder(self) -> bool:
        """Return whether there is a folder at this path."""
        return os.path.isdir(self.path)

    def children(self) -> list[Location]:
        """Return what this folder holds, sorted by name, or nothing if there is no such folder."""
        return [self / name for name in sorted(os.listdir(self.path))] if self.is_folder() else []

    def matches(self) -> list[Location]:
        """Return the files and folders that the path matches as a glob, sorted."""
        here = os.getcwd() + "/"  # brackets in the working folder's name are not part of the pattern
        pattern = glob.escape(here) + self.path[len(here) :] if self.path.startswith(here) else self.path
        return [self.at(path) for path in sorted(glob.glob(pattern, recursive=True))]

    def walk(self) -> Iterator[File]:
        """Yield this file, or every file below this folder. A folder that cannot be read is an error."""

        def refuse(error: OSError) -> None:
            raise error

        folders = os.walk(self.path, onerror=refuse, followlinks=True) if self.is_folder() else None
        try:
            for path in [self.path] if folders is None else (f"{at}/{n}" for at, _, names in folders for n in names):
                yield _local_file(path)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def look_again(self, paths: Collection[str]) -> Iterator[File]:
        """Yield the files at these paths as they are now, if they still exist."""
        for path in paths:
            with suppress(OSError):
                yield _local_file(path)

    def try_writing(self) -> None:
        """Raise if a file cannot be made in this folder or, where it is absent, in the nearest one above it."""
        nearest = next(folder for folder in (Path(self.path), *Path(self.path).parents) if os.path.exists(folder))
        with writing_to(nearest, "choose another -o"):
            tempfile.TemporaryFile(dir=nearest).close()

    def read(self) -> bytes:
        """Return the file's bytes."""
        return Path(self.path).read_bytes()

    def write(self, data: bytes) -> None:
        """Create or replace the file in one step, once its bytes are on the disk."""
        with created(self.path) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def delete(self) -> None:
        """Remove the file, or the folder and all that it holds. It need not exist."""
        if self.is_folder():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            Path(self.path).unlink(missing_ok=True)


class StoreLocation(Location):
    """A location on an object store, where one write is atomic and a folder is only the start of some names."""

    def at(self, path: str) -> Location:
        """Return the location of another URI on an object store."""
        return StoreLocation(path)

    def _info(self) -> Any:
        """Return pyarrow's FileInfo for this path."""
        store, key = _store(self.path)
        try:
            return store.get_file_info(key)
        except OSError as error:
            raise InputError(f"Cannot reach {self}: {error}. Check the path and the AWS settings.") from None

    def _below(self, recursive: bool) -> list[Any]:
        """Return pyarrow's FileInfo for each entry in this folder or, if `recursive`, anywhere below it."""
        from pyarrow.fs import FileSelector

        store, key = _store(self.path)
        return list(store.get_file_info(FileSelector(key, allow_not_found=True, recursive=recursive)))

    def exists(self) -> bool:
        """Return whether there is an object or a folder at this path."""
        return bool(self._info().type.name != "NotFound")

    def is_folder(self) -> bool:
        """Return whether there is a folder at this path."""
        return bool(self._info().type.name == "Directory")

    def children(self) -> list[Location]:
        """Return what this folder holds, sorted by name, or nothing if there is no such folder."""
        return [self / name for name in sorted(info.base_name for info in self._below(recursive=False))]

    def walk(self) -> Iterator[File]:
        """Yield this object, or every object below this folder."""
        for info in self._below(recursive=True) if self.is_folder() else [self._info()]:
            if info.is_file:  # a listing has milliseconds, and one object's own time has none
                yield File(f"{scheme_of(self.path)}://{info.path}", info.size, float(info.mtime_ns // 10**9))

    def read(self) -> bytes:
        """Return the object's bytes."""
        with opened(self.path) as file:
            return bytes(file.read())

    def write(self, data: bytes) -> None:
        """Create or replace the object in one step."""
        with created(self.path) as file:
            file.write(data)

    def delete(self) -> None:
        """Remove the object, or the folder and all that it holds. It need not exist."""
        store, key = _store(self.path)
        with suppress(FileNotFoundError):
            (store.delete_dir if self.is_folder() else store.delete_file)(key)


def _store(path: str) -> tuple[Any, str]:
    """Return the file system of an object store's URI, and the path within it."""
    key = path.partition("://")[2]
    return _connection(key.partition("/")[0], os.getpid()), key.rstrip("/")


@lru_cache(maxsize=None)  # noqa: UP033
def _connection(bucket: str, process: int) -> Any:
    """Return the bucket's file system, cached by process: a forked worker must not use its parent's sockets."""
    from pyarrow.fs import S3FileSystem, resolve_s3_region

    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if not endpoint:
        with suppress(OSError):  # a private network may not be able to ask, and must then name the region
            region = resolve_s3_region(bucket)
    return S3FileSystem(region=region or "us-east-1", endpoint_override=endpoint)


def opened(path: str) -> pa.NativeFile:
    """Open a file for random access, on the driver or on a worker."""
    if not scheme_of(path):
        return pa.OSFile(path)
    store, key = _store(path)
    return store.open_input_file(key)


@contextmanager
def created(path: str) -> Iterator[Any]:
    """Yield a file to write, which appears whole or not at all. A writer that dies may leave a hidden file."""
    if scheme_of(path):
        store, key = _store(path)
        yield (content := pa.BufferOutputStream())  # closing a store's own stream would publish what it had so far
        with store.open_output_stream(key, compression=None) as file:
            file.write(content.getvalue())
        return
    temporary = temporary_beside(path)
    try:
        with writing_to(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(temporary, "wb") as local:
                yield local
            os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def scheme_of(path: str) -> str | None:
    """Return the scheme of a URI in lower case, or None for a plain path."""
    match = re.match(r"([a-zA-Z][\w+.-]+):/", path)
    return match[1].lower() if match else None


def split_uri(uri: str) -> tuple[str, str]:
    """Split a URI into its scheme with any authority, and its path without empty parts and dots."""
    scheme, authority, path = re.findall(r"(?s)([^:]*):(?://([^/]*))?(.*)", uri)[0]
    return f"{scheme.lower()}:{'//' * bool(authority)}{authority}", posixpath.normpath("/" + path.lstrip("/"))


def canonical(uri: str) -> str:
    """Return the URI with a lower-case scheme and a normalised path."""
    start, path = split_uri(uri)
    return start + (path.rstrip("/") if "//" in start else path)


def needs_hadoop(path: str) -> bool:
    """Return whether the path has a scheme that only Hadoop's file systems can open."""
    return scheme_of(path) not in (None, "file", *OBJECT_STORES)


def locate(path: str | os.PathLike[str]) -> Location:
    """Return the location of a path that needs no Spark. An engine's own `locate` reaches more file systems."""
    path = os.fspath(path)
    if needs_hadoop(path):
        raise InputError(f"{path} is not a local path: pass a Spark session to read it.")
    if scheme_of(path) in OBJECT_STORES:
        return StoreLocation(canonical(re.sub(r":/+", "://", path, count=1)))
    return LocalLocation(os.path.abspath(re.sub(r"(?i)^(file:(//localhost)?)?/+", "/", path)))
