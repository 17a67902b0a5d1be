"""Each format of labelled set, and how its records become rows to rate with their labels."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import partial
from statistics import fmean

from dubjudge.core.ratings import OVERALL
from dubjudge.core.spans import Span, merge_spans
from dubjudge.formats.labelled import majority, parse_spans, parse_winner, unpacked
from dubjudge.formats.published.labels import (
    Cells,
    Converted,
    LabelledDefect,
    Labels,
    SetFormat,
    answers,
    majority_says_yes,
    mean_score,
    score_of,
)
from dubjudge.formats.records import BadRowError

# SpeechJudge's "A+2" and "Tie (both very good)" say more than who won.
_AFTER_THE_WINNER = re.compile(r"\s*(\+\d|\(.*\))$")
_SCALE = (1, 5)

_QUALISPEECH_SCORES = {
    "noise": "Background noise",
    "distortion": "Distortion",
    "continuity": "Continuity",
    "speed": "Speed",
    "effort": "Listening effort",
    "naturalness": "Naturalness",
    "overall": "Overall quality",
}
# Each class of defect, with its column and the kinds of finding that name it.
_QUALISPEECH_DEFECTS = {
    "noise": ("Noise Description", ("noise", "hum")),
    "distortion": (
        "Distortion description",
        ("clipping", "band_limited", "synthetic", "reverb", "click"),
    ),
    "pause": ("Unnatural pause", ("added_pause", "dropout", "stutter", "cut_off")),
}
_QUALISPEECH_SPLITS = ("train", "val", "test")

# QualiSpeech's listeners describe defects and their times in free text.
_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_UNIT = r"\s*(?:s(?:ec(?:ond)?s?)?)?\s*"
_RANGE = re.compile(rf"({_NUMBER}){_UNIT}(?:[-–—~]+|to|until|till)\s*({_NUMBER})")
_BETWEEN = re.compile(rf"between\s+({_NUMBER}){_UNIT}and\b")
_OPEN_ENDED = re.compile(r"\b(after|before|end|whole|entire|throughout)\b")
_NOTHING = re.compile(
    r"no|none|nothing|(there (is|are) )?no [a-z ]+|not (obvious|audible)|((very|mostly) )?smooth\w*"
)
# Listeners typed these, so near misses count.
_DENIALS = ("not noticeable", "not distorted", "very smooth")

_DRAME_GATE = "content_pass"
# Each dimension, with the other names that it has in the samples and in the release.
_DRAME_ALIASES = {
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


def plain_format(scores: Collection[str] = (), gates: Collection[str] = ()) -> SetFormat:
    """A `rate` manifest with labels beside its rows, for a rubric with these scores and gates."""
    convert = partial(_convert_plain, scores=scores, gates=gates)
    return SetFormat("plain", None, (("audio",), ("a",), ("turns",)), convert)


def _convert_plain(cells: Cells, scores: Collection[str], gates: Collection[str]) -> Converted:
    votes = Counter(parse_winner("winner", vote) for vote in answers("winner", cells.get("winner")))
    means = {
        name: mean
        for name, value in _named(cells, "score", scores)
        if (mean := mean_score(name, value)) is not None
    }
    if (mos := mean_score("mos", cells.get("mos"))) is not None:
        means.setdefault(OVERALL, mos)
    passes = {
        name: passed
        for name, value in _named(cells, "gate", gates)
        if (passed := majority_says_yes(name, value)) is not None
    }
    spans = parse_spans(cells.get("spans"), "a")
    defects = {
        kind: LabelledDefect(
            (kind,),
            is_present=True,
            spans=tuple(merge_spans(Span(*s[2:]) for s in spans or () if s.kind == kind)),
        )
        for kind in (span.kind for span in spans or ())
    }
    return cells.values, Labels(
        winner=majority(votes),
        scores=means,
        gates=passes,
        defects=defects,
        lists_every_defect=spans is not None,
        group=cells.text("text"),
        subset=cells.text("subset", "corpus"),
    )


def _named(cells: Cells, kind: str, names: Collection[str]) -> Iterator[tuple[str, object]]:
    """`noise` may be inside `scores`, or a column: `scores.noise`, `score_noise` or `noise`."""
    nested = unpacked(f"{kind}s", cells.get(f"{kind}s")) or {}
    if not isinstance(nested, dict):
        raise BadRowError(f"'{kind}s' must be an object, by name")
    if strangers := [name for name in nested if name not in names]:
        known = ", ".join(names) or "none"
        raise BadRowError(f"the rubric has no {kind} named '{strangers[0]}'; it has {known}")
    for name in names:
        yield from ((name, cells.get(each)) for each in (name, f"{kind}_{name}", f"{kind}s.{name}"))


def _convert_speechjudge(cells: Cells) -> Converted:
    """Pairs of synthetic speech, and which of each the listeners found more natural."""
    # `chosen` marks reliable raters, and is not the winner.
    given = "naturalness_label" if cells.text("naturalness_label") else "naturalness_annotation"
    votes = (_AFTER_THE_WINNER.sub("", vote) for vote in answers(given, cells.get(given)))
    # "en2zh" is Chinese in the voice of an English prompt.
    language = (cells.text("language_setting") or "").rpartition("2")[2] or None
    columns: dict[str, object] = {
        "a": cells.get("audioA.path") or cells.get("audioA"),
        "b": cells.get("audioB.path") or cells.get("audioB"),
        "text": cells.text("target_text"),
        "language": None if language == "mixed" else language,
    }
    return columns, Labels(
        winner=majority(Counter(parse_winner(given, vote) for vote in votes)),
        group=cells.text("target_text"),
        subset=cells.text("subset"),
        language=language,
        source="SpeechJudge-Data's listeners",
    )


def _convert_qualispeech(cells: Cells) -> Converted:
    """Seven scores for a clip, and its defects in a listener's own words."""
    if (name := cells.text("id")) is None:
        raise BadRowError("no file name in 'id'")
    stem = cells.manifest.stem
    split = cells.text("split") or (stem if stem in _QUALISPEECH_SPLITS else None)
    files = [name] if "." in name[-5:] else [f"{name}.wav", name]
    folders = [f"wav/{each}/" for each in ([split] if split else _QUALISPEECH_SPLITS[::-1])]
    audio = cells.file(*(folder + file for folder in [*folders, "wav/", ""] for file in files))
    scores = {}
    for dimension, column in _QUALISPEECH_SCORES.items():
        if given := [score_of(column, each, _SCALE) for each in answers(column, cells.get(column))]:
            scores[dimension] = fmean(map(_ideal_speed_best, given) if column == "Speed" else given)
    defects = {
        defect: _defect(words, kinds)
        for defect, (column, kinds) in _QUALISPEECH_DEFECTS.items()
        if (words := cells.text(column))
    }
    labels = Labels(scores=scores, defects=defects, split=split, source="QualiSpeech's listeners")
    return {"audio": cells.text("audio") or audio, "language": "en"}, labels


def _ideal_speed_best(slow_to_fast: float) -> float:
    return 5 - 2 * abs(slow_to_fast - 3)


def _defect(words: str, kinds: tuple[str, ...]) -> LabelledDefect:
    words = " ".join(words.casefold().split()).strip(" .")
    if not re.search(r"\d", words):
        is_denied = _NOTHING.fullmatch(words) or (
            not words.startswith("notic") and get_close_matches(words, _DENIALS, cutoff=0.85)
        )
        return LabelledDefect(kinds, is_present=not is_denied)
    return LabelledDefect(kinds, is_present=True, spans=parse_times(words))


def parse_times(words: str) -> tuple[Span, ...]:
    """The ranges in free text. None if any time in it is unclear, as a part would mislead."""
    words = _BETWEEN.sub(r"\1 to", words.casefold())
    words = re.sub(r"(?<=\d)(?:\.\.| \.)(?=\d)", ".", words)
    # The comma is a decimal point in "1,5 to 2", and not in "2 to 4,7 to 8".
    for reading in (words, re.sub(r"(?<=\d),(?=\d)", ".", words)):
        rest = _RANGE.sub(" ", reading)
        if not re.search(r"\d", rest) and not _OPEN_ENDED.search(rest):
            spans = [Span(float(start), float(end)) for start, end in _RANGE.findall(reading)]
            is_sound = all(0 <= span.duration_s < float("inf") for span in spans)
            return tuple(merge_spans(spans)) if is_sound else ()
    return ()


def _convert_sdiareward(cells: Cells) -> Converted:
    """One dialogue in a better and a worse version."""
    return cells.values, Labels(
        winner="A", is_winner_first=True, subset=cells.text("subset", "category", "source")
    )


def _convert_drame(cells: Cells) -> Converted:
    """Role-play clips with each rater's scores, in the layout of the samples or the release."""
    role, scene = cells.text("question", "prompt"), cells.text("local_scene", "scene.local")
    language = cells.text("language") or _drame_language(cells.text("transcript") or role or "")
    traits = cells.get("char_style")
    columns: dict[str, object] = {
        "audio": _drame_audio(cells),
        "language": language,
        "role": role,
        "profile": cells.text("char_profile", "profile"),
        "scene": scene,
        "traits": ", ".join(answers("char_style", traits)) if isinstance(traits, list) else traits,
        "text": cells.text("transcript"),
    }
    passed = majority_says_yes(_DRAME_GATE, _drame_annotation(cells, _DRAME_GATE))
    scores = {
        name: mean_score(name, _drame_annotation(cells, name, *others), _SCALE)
        for name, others in _DRAME_ALIASES.items()
        if passed is not False  # the scores of a rejected clip are masked
    }
    return columns, Labels(
        scores={name: score for name, score in scores.items() if score is not None},
        gates={} if passed is None else {_DRAME_GATE: passed},
        group=role or scene,
        language=language,
        corpus=cells.text("perspective") or ("archetype" if role else "realism"),
        source="Speech-DRAME's raters",
    )


def _drame_annotation(cells: Cells, *names: str) -> object:
    """Each rater's answers if they are given, since a release's own mean may count blanks as 1."""
    places = (f"annotations.{within}{name}" for within in ("raters.", "") for name in names)
    return next((value for place in places if (value := cells.get(place)) not in (None, "")), None)


def _drame_audio(cells: Cells) -> str:
    if (path := cells.text("wav_path", "audio.synthesized.path")) is None:
        raise BadRowError("no path in 'wav_path' or 'audio.synthesized.path'")
    # A release's paths start above its `metadata` folder, and the samples' on the authors' disk.
    return cells.file(path, f"../{path}", path.rpartition("/")[2])


def _drame_language(text: str) -> str | None:
    """The samples name no language, and the set has only these two."""
    return ("zh" if re.search(r"[\u4e00-\u9fff]", text) else "en") if text else None


# A file is in the first of these whose columns it has.
FORMATS = (
    SetFormat(
        "SpeechJudge-Data", "naturalness", (("audioA", "audioB"),), _convert_speechjudge, "index"
    ),
    SetFormat("QualiSpeech", "quality", (("id", "Overall quality"),), _convert_qualispeech),
    SetFormat("SDiaReward", "dialogue", (("chosen", "rejected"),), _convert_sdiareward),
    SetFormat(
        "Speech-DRAME",
        "roleplay",
        (("wav_path", "annotations"), ("perspective", "annotations")),
        _convert_drame,
        is_by_language=True,
    ),
    plain_format(),
)
