"""Publish a new delivery over an earlier one: carry reviewers' work across, and list the changes.

That needs to know which dub, line and finding is which. Each matching function returns positions:
the earlier one's, mapped to the later one's.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher
from pathlib import PureWindowsPath
from typing import NamedTuple, TypeVar

from dubjudge.core.audit import Audit, AuditLine, Changes, Decision
from dubjudge.core.excerpts import Playback
from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.store.answers import Edition, add_earlier, read_editions, save_earlier
from dubjudge.store.lineage import has_same_name, is_retaken, is_same_performance
from dubjudge.store.results import (
    DubResult,
    Tables,
    as_tables,
    every_finding,
    fingerprint,
    read_results,
    write_changes,
    write_tables,
)
from dubjudge.store.reviews import (
    Location,
    Review,
    describe_subject,
    read_reviews,
    reviewed,
    save_reviews,
)

# Covers a cue snapped to other frames, or a detector's windows falling differently.
_SAME_TIME_S = 0.15
_MIN_OVERLAP = 0.5
_MAX_RETIMING_S = 2.0
_MIN_TEXT_LIKENESS = 0.6
# It names no file, since a report on one vendor's dub must not name another's.
_TAKES_THE_PLACE = (
    "It has neither the name nor the takes of the dub that this run held, so no changes are listed "
    "and no decisions were carried over. They apply again if that dub is audited into this run."
)
_ANOTHER_RECORDING = "it was given to another recording"

T = TypeVar("T")
Matches = dict[int, int]


class PublishedState(NamedTuple):
    """Published results, and the reviews placed in them."""

    results: list[DubResult]
    reviews: list[Review]
    editions: dict[str, Edition]


class _Successor(NamedTuple):
    """What became of an earlier dub, keyed by its earlier ids."""

    dub: int
    lines: dict[str, AuditLine]
    shifts_s: dict[str, float]
    finding_ids: dict[str, str]


def read_published(sql: sqlite3.Connection) -> PublishedState:
    return PublishedState(read_results(sql), read_reviews(sql), read_editions(sql))


def noting_unmatched_dubs(
    results: Sequence[DubResult], previous: PublishedState
) -> list[DubResult]:
    """The results, with a note on each dub that matches none of the earlier delivery's."""
    names = ", ".join(result.audit.dub for result in previous.results)
    note = (
        f"It was not recognised as any dub of the earlier run ({names}), so no changes are listed "
        "and no decisions were carried over. If it replaces one, give it that file's name and "
        "audit again."
    )
    return _noting_unmatched(results, match_dubs(previous.results, results), note)


def _noting_unmatched(results: Sequence[DubResult], dubs: Matches, note: str) -> list[DubResult]:
    return [
        DubResult(audit.model_copy(update={"notes": (*audit.notes, note)}), playbacks)
        if dub not in dubs.values()
        else results[dub]
        for dub, (audit, playbacks) in enumerate(results)
    ]


def replace_results(
    sql: sqlite3.Connection,
    results: Sequence[DubResult],
    tables: Tables,
    previous: PublishedState | None,
    *,
    is_vouched_for: bool,
) -> None:
    """Publish the results, and carry reviewers' work over from this run and from `previous`.

    The list of changes is against `previous` if there is one, and else against this run's last.
    To name `previous` is to say that these are its dubs. This run's own must be recognised,
    unless the user vouched for them by naming this very run as the earlier one.
    """
    mark = fingerprint(tables)
    unheard: set[str] = set()
    if not sql.execute("SELECT 1 FROM state WHERE results = ?", (mark,)).fetchone():
        own = read_published(sql)
        dubs, namesakes = match_dubs(own.results, results), set[int]()
        if not is_vouched_for:
            dubs, namesakes = _redelivered_dubs(sql, own.results, results, dubs)
        if not previous and any(r.location and r.location.dub not in dubs for r in own.reviews):
            tables = tables | {
                "dubs": as_tables(_noting_unmatched(results, dubs, _TAKES_THE_PLACE), ())["dubs"]
            }
        reviews, changes, editions = _carry_over(own, results, dubs)
        unheard.update(_on_other_takes(sql, own, results, reviews, namesakes))
        save_earlier(sql, editions)
        write_tables(sql, tables)
        write_changes(sql, changes)
        save_reviews(sql, reviews)
    if previous:
        dubs = match_dubs(previous.results, results)
        reviews, changes, editions = _carry_over(previous, results, dubs)
        unheard -= {review.id for review in reviews if review.location}
        add_earlier(sql, editions)
        placed = {review.id for review in read_reviews(sql, "dub IS NOT NULL")}
        write_changes(sql, changes)
        save_reviews(sql, (review for review in reviews if review.id not in placed))
    save_reviews(sql, _lapsed_waivers(read_reviews(sql), results, unheard))
    sql.execute("UPDATE state SET results = ?, is_current = 1", (mark,))


def match_dubs(old: Sequence[DubResult], new: Sequence[DubResult]) -> Matches:
    """By path, by audio that they share, by file name, and last by position."""
    # The Windows flavour splits at both kinds of slash, wherever the run was made.
    was, now = ([PureWindowsPath(r.audit.dub).parts for r in side] for side in (old, new))
    pairs = {i: i for i, (a, b) in enumerate(zip(was, now, strict=False)) if a == b}
    _add_matches(pairs, _unique(was, now, lambda parts: parts))
    _add_matches(pairs, _sharing_audio(old, new))
    _add_matches(pairs, _sharing_a_name(was, now))
    if len(old) == len(new) and all(i == j for i, j in pairs.items()):
        left = [i for i in range(len(old)) if i not in pairs]
        like = {(i, j): _likeness(old[i].audit.dub, new[j].audit.dub) for i in left for j in left}
        # Names that fit better crosswise mean that the order changed.
        if all(like[i, i] + like[j, j] >= like[i, j] + like[j, i] for i, j in like):
            _add_matches(pairs, ((i, i) for i in left))
    return pairs


def match_lines(old: Audit, new: Audit) -> Matches:
    """An id counts only if the time or the text agrees, since exporting cues renumbers them."""
    was, now = old.lines, new.lines
    same_id = _unique(was, now, lambda line: line.id)
    same_text = _unique(was, now, _words)
    pairs: Matches = {}
    if old.duration_s is None and new.duration_s is None:  # ids are file names; times say nothing
        _add_matches(pairs, [*same_id, *same_text])
        return pairs
    close = _at_the_same_time(was, now)
    close_with_id = sorted(set(close).intersection(same_id))
    _add_matches(
        pairs, ((i, j) for i, j in (*close_with_id, *close) if _words(was[i]) == _words(now[j]))
    )
    _add_matches(pairs, same_text)
    _add_matches(pairs, close_with_id)
    _add_matches(
        pairs, ((i, j) for i, j in same_id if _words(was[i]) and _words(was[i]) == _words(now[j]))
    )
    _add_matches(
        pairs, ((i, j) for i, j in close if i not in pairs and _is_reworded(was[i], now[j]))
    )
    return pairs


def _redelivered_dubs(
    sql: sqlite3.Connection, old: Sequence[DubResult], new: Sequence[DubResult], matched: Matches
) -> tuple[Matches, set[int]]:
    """The matches that are borne out, and the earlier dubs among them that share only a name."""
    dubs, namesakes = {}, set()
    for i, j in matched.items():
        if is_same_performance(sql, old[i], new[j], match_lines(old[i].audit, new[j].audit)):
            dubs[i] = j
        elif has_same_name(old[i].audit.dub, new[j].audit.dub):
            dubs[i] = j
            namesakes.add(i)
    return dubs, namesakes


def _on_other_takes(
    sql: sqlite3.Connection,
    earlier: PublishedState,
    results: Sequence[DubResult],
    moved: Sequence[Review],
    namesakes: Container[int],
) -> Iterator[str]:
    """The ids of the decisions on measured findings that moved to a namesake's new recording."""
    for review, later in zip(earlier.reviews, moved, strict=True):
        was, now = review.location, later.location
        if not (was and now and was.dub in namesakes and review.subject["finding"]):
            continue
        old, new = earlier.results[was.dub], results[now.dub]
        if not (was.line_id and now.line_id) or is_retaken(sql, old, was.line_id, new, now.line_id):
            yield review.id


def _carry_over(
    earlier: PublishedState, results: Sequence[DubResult], dubs: Matches
) -> tuple[list[Review], list[Changes | None], dict[str, Edition]]:
    """The earlier reviews and editions with their places in `results`, and each dub's changes."""
    successors = {i: _follow(earlier.results[i], results[j], j) for i, j in dubs.items()}
    reviews = [_moved_review(review, successors, results) for review in earlier.reviews]
    changes: list[Changes | None] = [None] * len(results)
    editions: dict[str, Edition] = {}
    for i, (j, _, _, finding_ids) in successors.items():
        then = every_finding(reviewed(earlier.results[i].audit, i, earlier.reviews))
        now = [finding.id for finding in every_finding(reviewed(results[j].audit, j, reviews))]
        added = {f.id: f.id for f in then if f.origin == "reviewer"}
        present = set(now)
        later = {was: name for was, name in (added | finding_ids).items() if name in present}
        kept = set(later.values())
        changes[j] = Changes(
            fixed=tuple(f for f in then if f.id not in later),
            remaining=tuple(name for name in now if name in kept),
            new=tuple(name for name in now if name not in kept),
        )
        for name, edition in earlier.editions.items():
            if edition.dub == i:
                ids = {first: later.get(was or "") for first, was in edition.finding_ids.items()}
                editions[name] = Edition(j, edition.delivery, ids)
    return reviews, changes, editions


def _lapsed_waivers(
    reviews: Sequence[Review], results: Sequence[DubResult], unheard: Container[str]
) -> Iterator[Review]:
    """An entry that reopens each waived finding that is now more severe, or is `unheard`."""
    severities = {
        (dub, finding.id): finding.severity
        for dub, result in enumerate(results)
        for finding in every_finding(result.audit)
    }
    standing = {
        (review.location.dub, review.decision().finding_id): review
        for review in sorted(reviews, key=lambda review: (review.sequence, review.id))
        if review.location and review.kind == "decision" and review.decision().action != "comment"
    }
    for (dub, name), review in standing.items():
        was = review.body["severity"]
        now = severities.get((dub, name), was)
        is_worse = SEVERITIES.index(now) > SEVERITIES.index(was)
        if review.decision().action == "waive" and (is_worse or review.id in unheard):
            cause = f"the finding was {was} and is now {now}" if is_worse else _ANOTHER_RECORDING
            comment = f"The waiver lapsed: {cause}."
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
        shift_s = _shift_s(was, now, old.playbacks.get(was.id), new.playbacks.get(now.id))
        successor.lines[was.id], successor.shifts_s[was.id] = now, shift_s
        shifts_s = [shift_s] * len(was.findings)
        for k, m in _match_findings(was.findings, now.findings, shifts_s, in_line=True).items():
            successor.finding_ids[was.findings[k].id] = now.findings[m].id

    def nearest_shift_s(time_s: float) -> float:
        lines = (line for line in old.audit.lines if line.id in successor.lines)
        nearest = min(lines, key=lambda line: abs(line.start_s - time_s), default=None)
        return successor.shifts_s[nearest.id] if nearest else 0.0

    then, found = old.audit.findings, new.audit.findings
    shifts_s = [nearest_shift_s(finding.start_s) for finding in then]
    for k, m in _match_findings(then, found, shifts_s, in_line=False).items():
        successor.finding_ids[then[k].id] = found[m].id
    return successor


def _shift_s(was: AuditLine, now: AuditLine, old: Playback | None, new: Playback | None) -> float:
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


def _moved_review(
    review: Review, successors: dict[int, _Successor], results: Sequence[DubResult]
) -> Review:
    location, unplaced = review.location, review._replace(location=None)
    if location is None or any(dub not in successors for dub in location.dubs):
        return _restored(unplaced, results)
    own, *others = (successors[dub] for dub in location.dubs)
    audits = [results[successor.dub].audit for successor in (own, *others)]
    line, shift_s = None, review.shift_s
    if location.line_id is not None:
        if (line := own.lines.get(location.line_id)) is None:
            return unplaced
        shift_s += own.shifts_s[location.line_id]
    name, measured = location.finding_id, None
    if name and review.subject["finding"]:
        name = own.finding_ids.get(name)
        if not (measured := next((f for f in (line or audits[0]).findings if f.id == name), None)):
            return unplaced
    location = Location(own.dub, line.id if line else None, name, others[0].dub if others else None)
    return review._replace(
        subject=describe_subject(audits, line, measured), shift_s=shift_s, location=location
    )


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
        if describe_subject(audits, line, measured) == subject:
            name = measured.id if measured else _added_finding_id(review)
            return review._replace(location=Location(dubs[0], line_id, name, *dubs[1:]))
    return review


def _added_finding_id(review: Review) -> str | None:
    if review.kind in ("vote", "skip"):
        return None
    return review.finding().id if review.kind == "finding" else review.decision().finding_id


def _match_findings(
    old: Sequence[Finding], new: Sequence[Finding], shifts_s: Sequence[float], *, in_line: bool
) -> Matches:
    """By kind and place, then by rank. `shifts_s[i]` is how far the sound at `old[i]` has moved."""
    near = sorted(
        (abs(a.start_s + shift_s - b.start_s) + abs(a.end_s + shift_s - b.end_s), i, j)
        for i, (a, shift_s) in enumerate(zip(old, shifts_s, strict=True))
        for j, b in enumerate(new)
        if a.kind == b.kind and _coincide(a, b, shift_s)
    )
    pairs: Matches = {}
    _add_matches(pairs, ((i, j) for _, i, j in near))
    same_rank = _unique(_ranks(old), _ranks(new), lambda rank: rank)
    # Outside a line, rank suits only faults of the whole track: stray speech in one scene is
    # not the stray speech of another.
    _add_matches(pairs, ((i, j) for i, j in same_rank if in_line or old[i].dimension is None))
    return pairs


def _add_matches(pairs: Matches, candidates: Iterable[tuple[int, int]]) -> None:
    """Take each candidate in turn, if both its ends are still free."""
    taken = set(pairs.values())
    for i, j in candidates:
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)


def _unique(
    old: Sequence[T], new: Sequence[T], key: Callable[[T], Hashable]
) -> list[tuple[int, int]]:
    """The pairs that share a key, not an empty one, which nothing else on either side has."""
    holders: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((old, new)):
        for position, item in enumerate(items):
            holders[key(item)][side].append(position)
    return [(a[0], b[0]) for name, (a, b) in holders.items() if name and len(a) == len(b) == 1]


def _sharing_audio(old: Sequence[DubResult], new: Sequence[DubResult]) -> Iterator[tuple[int, int]]:
    """Dubs that have most of their clips in common with each other, and with no third."""
    was, now = (
        [{h.dub.digest for h in result.playbacks.values() if h.dub} for result in side]
        for side in (old, new)
    )
    return _unrivalled(
        {(i, j): 1 for i, a in enumerate(was) for j, b in enumerate(now) if len(a & b) > len(a - b)}
    )


def _sharing_a_name(
    old: Sequence[tuple[str, ...]], new: Sequence[tuple[str, ...]]
) -> Iterator[tuple[int, int]]:
    """Vendors may deliver files of one name, and then the folders in the paths tell them apart."""
    return _unrivalled(
        {
            (i, j): len(set(a) & set(b))
            for i, a in enumerate(old)
            for j, b in enumerate(new)
            if a[-1:] == b[-1:]
        }
    )


def _unrivalled(scores: dict[tuple[int, int], int]) -> Iterator[tuple[int, int]]:
    """The pairs that score above every other pair which has one of their ends."""
    for (i, j), score in scores.items():
        if all(score > other for (k, m), other in scores.items() if (i == k) != (j == m)):
            yield i, j


def _at_the_same_time(old: Sequence[AuditLine], new: Sequence[AuditLine]) -> list[tuple[int, int]]:
    """Closest first."""
    order = sorted(range(len(new)), key=lambda j: new[j].start_s)
    starts_s = [new[j].start_s for j in order]
    found = []
    for i, line in enumerate(old):
        first = bisect_left(starts_s, line.start_s - _MAX_RETIMING_S)
        last = bisect_right(starts_s, line.start_s + _MAX_RETIMING_S)
        for j in order[first:last]:
            if _coincide(line, new[j]):
                found.append((abs(line.start_s - new[j].start_s), i, j))
    return [(i, j) for _, i, j in sorted(found)]


def _coincide(old: Finding | AuditLine, new: Finding | AuditLine, shift_s: float = 0.0) -> bool:
    starts_s, ends_s = (old.start_s + shift_s, new.start_s), (old.end_s + shift_s, new.end_s)
    shared_s, covered_s = min(ends_s) - max(starts_s), max(ends_s) - min(starts_s)
    return covered_s - shared_s <= 2 * _SAME_TIME_S or shared_s >= _MIN_OVERLAP * covered_s


def _ranks(findings: Sequence[Finding]) -> list[tuple[str, int]]:
    return [
        (f.kind, sum(other.kind == f.kind and other.start_s < f.start_s for other in findings))
        for f in findings
    ]


def _words(line: AuditLine) -> str:
    return " ".join((line.text or line.source_text or "").casefold().split())


def _is_reworded(old: AuditLine, new: AuditLine) -> bool:
    was, now = _words(old), _words(new)
    return not was or not now or _likeness(was, now) >= _MIN_TEXT_LIKENESS


def _likeness(a: str, b: str) -> float:
    return SequenceMatcher(None, a, b).ratio()
