"""Whisper's published weights on PyTorch, for a GPU."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.nn import functional

from dubjudge.models.whisper.network import (
    EARLY_LAYERS,
    HEAD_SIZE,
    DecoderStep,
    Floats,
    Vocabulary,
    Window,
)


class TorchNetwork:
    """In 32-bit floats: clips come one at a time, so 16 bits would gain little."""

    def __init__(
        self, folder: Path, device: str, min_window_s: int, pooling_cosine: float | None
    ) -> None:
        self.min_window_s, self.pooling_cosine = min_window_s, pooling_cosine
        self.vocabulary = Vocabulary(folder)
        self._config = json.loads((folder / "config.json").read_bytes())
        generation = json.loads((folder / "generation_config.json").read_bytes())
        self.mel_bands: int = self._config["num_mel_bins"]
        self._timing_heads = generation["alignment_heads"]
        self._device = device
        self._weights = {
            name.removeprefix("model."): tensor.to(device, torch.float32)
            for name, tensor in load_file(folder / "model.safetensors").items()
        }

    def encode_early(self, window: Window) -> tuple[Floats, Floats]:
        x, sources, places, log_counts = map(self._tensor, window)
        for stride in (1, 2):
            convolved = functional.conv1d(x, *self._pair(f"encoder.conv{stride}"), stride, 1)
            x = functional.gelu(convolved)
        x = x.T[sources] + self._weights["encoder.embed_positions.weight"][places]
        x = self._encode(x, log_counts, range(EARLY_LAYERS))
        return x.cpu().numpy(), self._norm(x, "encoder.layer_norm").cpu().numpy()

    def encode_late(self, early: Floats, log_counts: Floats) -> Floats:
        layers = range(EARLY_LAYERS, self._config["encoder_layers"])
        x = self._encode(self._tensor(early), self._tensor(log_counts), layers)
        return self._norm(x, "encoder.layer_norm").cpu().numpy()

    def project(self, states: Floats, log_counts: Floats) -> tuple[list[list[Any]], Any]:
        x = self._tensor(states)
        layers = [
            [self._linear(x, f"decoder.layers.{number}.encoder_attn.{part}_proj") for part in "kv"]
            for number in range(self._config["decoder_layers"])
        ]
        return layers, self._tensor(log_counts)

    def decode(self, sound: Any, past: Any, first_place: int, tokens: Sequence[int]) -> DecoderStep:
        embeddings = self._weights["decoder.embed_tokens.weight"]
        seen = torch.arange(first_place + len(tokens), device=self._device)
        places = seen[first_place:]
        x = embeddings[list(tokens)] + self._weights["decoder.embed_positions.weight"][places]
        mask = torch.where(seen > places[:, None], -torch.inf, 0.0)
        present, timing_scores = [], []
        sound_layers, log_counts = sound
        for number, (sound_keys, sound_values) in enumerate(sound_layers):
            layer = f"decoder.layers.{number}"
            query, *own = self._self_projections(x, layer)
            if past is not None:
                pairs = zip(past[number], own, strict=True)
                own = [torch.cat([known[:first_place], new]) for known, new in pairs]
            present.append(own)
            x = x + self._mix(_scores(query, own[0]) + mask, own[1], f"{layer}.self_attn")
            normal = self._norm(x, f"{layer}.encoder_attn_layer_norm")
            scores = _scores(self._linear(normal, f"{layer}.encoder_attn.q_proj"), sound_keys)
            timing_scores += [scores[head] for at, head in self._timing_heads if at == number]
            x = x + self._mix(scores + log_counts, sound_values, f"{layer}.encoder_attn")
            x = x + self._feed_forward(x, layer)
        logits = self._norm(x, "decoder.layer_norm") @ embeddings.T
        return DecoderStep(logits.cpu().numpy(), torch.stack(timing_scores).cpu().numpy(), present)

    def _encode(self, x: Any, log_counts: Any, numbers: range) -> Any:
        for layer in (f"encoder.layers.{number}" for number in numbers):
            query, keys, values = self._self_projections(x, layer)
            x = x + self._mix(_scores(query, keys) + log_counts, values, f"{layer}.self_attn")
            x = x + self._feed_forward(x, layer)
        return x

    def _self_projections(self, x: Any, layer: str) -> list[Any]:
        normal = self._norm(x, f"{layer}.self_attn_layer_norm")
        return [self._linear(normal, f"{layer}.self_attn.{part}_proj") for part in "qkv"]

    def _mix(self, scores: Any, values: Any, attention: str) -> Any:
        mixed = (scores.softmax(-1) @ _by_head(values)).transpose(0, 1).flatten(1)
        return self._linear(mixed, f"{attention}.out_proj")

    def _feed_forward(self, x: Any, layer: str) -> Any:
        wide = self._linear(self._norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self._linear(functional.gelu(wide), f"{layer}.fc2")

    def _linear(self, x: Any, name: str) -> Any:
        return functional.linear(x, *self._pair(name))

    def _norm(self, x: Any, name: str) -> Any:
        return functional.layer_norm(x, x.shape[-1:], *self._pair(name))

    def _tensor(self, array: Any) -> Any:
        return torch.from_numpy(array).to(self._device)

    def _pair(self, name: str) -> tuple[Any, Any]:
        return self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")


def _by_head(rows: Any) -> Any:
    return rows.unflatten(1, (-1, HEAD_SIZE)).transpose(0, 1)


def _scores(query: Any, keys: Any) -> Any:
    return _by_head(query) @ _by_head(keys).transpose(1, 2) * HEAD_SIZE**-0.5
