"""Which measured results are worth a language model's time, as a pure function of the results.

A result's need is a rough chance that the model would change it for the better. It is 0 where
the measurements are sure, and where the model is not allowed to overrule them.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TypeVar

from dubjudge.core.findings import Finding, gate_faults
from dubjudge.core.kinds import Dimension
from dubjudge.core.verdict import Assessment, Verdict
from dubjudge.judges.profiles import Profile

Key = TypeVar("Key")

COIN_TOSS = 0.5
# A result with less chance than this of being wrong is sure.
UNSURE = 0.2
# Acting and meaning are measured at one remove, and the best measure of acting is wrong on about
# this share of pairs however far apart it puts them.
INDIRECT_ERROR = 0.25


def need_of(result: Verdict | Assessment, profile: Profile) -> float:
    """From 0, for a result that is not to be sent, to a little over a coin's toss."""
    if isinstance(result, Verdict):
        return _need_of_verdict(result, profile)
    return _need_of_check(result, profile)


def neediest(needs: Mapping[Key, float], share: float) -> set[Key]:
    """At most `share` of the keys, and none that has no need. Among equals, the earlier."""
    # As it was written: 0.29 * 100 is just under 29.
    most = math.floor(Fraction(str(share)) * len(needs))
    ranked = sorted((key for key in needs if needs[key]), key=lambda key: -needs[key])
    return set(ranked[:most])


def describe_escalation(sent: int, needy: int, total: int, unit: str) -> str:
    said = f"The omni judge was asked about {sent} of {total} {unit}{'' if total == 1 else 's'}."
    if needy > sent:
        return f"{said} A larger share would send up to {needy - sent} more."
    return f"{said} It could not have helped with the others." if sent < total else said


def _need_of_verdict(verdict: Verdict, profile: Profile) -> float:
    a, b = verdict.candidates.a, verdict.candidates.b
    gate_decides = bool(gate_faults(a.findings)) != bool(gate_faults(b.findings))
    if gate_decides or a == b:  # only one recording measures the same twice
        return 0.0
    doubt = min(verdict.overall.p_a, 1 - verdict.overall.p_a)
    indirect = _indirect_share(verdict, profile)
    if doubt < UNSURE and indirect < COIN_TOSS:
        return 0.0
    return 1 - (1 - doubt) * (1 - INDIRECT_ERROR * indirect)


def _indirect_share(verdict: Verdict, profile: Profile) -> float:
    """How much of the case for the winner rests on acting or meaning."""
    winner = verdict.overall.winner
    loser = verdict.candidates.b if winner == "A" else verdict.candidates.a
    leads = {
        name: abs(each.probabilities.A - each.probabilities.B) * profile.weight(name)
        for name, each in verdict.dimensions.items()
        if each.probabilities and each.winner == winner != "tie"
    }
    # Words that are missing or wrong were heard directly.
    has_wrong_words = any(f.dimension == "content" and not _is_indirect(f) for f in loser.findings)
    indirect = leads.get("emotion", 0.0) + (0.0 if has_wrong_words else leads.get("content", 0.0))
    return indirect / sum(leads.values()) if indirect else 0.0


def _need_of_check(dub: Assessment, profile: Profile) -> float:
    """The model can only make a status worse, so it helps most with a narrow pass."""
    if dub.status == "fail":
        return 0.0
    if dub.status == "review":
        # Somebody will listen anyway, so a second opinion comes after every doubtful pass.
        reasons = [finding for finding in dub.findings if finding.severity != "minor"]
        is_open = all(_is_indirect(f) or f.kind == "unassessed" for f in reasons)
        return UNSURE / 2 if is_open else 0.0
    scores: dict[Dimension, float | None] = dub.scores.model_dump()  # type: ignore[assignment]
    doubts = [_doubt(name, score) for name, score in scores.items() if profile.weight(name)]
    doubts += [INDIRECT_ERROR for finding in dub.findings if _is_indirect(finding)]
    doubt = max(doubts, default=0.0)
    return doubt if doubt >= UNSURE else 0.0


def _doubt(name: Dimension, score: float | None) -> float:
    """A pass with a score of 0 is a coin's toss. For acting and meaning, it is worse."""
    if score is None:
        return UNSURE
    doubt = COIN_TOSS * (1 - score)
    return doubt * (1 + INDIRECT_ERROR) if name in ("emotion", "content") else doubt


def _is_indirect(finding: Finding) -> bool:
    return finding.dimension == "emotion" or finding.kind == "meaning"
