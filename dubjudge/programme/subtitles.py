"""What a cue sheet turns out to be once it is heard: subtitles, two languages, or captions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from dubjudge.core.audit import GIST_ONLY, Cue
from dubjudge.core.kinds import kind_of
from dubjudge.evidence.text.directions import is_lyric, may_be_caption, strip_directions
from dubjudge.evidence.text.matching import shared_letters, shared_spelling
from dubjudge.evidence.text.words import spoken_letters
from dubjudge.formats.cues.parsed import listed
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models.whisper import scale as whisper
from dubjudge.programme.lines import JudgedLine

# Through mishearing and faults, a script's lines depart this often at most.
SCRIPT_DEPARTURE_SHARE = 0.25
# Fewer letters may be Whisper's guess at a laugh or a noise.
MIN_SURE_LETTERS = 12
# Cues that follow each other may overlap by a frame or two.
BRUSHING_S = 0.1


class Rereading(NamedTuple):
    cues: Mapping[str, Cue]  # by id, those that must be judged again
    notes: tuple[str, ...]


def cues_to_cut(cues: Sequence[Cue]) -> tuple[list[Cue], list[str]]:
    """Without those that hold no line and would only take speech from one; and notes on that."""
    has_words = [bool(_letters(cue.text, None) or _letters(cue.source_text, None)) for cue in cues]
    spans = [cue.span for cue, is_line in zip(cues, has_words, strict=True) if is_line]
    starts_s, ends_s = np.array(spans).reshape(-1, 2).T
    kept, named = [], defaultdict[str, list[str]](list)
    for cue, is_line in zip(cues, has_words, strict=True):
        start_s, end_s = cue.span
        is_empty = not (cue.text or cue.source_text)
        if is_line or not spans:
            if start_s == end_s:
                named["Cues of no length were taken to mark where a line starts"].append(cue.id)
        elif start_s == end_s and is_empty:
            named["Empty cues of no length were left out"].append(cue.id)
            continue
        elif np.any(np.minimum(ends_s, end_s) - np.maximum(starts_s, start_s) > BRUSHING_S):
            named["Captions and empty cues during other cues were left out"].append(cue.id)
            continue
        elif is_empty:
            named["Empty cues give no words to check"].append(cue.id)
        kept.append(cue)
    return kept, [f"{what}: {listed(names)}." for what, names in named.items()]


def reread(judged: Sequence[Sequence[JudgedLine]]) -> Rereading:
    """From each dub's lines, judged against their cues as they were written."""
    dubs = [[line for line in lines if line.is_cued and line.cue.text] for lines in judged]
    cues, notes = {line.cue.id: line.cue for line in dubs[0]}, []
    revised = next(filter(None, map(_split_bilingual, dubs)), {})
    if revised:
        notes.append(
            f"The cues are bilingual: in {len(revised)} of them, the rows that the source speaks "
            "were taken as its text, and not asked of the dub."
        )
    cues |= revised
    if not any(cue.is_subtitle for cue in cues.values()):
        # One dub that keeps to the words shows that they are a script.
        counts = [count for lines in dubs if (count := _departures(lines, cues))]
        if counts and all(_are_too_many(*count) for count in counts):
            revised = {name: replace(cue, is_subtitle=True) for name, cue in cues.items()}
            notes.append(
                f"The cues were taken as subtitles, since {counts[0][0]} of the dub's "
                f"{counts[0][1]} longer lines say more than they do, or say it in other words. "
                f"They {GIST_ONLY}"
            )
    return Rereading(revised, tuple(notes))


def _letters(text: str | None, language: str | None) -> str:
    return spoken_letters(strip_directions(text or ""), language)


def _departures(lines: Sequence[JudgedLine], cues: Mapping[str, Cue]) -> tuple[int, int] | None:
    """How many of the longer lines depart as from a subtitle, and of how many."""
    departing, spellings = 0, []
    for line in lines:
        facts = line.dub.facts
        written = _letters(cues[line.cue.id].text, facts.language)
        heard = _letters(line.transcript, facts.language)
        if not (
            line.is_typical and written and len(heard) >= CUT_POINTS["condensed_cue"].min_letters
        ):
            continue
        spellings.append(shared_spelling(written, heard))
        is_clear = facts.text == line.transcript and facts.surprise <= whisper.FLUENT_NLL
        is_reworded = is_clear and CUT_POINTS["reworded_cue"].severity(
            1 - shared_letters(written, heard) / len(heard)
        )
        if not CUT_POINTS["overlong_take"].severity(
            line.dub.speaking_s / line.reference.speaking_s
        ):
            departing += bool(
                is_reworded or CUT_POINTS["condensed_cue"].severity(len(heard) / len(written))
            )
    if not spellings or CUT_POINTS["unrelated_cue"].severity(median(spellings)):
        return None
    return departing, len(spellings)


def _are_too_many(departing: int, count: int) -> bool:
    from scipy.special import bdtrc

    chance = bdtrc(departing - 1, count, SCRIPT_DEPARTURE_SHARE) if departing else 1.0
    return CUT_POINTS["not_a_script"].severity(chance) is not None


class _Split(NamedTuple):
    """A cue's rows shared between the tracks, and how much of each part each track says."""

    cue: Cue
    dub_says_own: float
    dub_says_other: float
    source_says_own: float
    source_says_other: float

    @property
    def merit(self) -> float:
        agreeing = self.dub_says_own + self.source_says_own
        return agreeing - self.dub_says_other - self.source_says_other

    @property
    def is_plain(self) -> bool:
        return not CUT_POINTS["unrelated_cue"].severity(
            min(
                self.dub_says_own - self.dub_says_other,
                self.source_says_own - self.source_says_other,
            )
        )


def _split_bilingual(lines: Sequence[JudgedLine]) -> dict[str, Cue]:
    """A sheet keeps one language above the other throughout."""
    stacked = [line for line in lines if len(line.cue.rows) > 1]
    for is_dub_first in (True, False):
        splits = [max(_splits(line, is_dub_first), key=lambda s: s.merit) for line in stacked]
        plain = sum(split.is_plain for split in splits)
        if plain >= CUT_POINTS["bilingual_sheet"].min_lines and CUT_POINTS[
            "bilingual_sheet"
        ].severity(plain / len(splits)):
            # Now and then both rows are the dub's.
            return {
                split.cue.id: split.cue
                for split in splits
                if split.source_says_own >= split.dub_says_other
                or CUT_POINTS["unrelated_cue"].severity(split.dub_says_other)
            }
    return {}


def _splits(line: JudgedLine, is_dub_first: bool) -> Iterator[_Split]:
    cue, source = line.cue, line.reference.facts
    tracks = ((line.transcript, line.dub.facts.language), (source.text, source.language))
    for count in range(1, len(cue.rows)):
        above, below = " ".join(cue.rows[:count]), " ".join(cue.rows[count:])
        own, other = (above, below) if is_dub_first else (below, above)
        shares = [
            shared_spelling(_letters(part, language), _letters(heard, language))
            for (heard, language), parts in zip(tracks, ((own, other), (other, own)), strict=True)
            for part in parts
        ]
        yield _Split(replace(cue, text=own, source_text=cue.source_text or other), *shares)


def without_captions(
    judged: Sequence[Sequence[JudgedLine]],
) -> tuple[list[list[JudgedLine]], list[str]]:
    """Each dub's lines but those that proved to be no line in any dub, and notes that name them."""
    by_dub = [{x.cue.id: _why_no_line(x) for x in lines if x.is_cued} for lines in judged]
    reasons = {name: why for name, why in by_dub[0].items() if all(d.get(name) for d in by_dub)}
    if len(reasons) == len(by_dub[0]):
        reasons = {}  # nothing at all was heard, and each line says so
    notes = [
        f"{why} were left out: {listed([name for name in reasons if reasons[name] == why])}."
        for why in dict.fromkeys(reasons.values())
    ]
    kept = [[x for x in lines if not (x.is_cued and x.cue.id in reasons)] for lines in judged]
    return kept, notes


def _why_no_line(line: JudgedLine) -> str | None:
    if line.assessment is None:
        return None
    cue, findings = line.cue, line.findings
    text = cue.text or cue.source_text or ""
    if is_lyric(text) and any(kind_of(finding.kind).is_gate for finding in findings):
        return "Lyrics that the dub does not sing"
    if text and not _letters(text, None):
        is_read_aloud = any(finding.kind == "added_words" for finding in findings)
        has_words = not is_lyric(text) and any(
            len(_letters(facts.text, facts.language)) >= MIN_SURE_LETTERS
            and facts.surprise <= whisper.QUOTABLE_NLL
            for facts in (line.reference.facts, line.dub.facts)
        )
        return None if is_read_aloud or has_words else "Captions of sounds"
    # The judge says so where neither take holds a word.
    is_wordless = any(f.evidence == {"words": 0, "reference_words": 0} for f in findings)
    is_silent = not (line.reference.facts.speech or line.dub.facts.speech)
    if (is_wordless or is_silent) and (not text or cue.is_subtitle or may_be_caption(text)):
        return "Cues in which neither track has words"
    return None
