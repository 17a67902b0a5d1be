"""A sentence encoder that puts a line and its translation close together."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.models.conversion import convert, download
from dubjudge.models.store import FetchedModel

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
MODEL = FetchedModel(
    "meaning across languages",
    NAME,
    "Apache-2.0",
    490,
    f"multilingual-minilm-{REVISION[:7]}-int8",
    lambda scratch, folder: convert(download(NAME, REVISION, scratch), folder),
)

# The languages on its model card. In others, a low similarity says nothing about the translation.
_CODES = """ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko lt lv mk mn
mr ms my nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"""
LANGUAGES = frozenset(_CODES.split())
# It was trained on this many tokens, so a longer text is the mean of its parts.
MAX_TOKENS = 126


@lru_cache(maxsize=64)
def embed_meaning(text: str) -> NDArray[np.float32]:
    """A unit vector."""
    encoder, tokenizer = _runtime()
    start, *tokens, end = tokenizer.encode(text).ids
    total = np.zeros(1, dtype=np.float32)
    for first in range(0, max(1, len(tokens)), MAX_TOKENS):
        output = encoder.forward_batch([[start, *tokens[first : first + MAX_TOKENS], end]])
        total = total + np.array(output.last_hidden_state)[0].sum(axis=0)
    return total / np.linalg.norm(total)


@cache
def _runtime() -> tuple[Any, Any]:
    return MODEL.load(_open)


def _open(folder: Path) -> tuple[Any, Any]:
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return ctranslate2.Encoder(str(folder), compute_type="int8"), tokenizer
