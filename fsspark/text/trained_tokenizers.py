"""The tokenizers of Hugging Face's library, which a selection holds as the text of their files."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from fsspark.data.documents import COLUMN_BREAK
from fsspark.errors import InputError, extra_module
from fsspark.maths.arrays import unpack
from fsspark.maths.ragged import Ragged


def read_tokenizer(path: str) -> str:
    """Return the text of a tokenizer.json, once it is known to be one."""
    extra_module("tokenizers", "tokenizers", "--tokenizer")
    try:
        return str(_tokenizer(Path(path).read_text("utf-8")).to_str())
    except Exception as error:  # the library raises no narrower kind
        raise InputError(f"--tokenizer {path!r} cannot be read as a tokenizer.json: {str(error)[:200]}.") from None


@lru_cache(maxsize=2)
def _tokenizer(saved: str) -> Any:
    """Return the tokenizer, set to give every token of a text and no padding."""
    tokenizer = extra_module("tokenizers", "tokenizers", "This selection's tokenizer").Tokenizer.from_str(saved)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def tokens_by(saved: str, texts: pa.Array) -> Ragged:
    """Return the tokens of each text, without special ones."""
    encode = _tokenizer(saved).encode
    lines = [text.replace(COLUMN_BREAK, "\n") for text in texts.fill_null("").to_pylist()]
    tokens = [encode(line, add_special_tokens=False).tokens for line in lines]
    return Ragged.of(*unpack(pa.array(tokens, pa.list_(pa.string()))))
