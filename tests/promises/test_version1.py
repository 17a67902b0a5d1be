"""What users stored in format version 1 opens, whole. The files in `version1` never change.

The run holds two dubs of two example lines. Its decisions and votes were written by a script.
"""

import json
import shutil
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import dubjudge
from dubjudge import Assessment, Audit, Preference, Rating, RowError, Verdict
from dubjudge.cli.main import run
from dubjudge.exports.registry import FORMATS
from dubjudge.judges.acoustic.calibration import load_calibration
from dubjudge.store.run import Run
from dubjudge.training.rows import read_rows, write_rows
from tests.programme.episode import KEYS, RATE_HZ, samples_of


@pytest.fixture
def stored(tmp_path, example_clips):
    """A copy, since opening may migrate it."""
    folder = shutil.copytree(Path(__file__).with_name("version1"), tmp_path / "stored")
    return shutil.copytree(example_clips, folder, dirs_exist_ok=True)


def lines_of(path):
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


def assert_holds(now, then):
    """A later release may add keys and raise a version, but loses and changes nothing."""
    if isinstance(then, dict):
        for key in then:
            if not key.endswith("_version"):
                assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("verdicts.jsonl", [Verdict, Assessment, RowError]),
        ("ratings.jsonl", [Rating, Preference]),
        ("audits.jsonl", [Audit, Audit]),
    ],
)
def test_results(stored, name, types):
    for record, line in zip(types, lines_of(stored / name), strict=True):
        read = TypeAdapter(record).validate_json(json.dumps(line))
        assert_holds(read.model_dump(mode="json"), line)


def test_bench_scores_the_verdicts(stored):
    labelled = stored / "labelled.jsonl"
    labelled.write_text(json.dumps(lines_of(stored / "manifest.jsonl")[0]))

    assert run(["bench", str(labelled), "--verdicts", str(stored / "verdicts.jsonl")]) == 0


def test_a_run_keeps_its_results_decisions_votes_and_sound(stored):
    with Run.open(stored / "run") as opened:
        audits = [audit.model_dump(mode="json") for audit in opened.audits()]
        [vote], [pair, *_] = opened.votes(), opened.pairs()
        reference = opened.clip(pair.digests[0])
        assert opened.answers("listener 2") == {("1", 0, 1): False}
        assert opened.playback(0, "1") is not None and len(opened.comparisons()) == 2

    assert_holds(audits, lines_of(stored / "audits.jsonl"))
    assert [each["action"] for each in audits[0]["decisions"]] == ["waive", "confirm"]
    assert (vote.listener, vote.winners) == ("listener 1", {"overall": "B", "timing": "B"})
    source = samples_of(KEYS.source)
    assert reference.rate_hz == RATE_HZ
    assert abs(reference.samples).max() == pytest.approx(abs(source).max(), rel=0.01)


@pytest.mark.parametrize("name", FORMATS)
def test_a_run_is_exported(stored, name):
    out = stored / "exported"
    one_dub = [] if name == "votes" else ["--dub", "1"]

    assert run(["export", str(stored / "run"), "--format", name, "--out", str(out), *one_dub]) == 0
    assert out.stat().st_size > 0


def test_a_calibration_keeps_its_weights_and_judges(stored):
    path = stored / "calibration.json"
    calibration = load_calibration(path)
    clips = (stored / f"keys.{name}.flac" for name in ("en", "a.es", "b.es"))

    verdict = dubjudge.compare(*clips, judge=dubjudge.AcousticJudge(calibration=path))

    assert_holds(calibration.model_dump(mode="json"), json.loads(path.read_bytes()))
    assert verdict.overall.winner == "B" and "calibration:c539dae2|" in verdict.signature


def test_a_run_is_calibrated_on(stored):
    report = dubjudge.calibrate(stored / "run", out=stored / "ours.json")

    assert "Waived: 1. Confirmed: 1. Cut points moved: none." in report.fitted_on
    assert not any("no longer holds" in each.reason for each in report.cut_points.values())


def test_training_rows(stored):
    write_rows(stored / "again.jsonl", read_rows(stored / "training.jsonl"))

    assert_holds(lines_of(stored / "again.jsonl"), lines_of(stored / "training.jsonl"))
