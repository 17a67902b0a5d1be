"""A network that says whether one text follows from another, in the same language or not."""

import base64
import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.models.checkpoints import Checkpoint, download_from_hub
from dubjudge.models.graph import Graph, Value
from dubjudge.models.sessions import loaded_once, open_session
from dubjudge.models.store import FetchedModel

NAME = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
REVISION = "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"
START, SEPARATOR, UNKNOWN = 1, 2, 3
HEADS = 12
# Distances between tokens are told apart exactly up to half of this, and by their log after that.
BUCKETS = 256
MAX_TOKENS = 512
# The layers that say most of a token when it is in the premise, and when in the hypothesis.
PREMISE_LAYER, HYPOTHESIS_LAYER = 8, 10


class Side(NamedTuple):
    """One of two texts, read in the light of the other."""

    places: NDArray[np.int64]  # for each token, its first character and the one after its last
    states: NDArray[np.float32]  # for each token
    # That the other text entails this one, leaves it open, and contradicts it.
    logits: NDArray[np.float32]


def _convert(scratch: Path, folder: Path) -> None:
    weights = download_from_hub(NAME, REVISION, scratch / "checkpoint", "tokenizer.json")
    _write_network(weights, folder / "network.onnx")
    _write_pieces(weights.folder / "tokenizer.json", folder / "pieces.model")


def _write_network(weights: Checkpoint, path: Path) -> None:
    graph, epsilon = Graph(weights), weights.config["layer_norm_eps"]
    tokens = graph.input("tokens", np.int64, "tokens")
    reach = [graph.input(name, np.int64, 1) for name in ("first_bucket", "end_bucket")]
    buckets = graph.input("buckets", np.int64, HEADS, "tokens", "tokens")
    places = weights["deberta.encoder.rel_embeddings.weight"]
    places = places - places.mean(axis=1, keepdims=True)
    places /= np.sqrt(places.var(axis=1, keepdims=True) + epsilon)
    places = places * weights["deberta.encoder.LayerNorm.weight"]
    places += weights["deberta.encoder.LayerNorm.bias"]

    def by_place(states: Value, projection: str, picks: Value) -> Value:
        """Each token's score for its distance from every other."""
        table = places @ weights[f"{projection}.weight"].T + weights[f"{projection}.bias"]
        table = table.reshape(len(table), HEADS, -1).transpose(1, 2, 0)
        scores = graph.op("MatMul", states, graph.op("Slice", table, *reach, [2]))
        return graph.op("GatherElements", scores, picks, axis=2)

    def flipped(scores: Value) -> Value:
        return graph.op("Transpose", scores, perm=[0, 2, 1])

    x = graph.int8_lookup(tokens, weights["deberta.embeddings.word_embeddings.weight"])
    x = graph.layer_norm(x, "deberta.embeddings.LayerNorm", epsilon)
    flipped_buckets = flipped(buckets)
    scale = (3 * weights.config["hidden_size"] / HEADS) ** -0.5
    states = [x]
    for layer in (f"deberta.encoder.layer.{n}" for n in range(weights.config["num_hidden_layers"])):
        names = [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        query, key, value = (
            graph.op("Transpose", graph.op("Reshape", each, [0, HEADS, -1]), perm=[1, 0, 2])
            for each in graph.int8_linears(x, *names)
        )
        scores = graph.op(
            "Sum",
            graph.op("MatMul", query, flipped(key)),
            by_place(query, names[1], buckets),
            flipped(by_place(key, names[0], flipped_buckets)),
        )
        mixed = graph.op("MatMul", graph.op("Softmax", graph.op("Mul", scores, scale)), value)
        mixed = graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])
        x = graph.op("Add", x, *graph.int8_linears(mixed, f"{layer}.attention.output.dense"))
        x = graph.layer_norm(x, f"{layer}.attention.output.LayerNorm", epsilon)
        fed = graph.int8_feed_forward(x, f"{layer}.intermediate.dense", f"{layer}.output.dense")
        x = graph.layer_norm(graph.op("Add", x, fed), f"{layer}.output.LayerNorm", epsilon)
        states.append(x)
    pooled = graph.op("Gelu", graph.linear(graph.op("Slice", x, [0], [1]), "pooler.dense"))
    graph.output(
        graph.linear(pooled, "classifier"), states[PREMISE_LAYER], states[HYPOTHESIS_LAYER]
    )
    graph.save(path)


def _write_pieces(tokenizer_file: Path, path: Path) -> None:
    """As a SentencePiece model, which takes a fifth of the memory."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    published, model = json.loads(tokenizer_file.read_bytes()), ModelProto()
    sorts = ModelProto.SentencePiece
    for index, (piece, score) in enumerate(published["model"]["vocab"]):
        sort = sorts.UNKNOWN if index == UNKNOWN else sorts.NORMAL if score else sorts.CONTROL
        model.pieces.add(piece=piece, score=score, type=sort)
    characters = published["normalizer"]["normalizers"][1]["precompiled_charsmap"]
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(characters)
    path.write_bytes(model.SerializeToString())


MODEL = FetchedModel(
    "meaning, clause by clause",
    NAME,
    "MIT",
    580,
    f"mdeberta-nli-{REVISION[:7]}-int8-paired-onnx",
    _convert,
)


def read_pair(first: str, second: str) -> tuple[Side, Side] | None:
    """Each text is the premise once. None if one is empty, or the two are too long together."""
    network, tokenizer = runtime()
    tokens, places = zip(*(_tokenize(text, tokenizer) for text in (first, second)), strict=True)
    if not all(tokens) or sum(map(len, tokens)) + 3 > MAX_TOKENS:
        return None
    outputs = [network.run(None, _inputs(*order)) for order in (tokens, tokens[::-1])]

    def side(own: int) -> Side:
        count = len(tokens[own])
        (_, as_premise, _), (logits, _, as_hypothesis) = outputs[own], outputs[1 - own]
        states = np.hstack([as_hypothesis[-count - 1 : -1], as_premise[1 : count + 1]])
        return Side(np.array(places[own]), states, logits[0] - logits.mean())

    return side(0), side(1)


def _tokenize(text: str, tokenizer: Any) -> tuple[list[int], list[tuple[int, int]]]:
    tokens: list[int] = []
    places: list[tuple[int, int]] = []
    for word in re.finditer(r"\S+", text):
        pieces = tokenizer.encode(word[0], out_type=str)
        # The pieces are of the normalised word, which may have more or fewer characters.
        ends = np.cumsum([0, *(len(piece.lstrip("▁")) for piece in pieces)])
        edges = word.start() + np.rint(ends * len(word[0]) / max(1, ends[-1])).astype(int)
        tokens += tokenizer.piece_to_id(pieces)
        places += pairwise(edges.tolist())
    return tokens, places


def _inputs(premise: list[int], hypothesis: list[int]) -> dict[str, NDArray[np.int64]]:
    tokens = np.array([START, *premise, SEPARATOR, *hypothesis, SEPARATOR], dtype=np.int64)
    distance = np.subtract.outer(np.arange(len(tokens)), np.arange(len(tokens)))
    half, size = BUCKETS // 2, np.abs(distance)
    growth = np.log(np.maximum(size, half) / half) / np.log((MAX_TOKENS - 1) / half)
    far = np.ceil(growth * (half - 1)).astype(np.int64)
    buckets = np.sign(distance) * (np.minimum(size, half) + far)
    reach = buckets.max()
    return {
        "tokens": tokens,
        "first_bucket": np.array([BUCKETS - reach], dtype=np.int64),
        "end_bucket": np.array([BUCKETS + reach + 1], dtype=np.int64),
        "buckets": np.tile(buckets + reach, (HEADS, 1, 1)),
    }


@loaded_once
def runtime() -> tuple[Any, Any]:
    return MODEL.load(_open)


def _open(folder: Path) -> tuple[Any, Any]:
    from sentencepiece import SentencePieceProcessor

    tokenizer = SentencePieceProcessor(model_proto=(folder / "pieces.model").read_bytes())
    # A line is too little work to share among threads, so callers share out the lines.
    return open_session(folder / "network.onnx", is_small=True), tokenizer
