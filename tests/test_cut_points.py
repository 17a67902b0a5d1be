"""Cut points learnt from reviewers' decisions. The runs and decisions are constructed."""

import json
import sqlite3
from contextlib import closing

import pytest

import dubjudge
from dubjudge.cli.main import run
from dubjudge.judges.acoustic.calibration import load_calibration, quieten, shipped_calibration
from dubjudge.store.run import Run
from tests.store.builders import audit, finding, line, publish

FAINT = (0.6, 0.65, 0.7, 0.75, 0.8, 0.95)


def episode(confidences, kind="click", severity="major", cut_points=None):
    """A line for each confidence, which is clean for None."""
    found = (
        [] if each is None else [finding(kind, 10.0 * number, severity, confidence=each)]
        for number, each in enumerate(confidences, 1)
    )
    return audit([line(n, quieten(own, cut_points or {})) for n, own in enumerate(found, 1)])


def reviewed(folder, confidences=FAINT, confirmed=(), **options):
    """A run whose findings are all waived, but for those of the confirmed confidences."""
    publish(folder, result := episode([*confidences, *confirmed], **options))
    for place, each in enumerate(result.lines):
        action = "waive" if place < len(confidences) else "confirm"
        dubjudge.decide(folder, each.findings[0].id, action)
    return folder


def learnt(*runs, kind="click"):
    return dubjudge.calibrate(*runs, out=runs[0].with_name("ours.json")).cut_points[kind]


def forget_findings(folder):
    """As releases did that kept no copy of a finding with its decision."""
    with closing(sqlite3.connect(folder / "run.sqlite")) as sql, sql:
        sql.execute("UPDATE reviews SET json = json_remove(json, '$.finding')")


def test_the_command_says_what_moved_and_writes_it(tmp_path, capsys):
    runs = reviewed(tmp_path / "1", confirmed=[0.98]), reviewed(tmp_path / "2", [0.6], kind="hum")
    out = tmp_path / "ours.json"

    assert run(["calibrate", *map(str, runs), "--out", str(out)]) == 0

    words = " ".join(capsys.readouterr().out.split())
    assert "click Moved. It would have quietened 5 of 6 waived, and 0 of 1 confirmed." in words
    assert "hum Not moved, on 1 waived and 0 confirmed. Major findings have too few" in words
    calibration = load_calibration(out)
    assert (calibration.format_version, calibration.cut_points) == (2, {"click": {"major": 0.8}})
    assert calibration.dimensions == shipped_calibration().dimensions


@pytest.mark.parametrize(
    ("options", "cuts", "reason"),
    [
        ({"severity": "minor"}, {"minor": 0.8}, "are left out"),
        ({"confirmed": [0.9]}, {"major": 0.75}, "7:click:1 in dub.wav, at 0.90, holds"),
        ({"confirmed": [0.8]}, {}, "5 lines below every confirmed finding, and has 4"),
        ({"confidences": FAINT[:4]}, {}, "too few"),
        ({"confidences": [0.6, 0.7, 0.98, 0.98, 0.98]}, {"major": 0.97}, "certain of 3"),
        ({"confidences": [0.9] * 5}, {}, "does not tell slight ones from grave"),
        ({"kind": "meaning", "severity": "critical"}, {}, "never lowered"),
        ({"kind": "unassessed"}, {}, "always needs a listener"),
    ],
)
def test_where_a_cut_goes(tmp_path, options, cuts, reason):
    result = learnt(reviewed(tmp_path / "run", **options), kind=options.get("kind", "click"))

    assert result.cuts == cuts and reason in result.reason
    written = json.loads((tmp_path / "ours.json").read_text())
    assert (written["format_version"], "cut_points" in written) == (2 if cuts else 1, bool(cuts))


def test_only_standing_decisions_on_measured_findings_of_separate_lines_count(tmp_path):
    clicks = [finding("click", 10 + each, confidence=each) for each in FAINT]
    heard = finding("click", 20, confidence=0.5, origin="model")
    folder = publish(tmp_path / "run", result := audit([line(1, clicks), line(2, [heard])]))
    for each in (*result.lines[0].findings, *result.lines[1].findings):
        dubjudge.decide(folder, each.id, "waive")
    dubjudge.decide(folder, "1:click:1", "reopen")
    dubjudge.decide(folder, "1:click:2", "comment", comment="Lip noise.")

    result = learnt(folder)

    assert (result.waived, result.cuts) == (5, {}) and "and has 1." in result.reason


def test_runs_add_up_and_a_decision_carried_between_them_counts_once(tmp_path):
    first = reviewed(tmp_path / "1", FAINT[:3])
    with Run.open(first) as previous:
        again = publish(tmp_path / "again", episode(FAINT[:3]), previous=previous)
    assert learnt(first, again, first).waived == 3

    second = reviewed(tmp_path / "2", FAINT[3:])
    assert learnt(first, second).cuts == {"major": 0.8}


@pytest.mark.parametrize("has_copies", [True, False])
def test_a_confirmed_finding_still_holds_the_cut_once_it_is_mended(tmp_path, has_copies):
    folder = reviewed(tmp_path / "run", confirmed=[0.9])
    if not has_copies:
        forget_findings(folder)

    publish(folder, episode([*FAINT, None]))
    assert learnt(folder).cuts == {"major": 0.75}

    publish(folder, episode([*FAINT, None, None]))  # its list of fixed findings is now empty
    assert learnt(folder).cuts == ({"major": 0.75} if has_copies else {})


def test_findings_that_an_earlier_calibration_lowered_still_teach(tmp_path, caplog):
    earlier = {"cut_points": {"click": {"major": 0.97}}}

    assert learnt(reviewed(tmp_path / "1", **earlier)).cuts == {"major": 0.8}
    assert "judged with a cut point" not in caplog.text
    assert learnt(tmp_path / "1", reviewed(tmp_path / "2", [], [0.6], **earlier)).cuts == {}
    assert "judged with a cut point for click" in caplog.text


def test_a_cut_lowers_only_what_it_may():
    cut_points = {kind: {"major": 0.8, "minor": 0.8} for kind in ("meaning", "unassessed")}
    spared = [
        finding("meaning", severity="critical", confidence=0.5),
        finding("meaning", confidence=0.81),
        finding("meaning", confidence=0.5, origin="model"),
        finding("unassessed", confidence=0.5),
        finding("click", confidence=0.5),
    ]
    faint = [finding("meaning", severity=each, confidence=0.8) for each in ("major", "minor")]

    *rest, lowered = quieter = quieten([*faint, *spared], cut_points)

    assert rest == spared and lowered.severity == "minor" and "waived" in lowered.message
    assert quieten(quieter, cut_points) == quieter


def test_bad_arguments_are_refused_in_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    publish(tmp_path / "run")
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.csv").touch()
    for arguments, cause in [
        ("empty --out ours.json", "empty: not a run"),
        ("run lost --out ours.json", "lost: no such run"),
        ("a.csv a.csv --out ours.json", "only one labelled set"),
        ("run/run.sqlite --out ours.json", "give the run's folder"),
        ("run --out run/run.sqlite", "one of the run's files"),
    ]:
        assert run(["calibrate", *arguments.split()]) == 2
        [error] = capsys.readouterr().err.splitlines()
        assert cause in error
    assert not (tmp_path / "ours.json").exists()
