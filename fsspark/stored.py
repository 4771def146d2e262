"""The JSON files that users keep. Each carries the version of its format."""

import json
from typing import Any

from fsspark.errors import InputError
from fsspark.files import Location

FORMAT_VERSION = 1


def write_json(file: Location, content: dict[str, Any], indent: int | None = 2) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION} | content, indent=indent, allow_nan=False)
    file.write(f"{text}\n".encode())


def read_json(file: Location) -> dict[str, Any]:
    try:
        content = json.loads(file.read())
        version = content["format_version"]
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise InputError(f"{file} is missing or damaged ({error}). Restore it, or make the run again.") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{file} has format version {version}; this fsspark reads {FORMAT_VERSION}. Upgrade fsspark.")
    return content
