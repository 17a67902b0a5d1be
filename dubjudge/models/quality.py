"""Distill-MOS, a learned estimate of how listeners would rate a recording."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import HOP, spectra
from dubjudge.models.checkpoints import PinnedPackage, read_torch_weights
from dubjudge.models.graph import Graph, Value
from dubjudge.models.sessions import open_session
from dubjudge.models.store import FetchedModel

PACKAGE = PinnedPackage(
    "distillmos", "0.9.1", "f82e5326ed963ddc28a3e079ded4dbb1bd072ad54be5bdc4380290a9bce3536a"
)
WEIGHTS_FILE = "distill_mos_v7.pt"
WINDOW = 122_880  # samples; the model takes exactly this many
FRAME = 320  # samples per frame of its convolutions
REACH_FRAMES = 4  # more than a frame can see around it
FRAMES_PER_STAND_IN = 7
COMPRESSION = 0.3
# In frequency and in time.
CONVOLUTION_STRIDES = ((1, 1), (2, 1), (2, 1), (2, 1), (2, 1), (2, 2))
LAYERS, HEADS = 7, 8


def _convert(scratch: Path, folder: Path) -> None:
    checkpoint = PACKAGE.extract(WEIGHTS_FILE, scratch) / WEIGHTS_FILE
    graph = Graph(read_torch_weights(checkpoint, "model"))
    frames = _convolve(graph, graph.input("spectra", np.float32, 1, 2, FRAME // 2 + 1, "hops"))
    sources, places = (graph.input(name, np.int64, "kept") for name in ("sources", "places"))
    graph.output(_rate(graph, graph.op("Gather", frames, sources), places))
    graph.save(folder / "network.onnx")


MODEL = FetchedModel("quality", "Distill-MOS", "MIT", 16, "distillmos-v7-thinned-onnx", _convert)


def predict_mos(samples_16k: Samples) -> float:
    """From 1 (bad) to 5 (excellent). Windows overlap as little as covers the clip."""
    spare = max(0, len(samples_16k) - WINDOW)
    starts = np.linspace(0, spare, 1 + math.ceil(spare / WINDOW)).astype(int)
    return float(np.mean([_score(samples_16k[start : start + WINDOW]) for start in starts]))


def _score(window: Samples) -> float:
    """What the network gives for the window padded with silence, at a fraction of the cost.

    Its convolutions give the same frame all through the padding. Its attention sees one in
    several of those, and counts it as often as the frames that it stands for.
    """
    skipped_frames = max(0, (WINDOW - len(window)) // FRAME - 2 * REACH_FRAMES)
    padded = np.pad(window, (0, WINDOW - skipped_frames * FRAME - len(window)))
    found = spectra(padded / (np.abs(padded).max() + 1e-8), FRAME, (FRAME - HOP) // 2).T
    found *= np.maximum(np.abs(found), 1e-12) ** (COMPRESSION - 1)
    silent = len(padded) // FRAME - REACH_FRAMES
    after = silent + skipped_frames + 1
    starts = np.r_[:silent, silent:after:FRAMES_PER_STAND_IN, after : WINDOW // FRAME]
    counts = np.diff(starts, append=WINDOW // FRAME)
    inputs = {
        "spectra": np.stack([found.real, found.imag])[None],
        "sources": np.where(starts < after, np.minimum(starts, silent), starts - skipped_frames),
        "places": starts + counts // 2,
        "log_counts": np.log(counts, dtype=np.float32),
    }
    return 1 + 4 * _session().run(None, inputs)[0].item()


@cache
def _session() -> Any:
    return MODEL.load(lambda folder: open_session(folder / "network.onnx"))


def _convolve(graph: Graph, x: Value) -> Value:
    for number, strides in enumerate(CONVOLUTION_STRIDES):
        kernel = (graph.weights[f"cnn.cnn.{2 * number}.{part}"] for part in ("weight", "bias"))
        x = graph.op("Conv", x, *kernel, strides=strides, pads=[0, 1, 0, 1])
        x = graph.op("LeakyRelu", x, alpha=0.1)
    return graph.op("Transpose", graph.op("Flatten", x, axis=3))


def _rate(graph: Graph, x: Value, places: Value) -> Value:
    weights, root = graph.weights, "transformer_pool_attn"
    log_counts = graph.input("log_counts", np.float32, "kept")
    bias = graph.attention_bias(log_counts)

    def batch_norm(x: Value, name: str) -> Value:
        gain = weights[f"{name}.weight"] / np.sqrt(weights[f"{name}.running_var"] + 1e-5)
        bias = weights[f"{name}.bias"] - gain * weights[f"{name}.running_mean"]
        return graph.op("Add", graph.op("Mul", x, gain), bias)

    def two_layers(x: Value, name: str) -> Value:
        return graph.linear(graph.op("Relu", graph.linear(x, f"{name}.linear1")), f"{name}.linear2")

    x = batch_norm(batch_norm(x, f"{root}.norm_input"), f"{root}.transformer.norm")
    x = graph.linear(x, f"{root}.transformer.linear_proj")
    positions = weights[f"{root}.transformer.position_encoding.pe"][0]
    x = graph.op("Add", x, graph.op("Gather", positions, places))
    for layer in (f"{root}.transformer.transformer_encoder.layers.{n}" for n in range(LAYERS)):
        parts = (np.split(weights[f"{layer}.self_attn.in_proj_{p}"], 3) for p in ("weight", "bias"))
        query, key, value = (graph.op("Gemm", x, *p, transB=1) for p in zip(*parts, strict=True))
        mixed = graph.linear(
            graph.attention(query, key, value, HEADS, bias), f"{layer}.self_attn.out_proj"
        )
        x = graph.layer_norm(graph.op("Add", x, mixed), f"{layer}.norm1")
        x = graph.layer_norm(graph.op("Add", x, two_layers(x, layer)), f"{layer}.norm2")
    x = batch_norm(x, f"{root}.norm_trans")
    scores = graph.op("Transpose", two_layers(x, f"{root}.pool"))
    shares = graph.op("Softmax", graph.op("Add", scores, log_counts))
    return graph.op("Sigmoid", graph.linear(graph.op("MatMul", shares, x), f"{root}.pool.linear3"))
