"""What a batch judged. Its results name no audio, and two manifests may share their ids."""

import hashlib
import os
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from dubjudge.core.errors import InputError
from dubjudge.core.files import (
    names_stdout,
    open_input,
    open_to_append,
    printable,
    replace_file,
    set_aside_path,
)
from dubjudge.core.verdict import Assessment, Candidate, RowError, Verdict
from dubjudge.formats.manifest import Manifest, ManifestRow
from dubjudge.judges.base import Judge, Line, SigningJudge, Take
from dubjudge.judges.profiles import Profile
from dubjudge.runner.jobs import RowResult

# Beside the results. Each line has the digest of a result, that of each of its files, and one of
# its row's other columns, the profile and the code.
RECORD_SUFFIX = ".judged"
_HEADER = b"# dubjudge: digests of the audio behind each result\n"
_UNREADABLE = "-"

# For results with no record:
_ROWS_SAMPLED = 30
_MIN_LETTERS = 12
# Of a script and a transcript. Two sentences of one language share about this much by chance.
_MIN_LIKENESS = 0.5
_MAX_OVERHANG_S = 0.5
_CJK = ("\u3000", "\u9fff")

_Judged = tuple[ManifestRow, Verdict | Assessment]


class BatchRecord:
    """Notes what each result in `out` came from, so that the next batch judges only the rest.

    With no `out`, or one that is not a plain file, it notes nothing and finds nothing.
    """

    def __init__(self, out: Path | None, profile: Profile) -> None:
        self._profile = profile
        self._digest = lru_cache(256)(_file_digest)  # neighbouring rows often share a reference
        self._signatures: dict[tuple[int, bool], str] = {}
        self._inputs: dict[str | None, list[str]] = {}
        self._path: Path | None = None
        # By the row's id: what went in, and the line that came out, compressed.
        self._finished: dict[str | None, list[tuple[list[str], bytes]]] = defaultdict(list)
        if out is None or names_stdout(out) or (os.path.exists(out) and not out.is_file()):  # noqa: PTH110
            return
        if not _is_foreign(path := _record_path(out)):
            self._path = path
            if recorded := _read_record(path):
                for line, result in chain(_results_in(set_aside_path(out)), _results_in(out)):
                    if inputs := recorded.get(_result_digest(result)):
                        self._finished[result.id].append((inputs, zlib.compress(line, 1)))

    def begin(self, row: ManifestRow) -> None:
        """Call it before the row's audio is read, since a take may be replaced meanwhile."""
        if self._path and row.id not in self._inputs:
            from dubjudge.evidence.cache import MEASURING_PACKAGES, code_digest

            # The audio counts by its content, wherever it lies.
            settings = replace(row, reference=Path(), a=Path(), b=None, extra={})
            named = repr((code_digest((*MEASURING_PACKAGES, "judges")), self._profile, settings))
            key = hashlib.blake2b(named.encode(), digest_size=12).hexdigest()
            self._inputs[row.id] = [*map(self._digest, _files(row)), key]

    def finished(self, row: ManifestRow, judge: Judge) -> Verdict | Assessment | None:
        """An earlier result, if it is this judge's and nothing behind it has changed."""
        if row.id not in self._finished or not isinstance(judge, SigningJudge):
            return None
        self.begin(row)
        for inputs, line in self._finished[row.id]:
            if inputs == self._inputs[row.id] and _UNREADABLE not in inputs:
                result = _result_reader().validate_json(zlib.decompress(line))
                if result.signature == self._signature(judge, bool(row.synced)):
                    return result
        return None

    def _signature(self, judge: SigningJudge, synced: bool) -> str:
        import numpy as np

        from dubjudge.audio.clip import Clip

        if (key := (id(judge), synced)) not in self._signatures:
            silence = Take(Clip(np.zeros(0, np.float32), 16_000))
            self._signatures[key] = judge.signature(Line(silence, self._profile, synced=synced))
        return self._signatures[key]

    def noting(self, results: Generator[RowResult, None, None]) -> Generator[RowResult, None, None]:
        """Pass the results on. The earlier batch's notes stay until this one has finished."""
        lines, record = [_HEADER], None
        with closing(results), ExitStack() as stack:
            for result in results:
                if self._path and not isinstance(result, RowError):
                    words = (_result_digest(result), *self._inputs.pop(result.id))
                    lines.append(f"{' '.join(words)}\n".encode())
                    with suppress(OSError):  # the results are worth having without it
                        if record is None:
                            record = open_to_append(self._path)
                            stack.callback(_close_quietly, record)
                        record.write(lines[-1] if record.tell() else _HEADER + lines[-1])
                        record.flush()
                yield result
        if self._path and record:
            with suppress(InputError):
                replace_file(self._path, b"".join(lines))


class JudgedAudio:
    """Tells whether a manifest's rows are the ones behind a file of results."""

    def __init__(self, path: Path, results: Mapping[str | None, RowResult]) -> None:
        recorded = _read_record(_record_path(path))
        self._results = {n: r for n, r in results.items() if not isinstance(r, RowError)}
        # By the result's digest, so that the record of an earlier batch says nothing on this one.
        self._heard = {
            name: digests
            for name, result in self._results.items()
            if recorded and (digests := recorded.get(_result_digest(result)))
        }
        self._digest = cache(_file_digest)

    def replaced(self, rows: Manifest) -> list[str]:
        """The ids of the rows that are known to have other audio now. A lost file is not other."""
        return [
            row.id
            for row, _ in self._judged(rows)
            if row.id in self._heard
            and any(
                self._digest(file) not in (heard, _UNREADABLE)
                for file, heard in zip(_files(row), self._heard[row.id], strict=False)
            )
        ]

    def mismatch(self, rows: Manifest) -> str | None:
        """Why it is another batch's manifest, if it is. A few retakes do not make it one."""
        replaced = self.replaced(rows)
        if 2 * len(replaced) > len(self._heard):
            return (
                f"{len(replaced)} of {len(self._heard)} rows, such as '{printable(replaced[0])}', "
                "name other audio than was judged"
            )
        unrecorded = [each for each in self._judged(rows) if each[0].id not in self._heard]
        return _other_words(unrecorded) or _other_lengths(unrecorded)

    def _judged(self, rows: Manifest) -> Iterator[_Judged]:
        for row in rows:
            if isinstance(row, ManifestRow) and (result := self._results.get(row.id)):
                yield row, result


def _other_words(judged: Iterable[_Judged]) -> str | None:
    """A take that was found to say its script must sound like this manifest's."""

    def scripts() -> Iterator[tuple[str, str, str]]:
        for row, result in judged:
            texts = row.target_text if isinstance(row.target_text, tuple) else [row.target_text] * 2
            for take, text in zip(_takes(result), texts, strict=False):
                script, heard = _letters(text or ""), _letters(take.transcript)
                is_right = not any(f.dimension in ("content", None) for f in take.findings)
                if is_right and min(len(script), len(heard)) >= _MIN_LETTERS:
                    yield row.id, script, heard

    sample = list(islice(scripts(), _ROWS_SAMPLED))
    unlike = [
        name
        for name, script, heard in sample
        if SequenceMatcher(None, script, heard, autojunk=False).ratio() < _MIN_LIKENESS
    ]
    if 2 * len(unlike) <= len(sample):
        return None
    return f"the words that were heard are not its scripts, as in row '{printable(unlike[0])}'"


def _other_lengths(judged: Iterable[_Judged]) -> str | None:
    """A finding lies within its take, or else within the reference that the take falls short of."""
    from dubjudge.audio.decode import load_clip

    ends_s = (
        (row, file, max(finding.end_s for finding in take.findings))
        for row, result in judged
        for take, file in zip(_takes(result), _files(row)[1:], strict=False)
        if take.findings
    )
    sample, beyond = list(islice(ends_s, _ROWS_SAMPLED)), []
    for row, file, end_s in sample:
        with suppress(InputError):
            lengths_s = (load_clip(each).duration_s for each in (file, row.reference))
            if all(end_s > length_s + _MAX_OVERHANG_S for length_s in lengths_s):
                beyond.append(row.id)
    # On other lines, only the findings that happen to lie late overhang. One may be a retake.
    if len(set(beyond)) < 2 or 5 * len(beyond) <= len(sample):
        return None
    return f"findings lie past the end of its audio, as in row '{printable(beyond[0])}'"


def _takes(result: Verdict | Assessment) -> list[Candidate]:
    return [result.candidates.a, result.candidates.b] if isinstance(result, Verdict) else [result]


def _files(row: ManifestRow) -> list[Path]:
    return [file for file in (row.reference, row.a, row.b) if file]


def _letters(text: str) -> str:
    """Without Chinese and Japanese, where a right transcript may be written quite differently."""
    return "".join(c for c in text.casefold() if c.isalpha() and not _CJK[0] <= c <= _CJK[1])


def _record_path(results: Path) -> Path:
    return results.with_name(results.name + RECORD_SUFFIX)


def _is_foreign(path: Path) -> bool:
    """Whether somebody's own file has the record's name."""
    with suppress(InputError), open_input(path) as file:
        return file.read(len(_HEADER)) != _HEADER
    # A batch that was killed may have left it empty.
    return os.path.lexists(path) and not (path.is_file() and path.stat().st_size == 0)


def _read_record(path: Path) -> dict[str, list[str]]:
    with suppress(InputError), open_input(path) as file:
        if file.read(len(_HEADER)) == _HEADER:
            # A batch that was killed may have left half a line.
            lines = (line.decode(errors="replace").split() for line in file if line.endswith(b"\n"))
            return {words[0]: words[1:] for words in lines if words}
    return {}


@cache
def _result_reader() -> TypeAdapter[Verdict | Assessment]:
    return TypeAdapter(Verdict | Assessment)


def _results_in(path: Path) -> Iterator[tuple[bytes, Verdict | Assessment]]:
    """Without rows in error, and lines that are damaged."""
    with suppress(InputError), open_input(path) as file:
        for line in file:
            with suppress(ValidationError):
                yield line, _result_reader().validate_json(line)


def _close_quietly(file: BinaryIO) -> None:
    with suppress(OSError):  # on a full disk, it tries its last write again
        file.close()


def _result_digest(result: Verdict | Assessment) -> str:
    # Without defaults, so that a field which a later release adds does not change it.
    text = result.model_dump_json(exclude_defaults=True)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _file_digest(path: Path) -> str:
    digest = hashlib.blake2b(digest_size=12)
    try:
        with open_input(path) as file:
            while block := file.read(2**20):
                digest.update(block)
    except InputError:
        return _UNREADABLE
    return digest.hexdigest()
