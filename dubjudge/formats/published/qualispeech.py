"""QualiSpeech: seven scores for a clip, and its defects in a listener's own words."""

import re
from difflib import get_close_matches
from statistics import fmean

from dubjudge.core.spans import Span, merge_spans
from dubjudge.formats.published.labels import Cells, Defect, Format, Labels, answers, score_of
from dubjudge.formats.records import BadRowError

_SCALE = (1, 5)
_SCORES = {
    "noise": "Background noise",
    "distortion": "Distortion",
    "continuity": "Continuity",
    "speed": "Speed",
    "effort": "Listening effort",
    "naturalness": "Naturalness",
    "overall": "Overall quality",
}
# Its three classes of defect, each with its column and the kinds of finding that name it.
_DEFECTS = {
    "noise": ("Noise Description", ("noise", "hum")),
    "distortion": (
        "Distortion description",
        ("clipping", "band_limited", "synthetic", "reverb", "click"),
    ),
    "pause": ("Unnatural pause", ("added_pause", "dropout", "stutter", "cut_off")),
}
_SPLITS = ("train", "val", "test")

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


def _convert(cells: Cells) -> tuple[dict[str, object], Labels]:
    if (name := cells.text("id")) is None:
        raise BadRowError("no file name in 'id'")
    stem = cells.manifest.stem
    split = cells.text("split") or (stem if stem in _SPLITS else None)
    files = [name] if "." in name[-5:] else [f"{name}.wav", name]
    folders = [f"wav/{each}/" for each in ([split] if split else _SPLITS[::-1])]
    audio = cells.file(*(folder + file for folder in [*folders, "wav/", ""] for file in files))
    scores = {}
    for dimension, column in _SCORES.items():
        if given := [score_of(column, each, _SCALE) for each in answers(column, cells.get(column))]:
            scores[dimension] = fmean(map(_ideal_speed_best, given) if column == "Speed" else given)
    defects = {
        defect: _defect(words, kinds)
        for defect, (column, kinds) in _DEFECTS.items()
        if (words := cells.text(column))
    }
    labels = Labels(scores=scores, defects=defects, split=split, source="QualiSpeech's listeners")
    return {"audio": cells.text("audio") or audio, "language": "en"}, labels


def _ideal_speed_best(slow_to_fast: float) -> float:
    return 5 - 2 * abs(slow_to_fast - 3)


def _defect(words: str, kinds: tuple[str, ...]) -> Defect:
    words = " ".join(words.casefold().split()).strip(" .")
    if not re.search(r"\d", words):
        is_denied = _NOTHING.fullmatch(words) or (
            not words.startswith("notic") and get_close_matches(words, _DENIALS, cutoff=0.85)
        )
        return Defect(kinds, is_present=not is_denied)
    return Defect(kinds, is_present=True, spans=parse_times(words))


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


QUALISPEECH = Format("QualiSpeech", "quality", (("id", "Overall quality"),), _convert)
