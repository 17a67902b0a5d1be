"""Learn each dimension's say in the overall verdict, through the judge's own arithmetic."""

import math
from collections.abc import Mapping, Sequence

from dubjudge.calibration.checks import Example, Guess
from dubjudge.core.kinds import (
    DIMENSIONS,
    Dimension,
)
from dubjudge.judges.acoustic.calibration import Calibration, DimensionModel
from dubjudge.judges.acoustic.decision import Decided, decide_dimension, decide_overall
from dubjudge.judges.profiles import Profile

# The overall verdict is not smooth in the says, so they are searched by these factors in turn.
STEPS = (3.0, 1.7, 1.3)
SAY_RANGE = (0.02, 12.0)
# Nats per squared log of the change in a say, which holds a say that the labels leave open.
PRIOR_STRENGTH = 0.25

Decisions = dict[Dimension, Decided]


def with_models(base: Calibration, models: Mapping[Dimension, DimensionModel]) -> Calibration:
    return base.model_copy(update={"dimensions": {**base.dimensions, **models}})


def guess_overall(example: Example, calibration: Calibration, profile: Profile) -> Guess:
    return _guess(example, _decide(example, calibration), calibration, profile)


def refit_says(examples: Sequence[Example], start: Calibration, profile: Profile) -> Calibration:
    decided = [_decide(example, start) for example in examples]
    first = {name: max(SAY_RANGE[0], start.dimensions[name].say) for name in DIMENSIONS}

    def saying(says: dict[Dimension, float]) -> Calibration:
        models = {n: start.dimensions[n].model_copy(update={"say": says[n]}) for n in says}
        return with_models(start, models)

    def cost(says: dict[Dimension, float]) -> float:
        calibration, rows = saying(says), zip(examples, decided, strict=True)
        drift = sum(math.log(says[name] / first[name]) ** 2 for name in says)
        return PRIOR_STRENGTH * drift + sum(_guess(*r, calibration, profile).log_loss for r in rows)

    best, best_cost = first, cost(first)
    for step in STEPS:
        for name in DIMENSIONS:
            for factor in (step, 1 / step):
                before = best
                while SAY_RANGE[0] <= (say := round(best[name] * factor, 3)) <= SAY_RANGE[1]:
                    if (trial_cost := cost(best | {name: say})) >= best_cost:
                        break
                    best, best_cost = best | {name: say}, trial_cost
                if best is not before:
                    break
    return saying(best)


def _decide(example: Example, calibration: Calibration) -> Decisions:
    a, b = example.a.opinions, example.b.opinions
    return {n: decide_dimension(n, a[n], b[n], calibration.dimensions[n]) for n in DIMENSIONS}


def _guess(
    example: Example, decided: Decisions, calibration: Calibration, profile: Profile
) -> Guess:
    """`p_a` is a forced choice, so a vote for a tie counts half for each side."""
    overall = decide_overall(decided, example.a, example.b, calibration, profile)
    for_a, tied, _ = example.shares("overall")
    share = for_a + tied / 2
    loss = -share * math.log(overall.p_a) - (1 - share) * math.log(1 - overall.p_a)
    return Guess(overall.winner, loss)
