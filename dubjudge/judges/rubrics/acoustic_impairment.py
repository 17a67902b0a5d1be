"""What each measurement takes away from a score, in one unit that can be added up."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

# Under this, an impairment costs about a tenth of the scale, and is not worth a sentence.
MIN_TOLD_LOAD = 0.1
MAX_TOLD = 3
# Speakers to whom listeners give full marks differ in these, by up to about this load.
HABITS = ("pace", "monotony")
FORGIVEN_LOAD = 0.6


@dataclass(frozen=True)
class Impairment:
    load: float  # 0 for none; each 0.69 halves what is left of a score above the scale's foot
    name: str  # such as "background noise"
    sentence: str  # what was measured
    is_sure: bool = True  # or else it counts, but is too doubtful to give as a reason


Impairments = Mapping[str, Impairment]
# How much of each cause's load a score bears.
Shares = Mapping[str, float]


def score_at(load: float, top: int) -> float:
    """From `top` at no load towards 1, which it never reaches, so that worse is always lower."""
    return round(1 + (top - 1) * math.exp(-load), 2)


def loads_borne(found: Impairments, shares: Shares) -> dict[str, float]:
    """The load of each cause that was measured, heaviest first."""
    loads = {cause: share * found[cause].load for cause, share in shares.items() if cause in found}
    return dict(sorted(loads.items(), key=lambda item: -item[1]))


def with_habits_forgiven(found: Impairments, share: float) -> Impairments:
    """Without that share of the load that a speaker's own habits could account for."""
    return {
        cause: replace(each, load=each.load - share * min(each.load, FORGIVEN_LOAD))
        if cause in HABITS
        else each
        for cause, each in found.items()
    }


def worst(found: Impairments, shares: Shares) -> list[Impairment]:
    loads = loads_borne(found, shares)
    heavy = (found[cause] for cause, load in loads.items() if load >= MIN_TOLD_LOAD)
    return [each for each in heavy if each.is_sure][:MAX_TOLD]


def reason(found: Impairments, shares: Shares, otherwise: str) -> str:
    return " ".join(each.sentence for each in worst(found, shares)) or otherwise
