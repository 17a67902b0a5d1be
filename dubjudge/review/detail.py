"""All that the page shows of one row."""

from collections.abc import Iterable, Sequence

from dubjudge.core.audit import AuditLine
from dubjudge.core.excerpts import Playback
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.review.blind import tallies
from dubjudge.review.listing import Json, Listing
from dubjudge.review.sound import describe_excerpt
from dubjudge.store.run import Run


def describe_row(run: Run, listing: Listing, key: str) -> Json | None:
    if (row := listing.row(key)) is None:
        return None
    if found := listing.programme_finding(key):
        dub, finding = found
        playbacks = [run.playback(dub, finding.id)]
        sides, pairs = [_side(run, listing, dub, [finding], playbacks[0])], []
    else:
        lines = {dub: line for dub, line in enumerate(listing.lines_of(row["id"])) if line}
        playbacks = [run.playback(dub, row["id"]) for dub in lines]
        sides = [
            _side(run, listing, dub, line.findings, playback) | _of_line(listing, dub, line)
            for (dub, line), playback in zip(lines.items(), playbacks, strict=True)
        ]
        pairs = _pairs(run, row["id"])
    heard: Sequence[Playback] = [playback for playback in playbacks if playback]
    return {
        "row": row,
        "reference": describe_excerpt(run, next((h.reference for h in heard if h.reference), None)),
        "anchor": next((h.anchor.model_dump() for h in heard if h.anchor), None),
        "sides": sides,
        "pairs": pairs,
    }


def _side(
    run: Run, listing: Listing, dub: int, findings: Iterable[Finding], playback: Playback | None
) -> Json:
    judged = playback.model_dump(include={"observations", "scores"}) if playback else {}
    return judged | {
        "dub": dub,
        "excerpt": describe_excerpt(run, playback.dub if playback else None),
        "findings": [_finding(listing, dub, finding) for finding in findings],
    }


def _of_line(listing: Listing, dub: int, line: AuditLine) -> Json:
    audit = listing.snapshot.audits[dub]
    fixed = audit.changes.fixed if audit.changes else ()
    return line.model_dump(include={"text", "transcript", "notes", "start_s", "end_s"}) | {
        "is_preferred": line.preferred == audit.dub,
        "fixed": [f.model_dump() for f in fixed if f.id.rsplit(":", 2)[0] == line.id],
    }


def _finding(listing: Listing, dub: int, finding: Finding) -> Json:
    audit = listing.snapshot.audits[dub]
    is_placed = not kind_of(finding.kind).is_whole_track
    return finding.model_dump() | {
        "dub": dub,
        "time": listing.time_label(audit)(finding.start_s) if is_placed else "",
        "ruling": listing.ruling(dub, finding),
        "is_new": finding.id in listing.new_ids[dub],
        "decisions": [d.model_dump() for d in audit.decisions if d.finding_id == finding.id],
    }


def _pairs(run: Run, line_id: str) -> list[Json]:
    """Each verdict, with what listeners made of the same pair."""
    votes = tallies(run, line_id)
    return [
        verdict.model_dump(include={"dimensions", "overall"})
        | {"a": a, "b": b}
        | {"votes": {t.dimension: t.summary for t in votes if (t.a, t.b) == (a, b)}}
        for _, a, b, verdict in run.comparisons(line_id)
    ]
