"""`audit --season`: its table, its summary and its exit status."""

import json
from pathlib import Path

import pytest

import dubjudge
from dubjudge import Audit, RowError
from dubjudge.cli.main import run
from dubjudge.formats.season import Episode, read_season

COMMAND = ["audit", "--source-language", "en", "--season"]


@pytest.fixture
def in_season(season, monkeypatch):
    monkeypatch.chdir(season.path.parent)
    return season


def test_a_season_on_workers_equals_its_audits_alone(in_season, tmp_path, capsys):
    arguments = ["season.csv", "--out", str(tmp_path), "--workers", "2", "--json"]

    status = run([*COMMAND, *arguments, "--fail-on", "fail"])

    printed = capsys.readouterr().out.splitlines()
    assert list(map(Audit.model_validate_json, printed)) == in_season.results
    assert status == 1
    assert {path.parent.name for path in tmp_path.glob("*/run.sqlite")} == {
        *("ep1-es", "ep2-es", "ep3-es")
    }


def test_a_bad_episode_costs_no_other_and_the_summary_says_so(in_season, tmp_path, capsys):
    header, _, second, _ = in_season.path.read_text().splitlines()
    rows = [
        "lost,ep1-es/source.wav,ep9.wav,,es",
        second,
        "text,ep1-es/source.wav,season.csv,,es",
    ]
    Path("mixed.csv").write_text("\n".join([f"{header},Vendor", *rows]))

    status = run([*COMMAND, "mixed.csv", "--out", str(tmp_path), "--fail-on", "fail"])

    printed, warnings = capsys.readouterr()
    assert status == 3
    assert "FAIL    ep2-es  7 lines: 6 pass, 0 review, 1 fail" in printed
    assert "Track: uncued speech" in printed and "ERROR   text" in printed
    assert "0 pass, 0 review, 1 fail, 2 in error" in printed
    assert f"dubjudge review {tmp_path / 'ep2-es'}" in printed
    assert warnings.index("line 2: ep9.wav: no such file") < warnings.index("Judging 3 episodes")
    assert "not read: Vendor" in warnings


def test_a_row_s_cell_beats_the_option_and_each_run_meets_its_namesake(in_season, tmp_path):
    row = {"source": "ep1-es/source.wav", "dub": "ep1-es/dub.wav", "cues": "ep1-es/cues.csv"}
    rows = [{"id": name, "target_language": "es", **row} for name in ("ep3-es", "new")]
    Path("again.jsonl").write_text("\n".join(map(json.dumps, rows)))

    mended, new = dubjudge.audit_season(
        "again.jsonl", out=tmp_path, previous="alone", source_language="en", target_language="ja"
    )

    assert "4:click:1" in [finding.id for finding in mended.changes.fixed]
    assert new == in_season.results[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give a SOURCE and a DUB, or --season"),
        (["ep1-es/source.wav"], "Give a SOURCE and a DUB"),
        (["--season", "season.csv", "ep1-es/source.wav"], "go in the table"),
        (["--season", "season.csv", "--cues", "ep1-es/cues.csv"], "go in the table"),
        (["--season", "ep1-es/cues.csv"], "missing: id, source"),
        (["--season", "season.csv", "--loudness", "loud"], "Unknown loudness spec"),
        (["--season", "season.csv", "--previous", "alone/ep1-es"], "a folder of runs"),
        (["--season", "season.csv", "--previous", "nowhere"], "nowhere: no such"),
    ],
)
def test_what_would_fail_every_episode_is_refused(in_season, tmp_path, capsys, arguments, cause):
    assert run(["audit", *arguments, "--out", str(tmp_path / "runs")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("EP1;a.wav;a.wav;", "id 'EP1' is already used on line 3"),
        ("../ep2;a.wav;a.wav;", "cannot name a run's folder"),
        ("..;a.wav;a.wav;", "cannot name a run's folder"),
        (";a.wav;a.wav;", "nothing in 'id'"),
        ("ep2;a.wav;#REF!;", "spreadsheet error"),
        ("ep2;a.wav;a.wav;Klingon", "Klingon"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    (audio := tmp_path / "a.wav").touch()
    table = f"Season 1\nID;Source;Dub;Target Language\nep1;a.wav;.\\a.wav;Dutch\n{row}\n"
    (tmp_path / "season.csv").write_text(table)

    good, bad = read_season(tmp_path / "season.csv").episodes

    assert good == Episode("ep1", audio, audio, {"target_language": "nl"})
    assert isinstance(bad, RowError) and "line 4" in bad.error and cause in bad.error
