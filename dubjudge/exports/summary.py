"""What the workbook's first sheet tells a producer: can it ship, and whom must she book."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dubjudge.core.audit import REPLY_WORDS, Audit
from dubjudge.core.kinds import Person
from dubjudge.core.verdict import Status
from dubjudge.exports.entries import has_timecode, time_label
from dubjudge.exports.pickups import Pickup
from dubjudge.exports.tables import Cell
from dubjudge.formats.timecode import Clock
from dubjudge.report import facts
from dubjudge.report.causes import unmet_causes
from dubjudge.report.facts import counted
from dubjudge.report.quotes import short_names, studio_message, studio_note

VERDICTS: dict[Status, str] = {
    "pass": "Ready. Nothing was found that needs work.",
    "review": "Not signed off. Some points need work, or a decision.",
    "fail": "Not ready. It has faults that must be mended before release.",
}
HOW_TO_ANSWER = (
    "On the Pickups sheet, choose an Answer for each row: Fixed, Creative intent (it is meant) or "
    "Best possible (it cannot be bettered). Add a Comment if you like, and send this file back. "
    "You may sort and filter the rows, but leave the Ref column as it is."
)
_WORK: dict[Person, tuple[str, str, str]] = {
    "adapter": ("Adapter", "line", "to rewrite, and then record again"),
    "actor": ("Actors", "line", "to record again"),
    "editor": ("Editor", "fault", "to mend, with no actor"),
    "listener": ("To listen to", "line", "that could not be checked by machine"),
}
_LEVELS = {
    "loudness_lufs": ("Loudness", "LUFS"),
    "dialogue_loudness_lufs": ("Dialogue loudness", "LUFS"),
    "true_peak_dbtp": ("True peak", "dBTP"),
}


class Section(NamedTuple):
    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def sections(
    audit: Audit, clock: Clock, pickups: Sequence[Pickup], *, is_compared: bool
) -> Iterator[Section]:
    """Those that have anything to say."""
    every = (
        Section(["Work needed"], list(_work(pickups))),
        Section(["Said to be fixed, but still there"], list(_unmet(audit, clock))),
        Section(["Whole programme"], list(_whole_track(pickups))),
        Section(["Character", "Lines", "Rewrite", "Retake", "Edit", ""], _cast(audit, pickups)),
        Section(["This delivery"], list(_particulars(audit, clock, pickups, is_compared))),
        Section(["Notes"], [[studio_note(note)] for note in audit.notes]),
    )
    return (section for section in every if section.rows)


def _work(pickups: Sequence[Pickup]) -> Iterator[list[Cell]]:
    for person, (title, noun, what) in _WORK.items():
        if own := [pickup for pickup in pickups if pickup.goes_to == person]:
            kinds = Counter(facts.kind_words(g[0].finding) for p in own for g in p.groups)
            faults = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
            yield [title, f"{counted(len(own), noun)} {what}: {faults}."]
    if pickups:
        confirmed = sum(pickup.is_confirmed for pickup in pickups)
        rest = " The rest were found by machine, so listen before you book anyone."
        words = f"{confirmed} of {counted(len(pickups), 'point')}."
        yield ["Confirmed by a reviewer", words + rest * (confirmed < len(pickups))]


def _unmet(audit: Audit, clock: Clock) -> Iterator[list[Cell]]:
    for cause in unmet_causes(audit):
        finding, line = cause.finding, cause.line
        place = f"Line {line.id}" if line else "Programme"
        if line and audit.duration_s is not None:
            place += f", {time_label(audit, clock, finding.start_s)}"
        words = f"{facts.kind_words(finding).capitalize()}: {studio_message(finding, line)}"
        yield [place, f"{words} {facts.NOT_MEASURED}" if finding.origin == "reviewer" else words]


def _whole_track(pickups: Sequence[Pickup]) -> Iterator[list[Cell]]:
    for pickup in pickups:
        if (entry := pickup.entries[0]).is_whole_track:
            name = facts.kind_words(entry.finding).capitalize()
            yield [name, f"{entry.message} {pickup.direction}"]


def _cast(audit: Audit, pickups: Sequence[Pickup]) -> list[list[Cell]]:
    """The character with most lines to record comes first."""
    if not any(line.character for line in audit.lines):
        return []
    lines = Counter(line.character or "" for line in audit.lines)
    work = Counter((pickup.character, pickup.goes_to) for pickup in pickups if pickup.line)
    people: tuple[Person, ...] = ("adapter", "actor", "editor")
    return [
        [name or facts.NO_CHARACTER, lines[name], *(work[name, person] for person in people), ""]
        for name in sorted(lines, key=lambda name: -work[name, "actor"] - work[name, "adapter"])
    ]


def _particulars(
    audit: Audit, clock: Clock, pickups: Sequence[Pickup], is_compared: bool
) -> Iterator[list[Cell]]:
    counts = facts.count_statuses(audit.lines)
    yield [
        "Lines",
        f"{len(audit.lines)} in all: {counts['pass']} good, {counts['review']} to check, "
        f"{counts['fail']} unusable as delivered.",
    ]
    if changes := audit.changes:
        yield [
            "Since the last delivery",
            f"Findings mended: {len(changes.fixed)}. Still there: {len(changes.remaining)}. "
            f"New: {len(changes.new)}.",
        ]
    replies = Counter(
        next((e.answer.reply for e in pickup.entries if e.answer), None) for pickup in pickups
    )
    if given := [f"{words}: {replies[r]}." for r, words in REPLY_WORDS.items() if replies[r]]:
        yield ["The studio's answers", " ".join(given)]
    if is_compared:
        yield ["Better than the other dubs", f"On {counted(facts.count_preferred(audit), 'line')}."]
    yield ["Checked against", short_names([audit.source])[0]]
    if audit.duration_s is not None:
        yield ["Length", facts.minutes(audit.duration_s)]
    if has_timecode(audit, clock):
        yield ["Timecode", f"From {clock.label(0)}, at {clock.rate} fps"]
    for name, (title, unit) in _LEVELS.items():
        if name in audit.measurements:
            yield [title, f"{audit.measurements[name]:.1f} {unit}"]
