"""The tokeniser that the options ask for."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from fsspark.core.stop_words import ENGLISH
from fsspark.core.tokens import Tokeniser
from fsspark.core.words import RULES
from fsspark.errors import InputError, listing
from fsspark.options import TokenOptions


def tokeniser_of(options: TokenOptions, rules: int = RULES) -> Tokeniser:
    if options.stem is not None:
        import Stemmer

        if options.stem not in Stemmer.algorithms():
            raise InputError(f"--stem cannot be {options.stem!r}: use one of {listing(Stemmer.algorithms(), 99)}.")
    if options.emoji and options.token_pattern:
        raise InputError("--emoji does not go with --token-pattern. Let the pattern match the emoji.")
    plain = Tokeniser(pattern=options.token_pattern, emoji=options.emoji, rules=rules)
    stop_words = plain.bag(pa.array(_stop_words(options.stop_words), pa.string())).terms.to_pylist()
    return replace(
        plain,
        stop_words=tuple(sorted(stop_words)),
        stem=options.stem,
        ngrams=options.ngrams,
        drop_numbers=options.drop_numbers,
    )


def _stop_words(name: str | None) -> list[str]:
    if name is None or name == "english":
        return list(ENGLISH) if name else []
    return [line for line in lines_of(name, "--stop-words") if not line.startswith("#")]


def lines_of(name: str, flag: str) -> list[str]:
    try:
        if Path(name).is_fifo():  # a run reads the words more than once, and would find a pipe empty
            raise InputError(f"{flag} cannot read the pipe {name}. Save the words to a file.")
        return Path(name).read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{flag} needs {'english, or ' * (flag == '--stop-words')}a UTF-8 file of words: {error}."
        ) from None
