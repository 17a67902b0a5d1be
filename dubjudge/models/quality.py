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


def predict_mos(samples_16k: Samples) -> float:
    """From 1 (bad) to 5 (excellent). Windows overlap as little as covers the clip."""
    import torch

    padded = np.pad(samples_16k, (0, max(0, WINDOW - len(samples_16k))))
    starts = np.linspace(0, len(padded) - WINDOW, math.ceil(len(padded) / WINDOW)).astype(int)
    with torch.inference_mode():
        scores = [_network()(torch.from_numpy(padded[None, s : s + WINDOW])).item() for s in starts]
    return float(np.mean(scores))


@cache
def _network() -> Any:
    import torch

    weights = torch.load(MODEL.path(), map_location="cpu", weights_only=True)["model"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about torch options that its makers chose
        from distillmos import ConvTransformerSQAModel

        # Left to load its own weights, it prints to standard output.
        network = ConvTransformerSQAModel(load_weights=False, segmenting_in_forward=False)
    network.load_state_dict(weights)
    return network.eval()
