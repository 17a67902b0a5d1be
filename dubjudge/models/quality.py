"""Distill-MOS, a learned estimate of how listeners would rate a recording."""

import math
import warnings
from functools import cache
from typing import Any

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.models.packaged import PackagedModel

MODEL = PackagedModel("quality", "distillmos", "MIT", 17, "distillmos/weights/distill_mos_v7.pt")
WINDOW = 122_880  # samples; the model takes exactly this many
FRAME = 320  # samples per frame of its convolutions
REACH_FRAMES = 8  # more than a frame can see around it


def predict_mos(samples_16k: Samples) -> float:
    """From 1 (bad) to 5 (excellent). Windows overlap as little as covers the clip."""
    import torch

    spare = max(0, len(samples_16k) - WINDOW)
    starts = np.linspace(0, spare, 1 + math.ceil(spare / WINDOW)).astype(int)
    with torch.inference_mode():
        return float(np.mean([_score(samples_16k[start : start + WINDOW]) for start in starts]))


def _score(window: Samples) -> float:
    """What the network gives for the window padded with silence, at a fraction of the cost.

    Its convolutions take most of the time, and give the same frame all through the padding.
    """
    import torch

    skipped_frames = max(0, (WINDOW - len(window)) // FRAME - 2 * REACH_FRAMES)
    padded = np.pad(window, (0, WINDOW - skipped_frames * FRAME - len(window)))
    network = _network()
    frames = network.cnn(torch.from_numpy(padded / (np.abs(padded).max() + 1e-8))[None])[0].T
    silent = frames[-REACH_FRAMES // 2].expand(skipped_frames, -1)
    whole = torch.cat([frames[: -REACH_FRAMES // 2], silent, frames[-REACH_FRAMES // 2 :]])
    return 1 + 4 * network.transformer_pool_attn(whole[None]).item()


@cache
def _network() -> Any:
    import torch

    weights = torch.load(MODEL.path(), map_location="cpu", weights_only=True)["model"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about torch options that its makers chose
        from distillmos import ConvTransformerSQAModel

        # Left to load its own weights, it prints to standard output.
        network = ConvTransformerSQAModel(load_weights=False)
    network.load_state_dict(weights)
    return network.eval().to(memory_format=torch.channels_last)
