import json
from pathlib import Path

import openpyxl
import pytest

from dubjudge import decide, export, open_run
from dubjudge.api.lines import show
from dubjudge.cli.main import run as command
from dubjudge.core.errors import InputError
from dubjudge.exports.registry import FORMATS
from dubjudge.report.audit import print_audit
from dubjudge.report.page import open_console
from dubjudge.store.run import Run
from tests.review.browsing import serve
from tests.review.test_batch_run import ROWS, judged, write_audio, write_batch
from tests.review.test_server import ask
from tests.store import builders

CLICK = "2:click:1"
AUDITS = [builders.audit(dub=name) for name in ("a/nl.wav", "b/nl.wav", "de.wav")]


@pytest.fixture(autouse=True)
def _in_a_folder_with_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    builders.publish(Path("one"))
    builders.publish(Path("three"), *AUDITS)


def test_a_run_opens_as_it_was_audited():
    assert open_run("three") == AUDITS
    with pytest.raises(InputError, match="absent: no such run"):
        open_run("absent")
    with pytest.raises(InputError, match="run must be a path, not list"):
        open_run(AUDITS)


def test_an_unfinished_audit_is_logged_and_nothing_is_printed(caplog, capsys):
    Run.begin("one").close()
    assert len(open_run(Path("one"))) == 1
    assert "has not finished" in caplog.text
    assert capsys.readouterr().out == ""


def test_a_waiver_passes_the_line_until_it_is_reopened():
    made = decide("one", CLICK, "waive", comment="As directed.", reviewer="Ana")
    (audit,) = open_run("one")
    assert (audit.decisions, audit.lines[1].status) == ((made,), "pass")
    assert (made.comment, made.reviewer) == ("As directed.", "Ana")
    decide("one", CLICK, "reopen")
    assert open_run("one")[0].lines[1].status == "review"


@pytest.mark.parametrize(("dub", "position"), [(1, 0), (Path("b/nl.wav"), 1), ("de", 2)])
def test_a_decision_goes_to_the_dub_that_is_named(dub, position):
    decide("three", CLICK, "confirm", dub=dub)
    assert [bool(each.decisions) for each in open_run("three")] == [n == position for n in range(3)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dub": None}, r"several dubs; give `dub`: 1 \(a/nl.wav\) or 2"),
        ({"dub": 0}, "`dub` '0' does not name one dub"),
        ({"dub": "nl.wav"}, "does not name one dub"),
        ({"finding_id": "9:click:1"}, "de.wav has no finding '9:click:1'"),
        ({"finding_id": builders.finding()}, "finding_id must be text"),
        ({"action": "approve"}, "one of confirm, waive, reopen, comment"),
        ({"action": "comment"}, "needs a comment"),
        ({"comment": "\ud83d"}, "not valid Unicode"),
    ],
)
def test_a_decision_that_is_refused_saves_nothing(changes, cause):
    with pytest.raises(InputError, match=cause):
        decide("three", **{"finding_id": CLICK, "action": "waive", "dub": 3} | changes)
    assert open_run("three") == AUDITS


def test_a_running_server_shows_the_decision():
    with serve(Path("one").resolve()) as served:
        before = json.loads(ask(served, "/api/run").body)
        decide("one", CLICK, "waive")
        query = f"edition={before['edition']}&since={before['cursor']}"
        (row,) = json.loads(ask(served, f"/api/changes?{query}").body)["rows"]
    assert (row["id"], row["statuses"]) == ("2", ["pass"])


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("xlsx", "votes")])
def test_an_export_equals_the_commands(name, capsys):
    written = export("three", name, "ours", dub=2, fps=25, start="10:00:00:00", with_minor=True)
    assert (written, capsys.readouterr().out) == ([Path("ours")], "")
    flags = ["--dub", "2", "--fps", "25", "--start", "10:00:00:00", "--all"]
    assert command(["export", "three", "--format", name, "--out", "theirs", *flags]) == 0
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


def test_a_workbook_holds_a_decision():
    decide("one", CLICK, "waive")
    (path,) = export("one", "xlsx", "report.xlsx")
    assert any("waived" in row for row in openpyxl.load_workbook(path)["Findings"].values)


def test_votes_list_their_audio_too():
    with Run.open("three") as run:
        run.vote("1", 0, 1, "Ana", {"overall": "A"}, sampled="random")
    manifest, *audio = export("three", "votes", "labels.jsonl")
    assert manifest == Path("labels.jsonl")
    assert sorted(audio) == sorted(Path("labels.audio").iterdir())
    assert len(audio) == 3


@pytest.mark.parametrize(
    ("name", "out", "cause"),
    [
        ("word", "out", "Unknown format 'word'"),
        ("reaper", "out", "holds one dub; give `dub`: 1"),
        ("csv", "three/run.sqlite", "`out` three/run.sqlite is one of the run's files"),
        ("csv", "de.wav", "is one of the inputs"),
        ("csv", "-", "standard output"),
        ("csv", None, "out must be a path"),
    ],
)
def test_an_export_that_is_refused_touches_nothing(name, out, cause):
    Path("de.wav").write_text("track")
    with pytest.raises(InputError, match=cause):
        export("three", name, out)
    assert sorted(path.name for path in Path().iterdir()) == ["de.wav", "one", "three"]
    assert (Path("de.wav").read_text(), open_run("three")) == ("track", AUDITS)


def test_a_batchs_results_serve_as_a_run():
    for name in ("r.wav", "a.wav", "b.wav"):
        write_audio(name)
    write_batch(ROWS[:1], [judged("pair")])
    audits = open_run("out.jsonl")
    dub, finding = next((a.dub, f) for a in audits for line in a.lines for f in line.findings)
    decide("out.jsonl", finding.id, "waive", dub=dub)
    assert "waived" in export("out.jsonl", "csv", "findings.csv")[0].read_text("utf-8")


def test_show_prints_the_report_of_one_audit_or_of_all(capsys):
    for shown, audits in ((AUDITS, AUDITS), (AUDITS[0], AUDITS[:1])):
        print_audit(open_console(), audits)
        expected = capsys.readouterr().out
        show(shown)
        assert capsys.readouterr().out == expected
    for arguments, cause in (([[]], "empty"), ([[1]], "not int"), ([AUDITS, "a.wav"], "clips")):
        with pytest.raises(InputError, match=cause):
            show(*arguments)
