"""A run: an audit's work in progress, its published results, and what reviewers made of them."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Audit, AuditLine, Decision
from dubjudge.core.excerpts import Hearing
from dubjudge.core.files import printable
from dubjudge.core.findings import Finding, Severity
from dubjudge.store import reviewing
from dubjudge.store.clips import PackedClip, pack, unpack
from dubjudge.store.database import DAMAGED, Database, explained, refusal, to_json
from dubjudge.store.folder import claim, open_finished
from dubjudge.store.publishing import drop_unused, noting_strangers, read_delivery, replace_results
from dubjudge.store.results import (
    Comparison,
    DubResult,
    as_tables,
    read_audits,
    read_comparisons,
    read_hearing,
)
from dubjudge.store.reviewed import reviewed
from dubjudge.store.reviews import read_reviews
from dubjudge.store.votes import Choice, Pair, Sampling, Vote, read_answers, read_pairs, read_votes

__all__ = ["Comparison", "DubResult", "Run", "Vote"]

_SET_SETTING = "INSERT OR REPLACE INTO settings VALUES (?, ?)"


class Run:
    """Get one from `open` or `begin`. Threads may share it. A dub is named by its position."""

    def __init__(self, folder: Path, opener: Callable[[Path, ExitStack], Database]) -> None:
        self.folder = folder
        self._is_audit = opener is claim
        with ExitStack() as cleanup:
            self._database = opener(folder, cleanup)
            self._cleanup = cleanup.pop_all()

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """A run that has results, to read and to review."""
        return cls(Path(folder), open_finished)

    @classmethod
    def begin(cls, folder: str | os.PathLike[str]) -> Self:
        """A new or existing run, which no other audit can have until this one is closed."""
        return cls(Path(folder), claim)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # An audit's side

    def has_work(self, key: str) -> bool:
        return self._value("SELECT 1 FROM work WHERE key = ?", key) is not None

    def work(self, key: str) -> str | None:
        return self._value("SELECT json FROM work WHERE key = ?", key)

    def save_work(self, key: str, json_text: str, clips: Iterable[Clip] = ()) -> None:
        """Keep a piece of work and its clips, all or nothing."""
        by_digest = {clip.digest: clip for clip in clips}
        packed = {d: None if self.has_clip(d) else pack(clip) for d, clip in by_digest.items()}
        self.save_packed([(key, json_text, packed)])

    def save_packed(
        self, pieces: Iterable[tuple[str, str, Mapping[str, PackedClip | None]]]
    ) -> None:
        """Several pieces of work in one write. A clip that the run has already may be None."""
        self._require_audit()
        with self._database.transaction(write=True) as sql:
            for key, json_text, clips in pieces:
                new = [(digest, *packed) for digest, packed in clips.items() if packed]
                sql.executemany("INSERT OR IGNORE INTO clips VALUES (?, ?, ?, ?, ?)", new)
                sql.execute("INSERT OR REPLACE INTO work VALUES (?, ?)", (key, json_text))
                sql.execute("DELETE FROM work_clips WHERE key = ?", (key,))
                sql.executemany("INSERT INTO work_clips VALUES (?, ?)", ((key, d) for d in clips))

    def has_clip(self, digest: str) -> bool:
        return self._value("SELECT 1 FROM clips WHERE digest = ?", digest) is not None

    def setting(self, name: str) -> Any:
        """A JSON value, or None if it was never set."""
        with self._database.transaction() as sql:
            row = sql.execute("SELECT json FROM settings WHERE name = ?", (name,)).fetchone()
            return json.loads(row[0]) if row else None

    def publish(
        self,
        results: Sequence[DubResult],
        comparisons: Iterable[Comparison],
        *,
        keep_work: Collection[str],
        settings: Mapping[str, object],
        previous: "Run | None" = None,
    ) -> None:
        """Replace the results in one step, keeping reviewers' work and settings not named."""
        self._require_audit()
        earlier = None
        with explained(self.folder):
            if previous and not previous.folder.samefile(self.folder):
                with previous._database.transaction() as sql:
                    earlier = read_delivery(sql)
        tables = as_tables(noting_strangers(results, earlier) if earlier else results, comparisons)
        with self._database.transaction(write=True) as sql:
            replace_results(sql, results, tables, earlier)
            drop_unused(sql, keep_work)
            sql.executemany(_SET_SETTING, ((name, to_json(v)) for name, v in settings.items()))

    # Reading

    @property
    def is_current(self) -> bool:
        """False if an audit began after the results were published, and has not finished."""
        return bool(self._value("SELECT is_current FROM state"))

    @property
    def edition(self) -> str:
        """Changes whenever other results are published, and never with a review."""
        return str(self._value("SELECT results FROM state"))

    def audits(self) -> list[Audit]:
        """One per dub, with reviewers' work applied."""
        with self._database.transaction() as sql:
            reviews = read_reviews(sql, "dub IS NOT NULL AND other_dub IS NULL")
            return [reviewed(audit, dub, reviews) for dub, audit in enumerate(read_audits(sql))]

    def line(self, dub: int, line_id: str) -> AuditLine:
        """One line, with reviewers' work applied."""
        with self._database.transaction() as sql:
            head = reviewing.require_dub(self._database, sql, dub)
            line = reviewing.require_line(self._database, sql, dub, line_id)
            reviews = read_reviews(sql, "dub = ? AND line_id = ?", dub, line_id)
            return reviewed(head.model_copy(update={"lines": (line,)}), dub, reviews).lines[0]

    def hearing(self, dub: int, id: str) -> Hearing | None:
        """By the id of a line, or of a finding that belongs to no line."""
        with self._database.transaction() as sql:
            return read_hearing(sql, dub, id)

    def comparisons(self, line_id: str | None = None) -> list[Comparison]:
        with self._database.transaction() as sql:
            return read_comparisons(sql, line_id)

    def clip(self, digest: str) -> Clip:
        """At its original level, rounded to 16 bits, so its own digest may differ."""
        if (clip := unpack(self._packed(digest))) is None:
            raise refusal(self.folder, DAMAGED)
        return clip

    def clip_flac(self, digest: str) -> bytes:
        """The clip times `clip_gain`, which puts its peak within 6 dB of full scale."""
        return self._packed(digest).flac

    def clip_gain(self, digest: str) -> float:
        return self._packed(digest).gain

    def votes(self, line_id: str | None = None) -> list[Vote]:
        """Each listener's latest vote on each pair whose clips are unchanged, with `a < b`."""
        with self._database.transaction() as sql:
            return read_votes(sql, line_id)

    def pairs(self) -> list[Pair]:
        """What listeners can vote on, in no order. Far quicker than `comparisons`."""
        with self._database.transaction() as sql:
            return read_pairs(sql)

    def answers(self, listener: str) -> dict[tuple[str, int, int], bool]:
        """By line, `a` and `b`: True for a pair that she voted on, False for one she skipped."""
        with self._database.transaction() as sql:
            return read_answers(sql, listener)

    # Reviewers' writes, each on disk before it returns

    def decide(self, dub: int, decision: Decision) -> None:
        reviewing.decide(self._database, dub, decision)

    def add_finding(
        self,
        dub: int,
        line_id: str,
        *,
        kind: str,
        start_s: float,
        end_s: float,
        severity: Severity,
        message: str,
        reviewer: str | None,
    ) -> Finding:
        """Times are in seconds into the dub's track. A comment on the finding names its author."""
        fields = {"start_s": start_s, "end_s": end_s, "severity": severity, "message": message}
        return reviewing.add_finding(self._database, dub, line_id, kind, reviewer, fields)

    def vote(
        self,
        line_id: str,
        a: int,
        b: int,
        listener: str,
        winners: Mapping[str, Choice],
        *,
        sampled: Sampling,
    ) -> None:
        """`winners` is keyed by dimension or `overall`. The dubs may be in either order."""
        reviewing.vote(self._database, line_id, a, b, listener, winners, sampled)

    def skip(self, line_id: str, a: int, b: int, listener: str) -> None:
        reviewing.skip(self._database, line_id, a, b, listener)

    def _value(self, query: str, *values: object) -> Any:
        with self._database.transaction() as sql:
            row = sql.execute(query, values).fetchone()
        return row[0] if row else None

    def _packed(self, digest: str) -> PackedClip:
        with self._database.transaction() as sql:
            query = "SELECT rate_hz, length, gain, flac FROM clips WHERE digest = ?"
            if row := sql.execute(query, (digest,)).fetchone():
                return PackedClip(*row)
        raise refusal(self.folder, f'the run has no clip "{printable(digest)}"')

    def _require_audit(self) -> None:
        if not self._is_audit:
            raise RuntimeError("only a run from Run.begin holds the lock that this needs")
