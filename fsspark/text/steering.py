"""From --include and --ban, as a person writes them, to terms."""

import pyarrow as pa

from fsspark.data.steering import apart, listed
from fsspark.errors import InputError, listing
from fsspark.options import SteeringOptions
from fsspark.text.counting import Counts


def steered_terms(options: SteeringOptions, counts: Counts, kind: str, strict: bool) -> tuple[list[str], list[str]]:
    """Return the included and the banned terms.

    A phrase that is longer than a term stands for the longest terms in it. `strict` refuses an included one that is
    absent.
    """

    def terms_in(phrase: str) -> list[str]:
        """Return the terms that the tokeniser makes of a phrase, or the phrase itself where terms are not words."""
        content = pa.array([phrase]) if kind == "text" else pa.array([[phrase]])
        is_literal = kind == "sparse" or not counts.tokeniser.cuts_words
        return [phrase] if is_literal else list(counts.tokeniser.bag(content).terms.to_pylist())

    phrases = {phrase: _longest(terms_in(phrase)) for phrase in listed(options.include, "--include")}
    banned_phrases = [terms_in(phrase) for phrase in listed(options.ban, "--ban")]
    included = [term for longest_terms in phrases.values() for term in longest_terms]
    df = _df_of([*included, *(term for terms in banned_phrases if _longest(terms) != terms for term in terms)], counts)
    if strict and (
        absent_phrases := [
            phrase for phrase, longest_terms in phrases.items() if not longest_terms or set(longest_terms) - df.keys()
        ]
    ):
        raise InputError(
            f"--include names {listing(absent_phrases)}, which no document holds as a term. Correct it, or drop it."
        )
    included = [term for term in included if term in df]
    banned = [term for terms in banned_phrases for term in _longest(terms)]
    for terms in banned_phrases:
        of_the_phrase = min((df.get(term, 0) for term in _longest(terms)), default=0)
        banned += [term for term in terms if 0 < df.get(term, 0) <= of_the_phrase and term not in included]
    return apart(included, [*banned, *options.left_out])


def _longest(terms: list[str]) -> list[str]:
    """Return the terms that have the most words."""
    longest = max((term.count(" ") for term in terms), default=0)
    return [term for term in terms if term.count(" ") == longest]


def _df_of(terms: list[str], counts: Counts) -> dict[str, int]:
    """Return the number of documents that hold each of these terms. A term that none holds is left out."""
    wanted_terms = pa.array(terms, pa.string())
    shards = counts.shards.map(lambda shard: shard.only(wanted_terms)).collect() if terms else []
    return {
        term: df
        for shard in shards
        for term, df in zip(shard.features.to_pylist(), shard.df(labelled_only=False), strict=True)
    }
