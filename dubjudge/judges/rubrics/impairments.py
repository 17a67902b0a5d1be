"""What lowers a clip's measured scores: faults of the recording, and of the delivery.

Each impairment has a load, in one unit, so that they can be added up. The curves are set by
reasoning and by faults of known size. Only `estimate_damage` is fitted to listeners, by
`scripts/fit_quality.py`.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.kinds import kind_of
from dubjudge.evidence.artifacts.defect import GROSS, NOTICEABLE, PLAIN, Defect
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.pace import READ_SPEECH_RATES, measure_pace
from dubjudge.judges.acoustic.opinion import Fault, beyond
from dubjudge.judges.acoustic.pronunciation import WELL_HEARD_LANGUAGES
from dubjudge.judges.acoustic.timing import is_mid_phrase
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.acoustic.wording import after_words
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.whisper.scale import GUESSWORK_NLL

# Under this, an impairment costs about a tenth of the scale, and is not worth a sentence.
MIN_REPORTED_LOAD = 0.1
MAX_REPORTED = 3
# Speakers to whom listeners give full marks differ in these, by up to about this load.
HABITS = ("pace", "monotony")
FORGIVEN_LOAD = 0.6
DAMAGE_WEIGHTS_PATH = Path(__file__).with_name("damage_head.json")
# The damage head gives clean voices that it never heard about the first. Past the second it has
# seen nothing.
DAMAGE_RANGE = (0.1, 0.8)
# Few clean voices get more than this.
MAX_CLEAN_DAMAGE = 0.28
# A break or a click in a longer clip matters less.
SHORT_CLIP_S = 4.0
# What the band detector gives a clean take at 24 kHz, and a little over what it gives at 16 kHz.
FULL_BAND_STRENGTH = 0.2
WIDEBAND_STRENGTH = 0.7
# A spectrum that falls by under the first is a muffled voice's; by over the second, a filter's.
EDGE_FALL_DB = (20.0, 32.0)
# The quality model's score for a good studio take.
STUDIO_MOS = 4.7
# The log of how far a pace may lie from the usual one at no cost; more where that is a guess.
PACE_SLACK = 0.1
GUESSED_PACE_SLACK = 0.18
# A pause may last this long at no cost.
MID_PHRASE_PAUSE_S = 0.25
PUNCTUATED_PAUSE_S = 0.75
# A plain reading spans 4 to 8 semitones, and a lively one more.
MELODY_SEMITONES = (0.0, 1.0, 2.0, 3.5, 5.0, 8.0, 12.0)
MELODY_LOADS = (1.8, 1.1, 0.65, 0.28, 0.14, 0.04, 0.0)
# Natural speech glides through its whole range in less than this.
RANGE_GLIDE_S = 0.7
PLAIN_MONOTONY_LOAD = 0.4
ROBOTIC_SHARE = 0.7
CLEAR_CONTRAST_DB = 6.6
# The negative log-likelihood of clear speech's transcript, in nats per letter.
CLEAR_NLL = 0.08
CLEAR_NLL_ELSEWHERE = 0.3
# One doubtful word is much of a short line.
STEADYING_LETTERS = 10
WORDLESS_LOAD = 1.2


@dataclass(frozen=True)
class Impairment:
    load: float  # 0 for none; each 0.69 halves what is left of a score above the scale's foot
    name: str  # such as "background noise"
    sentence: str  # what was measured
    is_sure: bool = True  # or else it counts, but is too doubtful to give as a reason


Impairments = Mapping[str, Impairment]
# How much each cause's load counts in one score.
CauseWeights = Mapping[str, float]


def score_from(found: Impairments, shares: CauseWeights, top: int) -> float:
    """From `top` at no load towards 1, which it never reaches, so that worse is always lower."""
    return round(1 + (top - 1) * math.exp(-sum(_weighted_loads(found, shares).values())), 2)


def _weighted_loads(found: Impairments, shares: CauseWeights) -> dict[str, float]:
    """The load of each cause that was measured, heaviest first."""
    loads = {cause: share * found[cause].load for cause, share in shares.items() if cause in found}
    return dict(sorted(loads.items(), key=lambda item: -item[1]))


def with_habits_forgiven(found: Impairments, share: float) -> Impairments:
    """The impairments, less this share of the load that a speaker's own habits could explain."""
    return {
        cause: replace(each, load=each.load - share * min(each.load, FORGIVEN_LOAD))
        if cause in HABITS
        else each
        for cause, each in found.items()
    }


def worst(found: Impairments, shares: CauseWeights) -> list[Impairment]:
    loads = _weighted_loads(found, shares)
    heavy = (found[cause] for cause, load in loads.items() if load >= MIN_REPORTED_LOAD)
    return [each for each in heavy if each.is_sure][:MAX_REPORTED]


def reason(found: Impairments, shares: CauseWeights, otherwise: str) -> str:
    return " ".join(each.sentence for each in worst(found, shares)) or otherwise


def audible_defects(evidence: ClipEvidence) -> list[Defect]:
    """The clip's defects, strongest first, less what another of them accounts for."""
    defects = evidence.defects
    # Too few bits round every soft sound to nothing, and loops of one length look like an echo.
    crushed = max(
        (d.strength for d in defects if "rounding_under_speech_db" in d.measurements), default=0.0
    )
    loops = any(d.kind == "stutter" and d.strength >= PLAIN for d in defects)
    kept = (
        replace(d, strength=d.strength / max(1.0, 1.3 * crushed)) if d.kind == "dropout" else d
        for d in defects
        if not (loops and "delay_s" in d.measurements and d.kind == "reverb")
    )
    return sorted(kept, key=lambda defect: -defect.strength)


def _recording_impairments(evidence: ClipEvidence) -> dict[str, Impairment]:
    defects, activity = audible_defects(evidence), evidence.activity

    def lasting(scale: float) -> Callable[[Sequence[Defect]], float]:
        def load(defect: Defect) -> float:
            share = min(1.0, defect.span.duration_s / activity.extent.duration_s)
            return scale * (0.3 + 0.15 * defect.strength) * defect.strength * math.sqrt(share)

        return lambda found: math.hypot(*map(load, found))

    def events(scale: float) -> Callable[[Sequence[Defect]], float]:
        def load(found: Sequence[Defect]) -> float:
            count = sum(beyond(d.strength, NOTICEABLE) / (PLAIN - NOTICEABLE) for d in found)
            return scale * _load_of_count(count, activity.speaking_s)

        return load

    def clipping(found: Sequence[Defect]) -> float:
        # Its strength soon reaches the top of the scale; the share that is flattened does not.
        flat_s = sum(d.measurements["near_ceiling_ms"] for d in found) / 1000
        return 0.25 * min(GROSS, found[0].strength) + 2.2 * flat_s / activity.speaking_s

    # By the `impairment` that the table of kinds gives.
    causes = {
        "noise": ("background noise", lasting(1.0)),
        "hum": ("hum", lasting(0.75)),
        "clicks": ("clicks", events(0.18)),
        "reverb": ("reverberation", lasting(0.9)),
        "clipping": ("clipping", clipping),
        "processing": ("a processed sound", lasting(0.8)),
        "breaks": ("breaks in the speech", events(0.3)),
    }
    impairments = {
        cause: Impairment(load(found), name, _described(found))
        for cause, (name, load) in causes.items()
        if (found := [defect for defect in defects if kind_of(defect.kind).impairment == cause])
    }
    if band := next((defect for defect in defects if defect.kind == "band_limited"), None):
        impairments |= _lost_band(band, evidence.clarity.edge_fall_db)
    return impairments | _learned(evidence, impairments)


def _load_of_count(count: float, speaking_s: float) -> float:
    """The load of several faults of one kind. Each further one adds a little less."""
    return float(count**0.8 / math.sqrt(max(1.0, speaking_s / SHORT_CLIP_S)))


def _share_unexplained(found: dict[str, Impairment], *causes: str) -> float:
    """How much of a symptom is left for other causes than these: 0 to 1."""
    return math.exp(-sum(found[cause].load for cause in causes if cause in found))


def estimate_damage(evidence: ClipEvidence) -> float:
    """The share of their scale that listeners would take off for a codec or a vocoder."""
    weights, bias = _damage_head()
    return float(np.clip(weights @ np.array(evidence.early_statistics) + bias, 0, DAMAGE_RANGE[1]))


@cache
def _damage_head() -> tuple[NDArray[np.float64], float]:
    head = json.loads(DAMAGE_WEIGHTS_PATH.read_text(encoding="utf-8"))
    return np.array(head["weights"]), head["bias"]


def _described(found: Sequence[Defect]) -> str:
    more = sum(defect.strength >= NOTICEABLE for defect in found[1:])
    return found[0].description + (f" (and {more} more)." if more else ".")


def _lost_band(band: Defect, edge_fall_db: float) -> dict[str, Impairment]:
    is_thin = "lower_edge_hz" in band.measurements
    gentle = 0.0 if is_thin else float(np.interp(edge_fall_db, EDGE_FALL_DB, (1, 0)))
    dull = gentle * beyond(band.strength, WIDEBAND_STRENGTH)
    top = beyond(min(band.strength, WIDEBAND_STRENGTH), FULL_BAND_STRENGTH)
    narrow = beyond(band.strength, WIDEBAND_STRENGTH) - 0.7 * dull
    edge = f"{band.measurements['upper_edge_hz'] / 1000:.1f} kHz"
    lacks = f"{band.description}." if is_thin else f"There is little sound above {edge}."
    fades = f"The voice is muffled, and fades away towards {edge}."
    return {
        "top": Impairment(0.33 * top, "the missing treble", lacks, band.strength <= PLAIN),
        "band": Impairment((0.35 + 0.04 * narrow) * narrow, "the limited band", lacks),
        "muffling": Impairment((0.45 + 0.15 * dull) * dull, "muffling", fades),
    }


def _learned(evidence: ClipEvidence, found: dict[str, Impairment]) -> dict[str, Impairment]:
    damage, mos = estimate_damage(evidence), evidence.quality_mos
    coding = 1.6 * beyond(damage, DAMAGE_RANGE[0]) * _share_unexplained(found, "noise", "reverb")
    shortfall = beyond(math.log((STUDIO_MOS - 1) / max(mos - 1, 0.2)), 0.0)
    estimate = f"A model of listeners' ratings estimates {mos:.1f} of 5."
    return {
        "coding": Impairment(
            coding,
            "the voice's texture",
            f"The voice's texture resembles a codec's or a vocoder's ({damage:.2f} of 1).",
            damage > MAX_CLEAN_DAMAGE,
        ),
        "estimate": Impairment(shortfall, "the model's estimate", estimate),
        "unexplained": Impairment(
            beyond(shortfall, 0.2) * _share_unexplained(found, *found) ** 2,
            "an impairment that no detector names",
            f"The defects that were found do not account for an estimate as low as {mos:.1f}.",
        ),
    }


def measure_impairments(utterance: Utterance) -> dict[str, Impairment]:
    """All that impairs a clip that holds speech. A cause that was not measurable is absent."""
    found = _recording_impairments(utterance.evidence)
    delivery = {
        "pace": _pace(utterance, _share_unexplained(found, "noise", "reverb", "processing")),
        "pauses": _pauses(utterance),
        "monotony": _monotony(utterance, _share_unexplained(found, "reverb")),
        "blur": _blur(utterance, found),
        "unheard": _unheard(utterance),
    }
    found |= {cause: each for cause, each in delivery.items() if each}
    return found | _robotic(found)


def unnatural_pauses(utterance: Utterance) -> list[Fault]:
    faults = []
    for gap in utterance.activity.gaps:
        mid_phrase = is_mid_phrase(utterance, gap)
        excess_s = gap.duration_s - (MID_PHRASE_PAUSE_S if mid_phrase else PUNCTUATED_PAUSE_S)
        if severity := CUT_POINTS["unnatural_pause"].severity(excess_s):
            place = after_words(utterance, gap.start_s + 0.05) + ", in mid-phrase" * mid_phrase
            message = f"Pauses {gap.duration_s:.1f} s {place}."
            confidence = CUT_POINTS["unnatural_pause"].confidence(excess_s)
            evidence = {"pause_s": gap.duration_s, "excess_s": excess_s}
            faults.append(Fault("added_pause", gap, severity, confidence, message, evidence))
    return faults


def _robotic(found: dict[str, Impairment]) -> dict[str, Impairment]:
    """A processed voice on one note is heard as a robot, more than as a damaged recording."""
    if "processing" not in found or "monotony" not in found:
        return {}
    share = ROBOTIC_SHARE * (1 - math.exp(-beyond(found["monotony"].load, PLAIN_MONOTONY_LOAD)))
    moved = {cause: found[cause] for cause in ("processing", "coding")}
    load = share * sum(each.load for each in moved.values())
    left = {cause: replace(each, load=(1 - share) * each.load) for cause, each in moved.items()}
    sentence = "The voice is both processed and close to one note."
    return left | {"robotic": Impairment(load, "the robotic voice", sentence)}


def _pauses(utterance: Utterance) -> Impairment:
    faults = sorted(unnatural_pauses(utterance), key=lambda fault: -fault.evidence["excess_s"])
    excess_s = sum(fault.evidence["excess_s"] for fault in faults)
    load = 0.55 * _load_of_count(excess_s, utterance.activity.speaking_s)
    if not faults:
        return Impairment(load, "pauses", "No pause is out of place.")
    more = f" Unnatural pauses found: {len(faults)}." if len(faults) > 1 else ""
    return Impairment(load, "unnatural pauses", faults[0].message + more)


def _pace(utterance: Utterance, audible: float) -> Impairment | None:
    is_unsure = utterance.heard.nll_per_letter > GUESSWORK_NLL
    said = utterance.script if utterance.script and is_unsure else utterance.said
    pace = measure_pace(said, utterance.activity.speech)
    if not pace.is_measurable or said.letters > utterance.most_letters:
        return None
    is_known = said.language in READ_SPEECH_RATES
    excess = beyond(abs(math.log(pace.relative)), PACE_SLACK if is_known else GUESSED_PACE_SLACK)
    # Syllables that were guessed through noise say little about the pace.
    trust = math.sqrt(audible) if said is not utterance.script else 1.0
    word = "fast" if pace.relative > 1 else "slow"
    usual = "the language's usual pace" if is_known else "a middling pace among languages"
    sentence = f"Speaks at {pace.in_words}, {pace.relative:.0%} of {usual}."
    return Impairment(3.0 * trust * math.pow(excess, 1.6), f"the {word} pace", sentence)


def _monotony(utterance: Utterance, audible: float) -> Impairment | None:
    melody, glide = (
        utterance.evidence.prosody.melody,
        utterance.evidence.clarity.glide_semitones_per_s,
    )
    if melody is None:
        return None
    semitones = melody.range_semitones
    sentence = f"The pitch ranges over {semitones:.1f} semitones."
    if glide is not None and glide * RANGE_GLIDE_S < semitones:
        semitones = glide * RANGE_GLIDE_S
        sentence = f"The pitch is held, moving by only {glide:.1f} semitones a second."
    load = float(np.interp(semitones, MELODY_SEMITONES, MELODY_LOADS))
    return Impairment(load * audible, "the flat melody", sentence)


def _blur(utterance: Utterance, found: dict[str, Impairment]) -> Impairment:
    contrast_db = utterance.evidence.clarity.contrast_db
    # Some clear voices have little contrast, and the quality model tells them from mumbling.
    borne_out = min(2.0, 0.3 + 1.2 * found["estimate"].load)
    own = _share_unexplained(found, "noise", "clipping", "processing")
    sentence = (
        f"Its sounds differ from one another by {contrast_db:.1f} dB, where clear speech has "
        f"{CLEAR_CONTRAST_DB} or more."
    )
    load = 0.25 * beyond(CLEAR_CONTRAST_DB, contrast_db) * borne_out * own
    return Impairment(load, "indistinct sounds", sentence)


def _unheard(utterance: Utterance) -> Impairment:
    heard, name = utterance.heard, "words that are hard to make out"
    if not utterance.is_language_known:
        return Impairment(0.0, name, "Its words were not checked: Cantonese needs --quality best.")
    if not heard.timed:
        return Impairment(WORDLESS_LOAD, name, "No words could be made out.")
    if heard.letters > utterance.most_letters:
        return Impairment(WORDLESS_LOAD, name, "The recogniser could not follow the words.")
    slack = CLEAR_NLL if heard.language in WELL_HEARD_LANGUAGES else CLEAR_NLL_ELSEWHERE
    nll = heard.nll_per_letter * heard.letters / (heard.letters + STEADYING_LETTERS)
    sure = sum(timed.confidence >= 0.5 for timed in heard.timed)
    sentence = f"{sure} of {len(heard.timed)} words were recognised with confidence."
    return Impairment(min(WORDLESS_LOAD, 0.7 * math.log1p(2 * beyond(nll, slack))), name, sentence)
