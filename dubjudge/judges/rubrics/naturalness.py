"""The `naturalness` rubric by measurement: four scores for each clip, and the better of two."""

import math

from dubjudge.core.ratings import OVERALL, Decision, Marks
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.reading import Reading
from dubjudge.judges.acoustic.pronunciation import WELL_HEARD_LANGUAGES
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import listing
from dubjudge.judges.rubrics.impairments import (
    Impairment,
    measure_impairments,
    reason,
    score_from,
    with_habits_forgiven,
    worst,
)
from dubjudge.judges.rubrics.quality import NOTHING_TO_RATE
from dubjudge.models.whisper.scale import ODD_WORD_NATS, SURE_WORD

TOP = 10
SHARES = {
    "prosody": {"monotony": 1.2, "robotic": 0.5, "pauses": 0.2, "processing": 0.2},
    "pacing": {"pace": 1.0, "pauses": 1.0, "breaks": 0.7},
    "articulation": {
        "misread": 1.0,
        "blur": 0.7,
        "muffling": 0.3,
        "coding": 0.4,
        "processing": 0.4,
    },
}
# From `scripts/fit_naturalness.py`, but for the last line: its clips have none of those causes.
OVERALL_SHARES = {
    **{"coding": 1.43, "misread": 1.24, "muffling": 0.12},
    **{"pace": 0.54, "pauses": 0.47, "monotony": 0.2},
    **{"breaks": 0.3, "processing": 0.4, "robotic": 1.43},
}
ESTIMATE_SHARE = 0.49
# In full, habits would set real speakers four times as far apart as the quality model does.
FORGIVEN_SHARE = 0.75
# In other languages, about half of Whisper's errors are its own.
POORLY_HEARD_TRUST = 0.5
# Whisper finds a line's first words unlikely however well they are said.
STEADYING_WORDS = 2
# Uncalibrated, it is never surer than this, and is most of the way there at a gap of these points.
MAX_LEAN = 0.4
SURE_GAP = 2.5
MIN_LEAN = 0.001


def rate_naturalness(evidence: ClipEvidence, language: str | None, text: str | None) -> Marks:
    if not evidence.has_speech:
        names = (*SHARES, OVERALL)
        return Marks(scores=dict.fromkeys(names), reasons=dict.fromkeys(names, NOTHING_TO_RATE))
    found = naturalness_impairments(Utterance(evidence, language, text))
    held = with_habits_forgiven(found, FORGIVEN_SHARE)
    scores: dict[str, float | None] = {k: score_from(found, SHARES[k], TOP) for k in SHARES}
    scores[OVERALL] = score_from(held, OVERALL_SHARES | {"estimate": ESTIMATE_SHARE}, TOP)
    reasons = {
        name: reason(found, SHARES[name], " ".join(found[c].sentence for c in causes if c in found))
        for name, causes in (
            ("prosody", ("monotony",)),
            ("pacing", ("pace", "pauses")),
            ("articulation", ("misread",)),
        )
    }
    if "monotony" not in found:
        scores["prosody"], reasons["prosody"] = None, "Too little of it is voiced to have a melody."
    faults = [each.name for each in worst(held, OVERALL_SHARES)]
    cause = f"It is held back most by {listing(faults)}." if faults else "No one fault stands out."
    reasons[OVERALL] = f"{found['estimate'].sentence} {cause}"
    return Marks(scores=scores, reasons=reasons)


def naturalness_impairments(utterance: Utterance) -> dict[str, Impairment]:
    found = measure_impairments(utterance)
    return found | {"misread": _misread(utterance) or found["unheard"]}


def decide(a: Marks, b: Marks) -> Decision:
    """The better clip, from each one's own marks alone, so that a swap mirrors the result."""
    if a.overall is None or b.overall is None:
        silent = "A holds" if b.overall is not None else "B holds"
        silent = "Both hold" if a.overall is None and b.overall is None else silent
        return Decision(winner="unknown", p_a=0.5, rationale=f"{silent} no speech to rate.")
    leads = {
        name: round(ours - theirs, 2)
        for name in SHARES
        if (ours := a.scores.get(name)) is not None and (theirs := b.scores.get(name)) is not None
    }
    gap = a.overall - b.overall
    # Listeners are made to choose, so any measured difference settles it.
    side = next(filter(None, (gap, round(sum(leads.values()), 2), *leads.values())), 0.0)
    if not side:
        return Decision(winner="tie", p_a=0.5, rationale="They have the same scores.")
    lean = max(MIN_LEAN, MAX_LEAN * math.tanh(abs(gap) / SURE_GAP))
    sureness = round(0.5 + lean, 3)
    if side > 0:
        return Decision(winner="A", p_a=sureness, rationale=_rationale("A", a, b, leads))
    trails = {name: -lead for name, lead in leads.items()}
    p_a = round(1 - sureness, 3)
    return Decision(winner="B", p_a=p_a, rationale=_rationale("B", b, a, trails))


def _rationale(name: str, winner: Marks, loser: Marks, leads: dict[str, float]) -> str:
    verdict = f"{name} scores {winner.overall:.2f} overall against {loser.overall:.2f}"
    widest = max(leads, key=lambda aspect: leads[aspect], default=None)
    if widest is None or leads[widest] <= 0:
        return f"{verdict}, though it leads in none of the three aspects."
    return f"{verdict}. Its widest lead is in {widest}, by {leads[widest]:.2f}."


def _misread(utterance: Utterance) -> Impairment | None:
    """How poorly the text fits the sound, and how much of it was heard as something else.

    With no text, the transcript stands in for it, and each word is as wrong as Whisper is unsure.
    """
    if not utterance.is_language_known:
        return None
    script, match, heard = utterance.script, utterance.match, utterance.heard
    if script and match and script.timed:
        misfit, errors = _misfit(script), min(1.0, match.error_rate)
        sentence = (
            f"What was heard differs from the text in {errors:.0%} of its letters, and the text's "
            f"fit to the sound is {1 - misfit:.2f} of 1."
        )
    elif heard.timed and heard.letters <= utterance.most_letters:
        misfit = _misfit(heard)
        errors = sum(1 - t.confidence for t in heard.timed) / (len(heard.timed) + STEADYING_WORDS)
        sure = sum(timed.confidence >= SURE_WORD for timed in heard.timed)
        sentence = f"{sure} of its {len(heard.timed)} words can be made out for certain."
    else:
        return None
    trust = 1.0 if utterance.language in WELL_HEARD_LANGUAGES else POORLY_HEARD_TRUST
    return Impairment(trust * (misfit + 1.2 * errors), "unclear or misread words", sentence)


def _misfit(reading: Reading) -> float:
    nats = [min(ODD_WORD_NATS, -word.log_probability) for word in reading.timed]
    return sum(nats) / ODD_WORD_NATS / (len(nats) + STEADYING_WORDS)
