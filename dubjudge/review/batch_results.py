"""A batch's results in the shape of an audit's: dubs A and B, with a line per row."""

from collections.abc import Sequence
from typing import Any

from dubjudge.core.audit import Audit, AuditLine
from dubjudge.core.excerpts import Playback
from dubjudge.core.spans import Span
from dubjudge.core.verdict import Assessment, Observations, RowError, Verdict
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.table import column_key
from dubjudge.programme.finding import new_finding, settled
from dubjudge.programme.results import STATUS_ORDER
from dubjudge.review.batch_audio import StoredAudio, roles_of
from dubjudge.review.batch_rows import JudgedRow
from dubjudge.store.run import LINE_SETTINGS, Comparison, DubResult

_DUBS = ("A", "B")


def as_results(
    rows: Sequence[JudgedRow], audio: StoredAudio, source: str
) -> tuple[list[DubResult], list[Comparison], dict[str, Any]]:
    """The dubs, the verdicts and the run's settings. A row with one dub is a line of A alone."""
    signatures = dict.fromkeys(r.signature for _, r in rows if not isinstance(r, RowError))
    results = []
    for dub, name in enumerate(_DUBS):
        own = [each for each in rows if dub == 0 or getattr(each[0], "b", None)]
        if heard := [_line(dub, each, audio) for each in own]:
            audit = Audit(
                dub=name,
                source=source,
                status=max((line.status for line, _ in heard), key=STATUS_ORDER.index),
                findings=(),
                lines=tuple(line for line, _ in heard),
                duration_s=None,
                signature="; ".join(signatures),
            )
            results.append(DubResult(audit, {line.id: hearing for line, hearing in heard}))
    comparisons = [Comparison(str(r.id), 0, 1, r) for _, r in rows if isinstance(r, Verdict)]

    usable = [row for row, _ in rows if isinstance(row, ManifestRow)]
    settings: dict[str, Any] = {LINE_SETTINGS: {row.id: _line_settings(row) for row in usable}}
    for name in ("source_language", "target_language"):
        languages = {getattr(row, name) for row in usable}
        settings[name] = languages.pop() if len(languages) == 1 else None
    return results, comparisons, settings


def _line(dub: int, judged: JudgedRow, audio: StoredAudio) -> tuple[AuditLine, Playback]:
    row, result = judged
    name, reference, take = str(row.id), None, None
    fields: dict[str, Any] = {"character": None}
    if isinstance(row, ManifestRow):
        source, *dubs = roles_of(row)
        reference, take = (audio.excerpts.get(role) for role in (source, dubs[dub]))
        causes = (audio.unusable.get(role.path) for role in (source, dubs[dub]))
        fields = {
            "character": _column(row, "character"),
            "text": dubs[dub].text,
            "source_text": source.text,
            "notes": tuple(f"It cannot be played: {cause}" for cause in causes if cause),
        }
    fields |= {"id": name, "start_s": 0.0, "end_s": reference.duration_s if reference else 0.0}

    if isinstance(result, RowError):
        span = Span(0.0, take.duration_s if take else 0.0)
        finding = new_finding("unassessed", span, "major", 1.0, f"Not judged: {result.error}", {})
        line = AuditLine(**fields, status="review", findings=settled([finding], name))
        return line, Playback(reference=reference, dub=take)

    if isinstance(result, Assessment):
        candidate, observations, preferred = result, result.observations, None
    else:
        side, winner = _DUBS[dub].lower(), result.overall.winner
        candidate = getattr(result.candidates, side)
        observations = Observations(**{n: getattr(v, side) for n, v in result.dimensions.items()})
        preferred = winner if winner in _DUBS else None
    line = AuditLine(
        **fields,
        status=candidate.status,
        findings=candidate.findings,
        transcript=candidate.transcript,
        preferred=preferred,
    )
    return line, Playback(
        reference=reference,
        dub=take,
        anchor=result.anchor,
        observations=observations,
        scores=candidate.scores,
    )


def _line_settings(row: ManifestRow) -> dict[str, object]:
    return {
        "source_language": row.source_language,
        "target_language": row.target_language,
        "synced": bool(row.synced),
        "group": _column(row, "group") or _column(row, "group_id"),
    }


def _column(row: ManifestRow, name: str) -> str | None:
    values = (value for key, value in row.extra.items() if column_key(key) == column_key(name))
    return next((str(v).strip() or None for v in values if isinstance(v, str | int)), None)
