"""A sentence encoder that puts a line and its translation close together."""

import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.models.checkpoints import download_from_hub
from dubjudge.models.graph import Graph
from dubjudge.models.sessions import loaded_once, open_session
from dubjudge.models.store import FetchedModel

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
# The same pieces as its tokenizer.json, which takes five times the memory.
PIECES_FILE = "sentencepiece.bpe.model"
START, END, UNKNOWN = 0, 2, 3

# This model's own scale, as the cosine between a line and its translation. Good translations lie
# anywhere above the first. A free adaptation stays above the second. Under the last, the two
# share no subject.
FAITHFUL_SIMILARITY = 0.6
FREE_SIMILARITY = 0.3
DISTANT_SIMILARITY = 0.22
UNRELATED_SIMILARITY = 0.08


def _convert(scratch: Path, folder: Path) -> None:
    weights = download_from_hub(NAME, REVISION, scratch / "checkpoint", PIECES_FILE)
    graph, epsilon = Graph(weights), weights.config["layer_norm_eps"]
    tokens = graph.input("tokens", np.int64, "tokens")
    x = graph.int8_lookup(tokens, weights["embeddings.word_embeddings.weight"])
    places = weights["embeddings.position_embeddings.weight"]
    places = places + weights["embeddings.token_type_embeddings.weight"][0]
    x = graph.op("Add", x, graph.first_rows(places, x))
    x = graph.layer_norm(x, "embeddings.LayerNorm", epsilon)
    for layer in (f"encoder.layer.{n}" for n in range(weights.config["num_hidden_layers"])):
        names = (f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))
        query, key, value = graph.int8_linears(x, *names)
        mixed = graph.attention(query, key, value, weights.config["num_attention_heads"])
        x = graph.op("Add", x, *graph.int8_linears(mixed, f"{layer}.attention.output.dense"))
        x = graph.layer_norm(x, f"{layer}.attention.output.LayerNorm", epsilon)
        fed = graph.int8_feed_forward(x, f"{layer}.intermediate.dense", f"{layer}.output.dense")
        x = graph.layer_norm(graph.op("Add", x, fed), f"{layer}.output.LayerNorm", epsilon)
    graph.output(x)
    graph.save(folder / "network.onnx")
    shutil.copyfile(weights.folder / PIECES_FILE, folder / PIECES_FILE)


MODEL = FetchedModel(
    "meaning across languages",
    NAME,
    "Apache-2.0",
    490,
    f"multilingual-minilm-{REVISION[:7]}-int8-paired-onnx",
    _convert,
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
    encoder, tokenizer = runtime()
    # The network numbers each piece one higher than SentencePiece does.
    tokens = [piece + 1 if piece else UNKNOWN for piece in tokenizer.encode(text)]
    total = np.zeros(1, dtype=np.float32)
    for first in range(0, max(1, len(tokens)), MAX_TOKENS):
        part = np.array([START, *tokens[first : first + MAX_TOKENS], END], dtype=np.int64)
        total = total + encoder.run(None, {"tokens": part})[0].sum(axis=0)
    return total / np.linalg.norm(total)


@loaded_once
def runtime() -> tuple[Any, Any]:
    return MODEL.load(_open)


def _open(folder: Path) -> tuple[Any, Any]:
    from sentencepiece import SentencePieceProcessor

    tokenizer = SentencePieceProcessor(model_proto=(folder / PIECES_FILE).read_bytes())
    return open_session(folder / "network.onnx", is_small=True), tokenizer
