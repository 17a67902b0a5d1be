"""Publish a batch's results as a run: dubs A and B, with a line per row. No model is run."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.core.audit import AuditLine
from dubjudge.core.errors import InputError
from dubjudge.core.excerpts import Excerpt, PlacedWord, Playback
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.spans import Span
from dubjudge.core.verdict import Assessment, Observations, RowError, Verdict, judge_named_in
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.sound import INAUDIBLE_DBFS, loud_level_dbfs
from dubjudge.formats.manifest import ManifestRow
from dubjudge.formats.table import column_key
from dubjudge.judges.acoustic.measurer import gather_facts
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.programme.findings import not_judged, numbered
from dubjudge.programme.lines import Dub
from dubjudge.programme.publish import dub_result, shared_value
from dubjudge.runner.jobs import RowResult
from dubjudge.store.clips import PackedClip, pack
from dubjudge.store.run import LINE_SETTINGS, Comparison, Run

Value = TypeVar("Value")

JudgedRow = tuple[ManifestRow | RowError, RowResult]

# The run's setting that says what was imported, and which files could not be read.
IMPORTED = "batch"
_DUBS = ("A", "B")
_FILES_PER_WRITE = 100
_FILES_PER_NOTICE = 2000
_MAX_THREADS = 8


class _Role(NamedTuple):
    """A file as one row uses it. Its words depend on all of this."""

    path: Path
    language: str | None
    text: str | None
    is_reference: bool


def publish_batch(
    run: Run,
    rows: Sequence[JudgedRow],
    files: tuple[Path, Path],
    origin: Mapping[str, object],
    announce: Callable[[str], None],
) -> None:
    """`files` are the results and the manifest. `origin` is kept, to tell when they change."""
    results_file, manifest = files
    usable = [row for row, _ in rows if isinstance(row, ManifestRow)]
    keys = {role: _key(role) for row in usable for role in _roles_of(row)}
    excerpts, unreadable = _store_audio(keys, run, announce)
    if unreadable and not excerpts:
        cause = next(iter(unreadable.values()))
        raise InputError(f"{printable(manifest)}: none of its audio can be read. {cause}")
    if unreadable:
        announce(f"Audio files that cannot be read: {len(unreadable)}. Their lines say so.")

    signatures = dict.fromkeys(r.signature for _, r in rows if not isinstance(r, RowError))
    results = []
    for dub, name in enumerate(_DUBS):
        # A row with one dub is a line of A alone.
        own = [(row, r) for row, r in rows if dub == 0 or (isinstance(row, ManifestRow) and row.b)]
        if lines := [_line(dub, each, excerpts, unreadable) for each in own]:
            results.append(dub_result(Dub(name), str(manifest), lines, "; ".join(signatures)))
    comparisons = [Comparison(str(r.id), 0, 1, r) for _, r in rows if isinstance(r, Verdict)]
    settings = {
        LINE_SETTINGS: {row.id: _line_settings(row) for row in usable},
        "source_language": shared_value(row.source_language for row in usable),
        "target_language": shared_value(row.target_language for row in usable),
        "inputs": [str(file.resolve()) for file in files],
        IMPORTED: {**origin, "unusable": {str(f.absolute()): stamp(f) for f in unreadable}},
    }
    try:
        run.publish(results, comparisons, keep_work=set(keys.values()), settings=settings)
    except ValueError as error:
        raise InputError(f"{printable(results_file)}: {printable(error)}.") from error


def _line(
    dub: int, judged: JudgedRow, excerpts: Mapping[_Role, Excerpt], unreadable: Mapping[Path, str]
) -> tuple[AuditLine, Playback]:
    row, result = judged
    name, reference, take = str(row.id), None, None
    fields: dict[str, Any] = {"character": None}
    if isinstance(row, ManifestRow):
        source, *dubs = _roles_of(row)
        reference, take = (excerpts.get(role) for role in (source, dubs[dub]))
        causes = (unreadable.get(role.path) for role in (source, dubs[dub]))
        fields = {
            "character": _column(row, "character"),
            "text": dubs[dub].text,
            "source_text": source.text,
            "notes": tuple(f"It cannot be played: {cause}" for cause in causes if cause),
        }
    fields |= {"id": name, "start_s": 0.0, "end_s": reference.duration_s if reference else 0.0}

    if isinstance(result, RowError):
        finding = not_judged(Span(0.0, take.duration_s if take else 0.0), result.error)
        line = AuditLine(**fields, status="review", findings=tuple(numbered([finding], name)))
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
        decided_by=judge_named_in(result.signature),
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
        "files": [str(path) for path in (row.a, row.b) if path],
    }


def _column(row: ManifestRow, name: str) -> str | None:
    values = (value for key, value in row.extra.items() if column_key(key) == column_key(name))
    return next((str(v).strip() or None for v in values if isinstance(v, str | int)), None)


def _roles_of(row: ManifestRow) -> list[_Role]:
    """The reference, then each dub."""
    script = row.target_text
    scripts = script if isinstance(script, tuple) else (script, script)
    dubs = zip((row.a, row.b), scripts, strict=True)
    return [
        _Role(row.reference, row.source_language, row.source_text, True),
        *(_Role(path, row.target_language, text, False) for path, text in dubs if path),
    ]


def stamp(path: Path) -> list[int] | None:
    """Changes when the file does."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return None


def _store_audio(
    keys: Mapping[_Role, str], run: Run, announce: Callable[[str], None]
) -> tuple[dict[_Role, Excerpt], dict[Path, str]]:
    """The stored clips, and why each other file cannot be read.

    A file that has not changed since an earlier import, finished or not, is not read again.
    """
    saved = ((role, run.work(key)) for role, key in keys.items())
    excerpts = {role: Excerpt.model_validate_json(text) for role, text in saved if text}
    waiting, unreadable = [role for role in keys if role not in excerpts], {}
    cache = _AlreadyMeasured()
    with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        for start in range(0, len(waiting), _FILES_PER_WRITE):
            if start and start % _FILES_PER_NOTICE == 0:
                announce(f"Read {start:,} of {len(waiting):,} audio files.")
            some, pieces = waiting[start : start + _FILES_PER_WRITE], []
            for role, read in zip(some, pool.map(_read, some), strict=True):
                if isinstance(read, str):
                    unreadable[role.path] = read
                    continue
                clip, packed, excerpt = read
                excerpt = excerpt.model_copy(update={"words": _words(clip, role, cache)})
                excerpts[role] = excerpt
                pieces.append((keys[role], excerpt.model_dump_json(), {clip.digest: packed}))
            run.save_packed(pieces)
    return excerpts, unreadable


def _key(role: _Role) -> str:
    described = json.dumps([str(role.path.absolute()), stamp(role.path), *role[1:]])
    return hashlib.blake2b(described.encode(), digest_size=16).hexdigest()


def _read(role: _Role) -> tuple[Clip, PackedClip, Excerpt] | str:
    """The clip, or why there is none."""
    try:
        clip = load_clip(role.path)
    except InputError as error:
        return str(error)
    level_dbfs = loud_level_dbfs(clip)
    excerpt = Excerpt(
        digest=clip.digest,
        start_s=0.0,
        duration_s=round(clip.duration_s, 4),
        speech_level_dbfs=level_dbfs if level_dbfs >= INAUDIBLE_DBFS else None,
    )
    return clip, pack(clip), excerpt


def _words(clip: Clip, role: _Role, cache: EvidenceCache) -> tuple[PlacedWord, ...]:
    evidence = ClipEvidence(clip, cache)
    with suppress(_NotMeasuredError, InputError):
        if evidence.has_speech:
            language = resolve_language(role.language) if role.language else None
            utterance = Utterance(evidence, language, role.text, is_reference=role.is_reference)
            return gather_facts(utterance).words
    return ()


class _NotMeasuredError(Exception):
    pass


class _AlreadyMeasured(EvidenceCache):
    """What the batch left in this machine's cache. Measuring anew takes seconds a clip."""

    def through(self, key: tuple[object, ...], kind: Any, measure: Callable[[], Value]) -> Value:
        def refuse() -> NoReturn:
            raise _NotMeasuredError

        return super().through(key, kind, refuse)
