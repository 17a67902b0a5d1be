"""A network that says whether one text follows from another, in the same language or not."""

import base64
import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.models.checkpoints import Checkpoint, download_from_hub
from dubjudge.models.graph import Graph, Value
from dubjudge.models.sessions import open_session
from dubjudge.models.store import FetchedModel

NAME = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
REVISION = "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"
START, SEPARATOR, UNKNOWN = 1, 2, 3
HEADS = 12
# Distances between tokens are told apart exactly up to half of this, and by their log after that.
BUCKETS = 256
MAX_TOKENS = 512


def _convert(scratch: Path, folder: Path) -> None:
    weights = download_from_hub(NAME, REVISION, scratch / "checkpoint", "tokenizer.json")
    write_network(weights, folder / "network.onnx")
    _write_pieces(weights.folder / "tokenizer.json", folder / "pieces.model")


def write_network(weights: Checkpoint, path: Path) -> None:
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
    x, flipped_buckets = graph.layer_norm(x, "deberta.embeddings.LayerNorm", epsilon), flipped(buckets)
    scale = (3 * weights.config["hidden_size"] / HEADS) ** -0.5
    outs = []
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
        outs.append(x)
    pooled = graph.op("Gelu", graph.linear(graph.op("Slice", x, [0], [1]), "pooler.dense"))
    graph.output(graph.linear(pooled, "classifier"), *outs)
    graph.save(path)


def _write_pieces(tokenizer_file: Path, path: Path) -> None:
    """As a SentencePiece model, which takes a fifth of the memory."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    published, model = json.loads(tokenizer_file.read_bytes()), ModelProto()
    sorts = ModelProto.SentencePiece
    for index, (piece, score) in enumerate(published["model"]["vocab"]):
        sort = sorts.UNKNOWN if index == UNKNOWN else sorts.NORMAL if score else sorts.CONTROL
        model.pieces.add(piece=piece, score=score, type=sort)
    characters = published["normalizer"]["normalizers"][1]["precompiled_charsmap"]
    model.normalizer_spec.precompiled_charsmap = base64.b64decode(characters)
    path.write_bytes(model.SerializeToString())


def feed(premise, hypothesis):
    tokens = np.array([START, *premise, SEPARATOR, *hypothesis, SEPARATOR], dtype=np.int64)
    distance = np.subtract.outer(np.arange(len(tokens)), np.arange(len(tokens)))
    half, size = BUCKETS // 2, np.abs(distance)
    growth = np.log(np.maximum(size, half) / half) / np.log((MAX_TOKENS - 1) / half)
    buckets = np.sign(distance) * (np.minimum(size, half) + np.ceil(growth * (half - 1)).astype(int))
    reach = buckets.max()
    return {
        "tokens": tokens,
        "first_bucket": np.array([BUCKETS - reach]),
        "end_bucket": np.array([BUCKETS + reach + 1]),
        "buckets": np.tile(buckets + reach, (HEADS, 1, 1)),
    }
