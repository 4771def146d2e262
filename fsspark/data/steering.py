"""From --include and --ban, as a person writes them, to the names of features."""

from collections.abc import Sequence
from pathlib import Path

from fsspark.errors import InputError, listing


def listed(names: Sequence[str], flag: str) -> list[str]:
    """Return the names, trimmed, with each @file replaced by its lines."""
    lines = (line for name in names for line in (lines_of(name[1:], flag) if name.startswith("@") else [name]))
    return [line.strip() for line in lines if line.strip()]


def apart(included: list[str], banned: list[str]) -> tuple[list[str], list[str]]:
    """Return the included names without repeats, and the banned. Raise if a name is in both."""
    if both := [name for name in included if name in banned]:
        raise InputError(f"{listing(both)} is named by both --include and --ban. Drop one.")
    return list(dict.fromkeys(included)), banned


def lines_of(name: str, flag: str) -> list[str]:
    """Return the lines of a UTF-8 file. `flag` is the option that an error names."""
    try:
        if Path(name).is_fifo():  # a run reads the words more than once, and would find a pipe empty
            raise InputError(f"{flag} cannot read the pipe {name}. Save the words to a file.")
        return Path(name).read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{flag} needs {'english, or ' * (flag == '--stop-words')}a UTF-8 file of words: {error}."
        ) from None
