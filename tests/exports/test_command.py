import json
import os
from pathlib import Path

import openpyxl
import pytest

from dubjudge.cli.main import run
from dubjudge.core.audit import Audit
from dubjudge.exports.registry import FORMATS
from dubjudge.store.run import Run
from tests.exports.test_markers import CLOCK, EXAMPLES
from tests.store import builders
from tests.test_cli import assert_one_line

TIMED = ("--fps", "25", "--start", "10:00:00:00")


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    builders.publish(Path("run"))

    def call(*arguments, folder="run"):
        return run(["export", folder, *arguments]), *capsys.readouterr()

    return call


def remember(name, value):
    builders.publish(Path("run"), **{name: value})


@pytest.mark.parametrize(
    "name", ["jsonl", "csv", "pickups", *(write.__name__ for write in EXAMPLES)]
)
def test_a_text_format_prints_what_it_would_write(export, name):
    assert export("--format", name, "--out", "out", *TIMED) == (0, "Wrote out\n", "")
    status, printed, _ = export("--format", name, *TIMED)
    assert (status, printed.encode()) == (0, Path("out").read_bytes())
    assert "click" in printed.lower()


def test_json_lines_hold_the_audit_as_reviewed(export):
    with Run.open("run") as opened:
        opened.decide(0, builders.decision("2:click:1"))
        (expected,) = opened.audits()
    assert Audit.model_validate_json(export("--format", "JSON")[1]) == expected
    assert "Click" not in export("--format", "audacity", "--all")[1]


def test_the_suffix_names_the_format(export):
    for _ in range(2):
        assert export("--out", "run/report.XLSX")[0] == 0
    assert openpyxl.load_workbook("run/report.XLSX")["Lines"].max_row == 4
    export("--format", "pickup", "--out", "pickups.csv")
    assert Path("pickups.csv").read_text("utf-8-sig").startswith("action,")


def test_no_two_formats_share_a_name_or_a_suffix():
    words = [word for name, f in FORMATS.items() for word in (name, *f.aliases, *f.suffixes)]
    assert len(words) == len(set(words))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out out.txt", "Give --format"),
        ("--format word --out out.txt", "Unknown format 'word'"),
        ("--format xlsx", "give --out"),
        ("--format pickups --out out.xlsx", "would not open as .xlsx"),
        ("--format resolve --out out.txt", "--fps and --start"),
        ("--format avid --fps 25 --out out.txt", "--start"),
        ("--format csv --fps 7 --out out.txt", "frame rate '7'"),
        ("--format csv --dub 0 --out out.txt", "give 1 (dub.wav)"),
        ("--out absent/out.csv", "Cannot write"),
        ("--format csv --out run", "not a regular file"),
    ],
)
def test_a_refusal_is_one_line_and_touches_nothing(export, arguments, cause):
    Path("out.txt").write_text("earlier")
    assert_one_line(export(*arguments.split()), cause)
    assert sorted(path.name for path in Path().iterdir()) == ["out.txt", "run"]
    assert Path("out.txt").read_text() == "earlier"


def test_a_full_disk_leaves_the_earlier_file(export, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    assert_one_line(export("--out", "out.csv"), "Cannot write out.csv: No space")
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "run"]
    assert Path("out.csv").read_text() == "earlier"


def test_the_run_and_its_inputs_are_never_replaced(export):
    kept = {"dub.wav": b"track", "moved.wav": b"RIFF\0", "cues.xlsx": b"PK\0"}
    for name, data in kept.items():
        Path(name).write_bytes(data)
    remember("inputs", [str(Path("cues.xlsx").resolve())])
    Path("link").symlink_to("run/audit.lock")
    own = [*map(str, Path("run").iterdir()), "run/run.sqlite-journal", "link"]
    for out in (*kept, *own):
        assert_one_line(export("--format", "xlsx", "--out", out), "choose another file")
    assert {name: Path(name).read_bytes() for name in kept} == kept


def test_one_of_several_dubs_is_chosen_by_number_or_name(export):
    names = ["a/nl.wav", "b/nl.wav", "de.wav"]
    builders.publish(Path("run"), *(builders.audit(dub=name) for name in names))

    def dubs(*arguments):
        printed = export("--format", "jsonl", *arguments)[1]
        return [json.loads(row)["dub"] for row in printed.splitlines()]

    assert dubs() == names
    for wanted, index in (("2", 1), ("./a/nl.wav", 0), ("de.wav", 2), ("de", 2)):
        assert dubs("--dub", wanted) == [names[index]]
    assert_one_line(export("--format", "csv", "--dub", "nl.wav"), "does not name one dub")
    assert_one_line(export("--format", "reaper"), "give --dub: 1 (a/nl.wav) or 2")
    assert export("--format", "reaper", "--dub", "3")[0] == 0


def test_the_clock_is_the_runs_unless_it_is_given(export):
    assert "needs --start" in export("--format", "csv", "--fps", "25")[2]
    remember("clock", CLOCK.to_json())
    assert "\t10:00:20:12\t" in export("--format", "avid")[1]
    assert "\t01:00:20:12\t" in export("--format", "avid", "--start", "01:00:00:00")[1]


def test_it_warns_of_an_unfinished_audit(export):
    Run.begin("run").close()
    status, printed, warning = export("--format", "pickups")
    assert (status, "1 line to retake" in printed) == (0, True)
    assert "has not finished" in warning
    assert_one_line(export("--format", "csv", folder="absent"), "no such run")
