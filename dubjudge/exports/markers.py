"""Marker files for audio and video editors."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.findings import Severity
from dubjudge.core.spans import Seconds
from dubjudge.exports.entries import FindingEntry, describe_effects, one_line, open_causes
from dubjudge.formats.timecode import Clock, FrameRate, frame_to_label, label_to_frame
from dubjudge.report.facts import kind_words, minutes

_COLOURS: dict[Severity, str] = {"critical": "red", "major": "yellow", "minor": "blue"}


class Marker(NamedTuple):
    start_s: Seconds
    end_s: Seconds
    severity: Severity
    text: str
    description: str = ""  # for the editor that has a second field


class MarkerList(NamedTuple):
    title: str
    markers: Sequence[Marker]  # in order of time, with all text on one line
    clock: Clock


def marker_list(audit: Audit, clock: Clock, *, with_minor: bool = False) -> MarkerList:
    if audit.duration_s is None:
        raise InputError(
            f"{printable(audit.dub)} has a file per line, and so no timeline for markers; "
            "export it as pickups, csv or xlsx."
        )
    markers = (_marker(*entries) for _, entries in open_causes(audit, with_minor=with_minor))
    title = one_line(f"{PurePath(audit.dub).stem} QC")
    return MarkerList(title, sorted(markers, key=lambda marker: marker.start_s), clock)


def audacity(listed: MarkerList) -> bytes:
    return _lines(f"{m.start_s:.6f}\t{m.end_s:.6f}\t{m.text}" for m in listed.markers)


def reaper(listed: MarkerList) -> bytes:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["#", "Name", "Start", "End", "Length"])
    numbers: Counter[str] = Counter()
    for marker in listed.markers:
        start, end, length = _times(marker)
        sort, rest = ("M", ["", ""]) if start == end else ("R", [end, length])
        numbers[sort] += 1
        writer.writerow([f"{sort}{numbers[sort]}", marker.text, start, *rest])
    return stream.getvalue().encode()


def audition(listed: MarkerList) -> bytes:
    rows = ["Name\tStart\tDuration\tTime Format\tType\tDescription"]
    for marker in listed.markers:
        start, _, length = _times(marker)
        rows.append(f"{marker.text}\t{start}\t{length}\tdecimal\tCue\t{marker.description}")
    return _lines(rows)


def resolve(listed: MarkerList) -> bytes:
    rate = _rate(listed.clock)
    rows = [
        f"TITLE: {listed.title.replace('|', '/')}",
        f"FCM: {'DROP' if rate.drop else 'NON-DROP'} FRAME",
    ]
    for number, (marker, frame) in enumerate(_on_frames_of_their_own(listed, rate), 1):
        event = f"{frame_to_label(frame, rate)} {frame_to_label(frame + 1, rate)}"
        colour = _COLOURS[marker.severity].title()
        frames = max(listed.clock.frames(marker.end_s - marker.start_s), 1)
        rows += [
            "",
            f"{number:03}  001      V     C        {event} {event}",
            f" |C:ResolveColor{colour} |M:{marker.text.replace('|', '/')} |D:{frames}",
        ]
    return _lines(rows)


def avid(listed: MarkerList) -> bytes:
    rate = _rate(listed.clock)
    return _lines(
        f"dubjudge\t{frame_to_label(frame, rate)}\tV1\t{_COLOURS[m.severity]}\t{m.text}\t1"
        for m, frame in _on_frames_of_their_own(listed, rate)
    )


def _marker(entry: FindingEntry, *effects: FindingEntry) -> Marker:
    finding, line = entry.finding, entry.line
    # Our own word leads each field, so that none starts with a formula, a quote or a digit.
    text = f"{kind_words(finding).capitalize()} ({finding.severity})"
    if line:
        text += f", {line.id} {line.character or ''}".rstrip()
    text += f": {entry.message}"
    if effects:
        text += f" {describe_effects(effects)}"
    remarks = ["" if entry.is_confirmed else "unconfirmed", *(e.review for e in (entry, *effects))]
    if said := "; ".join(filter(None, (*remarks, entry.answered))):
        text += f" [{said}]"
    description = [
        f"Cue {line.id}." if line else "",
        f"Script: {line.text}" if line and line.text else "",
        f"Fix: {entry.direction}" if entry.direction else "",
    ]
    # A region as long as the episode would lie over all the others.
    end_s = finding.start_s if entry.is_whole_track else finding.end_s
    return Marker(
        finding.start_s, end_s, finding.severity, one_line(text), one_line(" ".join(description))
    )


def _rate(clock: Clock) -> FrameRate:
    clock.label(0)  # asks for whatever is unknown, even when there is nothing to mark
    assert clock.rate is not None
    return clock.rate


def _on_frames_of_their_own(listed: MarkerList, rate: FrameRate) -> Iterator[tuple[Marker, int]]:
    """A video editor keeps one marker per frame, so a second moves to the next free frame."""
    taken: set[int] = set()
    for marker in listed.markers:
        frame = label_to_frame(listed.clock.label(marker.start_s), rate)
        while frame in taken:
            frame = (frame + 1) % rate.frames_per_day
        taken.add(frame)
        yield marker, frame


def _times(marker: Marker) -> tuple[str, str, str]:
    """Start, end and length, rounded so that they add up."""
    start_s, end_s = round(marker.start_s, 3), round(marker.end_s, 3)
    return minutes(start_s, 3), minutes(end_s, 3), minutes(end_s - start_s, 3)


def _lines(rows: Iterable[str]) -> bytes:
    return "".join(f"{row}\n" for row in rows).encode()
