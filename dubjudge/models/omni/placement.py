"""The device and the precision in which PyTorch runs the thinker."""

import os
from typing import Any, NamedTuple

from dubjudge.models.gpu import has_nvidia_gpu, note_once, why_unusable

# The audio and vision encoders, the activations and the acoustic models need the rest.
_MAX_SHARE_OF_MEMORY = 0.7


class Placement(NamedTuple):
    device: str
    dtype: str


def choose_placement(text_config: Any) -> Placement:
    """The first GPU that passes a trial, in 16 bits, and otherwise the CPU."""
    import torch

    candidates = []
    if torch.cuda.is_available() or has_nvidia_gpu():  # the first is also true of AMD's
        candidates.append(Placement("cuda", "bfloat16"))
    if torch.backends.mps.is_available():  # it has bfloat16 from macOS 14
        candidates += [Placement("mps", "bfloat16"), Placement("mps", "float16")]
    cause = None
    for placement in candidates:
        if (cause := why_unusable(*placement)) is None:
            return placement
    if cause:
        note_once(f"PyTorch cannot use the GPU ({cause}), so the language model runs on the CPU.")
    # Most processors are many times slower in bfloat16, but swapping is slower still.
    fits = 4 * _count_weights(text_config) <= _MAX_SHARE_OF_MEMORY * _memory_bytes()
    return Placement("cpu", "float32" if fits else "bfloat16")


def _count_weights(config: Any) -> int:
    """Of the language model, nearly: its attention, MLPs, embeddings and head."""
    width = config.hidden_size
    key_width = width * config.num_key_value_heads // config.num_attention_heads
    layer = width * (2 * width + 2 * key_width + 3 * config.intermediate_size)
    return config.num_hidden_layers * layer + 2 * config.vocab_size * width


def _memory_bytes() -> float:
    if not hasattr(os, "sysconf"):  # Windows
        return float("inf")
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
