"""Storing trained weights in 16 bits without losing what training changed."""

import zlib
from typing import Any

import torch

# It bounds the memory that the largest matrix takes meanwhile.
_WEIGHTS_AT_ONCE = 2**24


def round_without_bias(exact: Any, dtype: Any, name: str) -> Any:
    """Each weight goes to the value below or above it, with the odds that keep its mean.

    Most of a LoRA's changes are under half of bfloat16's step, so the nearest value is the base's
    own. Storing 32 bits would not help, as engines round to the nearest when they load. The
    tensor's name seeds the draws, so that a resumed run saves what an unbroken one does.
    """
    if dtype.itemsize >= exact.dtype.itemsize:
        return exact.to(dtype)
    draws = torch.Generator().manual_seed(zlib.crc32(name.encode()))
    parts = []
    for part in exact.flatten().split(_WEIGHTS_AT_ONCE):
        nearest = part.to(dtype)
        left_over = part - nearest
        other = nearest.nextafter(torch.where(left_over > 0, torch.inf, -torch.inf).to(dtype))
        chance = left_over / (other.float() - nearest)
        parts.append(torch.where(torch.rand(len(part), generator=draws) < chance, other, nearest))
    return torch.cat(parts).view(exact.shape)
