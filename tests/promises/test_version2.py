"""What release 2 stored opens, whole. The files in `version2` never change.

The calibration was learnt from constructed runs, whose decisions were written by a script. Scripts
wrote the answers too. `answers.xlsx` is the report of the run in `version1`, sorted, filtered and
saved by LibreOffice. `run` is constructed: its second delivery, with answers to its first.
The verdicts, the training row's checks and the job are constructed too.
"""

import json
import shutil
from pathlib import Path

import pytest

import dubjudge
from dubjudge import Audit, ScriptLine, Verdict
from dubjudge.judges.acoustic.calibration import load_calibration
from dubjudge.review.home.folder import Folder
from dubjudge.review.home.jobs import JOBS_FOLDER, Jobs
from dubjudge.training.rows import read_rows, write_rows
from tests.promises.test_version1 import assert_holds, lines_of

PATH = Path(__file__).with_name("version2") / "calibration.json"


def test_a_calibration_keeps_its_cut_points_and_judges(example_clips):
    calibration = load_calibration(PATH)
    clips = [example_clips / f"keys.{name}.flac" for name in ("en", "a.es")]

    before = dubjudge.check(*clips)
    after = dubjudge.check(*clips, judge=dubjudge.AcousticJudge(calibration=PATH))

    assert_holds(calibration.model_dump(mode="json"), json.loads(PATH.read_bytes()))
    assert "calibration:f7e1d747|" in after.signature
    was, now = ({f.kind: f.severity for f in each.findings} for each in (before, after))
    assert (was["click"], now["click"]) == ("major", "minor")
    assert "missing_pause" in was and "missing_pause" not in now
    assert now["too_short"] == was["too_short"]


def test_a_sheet_answers_a_run_of_release_1(tmp_path):
    run = shutil.copytree(PATH.parents[1] / "version1" / "run", tmp_path / "run")
    before = dubjudge.open_run(run)

    after = dubjudge.import_answers(run, PATH.with_name("answers.xlsx"))

    assert [{a.finding_id: a.words for a in audit.answers} for audit in after] == [
        {
            "2:silent:1": "Fixed: =Réplique 2",
            "1:cut_off:1": "Creative intent: =Réplique 1",
            "1:click:1": "Best possible: =Réplique 1",
        },
        {"reviewer-81ac4e832eed": "Fixed: =Réplique 2"},
    ]
    assert [audit.model_copy(update={"answers": ()}) for audit in after] == before


def test_a_run_keeps_its_answers_and_knows_its_first_deliverys_sheet(tmp_path):
    run = shutil.copytree(PATH.with_name("run"), tmp_path / "run")
    [answer] = dubjudge.open_run(run)[0].answers
    assert (answer.finding_id, answer.words, answer.is_unmet) == ("2:click:2", "Fixed: Done", True)

    (tmp_path / "late.csv").write_text(
        "Ref,Answer,Comment\ndj-953ef6da0c-0d44c16d,Best possible,\n"
    )
    [answer] = dubjudge.import_answers(run, tmp_path / "late.csv")[0].answers
    assert (answer.finding_id, answer.reply) == ("2:click:2", "best_possible")


@pytest.fixture
def stored(tmp_path, example_clips):
    return shutil.copytree(
        example_clips, shutil.copytree(PATH.parent, tmp_path / "stored"), dirs_exist_ok=True
    )


@pytest.mark.parametrize(
    ("name", "record"),
    [("verdicts.jsonl", Verdict), ("audits.jsonl", Audit), ("script.jsonl", ScriptLine)],
)
def test_results(name, record):
    for line in lines_of(PATH.with_name(name)):
        assert_holds(record.model_validate_json(json.dumps(line)).model_dump(mode="json"), line)


def test_a_batchs_record_still_tells_which_audio_was_judged(stored):
    shutil.copyfile(stored / "keys.b.es.flac", stored / "keys.a.es.flac")

    first, _ = dubjudge.open_run(stored / "verdicts.jsonl", manifest=stored / "manifest.jsonl")

    unheard = [x.id for x in first.lines if any(f.kind == "unassessed" for f in x.findings)]
    assert unheard == ["keys"]


def test_training_rows_keep_their_checks_and_hints(stored):
    write_rows(stored / "again.jsonl", rows := read_rows(stored / "training.jsonl"))

    assert set(rows[0].checks) == {"a", "b"} and rows[0].hints.anchor
    assert_holds(lines_of(stored / "again.jsonl"), lines_of(stored / "training.jsonl"))


def test_a_home_pages_job_is_still_queued(tmp_path):
    (tmp_path / JOBS_FOLDER).mkdir()
    shutil.copyfile(PATH.with_name("job.json"), tmp_path / JOBS_FOLDER / "ep1.json")

    [(job, _)] = Jobs(Folder(tmp_path), ()).all()

    assert_holds(job.model_dump(mode="json"), *lines_of(PATH.with_name("job.json")))
