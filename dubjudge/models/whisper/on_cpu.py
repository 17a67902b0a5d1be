"""Whisper as four int8 graphs on ONNX Runtime: how they are written, and how they are run.

Stock runtimes pad every clip to 30 s, project its states again for each question, and decode one
token at a time. These graphs take any frames, project once, and score many tokens in a step.
"""

import json
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.models.checkpoints import Checkpoint
from dubjudge.models.graph import Graph, Value
from dubjudge.models.sessions import loaded_once, open_session
from dubjudge.models.store import FetchedModel
from dubjudge.models.whisper.network import (
    EARLY_LAYERS,
    HEAD_SIZE,
    DecoderStep,
    Floats,
    Vocabulary,
    Window,
)

# Sums then run in the same order however many tokens are scored together, so a guess that saves
# steps changes no bit of the result.
PLACES_PER_BLOCK = 32

SETTINGS_FILES = ("config.json", "generation_config.json", "tokenizer.json")


class CpuNetwork:
    """Each graph is loaded when it is first needed."""

    def __init__(
        self, model: FetchedModel, min_window_s: int, pooling_cosine: float | None
    ) -> None:
        self.min_window_s, self.pooling_cosine = min_window_s, pooling_cosine
        self.vocabulary = model.load(Vocabulary)
        config = model.load(_read_config)
        self.mel_bands: int = config["num_mel_bins"]
        self._width = config["d_model"]
        self._parts = [f"{p}{n}" for n in range(config["decoder_layers"]) for p in ("key", "value")]
        self.sessions = {
            name: loaded_once(partial(model.load, partial(_open_graph, name)))
            for name in ("early", "late", "projection", "decoder")
        }

    def encode_early(self, window: Window) -> tuple[Floats, Floats]:
        inputs = window._asdict() | {"features": window.features[None]}
        early, normalised = self.sessions["early"]().run(None, inputs)
        return early, normalised

    def encode_late(self, early: Floats, log_counts: Floats) -> Floats:
        return self.sessions["late"]().run(None, {"early": early, "log_counts": log_counts})[0]

    def project(self, states: Floats, log_counts: Floats) -> dict[str, Floats]:
        projected = self.sessions["projection"]().run(None, {"states": states})
        sound = {f"sound_{part}": each for part, each in zip(self._parts, projected, strict=True)}
        return sound | {"log_counts": log_counts}

    def decode(self, sound: Any, past: Any, first_place: int, tokens: Sequence[int]) -> DecoderStep:
        # A lone row would take another kernel, which rounds differently.
        padded = np.array([*tokens, *tokens] if len(tokens) == 1 else tokens, dtype=np.int64)
        places = first_place + np.arange(len(padded), dtype=np.int64)
        room = (places[-1] // PLACES_PER_BLOCK + 1) * PLACES_PER_BLOCK
        if past is None or len(past[0]) != room:
            resized = np.zeros((len(self._parts), room, self._width), dtype=np.float32)
            for kept, known in zip(resized, past or (), strict=False):
                kept[:first_place] = known[:first_place]
            past = resized
        mask = np.where(np.arange(room) > places[:, None], -np.inf, 0).astype(np.float32)
        inputs = {f"past_{part}": each for part, each in zip(self._parts, past, strict=True)}
        inputs |= {"tokens": padded, "places": places, "mask": mask}
        logits, timing_scores, *present = self.sessions["decoder"]().run(None, inputs | sound)
        return DecoderStep(logits[: len(tokens)], timing_scores[:, : len(tokens)], present)


def write_graphs(checkpoint: Checkpoint, folder: Path) -> None:
    _early_encoder(checkpoint).save(folder / "early.onnx")
    _late_encoder(checkpoint).save(folder / "late.onnx")
    _projection(checkpoint).save(folder / "projection.onnx")
    _decoder(checkpoint).save(folder / "decoder.onnx")
    for name in SETTINGS_FILES:
        shutil.copyfile(checkpoint.folder / name, folder / name)


def _open_graph(name: str, folder: Path) -> Any:
    return open_session(folder / f"{name}.onnx")


def _read_config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_bytes())


def _early_encoder(weights: Checkpoint) -> Graph:
    """Features to the first layers' output: as it is, and normalised like the last layer's."""
    graph = Graph(weights)
    x = graph.input("features", np.float32, 1, weights.config["num_mel_bins"], "frames")
    for stride in (1, 2):
        name = f"model.encoder.conv{stride}"
        x = graph.op("Conv", x, weights[f"{name}.weight"], pads=[1, 1], strides=[stride])
        x = graph.op("Gelu", graph.op("Add", x, weights[f"{name}.bias"][:, None]))
    x = graph.op("Transpose", graph.op("Squeeze", x, [0]))
    sources, places = (graph.input(name, np.int64, "kept") for name in ("sources", "places"))
    positions = graph.op("Gather", weights["model.encoder.embed_positions.weight"], places)
    x = graph.op("Add", graph.op("Gather", x, sources), positions)
    x = _encoder_layers(graph, x, range(EARLY_LAYERS), weights.config["encoder_attention_heads"])
    graph.output(x, graph.layer_norm(x, "model.encoder.layer_norm"))
    return graph


def _late_encoder(weights: Checkpoint) -> Graph:
    graph, config = Graph(weights), weights.config
    x = graph.input("early", np.float32, "kept", config["d_model"])
    layers = range(EARLY_LAYERS, config["encoder_layers"])
    x = _encoder_layers(graph, x, layers, config["encoder_attention_heads"])
    graph.output(graph.layer_norm(x, "model.encoder.layer_norm"))
    return graph


def _encoder_layers(graph: Graph, x: Value, layers: range, heads: int) -> Value:
    bias = graph.attention_bias(graph.input("log_counts", np.float32, "kept"))
    for layer in (f"model.encoder.layers.{number}" for number in layers):
        query, key, value = _self_projections(graph, x, layer)
        x = _add_output(
            graph, x, graph.attention(query, key, value, heads, bias), f"{layer}.self_attn"
        )
        x = _add_feed_forward(graph, x, layer)
    return x


def _projection(weights: Checkpoint) -> Graph:
    """The encoder's states to each decoder layer's keys and values."""
    graph, config = Graph(weights), weights.config
    states = graph.input("states", np.float32, "frames", config["d_model"])
    names = [
        f"model.decoder.layers.{number}.encoder_attn.{part}_proj"
        for number in range(config["decoder_layers"])
        for part in "kv"
    ]
    for name, projected in zip(names, graph.int8_linears(states, *names), strict=True):
        graph.output(_by_head(graph, projected, is_key=name.endswith("k_proj")))
    return graph


def _decoder(weights: Checkpoint) -> Graph:
    """New tokens to their logits, the timing heads' scores, and their keys and values.

    `past_*` has room for the new tokens too, and `mask` hides what each may not see.
    """
    graph, config = Graph(weights), weights.config
    heads = config["decoder_attention_heads"]
    generation = json.loads((weights.folder / "generation_config.json").read_bytes())
    tokens, places = (graph.input(name, np.int64, "new") for name in ("tokens", "places"))
    mask = graph.input("mask", np.float32, "new", "seen")
    log_counts = graph.input("log_counts", np.float32, "frames")
    embeddings = weights["model.decoder.embed_tokens.weight"]
    positions = graph.op("Gather", weights["model.decoder.embed_positions.weight"], places)
    x = graph.op("Add", graph.int8_lookup(tokens, embeddings), positions)
    timing_scores, present = [], []
    for number in range(config["decoder_layers"]):
        layer = f"model.decoder.layers.{number}"
        query, *own = _self_projections(graph, x, layer)
        seen = []
        for part, new in zip(("key", "value"), own, strict=True):
            past = graph.input(f"past_{part}{number}", np.float32, "seen", config["d_model"])
            present.append(graph.op("ScatterND", past, graph.op("Unsqueeze", places, [1]), new))
            seen.append(_by_head(graph, present[-1], is_key=part == "key"))
        scores = graph.op("Add", _scores(graph, query, seen[0]), mask)
        x = _add_output(graph, x, _mix(graph, scores, seen[1]), f"{layer}.self_attn")

        keys = graph.input(f"sound_key{number}", np.float32, heads, HEAD_SIZE, "frames")
        values = graph.input(f"sound_value{number}", np.float32, heads, "frames", HEAD_SIZE)
        normal = graph.layer_norm(x, f"{layer}.encoder_attn_layer_norm")
        (query,) = graph.int8_linears(normal, f"{layer}.encoder_attn.q_proj")
        scores = _scores(graph, query, keys)
        if timing_heads := [head for at, head in generation["alignment_heads"] if at == number]:
            timing_scores.append(graph.op("Gather", scores, timing_heads))
        scores = graph.op("Add", scores, log_counts)
        x = _add_output(graph, x, _mix(graph, scores, values), f"{layer}.encoder_attn")
        x = _add_feed_forward(graph, x, layer)
    (logits,) = graph.int8_products(graph.layer_norm(x, "model.decoder.layer_norm"), [embeddings])
    graph.output(logits, graph.op("Concat", *timing_scores, axis=0), *present)
    return graph


def _self_projections(graph: Graph, x: Value, layer: str) -> list[Value]:
    normal = graph.layer_norm(x, f"{layer}.self_attn_layer_norm")
    return graph.int8_linears(normal, *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))


def _by_head(graph: Graph, rows: Value, *, is_key: bool = False) -> Value:
    split = graph.op("Reshape", rows, [0, -1, HEAD_SIZE])
    return graph.op("Transpose", split, perm=[1, 2, 0] if is_key else [1, 0, 2])


def _scores(graph: Graph, query: Value, keys: Value) -> Value:
    return graph.op("MatMul", _by_head(graph, graph.op("Mul", query, HEAD_SIZE**-0.5)), keys)


def _mix(graph: Graph, scores: Value, values: Value) -> Value:
    mixed = graph.op("MatMul", graph.op("Softmax", scores), values)
    return graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])


def _add_output(graph: Graph, x: Value, mixed: Value, attention: str) -> Value:
    return graph.op("Add", x, *graph.int8_linears(mixed, f"{attention}.out_proj"))


def _add_feed_forward(graph: Graph, x: Value, layer: str) -> Value:
    normal = graph.layer_norm(x, f"{layer}.final_layer_norm")
    return graph.op("Add", x, graph.int8_feed_forward(normal, f"{layer}.fc1", f"{layer}.fc2"))
