"""One number for one take, and the choice that follows from it."""

from collections.abc import Callable, Sequence

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import Dimension, kind_of
from dubjudge.core.verdict import Scores, Status, Winner
from dubjudge.judges.profiles import Profile

# The shipped calibration's says. They are fixed here, so that a refit does not rescale rewards.
SAYS: dict[Dimension, float] = {
    "content": 4.5,
    "speaker": 2.4,
    "emotion": 1.8,
    "timing": 2.4,
    "pronunciation": 2.4,
    "artifacts": 3.0,
}
# What a dimension keeps after its worst finding. One that only a model heard moves no score.
KEPT_BY_SEVERITY = {"minor": 0.9, "major": 0.7, "critical": 0.7}
PASS_SHARE = 0.06
# The bands do not overlap, so no polish lifts a take out of its own.
SUSPECT_BAND = (0.01, 0.1)
FAILED_BAND = (0.1, 0.3)
USABLE_BAND = (0.3, 1.0)


def reward_of(
    status: Status, scores: Scores, findings: Sequence[Finding], profile: Profile
) -> float:
    """From 0 to 1. docs/rank.md gives the bands."""
    gates = {finding.severity for finding in findings if kind_of(finding.kind).is_gate}
    if "critical" in gates or all(score is None for _, score in scores):
        return 0.0
    low, high = (
        SUSPECT_BAND if "major" in gates else FAILED_BAND if status == "fail" else USABLE_BAND
    )
    merit = (1 - PASS_SHARE) * _quality(scores, findings, profile) + PASS_SHARE * (status == "pass")
    return round(low + (high - low) * merit, 4)


def _quality(scores: Scores, findings: Sequence[Finding], profile: Profile) -> float:
    """A dimension with no score earns nothing, so a take cannot gain by dodging one."""
    weights = {name: say * profile.weight(name) for name, say in SAYS.items()}
    earned = 0.0
    for name, weight in weights.items():
        kept = (KEPT_BY_SEVERITY[f.severity] for f in findings if f.dimension == name)
        # Scores are flat near 1, where most takes lie, and squaring spreads them.
        earned += weight * (getattr(scores, name) or 0.0) ** 2 * min(kept, default=1.0)
    return earned / sum(weights.values())


def choose(
    rewards: Sequence[float], compare: Callable[[int, int], Winner]
) -> tuple[int, int | None]:
    """The best take's position, and the runner-up's unless the judge too prefers the best."""
    best, *others = sorted(range(len(rewards)), key=lambda position: -rewards[position])
    if not others or (rewards[best] > rewards[others[0]] and compare(best, others[0]) == "A"):
        return best, None
    return best, others[0]
