"""From --include and --ban, as a person writes them, to terms."""

import pyarrow as pa

from fsspark.data.steering import apart, listed
from fsspark.errors import InputError, listing
from fsspark.options import SteeringOptions
from fsspark.text.counting import Counts


def steered_terms(options: SteeringOptions, counts: Counts, kind: str, strict: bool) -> tuple[list[str], list[str]]:
    """A phrase that is longer than a term stands for the longest terms in it. `strict` refuses an absent one."""

    def terms_in(phrase: str) -> list[str]:
        content = pa.array([phrase]) if kind == "text" else pa.array([[phrase]])
        found = counts.tokeniser.bag(content).terms.to_pylist() if kind != "sparse" else [phrase]
        longest = max((term.count(" ") for term in found), default=0)
        return [term for term in found if term.count(" ") == longest]

    phrases = {phrase: terms_in(phrase) for phrase in listed(options.include, "--include")}
    included = [term for found in phrases.values() for term in found]
    if phrases:
        wanted = pa.array(included, pa.string())
        present = set(counts.shards.flat_map(lambda shard: shard.only(wanted).features.to_pylist()).collect())
        absent = [phrase for phrase, found in phrases.items() if not found or not present.issuperset(found)]
        if absent and strict:
            raise InputError(
                f"--include names {listing(absent)}, which no document holds as a term. Correct it, or drop it."
            )
        included = [term for term in included if term in present]
    return apart(included, [term for phrase in listed(options.ban, "--ban") for term in terms_in(phrase)])
