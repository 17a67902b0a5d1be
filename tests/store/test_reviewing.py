"""Decisions, added findings and votes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dubjudge.core.errors import InputError
from dubjudge.store.run import Run
from tests.store.builders import audit, decision, finding, line, publish

HUM = {
    "kind": "hum",
    "start_s": 10.5,
    "end_s": 11.0,
    "severity": "critical",
    "message": "A hum.",
    "reviewer": "reviewer 2",
}


@pytest.fixture
def run(tmp_path):
    with Run.open(publish(tmp_path, audit(), audit(dub="other.wav"))) as opened:
        yield opened


def statuses(run, dub=0):
    result = run.audits()[dub]
    assert [run.line(dub, each.id) for each in result.lines] == list(result.lines)
    return " ".join([f"{result.status}:", *(each.status for each in result.lines)])


def test_statuses_follow_the_latest_ruling(run):
    steps = [
        ("3:missing_words:1", "waive", "review: pass review pass"),
        ("2:click:1", "waive", "pass: pass pass pass"),
        ("2:click:1", "comment", "pass: pass pass pass"),
        ("3:hum:1", "confirm", "review: pass pass review"),
        ("3:missing_words:1", "reopen", "fail: pass pass fail"),
    ]
    for name, action, expected in steps:
        run.decide(0, decision(name, action))
        assert statuses(run) == expected
    assert run.audits()[0].decisions == tuple(decision(name, action) for name, action, _ in steps)
    assert run.audits()[1] == audit(dub="other.wav")


def test_a_status_that_no_finding_explains_survives_a_waiver(tmp_path):
    lines = [line(1, [finding(severity="minor")], status="review")]
    with Run.open(publish(tmp_path, audit(lines, [finding("drift", 0, "critical")]))) as run:
        run.decide(0, decision("1:click:1"))
        assert statuses(run) == "fail: review"
        run.decide(0, decision("programme:drift:1"))
        assert statuses(run) == "review: review"


def test_an_added_finding_counts_until_it_is_waived(run):
    added = run.add_finding(0, "2", **HUM)
    assert (added.origin, added.dimension) == ("reviewer", "artifacts")
    assert [f.id for f in run.line(0, "2").findings] == [added.id, "2:click:1"]
    assert [(d.finding_id, d.reviewer) for d in run.audits()[0].decisions] == [
        (added.id, "reviewer 2")
    ]
    assert statuses(run) == "fail: pass fail fail"
    run.decide(0, decision(added.id))
    assert statuses(run) == "fail: pass review fail"


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda run: run.decide(2, decision("2:click:1")), "no dub 2"),
        (lambda run: run.decide(-1, decision("2:click:1")), "no dub -1"),
        (lambda run: run.decide(10**30, decision("2:click:1")), "name or number"),
        (lambda run: run.decide(0, decision("click")), "no finding"),
        (lambda run: run.add_finding(0, "9", **HUM), "no line"),
        (lambda run: run.add_finding(0, "1", **HUM | {"kind": "odd"}), "not a kind"),
        (lambda run: run.add_finding(0, "1", **HUM | {"end_s": 1}), "before it starts"),
        (lambda run: run.add_finding(0, "1", **HUM | {"message": ""}), "message"),
        (lambda run: run.vote("9", 0, 1, "x", {"overall": "A"}, sampled="random"), "no line"),
        (lambda run: run.vote("1", 0, 2, "x", {"overall": "A"}, sampled="random"), "no dub"),
        (lambda run: run.vote("1", 1, 1, "x", {"overall": "A"}, sampled="random"), "different"),
        (lambda run: run.vote("1", 0, 1, " ", {"overall": "A"}, sampled="random"), "listener"),
        (lambda run: run.vote("1", 0, 1, "x", {"charm": "A"}, sampled="random"), "winners"),
    ],
)
def test_what_cannot_be_placed_is_refused(run, write, cause):
    with pytest.raises(InputError, match=cause):
        write(run)
    assert (run.audits()[0], run.votes()) == (audit(), [])


def test_threads_share_a_run(run):
    def comment(number):
        run.decide(0, decision("2:click:1", "comment", comment=str(number)))
        return run.line(0, "2").status

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(comment, range(20))) == {"review"}
    assert sorted(int(d.comment) for d in run.audits()[0].decisions) == list(range(20))


def tally(run):
    return [(v.line_id, v.a, v.b, v.listener, v.winners["overall"]) for v in run.votes()]


def test_a_listeners_latest_vote_holds(run):
    run.vote("1", 0, 1, "x", {"overall": "A"}, sampled="unsure")
    run.vote("1", 0, 1, "y", {"overall": "tie"}, sampled="unsure")
    run.vote("1", 1, 0, "x", {"overall": "A"}, sampled="random")
    assert tally(run) == [("1", 0, 1, "y", "tie"), ("1", 0, 1, "x", "B")]


def test_a_vote_follows_the_clips_that_were_heard(run):
    for name in "12":
        run.vote(name, 0, 1, "x", {"overall": "A"}, sampled="random")
    publish(run.folder, audit(dub="other.wav"), audit(), retaken={"1"})
    assert tally(run) == [("2", 0, 1, "x", "B")]
    publish(run.folder, audit())
    assert tally(run) == []
    publish(run.folder, audit(), audit(dub="other.wav"))
    assert tally(run) == [("1", 0, 1, "x", "A"), ("2", 0, 1, "x", "A")]
