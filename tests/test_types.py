import json
import math
import runpy

import pytest
from pydantic import ValidationError

from dubjudge import Assessment, Finding, RowError, Verdict
from dubjudge.core.kinds import (
    DIMENSIONS,
)
from dubjudge.core.verdict import Candidate, DimensionVerdict, Overall
from tests.conftest import ROOT
from tests.results import assessment, candidate, dimension, finding, verdict

WRITER = runpy.run_path(str(ROOT / "scripts" / "write_schemas.py"))


@pytest.mark.parametrize(
    ("record", "fields", "cause"),
    [
        (DimensionVerdict, dimension(tie_note=None), "need a tie_note"),
        (DimensionVerdict, dimension(tie_note=" "), "tie_note"),
        (DimensionVerdict, dimension(winner="unknown", tie_note=None), "need a tie_note"),
        (DimensionVerdict, dimension(winner="A"), "must have none"),
        (DimensionVerdict, dimension(winner="C"), "winner"),
        (DimensionVerdict, dimension(probabilities={"A": 0.5, "tie": 0.5, "B": 0.5}), "sum to 1"),
        (Finding, finding(start_s=2, end_s=1), "before it starts"),
        (Finding, finding(start_s=-1), "start_s"),
        (Finding, finding(end_s=math.inf), "finite"),
        (Finding, finding(confidence=math.nan), "confidence"),
        (Finding, finding(evidence={"level_db": math.nan}), "finite"),
        (Finding, finding(dimension="timing"), "belongs to artifacts"),
        (Finding, finding(colour="red"), "colour"),
        (Overall, {"rationale": "Why.", "winner": "A", "p_a": 0.2}, "contradicts"),
        (Overall, {"rationale": "Why.", "winner": "B", "p_a": 0.8}, "contradicts"),
        (Candidate, candidate("pass", [finding(severity="critical")]), "cannot pass"),
        (Candidate, candidate(scores=dict.fromkeys(DIMENSIONS, 1.1)), "scores"),
        (RowError, {"id": "x", "error": ""}, "error"),
    ],
)
def test_impossible_results_do_not_validate(record, fields, cause):
    with pytest.raises(ValidationError, match=cause):
        record.model_validate(fields)


def test_overall_is_unknown_only_when_nothing_was_judged():
    with pytest.raises(ValidationError, match="no dimension"):
        verdict(winner="unknown")
    verdict(winner="unknown", dimensions=dict.fromkeys(DIMENSIONS, dimension(winner="unknown")))


def test_a_kind_from_a_later_release_still_reads():
    assert Finding.model_validate(finding("loudness")).dimension is None


def test_results_are_frozen():
    with pytest.raises(ValidationError, match="frozen"):
        verdict().overall.winner = "A"


def test_results_survive_json():
    assert Verdict.model_validate_json(verdict().model_dump_json()) == verdict()
    assert Assessment.model_validate_json(assessment().model_dump_json()) == assessment()


@pytest.mark.parametrize(("name", "record"), WRITER["TYPES"].items())
def test_schemas_are_current(name, record):
    stored = json.loads((ROOT / "schemas" / name).read_text(encoding="utf-8"))
    assert stored == WRITER["build_schema"](record), "run scripts/write_schemas.py"


@pytest.mark.parametrize("record", [Verdict, Assessment, RowError])
def test_every_field_is_described(record):
    schema = WRITER["build_schema"](record)
    for part in (schema, *schema.get("$defs", {}).values()):
        assert part["description"]
        for name, field in part["properties"].items():
            # Pydantic leaves out a description that only repeats its type's.
            own_type = schema.get("$defs", {}).get(field.get("$ref", "").split("/")[-1], {})
            assert (own_type | field).get("description"), f"{part['title']}.{name}"
