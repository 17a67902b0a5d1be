"""A calibration of format version 2 opens, whole. The file in `version2` never changes.

It was learnt from constructed runs, whose decisions were written by a script.
"""

import json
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
