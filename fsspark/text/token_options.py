"""The tokeniser that the options ask for."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from fsspark.data.steering import lines_of
from fsspark.errors import InputError, extra_module, listing
from fsspark.options import SPECS, TokenOptions, flag
from fsspark.text.stop_words import ENGLISH
from fsspark.text.tokens import Tokeniser
from fsspark.text.trained_tokenizers import read_tokenizer

LONGEST_RUN = 16
EXCLUSIVE = [
    *(("char_ngrams", other) for other in ("ngrams", "emoji", "tokenizer")),
    *(("tokenizer", other) for other in ("token_pattern", "emoji", "stem")),
]


def tokeniser_of(options: TokenOptions) -> Tokeniser:
    """Return the tokeniser that the options ask for. Raise if they do not go together."""
    if options.stem is not None:
        import Stemmer

        if options.stem not in Stemmer.algorithms():
            raise InputError(f"--stem cannot be {options.stem!r}: use one of {listing(Stemmer.algorithms(), 99)}.")
    if options.emoji and options.token_pattern:
        raise InputError("--emoji does not go with --token-pattern. Let the pattern match the emoji.")
    for one, other in EXCLUSIVE:
        if all(getattr(options, name) != SPECS[name].default for name in (one, other)):
            raise InputError(f"{flag(one)} does not go with {flag(other)}. Drop one of them.")
    base_tokeniser = Tokeniser(pattern=options.token_pattern, emoji=options.emoji)
    listed_words = pa.array(_stop_words(options.stop_words), pa.string())
    stop_words = base_tokeniser.bag(replace(base_tokeniser, stem=options.stem).cased(listed_words)).terms.to_pylist()
    return replace(
        base_tokeniser,
        stop_words=tuple(sorted(stop_words)),
        stem=options.stem,
        ngrams=options.ngrams,
        drop_numbers=options.drop_numbers,
        strip=tuple(sorted(set(options.strip))),
        characters=() if options.char_ngrams is None else _run_lengths(options.char_ngrams),
        trained=None if options.tokenizer is None else read_tokenizer(options.tokenizer),
    )


def _run_lengths(text: str) -> tuple[int, int]:
    """Return the shortest and the longest run that --char-ngrams asks for."""
    match = re.fullmatch(r"([0-9]{1,2})(?:-([0-9]{1,2}))?", text)
    if not (match and 0 < int(match[1]) <= int(match[2] or match[1]) <= LONGEST_RUN):
        raise InputError(f"--char-ngrams needs a length or a range such as 3-5, up to {LONGEST_RUN}, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])


def _stop_words(name: str | None) -> list[str]:
    """Return the words that --stop-words names: a language's list, or the lines of a file."""
    if name is None or name == "english":
        return list(ENGLISH) if name else []
    if name.isalpha() and not Path(name).exists():
        lists = extra_module("stop_words", "languages", f"There is no file {name!r}. As a language, it")
        if name.lower() not in lists.AVAILABLE_LANGUAGES:
            languages = listing(sorted(lists.AVAILABLE_LANGUAGES), 99)
            raise InputError(f"--stop-words {name!r} is neither a file nor a language. Use one of {languages}.")
        return list(lists.get_stop_words(name.lower()))
    return [line for line in lines_of(name, "--stop-words") if not line.startswith("#")]
