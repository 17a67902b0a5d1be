"""Resemblyzer's speaker encoder: three LSTM layers over mel frames."""

import hashlib
import io
import math
import sys
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.spectra import mel_power
from dubjudge.models.conversion import run_quietly
from dubjudge.models.store import FetchedModel

RELEASE = "Resemblyzer==0.1.4"
WEIGHTS_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
BANDS = 40
WIDTH = 256
# The encoder was trained on 1.6 s stretches at this level, and its input is not logarithmic.
PART_FRAMES = 160
LEVEL_DBFS = -27.0
PARTS_PER_BATCH = 32


def _fetch_weights(scratch: Path, folder: Path) -> None:
    """Installing the package would need a C compiler, for code that we do not use."""
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
    run_quietly([*download, "--retries", "1", "--dest", scratch, RELEASE])
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
        weights = wheel.read("resemblyzer/pretrained.pt")
    if hashlib.sha256(weights).hexdigest() != WEIGHTS_SHA256:
        raise ValueError("its weights are not the published ones")
    import torch

    state = torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True)["model_state"]
    folder.mkdir()
    torch.save({k: v for k, v in state.items() if "similarity" not in k}, folder / "encoder.pt")


MODEL = FetchedModel("voice", "Resemblyzer", "Apache-2.0", 16, "resemblyzer-0.1.4", _fetch_weights)


def embed_voice(speech_16k: Samples) -> NDArray[np.float32]:
    """A unit vector for the voice in speech that has had its pauses cut out."""
    import torch

    rms = max(float(np.sqrt(np.mean(np.square(speech_16k)))), 1e-9)
    frames = mel_power(speech_16k * (10 ** (LEVEL_DBFS / 20) / rms), BANDS)
    spare = max(0, len(frames) - PART_FRAMES)
    starts = np.linspace(0, spare, 1 + math.ceil(spare / (PART_FRAMES / 2))).astype(int)
    parts = torch.from_numpy(np.stack([frames[start : start + PART_FRAMES] for start in starts]))
    network = _network()
    with torch.inference_mode():
        last = torch.cat([network.lstm(batch)[1][0][-1] for batch in parts.split(PARTS_PER_BATCH)])
        mean = torch.nn.functional.normalize(network.linear(last).relu()).mean(dim=0)
        return torch.nn.functional.normalize(mean, dim=0).numpy()


@cache
def _network() -> Any:
    return MODEL.load(_open)


def _open(folder: Path) -> Any:
    import torch

    network = torch.nn.ModuleDict(
        {
            "lstm": torch.nn.LSTM(BANDS, WIDTH, num_layers=3, batch_first=True),
            "linear": torch.nn.Linear(WIDTH, WIDTH),
        }
    )
    network.load_state_dict(torch.load(folder / "encoder.pt", weights_only=True))
    return network.eval()
