"""Audible damage from a vocoder or a codec. Clean synthetic speech is no defect."""

from dubjudge.evidence.artifacts._stretches import confidence_at, strong_stretches
from dubjudge.evidence.artifacts._texture_network import STEP_S, rate_texture
from dubjudge.evidence.artifacts.defect import MAX_STRENGTH, Defect
from dubjudge.evidence.sound import Sound


def find_synthetic(sound: Sound) -> list[Defect]:
    """Stretches whose fine structure is that of resynthesised or starved speech."""
    rated = rate_texture(sound).synthetic
    return [
        Defect(
            "synthetic",
            span,
            strength,
            confidence_at(strength),
            f"A processed sound, as from a vocoder or codec, rated {strength:.1f}"
            f" of {MAX_STRENGTH:.0f}",
            {"damage_rating": round(strength, 2)},
        )
        for span, strength in strong_stretches(rated, STEP_S, sound.duration_s)
    ]
