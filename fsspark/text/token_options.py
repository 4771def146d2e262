"""The tokeniser that the options ask for."""

from dataclasses import replace

import pyarrow as pa

from fsspark.data.spelling import RULES
from fsspark.data.steering import lines_of
from fsspark.errors import InputError, listing
from fsspark.options import TokenOptions
from fsspark.text.stop_words import ENGLISH, NEGATIONS
from fsspark.text.tokens import Tokeniser


def tokeniser_of(options: TokenOptions, rules: int = RULES) -> Tokeniser:
    if options.stem is not None:
        import Stemmer

        if options.stem not in Stemmer.algorithms():
            raise InputError(f"--stem cannot be {options.stem!r}: use one of {listing(Stemmer.algorithms(), 99)}.")
    if options.emoji and options.token_pattern:
        raise InputError("--emoji does not go with --token-pattern. Let the pattern match the emoji.")
    plain = Tokeniser(pattern=options.token_pattern, emoji=options.emoji, rules=rules)
    listed = pa.array(_stop_words(options.stop_words, rules), pa.string())
    stop_words = plain.bag(replace(plain, stem=options.stem).cased(listed)).terms.to_pylist()
    return replace(
        plain,
        stop_words=tuple(sorted(stop_words)),
        stem=options.stem,
        ngrams=options.ngrams,
        drop_numbers=options.drop_numbers,
        strip=tuple(sorted(set(options.strip))),
    )


def _stop_words(name: str | None, rules: int) -> list[str]:
    if name is None or name == "english":
        return [*ENGLISH, *NEGATIONS * (rules < 3)] if name else []
    return [line for line in lines_of(name, "--stop-words") if not line.startswith("#")]
