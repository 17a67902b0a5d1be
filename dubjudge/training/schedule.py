"""Which examples each step takes. It depends on the seed alone, so a resumed run meets the same."""

import math
import random
from collections.abc import Sequence

from dubjudge.training.settings import Settings

# Batches are of like length within pools of this many, which keeps them nearly random.
BATCHES_PER_POOL = 8


def plan_steps(lengths: Sequence[int], settings: Settings) -> list[list[int]]:
    """The places of each step's examples, shortest first. Every batch is full."""
    size, repeats = min(settings.batch_size, len(lengths)), settings.steps_per_batch
    steps = settings.steps or math.ceil(settings.epochs * len(lengths) / size) * repeats
    draws = random.Random(settings.seed)
    batches: list[list[int]] = []
    waiting: list[int] = []
    while len(batches) * repeats < steps:
        waiting += draws.sample(range(len(lengths)), len(lengths))
        while len(waiting) >= size:
            taken = min(BATCHES_PER_POOL, len(waiting) // size) * size
            pool, waiting = sorted(waiting[:taken], key=lengths.__getitem__), waiting[taken:]
            cut = [pool[start : start + size] for start in range(0, taken, size)]
            batches += draws.sample(cut, len(cut))
    return [batch for batch in batches for _ in range(repeats)][:steps]
