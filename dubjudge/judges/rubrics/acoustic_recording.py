"""What impairs a recording: sound that was added, damage to the voice, and breaks in it.

The curves are set by reasoning and by faults of known size. Only `estimate_damage` is fitted to
listeners, by `scripts/fit_quality.py`.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dubjudge.evidence.artifacts.defect import GROSS, NOTICEABLE, PLAIN, Defect
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.judges.acoustic.opinion import beyond
from dubjudge.judges.rubrics.acoustic_impairment import Impairment

DAMAGE_WEIGHTS_PATH = Path(__file__).with_name("acoustic_damage.json")
# The damage head gives clean voices that it never heard about the first. Past the second it has
# seen nothing.
DAMAGE_RANGE = (0.1, 0.8)
# Few clean voices get more than this.
MAX_CLEAN_DAMAGE = 0.28
BREAKS = ("dropout", "stutter", "repeated_words", "cut_off")
# A break or a click in a longer clip matters less.
SHORT_CLIP_S = 4.0
# What the band detector gives a clean take at 24 kHz, and a little over what it gives at 16 kHz.
FULL_BAND_STRENGTH = 0.2
WIDEBAND_STRENGTH = 0.7
# A spectrum that falls by under the first is a muffled voice's; by over the second, a filter's.
EDGE_FALL_DB = (20.0, 32.0)
# The quality model's score for a good studio take.
STUDIO_MOS = 4.7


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


def recording_impairments(evidence: ClipEvidence) -> dict[str, Impairment]:
    defects, activity = audible_defects(evidence), evidence.activity

    def lasting(scale: float) -> Callable[[Sequence[Defect]], float]:
        def load(defect: Defect) -> float:
            share = min(1.0, defect.span.duration_s / activity.extent.duration_s)
            return scale * (0.3 + 0.15 * defect.strength) * defect.strength * math.sqrt(share)

        return lambda found: math.hypot(*map(load, found))

    def events(scale: float) -> Callable[[Sequence[Defect]], float]:
        def load(found: Sequence[Defect]) -> float:
            count = sum(beyond(d.strength, NOTICEABLE) / (PLAIN - NOTICEABLE) for d in found)
            return scale * load_of_count(count, activity.speaking_s)

        return load

    def clipping(found: Sequence[Defect]) -> float:
        # Its strength soon reaches the top of the scale; the share that is flattened does not.
        flat_s = sum(d.measurements["near_ceiling_ms"] for d in found) / 1000
        return 0.25 * min(GROSS, found[0].strength) + 2.2 * flat_s / activity.speaking_s

    causes = {
        "noise": ("background noise", ("noise",), lasting(1.0)),
        "hum": ("hum", ("hum",), lasting(0.75)),
        "clicks": ("clicks", ("click",), events(0.18)),
        "reverb": ("reverberation", ("reverb",), lasting(0.9)),
        "clipping": ("clipping", ("clipping",), clipping),
        "processing": ("a processed sound", ("synthetic",), lasting(0.8)),
        "breaks": ("breaks in the speech", BREAKS, events(0.3)),
    }
    impairments = {
        cause: Impairment(load(found), name, _told(found))
        for cause, (name, kinds, load) in causes.items()
        if (found := [defect for defect in defects if defect.kind in kinds])
    }
    if band := next((defect for defect in defects if defect.kind == "band_limited"), None):
        impairments |= _lost_band(band, evidence.clarity.edge_fall_db)
    return impairments | _learned(evidence, impairments)


def load_of_count(count: float, speaking_s: float) -> float:
    """Each further fault of one kind adds a little less."""
    return float(count**0.8 / math.sqrt(max(1.0, speaking_s / SHORT_CLIP_S)))


def share_unexplained(found: dict[str, Impairment], *causes: str) -> float:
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


def _told(found: Sequence[Defect]) -> str:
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
    coding = 1.6 * beyond(damage, DAMAGE_RANGE[0]) * share_unexplained(found, "noise", "reverb")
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
            beyond(shortfall, 0.2) * share_unexplained(found, *found) ** 2,
            "an impairment that no detector names",
            f"The defects that were found do not account for an estimate as low as {mos:.1f}.",
        ),
    }
