"""What writers leave beside their files to say which of them count: a table's log, and the marks of a commit."""

import json
import re
from contextlib import suppress

from fsspark.errors import InputError
from fsspark.files import Location

_TRANSACTION = re.compile(r"(.*)/([^/]*-tid-(\d+)-[^/]*)")
_ACID_FOLDER = re.compile(r"(.*)/(base_\d+|(?:delete_)?delta_\d+_\d+(?:_\d+)?)(?:_v\d+)?/")
TABLE_LOGS = ("_delta_log", "_spark_metadata", ".hoodie")


def is_unfinished(path: str) -> bool:
    """Return whether a writer has not yet committed the file."""
    return "/_temporary/" in f"{path}/" or path.endswith("._COPYING_")


def managed_table(folder: Location | str) -> InputError:
    """Return the error to raise for a path in a table whose log says which of its files count."""
    return InputError(
        f"{folder} is a managed table, whose files may be stale. Read it with --format catalog, and give its name "
        f"in the catalog in place of the path or, for Delta, 'delta.`{folder}`'."
    )


def check_not_managed(match: Location, checked: set[str]) -> None:
    """Raise if the path lies in a managed table. Its log says which files count, so none can be read by its path."""
    parts = match.real().split("/")
    first = 2 if match.path.startswith("/") else 4 if parts[1] == "" else 3
    for end in range(first, len(parts) + match.is_folder()):
        if (path := "/".join(parts[:end])) not in checked:
            checked.add(path)
            folder = match.at(path)
            if _is_managed(folder):
                raise managed_table(folder)


def is_iceberg_log(path: str) -> bool:
    """Return whether the path names a file of Iceberg's metadata."""
    return path.endswith((".metadata.json", ".metadata.json.gz"))


def _is_managed(folder: Location) -> bool:
    """Return whether the folder holds the log of a Delta, Hudi, Iceberg or streaming table."""
    with suppress(Exception):  # a folder above the input need not be readable
        if any((folder / log).exists() for log in TABLE_LOGS):
            return True
        return any(is_iceberg_log(file.name) for file in (folder / "metadata").children())
    return False


def check_not_transactional(paths: list[str]) -> None:
    """Refuse the files of a Hive ACID table, in which a base replaces some deltas, and other deltas delete rows.

    Hive pads its numbers to seven digits. Without that, only a base beside a delta is taken for such a table.
    """
    kinds: dict[str, set[str]] = {}
    for match in filter(None, map(_ACID_FOLDER.match, paths)):
        table, name = match.groups()
        kinds.setdefault(table, set()).add(name.partition("_")[0])
        if len(kinds[table]) > 1 or re.search(r"_0\d{6}", name):
            raise managed_table(table)


def uncommitted(paths: list[str], place: Location) -> set[str]:
    """Return the paths that Databricks' marks rule out: their write has not committed, or a commit has removed them.

    `place` is any on their file system.
    """
    by_folder: dict[str, list[tuple[str, str]]] = {}
    for match in filter(None, map(_TRANSACTION.fullmatch, paths)):
        by_folder.setdefault(match[1], []).append((match[2], match[3]))
    ruled_out = set()
    for folder, files in by_folder.items():
        marks = {mark.name: mark for mark in place.at(folder).children()}
        commits = {name: _commit(mark) for name, mark in marks.items() if name.startswith("_committed_")}
        removed_names = {name for commit in commits.values() for name in commit.get("removed", ())}
        for name, transaction in files:
            commit = commits.get(f"_committed_{transaction}")
            is_added = name in commit.get("added", [name]) if commit else f"_started_{transaction}" not in marks
            if name in removed_names or not is_added:
                ruled_out.add(f"{folder}/{name}")
    return ruled_out


def _commit(mark: Location) -> dict[str, list[str]]:
    """Return the names of the files that a commit's mark lists as added and as removed."""
    try:
        return {"removed": []} | dict(json.loads(mark.read()))
    except (ValueError, TypeError):
        raise InputError(
            f"{mark} is not a whole record of a commit, so its folder's files cannot be trusted. "
            "Run again once the write has ended, or read the table by its name with --format catalog."
        ) from None
