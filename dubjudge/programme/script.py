"""Check a script before it is recorded: its meaning, its terms, and whether each line fits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dubjudge.core.audit import Cue, ScriptLine
from dubjudge.core.errors import InputError, ModelError, describe_error
from dubjudge.core.files import printable
from dubjudge.core.findings import SEVERITIES, Finding, Severity
from dubjudge.core.languages import resolve_written_language
from dubjudge.core.spans import Seconds, Span, extent_of
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.pace import ACTED_SHARE, MIDDLE_RATE, READ_SPEECH_RATES, count_syllables
from dubjudge.evidence.text.directions import is_lyric, may_be_caption, strip_directions
from dubjudge.evidence.text.folding import fold
from dubjudge.evidence.text.words import split_words
from dubjudge.formats.cues.languages import Languages
from dubjudge.formats.cues.parsed import listed
from dubjudge.formats.glossary import Term
from dubjudge.formats.script import (
    ScriptRow,
    are_in_step,
    is_cue_sheet,
    pair_by_time,
    read_script_rows,
    read_sheet_alone,
)
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.judges.profiles import Profile
from dubjudge.judges.translation import Text, check_translation
from dubjudge.programme.context.glossary import find_in_script
from dubjudge.programme.findings import new_finding, numbered, under_profile, worst_first

# A line may run on into the silence after it, but not for long after the lips have stopped.
MAX_OVERRUN_S = 1.0
# An adapter may have moved a line's words to a cue that lies this near.
NEARBY_S = 1.0
# Minutes of speech. A fault in more than this could hide among the rest.
MAX_LINE_CHARACTERS = 4000
# The kinds' own fixes ask for a retake, and nothing has been recorded.
_FIXES = {"too_long": "Shorten the translation.", "unassessed": "Have a translator read it."}
_USUAL_FIX = "Check it against the source, and correct the translation."


def read_script(
    paths: Sequence[Path], languages: Languages, fps: str | None
) -> tuple[list[ScriptRow], list[str]]:
    """The lines of a manifest, of one sheet with both texts, or of two sheets; and notes."""
    if len(paths) == 1 and not is_cue_sheet(paths[0], languages):
        return read_script_rows(paths[0], languages)
    if not (languages.source and languages.target):
        raise InputError("For cue sheets, give --source-language and --target-language.")
    sheets = [read_sheet_alone(path, languages, fps) for path in paths]
    notes = [note for sheet in sheets for note in sheet.notes]
    cues = sheets[-1].cues
    if len(paths) == 2:
        rows = _paired(paths, sheets[0].cues, cues, notes)
    elif any(cue.source_text for cue in cues) and any(cue.text for cue in cues):
        rows = [ScriptRow(c.id, c.source_text or "", c.text or "", span=c.span) for c in cues]
    else:
        raise InputError(
            f"{printable(paths[0])}: it has only one of the two texts; give the source's cue "
            "sheet and then the translation's."
        )
    if points := [row.id for row in rows if row.span and not row.span.duration_s]:
        notes.append(f"Cues of no length have no slot to check: {listed(points)}.")
    return _in_context([replace(row, languages=languages) for row in rows]), notes


def _spoken(text: str | None) -> str:
    spoken = strip_directions(text or "")
    return spoken if fold(spoken) else ""


def _is_aside(text: str) -> bool:
    """Wholly in brackets, so either a sound or a thought. Capitals alone may be a shout."""
    return may_be_caption(text.lower())


def _paired(
    paths: Sequence[Path], originals: Sequence[Cue], cues: Sequence[Cue], notes: list[str]
) -> list[ScriptRow]:
    if any(cue.source_text for cue in originals):
        originals = [replace(cue, text=cue.source_text) for cue in originals]
    # A caption that lasts for a whole scene would tie all its lines together.
    spoken = [[cue for cue in sheet if _spoken(cue.text)] for sheet in (originals, cues)]
    for path, sheet, lines in zip(paths, (originals, cues), spoken, strict=True):
        if not lines:
            raise InputError(
                f"{printable(path)}: no cue has words in the language expected of it; give the "
                "source's cue sheet and then the translation's."
            )
        if wordless := [cue.id for cue in sheet if not _spoken(cue.text)]:
            notes.append(f"{printable(path.name)}: cues with nothing to say: {listed(wordless)}.")
    if not are_in_step(*spoken):
        raise InputError(
            f"{printable(paths[0])} and {printable(paths[1])} are not timed to the same picture, "
            "so their lines cannot be paired; retime one, or put both texts in one sheet."
        )
    return [
        ScriptRow(
            "+".join(cue.id for cue in own) or f"source-{sources[0].id}",
            " ".join(cue.text or "" for cue in sources),
            " ".join(cue.text or "" for cue in own),
            span=(span := extent_of(cue.span for cue in (*sources, *own))),
            may_have_moved=not own
            and any(span.padded(NEARBY_S, NEARBY_S).overlap_s(cue.span) for cue in spoken[1]),
        )
        for sources, own in pair_by_time(*spoken)
    ]


def _in_context(rows: Sequence[ScriptRow]) -> list[ScriptRow]:
    """Each row with the spoken lines on either side of it, and the pause before the next."""
    texts = [(_spoken(row.source), _spoken(row.target)) for row in rows]
    lines = [(index, row.span) for index, row in enumerate(rows) if row.span and any(texts[index])]
    placed = list(rows)
    for place, (index, span) in enumerate(lines):
        before, after = lines[place - 1 : place] if place else [], lines[place + 1 : place + 2]
        placed[index] = replace(
            rows[index],
            neighbours=tuple(texts[other] for other, _ in before + after),
            pause_after_s=max(0.0, after[0][1].start_s - span.end_s) if after else MAX_OVERRUN_S,
        )
    return placed


def check_row(
    row: ScriptRow, terms: Sequence[Term], profile: Profile, cache: EvidenceCache, signature: str
) -> ScriptLine:
    source, target, error = _spoken(row.source), _spoken(row.target), row.error
    if row.source and row.target and bool(source) != bool(target) and _is_aside(source or target):
        source, target = row.source, row.target  # "(Applause)" is a known sound, "(Beifall)" not
    try:
        found = [] if error else list(_find_faults(row, source, target, terms, cache))
    except ModelError:
        raise  # every later row would fail too
    except Exception as cause:  # one odd line must not cost the others
        found, error = [], f"Line {row.id}: {describe_error(cause)}"
    if error:
        found = [_unchecked(row, f"Not checked: {error}")]
    # No profile can make a pass of what was not checked.
    graded = (each if each.kind == "unassessed" else under_profile(each, profile) for each in found)
    findings = worst_first(numbered(list(filter(None, graded)), row.id))
    return ScriptLine(
        id=row.id,
        status=profile.status(findings),
        findings=findings,
        source_text=source,
        target_text=target,
        error=error,
        signature=signature,
    )


def _find_faults(
    row: ScriptRow, source_words: str, words: str, terms: Sequence[Term], cache: EvidenceCache
) -> Iterator[Finding]:
    source = Text(source_words, resolve_written_language(row.languages.source or ""))
    target = Text(words, resolve_written_language(row.languages.target or ""))
    if not source.words:
        # A sound such as "[laughs]" needs no translation.
        if target.words or not row.source:
            yield _unchecked(row, "There is no source line to check it against.")
    elif not target.words:
        yield _untranslated(row)
    elif max(len(source.words), len(target.words)) > MAX_LINE_CHARACTERS:
        yield _unchecked(row, f"Not checked: it has over {MAX_LINE_CHARACTERS:,} characters.")
    else:
        comparison = check_translation(source, target, cache, row.neighbours)
        for x in comparison.departures:
            yield _finding(row, x.kind, x.severity, x.confidence, x.message, x.place, x.evidence)
        if comparison.why_unchecked:
            yield _unchecked(row, f"The meaning was not checked: {comparison.why_unchecked}.")
        for message, written, severity in find_in_script(source[:2], target[:2], terms):
            start = target.words.find(written)
            yield _finding(
                row, "glossary", severity, 0.85, message, range(start, start + len(written))
            )
        if row.span and row.span.duration_s:
            yield from _find_overrun(row, row.span.duration_s, source, target)


def _untranslated(row: ScriptRow) -> Finding:
    if is_lyric(row.source) or _is_aside(row.source):
        message = "It has no translation, but may be a song or a sound that needs none."
        return _finding(row, "meaning", "major", 0.6, message)
    if row.may_have_moved:
        message = "No cue translates this line, unless the one beside it does."
        return _finding(row, "meaning", "major", 0.6, message)
    return _finding(row, "meaning", "critical", 0.98, "The line has no translation.")


def _find_overrun(row: ScriptRow, slot_s: Seconds, source: Text, target: Text) -> Iterator[Finding]:
    room_s = slot_s + min(row.pause_after_s, MAX_OVERRUN_S)
    # Where the original actor hurries, the dub may hurry as much.
    haste = max(1.0, _usual_length_s(source) / slot_s)
    needed_s = _usual_length_s(target) / haste
    ratio, cuts = needed_s / room_s, CUT_POINTS["slot"]
    by_ratio, by_gap = cuts.severity(ratio), CUT_POINTS["length_gap"].severity(needed_s - room_s)
    if by_ratio and by_gap:
        pace = "the source's" if haste > 1 else "an ordinary"
        message = f"Takes about {needed_s:.1f} s at {pace} pace; its slot has {slot_s:.1f} s"
        if room_s - slot_s >= 0.1:
            message += f", or {room_s:.1f} s with the pause after it"
        severity = min(by_ratio, by_gap, key=SEVERITIES.index)
        evidence = {"needed_s": needed_s, "slot_s": slot_s, "room_s": room_s}
        confidence = cuts.confidence(ratio)
        yield _finding(row, "too_long", severity, confidence, f"{message}.", evidence=evidence)


def _usual_length_s(text: Text) -> Seconds:
    syllables = count_syllables(split_words(text.words, text.language), text.language)
    return syllables / (READ_SPEECH_RATES.get(text.language, MIDDLE_RATE) * ACTED_SHARE)


def _unchecked(row: ScriptRow, message: str) -> Finding:
    return _finding(row, "unassessed", "major", 1.0, message)


def _finding(
    row: ScriptRow,
    kind: str,
    severity: Severity,
    confidence: float,
    message: str,
    place: range = range(0),
    evidence: dict[str, float] | None = None,
) -> Finding:
    where = {"start_character": place.start, "end_character": place.stop} if place else {}
    span = row.span or Span(0.0, 0.0)
    finding = new_finding(kind, span, severity, confidence, message, {**(evidence or {}), **where})
    return finding.model_copy(update={"fix": _FIXES.get(kind, _USUAL_FIX)})
