"""A term beside columns is named after its column, as in `review:great`."""

from collections.abc import Iterable, Sequence

from fsspark.data.names import folded

COLUMNS = ""
"""In place of a column of text, for the features that are columns themselves."""


def term_name(text: str, term: str) -> str:
    """Return the name of a term of this column of text."""
    return f"{text}:{term}"


def by_source(names: Iterable[str], texts: Sequence[str]) -> dict[str, list[str]]:
    """Return the terms of each column of text, without its name; and the other names under COLUMNS."""
    grouped: dict[str, list[str]] = {source: [] for source in (COLUMNS, *texts)}
    for name in names:
        source, bare_name = source_of(name, texts)
        grouped[source].append(bare_name)
    return grouped


def source_of(name: str, texts: Sequence[str]) -> tuple[str, str]:
    """Return the column of text and the term that a name stands for, or else COLUMNS and the name."""
    for text in sorted(texts, key=len, reverse=True):
        *head, term = name.split(":", text.count(":") + 1)
        if head and folded(":".join(head)) == folded(text):
            return text, term
    return COLUMNS, name
