"""A message names an option by its flag, and each way in spells it: --text-column, text= or inputCol."""

import re
from collections.abc import Callable, Mapping
from contextlib import _GeneratorContextManager
from functools import partial

from fsspark import journal
from fsspark.errors import InputError, ResourceError
from fsspark.options import SPECS, flag

KEYWORDS = {"text_column": "text", "label_column": "label"}
"""The options whose Python keyword has another name."""

_OTHER_FLAGS = {"-m": "method", "--model": "model", "-o": "out", "--to": "to"}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_TOKEN = re.compile(
    rf"{_QUOTED}|fsspark rollback .*|(?<![\w/-])(?P<flag>--[a-z][a-z-]*|-[kmo](?![\w-]))"
    rf"(?:(?P<joint>[ =])(?P<value>{_QUOTED}|[\w/-]+(?:[.,]\w+)*))?"
)
_NOT_VALUES = {"and", "or", "to", "too", "is", "as", "in", "for", "of", "if", "that", "with"}
_NOT_VALUES |= {"applies", "belongs", "here"}
_NAMED_VALUES = ("method", "measure", "strategy", "format", "model", "classifier", "quote")
"""Options whose value a message may give as a bare word."""


def camel(name: str) -> str:
    """Return a snake_case name in camelCase."""
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def _literal(name: str, match: re.Match[str]) -> str | None:
    """Return the word after a flag as a Python literal, or None if that word is not the option's value."""
    value = match["value"]
    spec = SPECS.get(name)
    if value is None or (spec and spec.kind is bool):
        return None
    if value[0] in "'\"" or (spec and spec.kind is not str and re.fullmatch(r"[\d.,e-]*\d", value)):
        return value if value[0] in "'\"" else value.replace(",", "")
    ends_a_clause = re.match(r"[.,;:]|$| (?:--|-k|or |to |allows |needs |and )", match.string[match.end() :])
    is_bare_value = name in _NAMED_VALUES and ends_a_clause and value not in _NOT_VALUES and value[0] != "-"
    return (
        f'"{value}"'
        if is_bare_value or match["joint"] == "=" or (spec and (value in spec.choices or spec.also(value)))
        else None
    )


def respelt(message: str, spell: Callable[[str], str], alone: str) -> str:
    """Return the message with each flag outside quotes replaced. `alone` follows an option that has no value."""
    names = {flag(name): name for name in SPECS} | _OTHER_FLAGS

    def replaced(match: re.Match[str]) -> str:
        """Return the matched flag and its value as the interface spells them. Other text is unchanged."""
        if (name := names.get(match["flag"])) is None:
            return match[0]
        if (literal := _literal(name, match)) is not None:
            return f"{spell(name)}={literal}"
        rest = respelt(match[0][len(match["flag"]) :], spell, alone)
        return f"{spell(name)}{'=True' if name in SPECS and SPECS[name].kind is bool else alone}{rest}"

    return _TOKEN.sub(replaced, message)


def as_keywords(message: str, keywords: Mapping[str, str] = KEYWORDS) -> str:
    """Return the message with its flags written as Python keywords."""
    return respelt(message, lambda name: keywords.get(name, name), "=")


def as_params(message: str, columns: Mapping[str, str]) -> str:
    """Return the message with its flags written as Spark ML Params. `columns` has the column options' Params."""
    return respelt(message.replace(" (or --model)", ""), lambda name: columns.get(name, camel(name)), "")


def in_python(**keywords: str) -> _GeneratorContextManager[None]:
    """Return a decorator for a public function, whose messages then name options as keywords.

    `keywords` maps options to the function's own names for them.
    """
    return journal.spelling(partial(as_keywords, keywords=KEYWORDS | keywords), (InputError, ResourceError))


def in_spark_ml(**columns: str) -> _GeneratorContextManager[None]:
    """Return a decorator for a method of an Estimator or a Model, whose messages then name options as Params."""
    return journal.spelling(partial(as_params, columns=columns), (InputError, ResourceError))
