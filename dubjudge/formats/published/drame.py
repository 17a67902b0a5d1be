"""Speech-DRAME: role-play clips with each rater's scores, as its samples and as its release."""

import re

from dubjudge.formats.published.labels import (
    Cells,
    Format,
    Labels,
    answers,
    majority_says_yes,
    mean_score,
)
from dubjudge.formats.records import BadRowError

_SCALE = (1, 5)
_GATE = "content_pass"
# Each dimension, with the other names that it has in the samples and in the release.
_ALIASES = {
    "audio_quality": (),
    "human_likeness": (),
    "appropriateness": (),
    "pitch_dynamics": ("pitch_variation",),
    "rhythmic_naturalness": (),
    "stress_emphasis": ("stress_and_emphasis",),
    "emotion_accuracy": (),
    "emotion_intensity": ("emotion_intensity_control",),
    "emotional_dynamic_range": ("dynamic_range", "emotion_transition"),
    "voice_identity_matching": (),
    "trait_embodiment": ("traits_embodiment",),
    "local_scene_fit": ("local_story_fit",),
    "global_story_fit": ("global_story_coherence",),
    "semantic_matchness": ("semantic_match",),
}


def _convert(cells: Cells) -> tuple[dict[str, object], Labels]:
    role, scene = cells.text("question", "prompt"), cells.text("local_scene", "scene.local")
    language = cells.text("language") or _language_of(cells.text("transcript") or role or "")
    traits = cells.get("char_style")
    columns: dict[str, object] = {
        "audio": _audio(cells),
        "language": language,
        "role": role,
        "profile": cells.text("char_profile", "profile"),
        "scene": scene,
        "traits": ", ".join(answers("char_style", traits)) if isinstance(traits, list) else traits,
        "text": cells.text("transcript"),
    }
    passed = majority_says_yes(_GATE, _annotation(cells, _GATE))
    scores = {
        name: mean_score(name, _annotation(cells, name, *others), _SCALE)
        for name, others in _ALIASES.items()
        if passed is not False  # the scores of a rejected clip are masked
    }
    return columns, Labels(
        scores={name: score for name, score in scores.items() if score is not None},
        gates={} if passed is None else {_GATE: passed},
        group=role or scene,
        language=language,
        corpus=cells.text("perspective") or ("archetype" if role else "realism"),
        source="Speech-DRAME's raters",
    )


def _annotation(cells: Cells, *names: str) -> object:
    """Each rater's answers if they are given, since a release's own mean may count blanks as 1."""
    places = (f"annotations.{within}{name}" for within in ("raters.", "") for name in names)
    return next((value for place in places if (value := cells.get(place)) not in (None, "")), None)


def _audio(cells: Cells) -> str:
    if (path := cells.text("wav_path", "audio.synthesized.path")) is None:
        raise BadRowError("no path in 'wav_path' or 'audio.synthesized.path'")
    # A release's paths start above its `metadata` folder, and the samples' on the authors' disk.
    return cells.file(path, f"../{path}", path.rpartition("/")[2])


def _language_of(text: str) -> str | None:
    """The samples name no language, and the set has only these two."""
    return ("zh" if re.search(r"[\u4e00-\u9fff]", text) else "en") if text else None


DRAME = Format(
    "Speech-DRAME",
    "roleplay",
    (("wav_path", "annotations"), ("perspective", "annotations")),
    _convert,
    is_by_language=True,
)
