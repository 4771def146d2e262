"""Emoji as tokens. A sequence, such as a flag or a family, is one; skin tones and variation selectors are dropped."""

import re
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_TONES_AND_SELECTORS = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
_LIKELY = r"[\x{2600}-\x{27bf}\x{2b50}\x{1f1e6}-\x{1faff}]"


@cache
def _pattern() -> Any:
    """Return the compiled pattern whose one group matches an emoji, or a sequence that is one."""
    import regex  # for Unicode's emoji properties; workers need it only with --emoji

    picture = (
        r"(?:[©®™]\ufe0f|(?![©®™])\p{Extended_Pictographic})[\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
    )
    return regex.compile(rf"(\p{{Regional_Indicator}}{{2}}|[#*0-9]\ufe0f?\u20e3|{picture}(?:\u200d{picture})*)")


def apart(text: str) -> list[str]:
    """Return the text between the emoji, at the even places, and the emoji, at the odd ones."""
    parts: list[str] = _pattern().split(text)
    parts[1::2] = [_TONES_AND_SELECTORS.sub("", emoji) for emoji in parts[1::2]]
    return parts


def count_with_emoji(texts: pa.Array) -> int:
    """Return how many of the texts hold a character in the main ranges of emoji."""
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    highest = data.max(initial=0)
    if highest < 0xE2 or (highest < 0xF0 and not (data[1:][data[:-1] == 0xE2] >= 0x98).any()):  # their first bytes
        return 0
    return int(pc.sum(pc.match_substring_regex(texts, _LIKELY)).as_py() or 0)
