"""Carry reviewers' work from one delivery to the next, and list what changed."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from dubjudge.core.audit import AuditLine, Changes, Decision
from dubjudge.core.excerpts import Hearing
from dubjudge.core.findings import SEVERITIES
from dubjudge.store.matching import match_dubs, match_findings, match_lines
from dubjudge.store.results import DubResult, every_finding
from dubjudge.store.reviewed import reviewed
from dubjudge.store.reviews import Place, Review, describe


class Delivery(NamedTuple):
    """Published results, and the reviews placed in them."""

    results: list[DubResult]
    reviews: list[Review]


class _Successor(NamedTuple):
    """What became of an earlier dub, keyed by its earlier ids."""

    dub: int
    lines: dict[str, AuditLine]
    shifts_s: dict[str, float]
    finding_ids: dict[str, str]


def carry(
    earlier: Delivery, results: Sequence[DubResult]
) -> tuple[list[Review], list[Changes | None]]:
    """Every earlier review with its place in `results`, and the changes in each dub."""
    successors = {
        i: _follow(earlier.results[i], results[j], j)
        for i, j in match_dubs(earlier.results, results).items()
    }
    reviews = [_moved(review, successors, results) for review in earlier.reviews]
    changes: list[Changes | None] = [None] * len(results)
    for i, (j, _, _, finding_ids) in successors.items():
        then = every_finding(reviewed(earlier.results[i].audit, i, earlier.reviews))
        now = [finding.id for finding in every_finding(reviewed(results[j].audit, j, reviews))]
        added = {f.id: f.id for f in then if f.origin == "reviewer"}
        kept = {finding_ids.get(f.id) or added.get(f.id) for f in then}.intersection(now)
        changes[j] = Changes(
            fixed=tuple(f for f in then if (finding_ids.get(f.id) or added.get(f.id)) not in kept),
            remaining=tuple(name for name in now if name in kept),
            new=tuple(name for name in now if name not in kept),
        )
    return reviews, changes


def lapses(reviews: Sequence[Review], results: Sequence[DubResult]) -> Iterator[Review]:
    """An entry that reopens each waived finding that is now more severe than when it was waived."""
    severities = {
        (dub, finding.id): finding.severity
        for dub, result in enumerate(results)
        for finding in every_finding(result.audit)
    }
    standing = {
        (review.place.dub, review.decision().finding_id): review
        for review in sorted(reviews, key=lambda review: (review.sequence, review.id))
        if review.place and review.kind == "decision" and review.decision().action != "comment"
    }
    for (dub, name), review in standing.items():
        was = review.body["severity"]
        now = severities.get((dub, name), was)
        if review.decision().action == "waive" and SEVERITIES.index(now) > SEVERITIES.index(was):
            comment = f"The waiver lapsed: the finding was {was} and is now {now}."
            reopen = Decision(
                finding_id=name, action="reopen", comment=comment, at=datetime.now(UTC)
            )
            yield review._replace(
                id=f"{review.id}-lapsed",
                sequence=max(other.sequence for other in reviews) + 1,
                body={"decision": reopen.model_dump(), "severity": now},
            )


def _follow(old: DubResult, new: DubResult, dub: int) -> _Successor:
    successor = _Successor(dub, {}, {}, {})
    for i, j in match_lines(old.audit, new.audit).items():
        was, now = old.audit.lines[i], new.audit.lines[j]
        shift_s = _shift_s(was, now, old.hearings.get(was.id), new.hearings.get(now.id))
        successor.lines[was.id], successor.shifts_s[was.id] = now, shift_s
        shifts_s = [shift_s] * len(was.findings)
        for k, m in match_findings(was.findings, now.findings, shifts_s, in_line=True).items():
            successor.finding_ids[was.findings[k].id] = now.findings[m].id

    def nearest_shift_s(time_s: float) -> float:
        lines = (line for line in old.audit.lines if line.id in successor.lines)
        nearest = min(lines, key=lambda line: abs(line.start_s - time_s), default=None)
        return successor.shifts_s[nearest.id] if nearest else 0.0

    then, found = old.audit.findings, new.audit.findings
    shifts_s = [nearest_shift_s(finding.start_s) for finding in then]
    for k, m in match_findings(then, found, shifts_s, in_line=False).items():
        successor.finding_ids[then[k].id] = found[m].id
    return successor


def _shift_s(was: AuditLine, now: AuditLine, old: Hearing | None, new: Hearing | None) -> float:
    """How far a line's sound has moved in the dub's track."""
    moved_s = cue_moved_s = now.start_s - was.start_s
    if old and new and old.dub and new.dub:
        moved_s = new.dub.start_s - old.dub.start_s
        if old.dub.digest == new.dub.digest:
            return moved_s
        if old.reference and new.reference:
            if old.reference.digest == new.reference.digest:
                return moved_s
            cue_moved_s = new.reference.start_s - old.reference.start_s
    # A cue that was only nudged has moved the excerpt, but not the speech.
    is_nudged = now.start_s < was.end_s and was.start_s < now.end_s
    return moved_s - cue_moved_s if is_nudged else moved_s


def _moved(
    review: Review, successors: dict[int, _Successor], results: Sequence[DubResult]
) -> Review:
    place, unplaced = review.place, review._replace(place=None)
    if place is None or any(dub not in successors for dub in place.dubs):
        return _restored(unplaced, results)
    own, *others = (successors[dub] for dub in place.dubs)
    audits = [results[successor.dub].audit for successor in (own, *others)]
    line, shift_s = None, review.shift_s
    if place.line_id is not None:
        if (line := own.lines.get(place.line_id)) is None:
            return unplaced
        shift_s += own.shifts_s[place.line_id]
    name, measured = place.finding_id, None
    if name and review.subject["finding"]:
        name = own.finding_ids.get(name)
        if not (measured := next((f for f in (line or audits[0]).findings if f.id == name), None)):
            return unplaced
    place = Place(own.dub, line.id if line else None, name, others[0].dub if others else None)
    return review._replace(subject=describe(audits, line, measured), shift_s=shift_s, place=place)


def _restored(review: Review, results: Sequence[DubResult]) -> Review:
    """Put a review back if its very subject has returned, as when a dub was left out once."""
    subject = review.subject
    positions = {result.audit.dub: dub for dub, result in enumerate(results)}
    dubs = [positions[path] for path in subject["dubs"] if path in positions]
    if len(set(dubs)) < len(subject["dubs"]):
        return review
    audits = [results[dub].audit for dub in dubs]
    line_id = subject["line"]["id"] if subject["line"] else None
    line = next((line for line in audits[0].lines if line.id == line_id), None)
    for measured in (None, *(line or audits[0]).findings):
        if describe(audits, line, measured) == subject:
            name = measured.id if measured else _added_finding_id(review)
            return review._replace(place=Place(dubs[0], line_id, name, *dubs[1:]))
    return review


def _added_finding_id(review: Review) -> str | None:
    if review.kind in ("vote", "skip"):
        return None
    return review.finding().id if review.kind == "finding" else review.decision().finding_id
