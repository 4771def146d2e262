"""The JSON files that users keep. Each carries the version of its format and, from version 2, a checksum.

An old file needs no rewriting: what it lacks has defaults that keep its meaning, such as the first token rules.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fsspark import journal
from fsspark.errors import DamageError, InputError
from fsspark.files import Location

FORMAT_VERSION = 5
READ_BY_PEOPLE = 1
"""The format of a manifest and its like, which has no checksum, so that a person may edit one."""


def _checksum(content: dict[str, Any]) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of the content's JSON."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def json_text(content: dict[str, Any], indent: int | None, version: int = FORMAT_VERSION) -> str:
    """Return the content as JSON, with its format version and, from version 2, its checksum."""
    content = {"format_version": version} | content
    content |= {"checksum": _checksum(content)} if version > 1 else {}
    return f"{json.dumps(content, indent=indent, allow_nan=False)}\n"


def save_json(file: Location, content: dict[str, Any], indent: int | None = 2, version: int = FORMAT_VERSION) -> None:
    """Write the content to the file, as `json_text` spells it."""
    file.write(json_text(content, indent, version).encode())


def check_version(stored: object, version: int) -> None:
    """Raise if this fsspark cannot read the format version. `stored` is what the error calls the file."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{stored} has format version {version}; this fsspark reads up to {FORMAT_VERSION}. Upgrade fsspark."
        )


def _damaged(file: object, error: Exception) -> DamageError:
    """Return the error to raise for a stored file that is missing or cannot be parsed."""
    remedy = "Restore it, or make the run again; for `rescore`, pass --recount."
    return DamageError(f"{file} is missing or damaged ({error}).", remedy)


def load_json(file: Location) -> dict[str, Any]:
    """Return the checked content of a stored file. Raise DamageError if it is missing or damaged."""
    try:
        return parse_json(file.read(), file)
    except FileNotFoundError as error:
        raise _damaged(file, error) from None


def parse_json(text: str | bytes, file: object) -> dict[str, Any]:
    """Return the content of a stored file, once its version and checksum are checked. `file` is for messages."""
    try:
        content: dict[str, Any] = json.loads(text)
        version = content["format_version"]
        if version in range(2, FORMAT_VERSION + 1) and content.pop("checksum") != _checksum(content):
            raise ValueError("its checksum does not match")
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(file, error) from None
    check_version(file, version)
    content.pop("checksum", None)
    return content


@contextmanager
def passed_over_if_damaged(consequence: str = "It is passed over.") -> Iterator[None]:
    """Turn a DamageError into a warning that names the damage, around what the work can do without."""
    try:
        yield
    except DamageError as error:
        journal.warn(f"{error.cause} {consequence}")
