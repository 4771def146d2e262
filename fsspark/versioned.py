"""The JSON files that users keep. Each carries the version of its format, and those of version 2 a checksum.

Version 1 needs no rewriting: what it lacks has defaults that keep its meaning, such as the first token rules.
"""

import hashlib
import json
from typing import Any

from fsspark.errors import DamageError, InputError
from fsspark.files import Location

FORMAT_VERSION = 2


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def save_json(file: Location, content: dict[str, Any], indent: int | None = 2, checked: bool = False) -> None:
    """What later work builds on is `checked`, and so of version 2. What only describes a run is still of version 1."""
    content = {"format_version": FORMAT_VERSION if checked else 1} | content
    content |= {"checksum": _checksum(content)} if checked else {}
    file.write(f"{json.dumps(content, indent=indent, allow_nan=False)}\n".encode())


def load_json(file: Location) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(file.read())
        version = content["format_version"]
        if version == FORMAT_VERSION and content.pop("checksum") != _checksum(content):
            raise ValueError("its checksum does not match")
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        remedy = "Restore it, or make the run again; for `rescore`, pass --recount."
        raise DamageError(f"{file} is missing or damaged ({error}). {remedy}") from None
    if version not in (1, FORMAT_VERSION):
        raise InputError(
            f"{file} has format version {version}; this fsspark reads up to {FORMAT_VERSION}. Upgrade fsspark."
        )
    content.pop("checksum", None)
    return content
