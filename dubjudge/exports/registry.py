"""Every export format. A new one is a function from a request to bytes, and a row of `FORMATS`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.files import json_bytes, printable, replace_file
from dubjudge.exports import markers, midi, pickups, tables
from dubjudge.formats.timecode import Clock
from dubjudge.report.causes import confirmed_part
from dubjudge.report.quotes import short_names
from dubjudge.store.answers import edition_name
from dubjudge.store.run import LINE_SETTINGS, Run

if TYPE_CHECKING:
    from dubjudge.programme.media import Picture


@dataclass(frozen=True)
class ExportRequest:
    """All that a format's writer may draw on."""

    run: Run  # open
    audits: Sequence[Audit]  # every dub's, or the one that was chosen
    clock: Clock
    warn: Callable[[str], None]
    with_minor: bool = False
    out: Path | None = None  # None if the bytes go to a stream
    confirmed_only: bool = False
    position: int | None = None  # of the dub that was chosen, since two may have one name
    picture: "Picture | None" = None  # for stills; the caller says which files may be read
    saved: list[Path] = field(default_factory=list)

    @cached_property
    def listed(self) -> list[Audit]:
        """The audits with the findings that were asked for."""
        return [confirmed_part(audit) if self.confirmed_only else audit for audit in self.audits]

    @cached_property
    def positions(self) -> list[int]:
        """Each audit's place among the run's dubs."""
        names = self.run.dub_names()
        if len(self.audits) == len(names):
            return list(range(len(names)))
        if self.position is not None:
            return [self.position]
        return [names.index(audit.dub) for audit in self.audits]

    @cached_property
    def files(self) -> tables.Files:
        rows, files = self.run.setting(LINE_SETTINGS) or {}, {}
        for audit, dub in zip(self.audits, self.positions, strict=True):
            own = {
                k: path for k, row in rows.items() for path in row.get("files", [])[dub : dub + 1]
            }
            files[audit.dub] = dict(zip(own, short_names(list(own.values())), strict=True))
        return files

    def save(self, path: Path, data: bytes) -> None:
        """Write a file that goes beside `out`. The caller writes `out` itself."""
        replace_file(path, data)
        self.saved.append(path)

    def setting_text(self, name: str) -> str:
        value = self.run.setting(name)
        return "" if value is None else str(value)


class ExportFormat(NamedTuple):
    write: Callable[[ExportRequest], bytes]
    suffixes: tuple[str, ...] = ()  # those that mean this format when none is named
    aliases: tuple[str, ...] = ()
    binary_header: bytes = b""  # how its files start, if they are not text
    needs_every_dub: str = ""  # why one dub cannot be chosen, if it cannot
    has_stills: bool = False
    is_whole_record: bool = False  # no finding may be left out of it


def _jsonl(request: ExportRequest) -> bytes:
    return b"".join(json_bytes(audit.model_dump_json()) for audit in request.audits)


def _csv(request: ExportRequest) -> bytes:
    language, channel = map(request.setting_text, ("target_language", "channel"))
    return tables.csv_bytes(
        tables.findings_table(
            request.listed, request.clock, language=language, channel=channel, files=request.files
        )
    )


def _xlsx(request: ExportRequest) -> bytes:
    from dubjudge.exports.workbook import qc_workbook

    language, channel = map(request.setting_text, ("target_language", "channel"))
    deliveries = request.run.deliveries()
    dubs = zip(request.audits, request.positions, strict=True)
    return qc_workbook(
        request.listed,
        request.clock,
        [edition_name(audit, dub, deliveries[dub]) for audit, dub in dubs],
        files=request.files,
        with_minor=request.with_minor,
        language=language,
        channel=channel,
    )


def _html(request: ExportRequest) -> bytes:
    from dubjudge.exports.standalone import standalone_page

    return standalone_page(
        request.run,
        dict(zip(request.positions, request.listed, strict=True)),
        request.clock,
        with_minor=request.with_minor,
        confirmed_only=request.confirmed_only,
        files=request.files,
        picture=request.picture,
        warn=request.warn,
    )


def _pickups(request: ExportRequest) -> bytes:
    audits, clock, with_minor = request.listed, request.clock, request.with_minor
    if request.out and request.out.suffix.lower() == ".csv":
        table = pickups.pickups_table(audits, clock, with_minor=with_minor, files=request.files)
        return tables.csv_bytes(table)
    return pickups.pickups_text(audits, clock, with_minor=with_minor, files=request.files)


def _markers(write: Callable[[markers.MarkerList], bytes], request: ExportRequest) -> bytes:
    listed, *others = (
        markers.marker_list(audit, request.clock, with_minor=request.with_minor)
        for audit in request.listed
    )
    if others:
        dubs = list_dubs(audit.dub for audit in request.audits)
        raise InputError(f"A marker file holds one dub; give --dub: {dubs}.")
    data = write(listed)
    if not listed.markers:
        request.warn("There is no finding to mark.")
    return data


def _votes(request: ExportRequest) -> bytes:
    from dubjudge.exports.votes import write_votes

    if request.out is None:
        raise InputError("The votes format puts audio beside its file; give --out FILE.")
    return write_votes(request.run, request.out, request.save, request.warn)


FORMATS = {
    "jsonl": ExportFormat(
        _jsonl, (".jsonl", ".ndjson", ".json"), ("json", "ndjson"), is_whole_record=True
    ),
    "csv": ExportFormat(_csv, (".csv",)),
    "xlsx": ExportFormat(_xlsx, (".xlsx",), ("excel",), binary_header=b"PK"),
    "html": ExportFormat(_html, (".html", ".htm"), has_stills=True),
    "pickups": ExportFormat(_pickups, aliases=("pickup", "retakes")),
    "audacity": ExportFormat(partial(_markers, markers.audacity)),
    "reaper": ExportFormat(partial(_markers, markers.reaper)),
    "resolve": ExportFormat(partial(_markers, markers.resolve), (".edl",), ("davinci", "edl")),
    "avid": ExportFormat(partial(_markers, markers.avid)),
    "audition": ExportFormat(partial(_markers, markers.audition)),
    "protools": ExportFormat(
        partial(_markers, midi.protools), (".mid", ".midi"), binary_header=midi.HEADER
    ),
    "votes": ExportFormat(
        _votes,
        aliases=("labels",),
        needs_every_dub="Votes are on pairs of dubs",
        is_whole_record=True,
    ),
}


def format_name(given: str | None, suffix: str) -> str:
    """The key in `FORMATS` for a name or an alias, or without one, for the file's suffix."""
    implied = next((name for name in FORMATS if suffix in FORMATS[name].suffixes), None)
    choices = ", ".join(FORMATS)
    if given is None:
        if implied is None:
            raise InputError(f"Give --format: one of {choices}.")
        return implied
    word = given.strip().lower()
    name = next((name for name in FORMATS if word in (name, *FORMATS[name].aliases)), None)
    if name is None:
        raise InputError(f"Unknown format '{printable(given)}'; choose one of {choices}.")
    if implied and implied != name and FORMATS[implied].binary_header:
        raise InputError(
            f"The {name} format would not open as {suffix}; "
            f"give --format {implied}, or another --out."
        )
    return name


def list_dubs(names: Iterable[str]) -> str:
    """Such as `1 (a.wav) or 2 (b.wav)`, for a message that asks for one of them."""
    return " or ".join(f"{number} ({printable(name)})" for number, name in enumerate(names, 1))
