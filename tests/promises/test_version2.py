"""What release 2 stored opens, whole. The files in `version2` never change.

The calibration was learnt from constructed runs, whose decisions were written by a script. Scripts
wrote the answers too. `answers.xlsx` is the report of the run in `version1`, sorted, filtered and
saved by LibreOffice. `run` is constructed: its second delivery, with answers to its first.
"""

import json
import shutil
from pathlib import Path

import dubjudge
from dubjudge.judges.acoustic.calibration import load_calibration
from tests.promises.test_version1 import assert_holds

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
