"""The tokenizers of Hugging Face's library, which a selection holds as the text of their files."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from fsspark.data.documents import COLUMN_BREAK
from fsspark.errors import InputError, extra_module
from fsspark.maths.arrays import unpack
from fsspark.maths.ragged import Ragged


def read_tokenizer(path: str) -> str:
    """Return the text of a tokenizer.json, set to give every token and no padding, once it is known to be one."""
    extra_module("tokenizers", "tokenizers", "--tokenizer")
    try:
        settings = json.loads(Path(path).read_text("utf-8")) | {"truncation": None, "padding": None}
        text = json.dumps(settings, ensure_ascii=False, separators=(",", ":"))
        _tokenizer(text)
    except Exception as error:  # the library raises no narrower kind
        raise InputError(f"--tokenizer {path!r} cannot be read as a tokenizer.json: {str(error)[:200]}.") from None
    return text


@lru_cache(maxsize=2)
def _tokenizer(saved: str) -> Any:
    """Return the tokenizer, ready to encode. From version 1 of the library, that takes a further step."""
    tokenizer = extra_module("tokenizers", "tokenizers", "This selection's tokenizer").Tokenizer.from_str(saved)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def tokens_by(saved: str, texts: pa.Array) -> Ragged:
    """Return the tokens of each text, without special ones."""
    tokenizer = _tokenizer(saved)
    lines = [text.replace(COLUMN_BREAK, "\n") for text in texts.fill_null("").to_pylist()]
    ids = [tokenizer.encode(line, add_special_tokens=False).ids for line in lines]
    token_ids = Ragged.of(*unpack(pa.array(ids, pa.list_(pa.int64()))))
    return token_ids.rename(pa.array(map(tokenizer.id_to_token, token_ids.strings.to_pylist()), pa.string()))
