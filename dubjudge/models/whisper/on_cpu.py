"""Whisper's int8 graphs on ONNX Runtime."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dubjudge.models.sessions import open_session
from dubjudge.models.store import FetchedModel
from dubjudge.models.whisper.network import Floats, Step, Vocabulary
from dubjudge.models.whisper.window import Window

# Sums then run in the same order however many tokens are scored together, so a guess that saves
# steps changes no bit of the result.
PLACES_PER_BLOCK = 32


class CpuNetwork:
    """Each graph is loaded when it is first needed."""

    def __init__(self, model: FetchedModel, min_window_s: int) -> None:
        self.min_window_s = min_window_s
        self.vocabulary = model.load(Vocabulary)
        config = model.load(_read_config)
        self.mel_bands: int = config["num_mel_bins"]
        self._width = config["d_model"]
        self._parts = [f"{p}{n}" for n in range(config["decoder_layers"]) for p in ("key", "value")]
        self._session: Callable[[str], Any] = cache(
            lambda name: model.load(lambda folder: open_session(folder / f"{name}.onnx"))
        )

    def encode(self, window: Window) -> Floats:
        early, _ = self._encode_early(window)
        return self._session("late").run(None, {"early": early, "log_counts": window.log_counts})[0]

    def encode_early(self, window: Window) -> Floats:
        return self._encode_early(window)[1]

    def project(self, states: Floats, window: Window) -> dict[str, Floats]:
        projected = self._session("projection").run(None, {"states": states})
        sound = {f"sound_{part}": each for part, each in zip(self._parts, projected, strict=True)}
        return sound | {"log_counts": window.log_counts}

    def decode(self, sound: Any, past: Any, first_place: int, tokens: Sequence[int]) -> Step:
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
        logits, timing_scores, *present = self._session("decoder").run(None, inputs | sound)
        return Step(logits[: len(tokens)], timing_scores[:, : len(tokens)], present)

    def _encode_early(self, window: Window) -> list[Floats]:
        inputs = window._asdict() | {"features": window.features[None]}
        return self._session("early").run(None, inputs)


def _read_config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_bytes())
