"""The table of the formats that `dubjudge export` writes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from dubjudge.cli.export_votes import write_votes
from dubjudge.cli.output import json_bytes, warn
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.exports import markers, pickups, tables
from dubjudge.formats.timecode import Clock
from dubjudge.store.run import Run


class Request(NamedTuple):
    """All that a format may draw on."""

    run: Run  # open
    audits: Sequence[Audit]  # every dub's, or the one that --dub names
    clock: Clock
    with_minor: bool
    out: Path | None  # None for standard output

    def setting_text(self, name: str) -> str:
        value = self.run.setting(name)
        return "" if value is None else str(value)


class Format(NamedTuple):
    write: Callable[[Request], bytes]
    suffixes: tuple[str, ...] = ()  # those that mean this format when --format is left out
    aliases: tuple[str, ...] = ()
    binary_header: bytes = b""  # how its files start, if they are not text


def _jsonl(request: Request) -> bytes:
    return b"".join(json_bytes(audit.model_dump_json()) for audit in request.audits)


def _csv(request: Request) -> bytes:
    language, channel = map(request.setting_text, ("target_language", "channel"))
    return tables.findings_csv(request.audits, request.clock, language=language, channel=channel)


def _xlsx(request: Request) -> bytes:
    from dubjudge.exports.workbook import qc_workbook

    language, channel = map(request.setting_text, ("target_language", "channel"))
    return qc_workbook(
        request.audits,
        request.clock,
        with_minor=request.with_minor,
        language=language,
        channel=channel,
    )


def _pickups(request: Request) -> bytes:
    is_csv = request.out and request.out.suffix.lower() == ".csv"
    write = pickups.pickups_csv if is_csv else pickups.pickups_text
    return write(request.audits, request.clock, with_minor=request.with_minor)


def _html(request: Request) -> bytes:
    from dubjudge.review.standalone import standalone_page

    return standalone_page(
        request.run, request.audits, request.clock, with_minor=request.with_minor, warn=warn
    )


def _votes(request: Request) -> bytes:
    if request.out is None:
        raise InputError("The votes format puts audio beside its file; give --out FILE.")
    return write_votes(request.run, request.out)


def _for_editor(write: Callable[[markers.MarkerList], bytes]) -> Callable[[Request], bytes]:
    def write_one_dub(request: Request) -> bytes:
        listed, *others = (
            markers.marker_list(audit, request.clock, with_minor=request.with_minor)
            for audit in request.audits
        )
        if others:
            raise InputError(
                f"A marker file holds one dub; give --dub: {list_dubs(request.audits)}."
            )
        data = write(listed)
        if not listed.markers:
            warn("There is no finding to mark.")
        return data

    return write_one_dub


FORMATS = {
    "jsonl": Format(_jsonl, (".jsonl", ".ndjson", ".json"), ("json", "ndjson")),
    "csv": Format(_csv, (".csv",)),
    "xlsx": Format(_xlsx, (".xlsx",), ("excel",), binary_header=b"PK"),
    "html": Format(_html, (".html", ".htm")),
    "pickups": Format(_pickups, aliases=("pickup", "retakes")),
    "audacity": Format(_for_editor(markers.audacity)),
    "reaper": Format(_for_editor(markers.reaper)),
    "resolve": Format(_for_editor(markers.resolve), (".edl",), ("davinci", "edl")),
    "avid": Format(_for_editor(markers.avid)),
    "audition": Format(_for_editor(markers.audition)),
    "votes": Format(_votes, aliases=("labels",)),
}


def list_dubs(audits: Sequence[Audit]) -> str:
    return " or ".join(f"{n} ({printable(audit.dub)})" for n, audit in enumerate(audits, 1))
