"""An `Assessment` from the model's answers and the acoustic judge's assessment."""

from collections.abc import Sequence
from typing import get_args

from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
    DIMENSIONS,
    Dimension,
)
from dubjudge.core.verdict import Assessment, Observations
from dubjudge.judges.omni.asking import Reply
from dubjudge.judges.omni.case import Case
from dubjudge.judges.omni.claims import checked_candidate
from dubjudge.judges.omni.grammar import CheckAnswer, Rating
from dubjudge.judges.omni.odds import CONFIDENT, estimate, plurality, token_odds
from dubjudge.judges.omni.prose import as_measured


def decide_assessment(
    case: Case, measured: Assessment, replies: Sequence[Reply[CheckAnswer]]
) -> Assessment:
    answers = [reply.written for reply in replies]
    first_ratings = [rated.rating for _, rated in answers[0].dimensions]
    all_odds = token_odds(replies[0].tokens, "rating", first_ratings, get_args(Rating))
    is_silent = any(finding.kind == "silent" for finding in measured.findings)

    observations, is_disputed = {}, False
    for name, from_tokens in zip(DIMENSIONS, all_odds, strict=True):
        rated = [getattr(answer.dimensions, name) for answer in answers]
        ratings = [each.rating for each in rated]
        rating, odds = plurality(ratings), estimate(ratings, from_tokens)
        agreeing = (case.editor.clean(each.observation) for each in rated if each.rating == rating)
        by_measurement = as_measured(getattr(measured.observations, name))
        sentence = None if is_silent else next(filter(None, agreeing), None)
        observations[name] = sentence or by_measurement

        is_confident = odds is None or odds.get(rating, 0.0) >= CONFIDENT
        if is_confident and not is_silent and _contradicts(case, name, rating, answers, measured):
            is_disputed = True
            dissent = f"Listen: the model rates this {rating}, and the measurements disagree."
            observations[name] = " ".join(filter(None, (sentence, dissent, by_measurement)))

    [duration_s] = case.durations_s
    faults = [answer.faults for answer in answers]
    candidate = checked_candidate(case.line, measured, duration_s, faults, is_disputed=is_disputed)
    return Assessment(
        id=case.line.id,
        anchor=case.anchor(((answer.anchor, False) for answer in answers), measured.anchor),
        observations=Observations(**observations),
        signature=case.signature,
        **dict(candidate),
    )


def _contradicts(
    case: Case, name: Dimension, rating: str, answers: Sequence[CheckAnswer], measured: Assessment
) -> bool:
    """Whether the measurements are confident of the opposite."""
    findings = [finding for finding in measured.findings if finding.dimension == name]
    if rating == "good":
        return any(f.severity != "minor" and f.confidence >= CONFIDENT for f in findings)
    profile = case.line.profile
    kinds = {f.kind for each in answers for f in each.faults if DIMENSION_OF_KIND[f.kind] == name}
    is_excused = bool(kinds) and all(profile.severity(k, "major") in (None, "minor") for k in kinds)
    if rating != "flawed" or findings or is_excused or not profile.weight(name):
        return False
    return (getattr(measured.scores, name) or 0.0) >= CONFIDENT
