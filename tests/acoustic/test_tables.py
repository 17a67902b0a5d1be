"""The table of kinds, the table of cut points, and the folders of detectors."""

import math
import re
import sys
from pathlib import Path

import pytest

import dubjudge
from dubjudge.core.kinds import ARTIFACT_KINDS
from dubjudge.evidence.artifacts import local, sustained
from dubjudge.judges.cut_points import CUT_POINTS, CutPoints

DETECTOR = """
from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import Defect

def detect(sound):
    return [Defect({kind!r}, Span(0.5, 0.6), 2.0, 0.9, "A planted fault", {{}})]
"""


@pytest.fixture(params=[local, sustained], ids=["local", "sustained"])
def check_with_detector(request, tmp_path, monkeypatch, example_clips):
    """Checks a clean dub with one more file in a folder of detectors."""
    package = request.param
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])

    def check(kind):
        (tmp_path / "planted.py").write_text(DETECTOR.format(kind=kind))
        clips = (example_clips / f"keys.{name}.flac" for name in ("en", "b.es"))
        judge = dubjudge.AcousticJudge(cache=False)
        return dubjudge.check(*clips, source_language="en", target_language="es", judge=judge)

    yield check
    sys.modules.pop(f"{package.__name__}.planted", None)


def test_a_new_file_is_a_new_detector(check_with_detector):
    assessment = check_with_detector("click")

    [found] = [each for each in assessment.findings if each.message.startswith("A planted fault")]
    assert (found.kind, found.severity, assessment.status) == ("click", "major", "review")


def test_a_kind_that_was_never_declared_is_an_error(check_with_detector):
    with pytest.raises(ValueError, match=r"'sibilance'.*core/kinds\.py"):
        check_with_detector("sibilance")


def test_a_score_takes_the_gravest_severity_that_it_reaches():
    rising = CutPoints("seconds", minor=1, critical=3, certain=5)
    falling = CutPoints("similarity", 0.5, 0.3, lower_is_worse=True, certain=0.0)

    assert [rising.severity(s) for s in (0.9, 1, 2.9, 3)] == [None, "minor", "minor", "critical"]
    assert [falling.severity(s) for s in (0.6, 0.5, 0.3, -1)] == [None, "minor", "major", "major"]
    assert [rising.confidence(s) for s in (0, 1, 3, 9)] == pytest.approx([0.5, 0.5, 0.74, 0.98])
    assert [falling.confidence(s) for s in (0.5, 0.25, -1)] == pytest.approx([0.5, 0.74, 0.98])


@pytest.mark.parametrize("name", CUT_POINTS)
def test_a_graver_severity_needs_a_worse_score(name):
    row = CUT_POINTS[name]
    cuts = [cut for cut in (row.minor, row.major, row.critical) if not math.isnan(cut)]

    assert cuts and cuts == sorted(set(cuts), reverse=row.lower_is_worse)


def test_the_checks_ask_for_every_row_and_for_no_other():
    """A misspelt name would otherwise show only when its fault does."""
    source = "".join(p.read_text("utf-8") for p in Path(dubjudge.__file__).parent.rglob("*.py"))
    lookups = re.findall(r"CUT_POINTS\[(.*?)\]", source, re.DOTALL)
    named = {name for each in lookups for name in re.findall(r'"(\w+)"', each)}

    assert named == set(CUT_POINTS) - set(ARTIFACT_KINDS)  # a defect asks by its kind
