"""A run: an audit's work in progress, its published results, and what reviewers made of them."""

import json
import os
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from pydantic import ValidationError

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Answer, Audit, AuditLine, Decision
from dubjudge.core.excerpts import Playback
from dubjudge.core.files import printable
from dubjudge.core.findings import Finding, Severity
from dubjudge.core.kinds import KINDS
from dubjudge.formats.timecode import Clock
from dubjudge.store.answers import (
    Edition,
    answer_entry,
    latest_entries,
    read_deliveries,
    read_editions,
    with_answers,
)
from dubjudge.store.clips import PackedClip, pack, read_packed, unpack
from dubjudge.store.database import (
    DAMAGED,
    Database,
    claim,
    explained,
    open_finished,
    refusal,
    to_json,
)
from dubjudge.store.redelivery import noting_unmatched_dubs, read_published, replace_results
from dubjudge.store.results import (
    Comparison,
    DubResult,
    as_tables,
    read_audits,
    read_comparisons,
    read_head,
    read_line,
    read_line_with,
    read_playback,
)
from dubjudge.store.reviews import (
    ASKED_WHICH_IS_BETTER,
    DubPair,
    ListenerVote,
    Location,
    ReviewType,
    Sampling,
    VoteChoice,
    append_review,
    clips_heard,
    describe_subject,
    read_answers,
    read_pairs,
    read_reviews,
    read_votes,
    reviewed,
)
from dubjudge.store.rulings import Ruling, read_rulings

__all__ = ["LINE_SETTINGS", "Comparison", "DubResult", "Run"]

# The setting in which a run made from a batch keeps each row's languages, group and files.
LINE_SETTINGS = "lines"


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

    # What an audit saves and publishes

    def has_work(self, key: str) -> bool:
        """Work is a line's saved result, which lets an audit resume without judging it again."""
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
            is_own = previous is not None and previous.folder.samefile(self.folder)
            if previous and not is_own:
                with previous._database.transaction() as sql:
                    earlier = read_published(sql)
        tables = as_tables(
            noting_unmatched_dubs(results, earlier) if earlier else results, comparisons
        )
        with self._database.transaction(write=True) as sql:
            replace_results(sql, results, tables, earlier, is_vouched_for=is_own)
            _drop_unused(sql, keep_work)
            rows = ((name, to_json(value)) for name, value in settings.items())
            sql.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)

    # Reading

    @property
    def is_current(self) -> bool:
        """False if an audit began after the results were published, and has not finished."""
        return bool(self._value("SELECT is_current FROM state"))

    @property
    def revision(self) -> str:
        """Changes whenever other results are published, and never with a review."""
        return str(self._value("SELECT results FROM state"))

    def clock(self) -> Clock:
        """The tracks' timecode, as far as the audit knew it."""
        return Clock.from_json(self.setting("clock") or {})

    def dub_names(self) -> list[str]:
        """Each dub's file or folder, as it was given. Far quicker than `audits`."""
        with self._database.transaction() as sql:
            rows = sql.execute("SELECT json FROM dubs ORDER BY dub").fetchall()
            return [json.loads(head)["dub"] for (head,) in rows]

    def audits(self) -> list[Audit]:
        """One per dub, with reviewers' work and the studio's answers applied."""
        with self._database.transaction() as sql:
            reviews = read_reviews(sql, "dub IS NOT NULL AND other_dub IS NULL")
            audits = (reviewed(audit, dub, reviews) for dub, audit in enumerate(read_audits(sql)))
            return with_answers(sql, audits)

    def deliveries(self) -> list[str]:
        """For each dub, a digest that changes when the dub is delivered again."""
        with self._database.transaction() as sql:
            return read_deliveries(sql)

    def editions(self) -> dict[str, Edition]:
        """The findings that a sheet exported from this run, or from an earlier one, can name."""
        with self._database.transaction() as sql:
            return read_editions(sql)

    def rulings(self) -> list[Ruling]:
        """The latest decision on each finding of a judge's, in this delivery or an earlier one."""
        with self._database.transaction() as sql:
            return read_rulings(sql, self.folder)

    def line(self, dub: int, line_id: str) -> AuditLine:
        """One line, with reviewers' work applied."""
        with self._database.transaction() as sql:
            head = self._require_dub(sql, dub)
            line = self._require_line(sql, dub, line_id)
            reviews = read_reviews(sql, "dub = ? AND line_id = ?", dub, line_id)
            return reviewed(head.model_copy(update={"lines": (line,)}), dub, reviews).lines[0]

    def has_finding(self, dub: int, finding_id: str) -> bool:
        with self._database.transaction() as sql:
            return self._locate_finding(sql, dub, finding_id) is not None

    def playback(self, dub: int, id: str) -> Playback | None:
        """The clips kept of a line, or of a finding that belongs to no line, by its id."""
        with self._database.transaction() as sql:
            return read_playback(sql, dub, id)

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

    def votes(self, line_id: str | None = None) -> list[ListenerVote]:
        """Each listener's latest vote on each pair whose clips are unchanged, with `a < b`."""
        with self._database.transaction() as sql:
            return read_votes(sql, line_id)

    def pairs(self) -> list[DubPair]:
        """The pairs that listeners can vote on, in no order. Far quicker than `comparisons`."""
        with self._database.transaction() as sql:
            return read_pairs(sql)

    def answers(self, listener: str) -> dict[tuple[str, int, int], bool]:
        """By line, `a` and `b`: True for a pair that she voted on, False for one she skipped."""
        with self._database.transaction() as sql:
            return read_answers(sql, listener)

    # Reviewers' writes, each on disk before it returns

    def decide(self, dub: int, decision: Decision) -> None:
        """Record a decision on a finding that was measured, or that a reviewer added."""
        with self._database.transaction(write=True) as sql:
            self._log_decision(sql, dub, decision)

    def save_answers(
        self, answers: Iterable[tuple[Edition, Answer]], editions: Mapping[str, Edition]
    ) -> set[tuple[int, Answer]]:
        """Record all that are new, or none, and return those with their dubs.

        `editions` are those by which the answers' findings were told.
        """
        saved = set()
        with self._database.transaction(write=True) as sql:
            if read_editions(sql).keys() != editions.keys():
                raise refusal(self.folder, "an audit replaced the results just now; import again")
            known = latest_entries(sql)
            for (dub, delivery, _), answer in answers:
                name, entry = answer.finding_id, answer_entry(answer, delivery)
                if not entry.items() <= known.get((dub, name, delivery), {}).items():
                    comment = Decision(
                        finding_id=name,
                        action="comment",
                        comment=answer.words,
                        reviewer="Studio",
                        at=answer.at,
                    )
                    self._log_decision(sql, dub, comment, answer=entry)
                    saved.add((dub, answer))
        return saved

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
        if kind not in KINDS:
            raise refusal(self.folder, f'"{printable(kind)}" is not a kind of finding')
        with self._refusing_invalid("finding"):
            finding = Finding(
                id=f"reviewer-{secrets.token_hex(6)}",  # a measured finding's id has colons
                origin="reviewer",
                dimension=KINDS[kind].dimension,
                kind=kind,
                start_s=start_s,
                end_s=end_s,
                severity=severity,
                confidence=1.0,
                message=message,
                evidence={},
                fix="",
            )
        # A finding has no field for its author, so a comment on it records who and when.
        credit = Decision(
            finding_id=finding.id,
            action="comment",
            comment="Added this finding.",
            reviewer=reviewer,
            at=datetime.now(UTC),
        )
        with self._database.transaction(write=True) as sql:
            head = self._require_dub(sql, dub)
            subject = describe_subject([head], self._require_line(sql, dub, line_id))
            location = Location(dub, line_id, finding.id)
            append_review(sql, "finding", finding.model_dump(), subject, location)
            body = {"decision": credit.model_dump(), "severity": finding.severity}
            append_review(sql, "decision", body, subject, location)
        return finding

    def vote(
        self,
        line_id: str,
        a: int,
        b: int,
        listener: str,
        winners: Mapping[str, VoteChoice],
        *,
        sampled: Sampling,
    ) -> None:
        """`winners` is keyed by dimension or `overall`. The dubs may be in either order."""
        if a == b:
            raise refusal(self.folder, "a vote needs two different dubs")
        with self._refusing_invalid("vote"):
            vote = ListenerVote(
                line_id=line_id,
                a=a,
                b=b,
                listener=listener,
                winners=winners,
                sampled=sampled,
                at=datetime.now(UTC),
            )
        self._log_on_pair("vote", vote.model_dump(), line_id, a, b)

    def skip(self, line_id: str, a: int, b: int, listener: str) -> None:
        """Record that a listener passed over a pair, which withdraws any vote of hers on it."""
        self._log_on_pair("skip", {"listener": listener, "at": datetime.now(UTC)}, line_id, a, b)

    def _log_decision(self, sql: Connection, dub: int, decision: Decision, **more: object) -> None:
        name = decision.finding_id
        if (found := self._locate_finding(sql, dub, name)) is None:
            raise refusal(self.folder, f'dub {dub} has no finding "{printable(name)}"')
        finding, subject, location = found
        body = {"decision": decision.model_dump(), "severity": finding.severity, **more}
        body["finding"] = finding.model_dump()  # a retake may remove it: see `read_rulings`
        append_review(sql, "decision", body, subject, location)

    def _log_on_pair(
        self, kind: ReviewType, entry: Mapping[str, object], line_id: str, a: int, b: int
    ) -> None:
        with self._database.transaction(write=True) as sql:
            heads = [self._require_dub(sql, dub) for dub in (a, b)]
            lines = [self._require_line(sql, dub, line_id) for dub in (a, b)]
            location = Location(a, line_id, other_dub=b)
            body = {kind: entry, "clips": clips_heard(sql, location), ASKED_WHICH_IS_BETTER: True}
            append_review(sql, kind, body, describe_subject(heads, lines[0]), location)

    def _locate_finding(
        self, sql: Connection, dub: int, name: str
    ) -> tuple[Finding, dict[str, Any], Location] | None:
        """A finding, with the subject and the location that a review of it gets."""
        head = self._require_dub(sql, dub)
        line = read_line_with(sql, dub, name)
        if finding := next((f for f in (line or head).findings if f.id == name), None):
            location = Location(dub, line.id if line else None, name)
            return finding, describe_subject([head], line, finding), location
        added = read_reviews(sql, "kind = 'finding' AND dub = ? AND finding_id = ?", dub, name)
        if added and added[0].location:
            return added[0].finding(), added[0].subject, added[0].location
        return None

    def _require_dub(self, sql: Connection, dub: int) -> Audit:
        """The dub's audit without its lines."""
        if (head := read_head(sql, dub)) is None:
            raise refusal(self.folder, f"the run has no dub {printable(dub)}")
        return head

    def _require_line(self, sql: Connection, dub: int, line_id: str) -> AuditLine:
        if (line := read_line(sql, dub, line_id)) is None:
            raise refusal(self.folder, f'dub {dub} has no line "{printable(line_id)}"')
        return line

    @contextmanager
    def _refusing_invalid(self, what: str) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            first = error.errors()[0]
            message = first["msg"].removeprefix("Value error, ")
            cause = printable(": ".join((*map(str, first["loc"][:1]), message)))
            raise refusal(self.folder, f"the {what} was refused ({cause})") from error

    def _value(self, query: str, *values: object) -> Any:
        with self._database.transaction() as sql:
            row = sql.execute(query, values).fetchone()
        return row[0] if row else None

    def _packed(self, digest: str) -> PackedClip:
        with self._database.transaction() as sql:
            if packed := read_packed(sql, digest):
                return packed
        raise refusal(self.folder, f'the run has no clip "{printable(digest)}"')

    def _require_audit(self) -> None:
        if not self._is_audit:
            raise RuntimeError("only a run from Run.begin holds the lock that this needs")


def _drop_unused(sql: Connection, keep_work: Collection[str]) -> None:
    keys = {key for (key,) in sql.execute("SELECT key FROM work")}
    stale = [(key,) for key in keys.difference(keep_work)]
    sql.executemany("DELETE FROM work WHERE key = ?", stale)
    sql.executemany("DELETE FROM work_clips WHERE key = ?", stale)
    sql.execute(
        """DELETE FROM clips WHERE digest IN (
            SELECT digest FROM clips EXCEPT SELECT digest FROM work_clips
            EXCEPT SELECT reference_clip FROM hearings EXCEPT SELECT dub_clip FROM hearings)"""
    )
