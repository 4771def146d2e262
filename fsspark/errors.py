"""The errors that a user can act on."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """The error for bad input or options. Its message is one line that names the cause and the remedy.

    Parameters
    ----------
    message : str
        The cause and the remedy. Line breaks become spaces.

    Examples
    --------
    >>> try:
    ...     fsspark.select(corpus, k=0)
    ... except fsspark.InputError as error:
    ...     print(error)
    k= must be at least 1, not 0.
    """

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


class DamageError(InputError):
    """Something that fsspark stored is no longer as it was written."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = " ".join(cause.splitlines())


class ResourceError(OSError):
    """The machine has no room, memory or permission for the work. The message names the place and the remedy."""


NEEDS_MEMORY = "Give the job more memory or fewer cores, lower --memory, or run it on a cluster."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)


@contextmanager
def writing_to(place: object, alternative: str = "write elsewhere") -> Iterator[None]:
    """Turn a full disk, or a lack of permission, into an error that names the place."""
    try:
        yield
    except OSError as error:
        if error.errno not in (*_NO_ROOM, *_NOT_ALLOWED):
            raise
        remedy = "Free some space there" if error.errno in _NO_ROOM else "Allow writing there"
        raise ResourceError(
            f"Cannot write to {place}: {os.strerror(error.errno)}. {remedy}, or {alternative}."
        ) from None


def extra_module(name: str, extra: str, user: str) -> Any:
    """Return the module of an optional extra. If it is absent, the error says that its `user` needs that extra."""
    try:
        return import_module(name)
    except ImportError as error:
        remedy = f'In the clone, run: pip install ".[{extra}]"'
        raise InputError(f"{user} needs the extra {extra!r} ({error}). {remedy}") from None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" for the nearest known name, or an empty string where none is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def listing(names: Iterable[str], limit: int = 12) -> str:
    """Return the first `limit` names, quoted and shortened for a message, and the number of the rest."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(repr(name[:60]) for name in names[:limit]) + more
