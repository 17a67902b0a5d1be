"""What follows, by construction, from putting one fault into one of two equal takes."""

from dubjudge.core.findings import DIMENSION_OF_KIND, DIMENSIONS, Dimension

# Dimensions that a listener might also hear as changed. They get no label; all others are ties.
_SIDE_EFFECTS: dict[str, tuple[Dimension, ...]] = {
    "silent": DIMENSIONS,
    "source_leak": DIMENSIONS,
    "wrong_language": DIMENSIONS,
    "meaning": ("speaker", "emotion", "timing", "pronunciation", "artifacts"),
    "missing_words": ("timing", "artifacts"),
    "added_words": ("timing", "artifacts"),
    "repeated_words": ("timing", "artifacts"),
    "wrong_number": ("timing", "pronunciation", "artifacts"),
    "flat": ("speaker", "pronunciation", "artifacts"),
    "overacted": ("speaker", "pronunciation", "artifacts"),
    "too_long": ("emotion", "artifacts"),
    "too_short": ("emotion", "pronunciation", "artifacts"),
    "unclear": ("content", "speaker", "emotion", "timing", "artifacts"),
    "mispronounced_word": ("content", "speaker", "artifacts"),
    "voice_mismatch": ("emotion", "pronunciation", "artifacts"),
    "accent": ("speaker", "emotion", "timing"),
    "rushed": ("emotion", "pronunciation", "artifacts"),
    "dragged": ("emotion", "artifacts"),
    "added_pause": ("artifacts",),
    "dropout": ("content", "pronunciation"),
    "stutter": ("content", "timing"),
    "cut_off": ("content", "timing"),
    "vocalization": ("emotion", "timing"),
    "synthetic": ("speaker", "emotion", "pronunciation"),
}


def labels_for(kind: str, clean_side: str) -> dict[str, str]:
    """A winner or `tie` for each dimension that the construction settles, and for `overall`."""
    labels: dict[str, str] = {
        name: "tie" for name in DIMENSIONS if name not in _SIDE_EFFECTS.get(kind, ())
    }
    if kind in DIMENSION_OF_KIND:
        labels |= {DIMENSION_OF_KIND[kind]: clean_side, "overall": clean_side}
    return labels
