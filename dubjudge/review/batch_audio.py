"""Put a manifest's audio into a run, with what is known of it without running a model."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import InputError
from dubjudge.core.excerpts import Excerpt, PlacedWord
from dubjudge.core.languages import resolve_language
from dubjudge.core.verdict import RowError
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.sound import INAUDIBLE_DBFS, loud_level_dbfs
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.acoustic.measurer import gather_facts
from dubjudge.judges.acoustic.part import Part
from dubjudge.store.clips import PackedClip, pack
from dubjudge.store.run import Run

Value = TypeVar("Value")

_FILES_PER_WRITE = 100
_FILES_PER_NOTICE = 2000
_MAX_THREADS = 8


class Role(NamedTuple):
    """A file as one row uses it. Its words depend on all of this."""

    path: Path
    language: str | None
    text: str | None
    is_reference: bool


@dataclass
class StoredAudio:
    excerpts: dict[Role, Excerpt] = field(default_factory=dict)
    unusable: dict[Path, str] = field(default_factory=dict)  # with the cause
    keys: set[str] = field(default_factory=set)  # of the run's work


def roles_of(row: ManifestRow) -> list[Role]:
    """The reference, then each dub."""
    script = row.target_text
    scripts = script if isinstance(script, tuple) else (script, script)
    dubs = zip((row.a, row.b), scripts, strict=True)
    return [
        Role(row.reference, row.source_language, row.source_text, True),
        *(Role(path, row.target_language, text, False) for path, text in dubs if path),
    ]


def stamp(path: Path) -> list[int] | None:
    """Changes when the file does."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return None


def store_audio(
    rows: Iterable[ManifestRow | RowError], run: Run, announce: Callable[[str], None]
) -> StoredAudio:
    """A file that has not changed since an earlier import, finished or not, is not read again."""
    roles = (role for row in rows if isinstance(row, ManifestRow) for role in roles_of(row))
    keys = {role: _key(role) for role in roles}
    audio, waiting = StoredAudio(keys=set(keys.values())), []
    for role, key in keys.items():
        if saved := run.work(key):
            audio.excerpts[role] = Excerpt.model_validate_json(saved)
        else:
            waiting.append(role)

    cache = _AlreadyMeasured()
    with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        for start in range(0, len(waiting), _FILES_PER_WRITE):
            if start and start % _FILES_PER_NOTICE == 0:
                announce(f"Read {start:,} of {len(waiting):,} audio files.")
            some, pieces = waiting[start : start + _FILES_PER_WRITE], []
            for role, read in zip(some, pool.map(_read, some), strict=True):
                if isinstance(read, str):
                    audio.unusable[role.path] = read
                    continue
                clip, packed, excerpt = read
                excerpt = excerpt.model_copy(update={"words": _words(clip, role, cache)})
                audio.excerpts[role] = excerpt
                pieces.append((keys[role], excerpt.model_dump_json(), {clip.digest: packed}))
            run.save_packed(pieces)
    return audio


def _key(role: Role) -> str:
    described = json.dumps([str(role.path.absolute()), stamp(role.path), *role[1:]])
    return hashlib.blake2b(described.encode(), digest_size=16).hexdigest()


def _read(role: Role) -> tuple[Clip, PackedClip, Excerpt] | str:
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


def _words(clip: Clip, role: Role, cache: EvidenceCache) -> tuple[PlacedWord, ...]:
    evidence = ClipEvidence(clip, cache)
    with suppress(_NotMeasuredError, InputError):
        if evidence.has_speech:
            language = resolve_language(role.language) if role.language else None
            part = Part(evidence, language, role.text, is_reference=role.is_reference)
            return gather_facts(part).words
    return ()


class _NotMeasuredError(Exception):
    pass


class _AlreadyMeasured(EvidenceCache):
    """What the batch left in this machine's cache. Measuring anew takes seconds a clip."""

    def through(self, key: tuple[object, ...], kind: Any, measure: Callable[[], Value]) -> Value:
        def refuse() -> NoReturn:
            raise _NotMeasuredError

        return super().through(key, kind, refuse)
