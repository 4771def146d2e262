"""A term beside columns is named after its column, as in `review:great`."""

from collections.abc import Iterable, Sequence

from fsspark.data.names import folded

COLUMNS = ""
"""In place of a column of text, for the features that are columns themselves."""


def term_name(text: str, term: str) -> str:
    return f"{text}:{term}"


def by_source(names: Iterable[str], texts: Sequence[str]) -> dict[str, list[str]]:
    """The terms of each column of text, without its name; and the other names under COLUMNS."""
    found: dict[str, list[str]] = {source: [] for source in (COLUMNS, *texts)}
    for name in names:
        source, own = source_of(name, texts)
        found[source].append(own)
    return found


def source_of(name: str, texts: Sequence[str]) -> tuple[str, str]:
    for text in sorted(texts, key=len, reverse=True):
        *head, term = name.split(":", text.count(":") + 1)
        if head and folded(":".join(head)) == folded(text):
            return text, term
    return COLUMNS, name
