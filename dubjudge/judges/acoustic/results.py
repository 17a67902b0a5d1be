"""Appraisals put together as a verdict or an assessment."""

from dubjudge.core.kinds import DIMENSIONS
from dubjudge.core.verdict import Assessment, Candidates, Dimensions, Observations, Verdict
from dubjudge.judges.acoustic.anchor import describe_reference
from dubjudge.judges.acoustic.appraisal import Appraisal
from dubjudge.judges.acoustic.calibration import Calibration
from dubjudge.judges.acoustic.decision import decide_dimension, decide_overall
from dubjudge.judges.acoustic.part import Part
from dubjudge.judges.base import Line


def verdict_of(
    line: Line,
    reference: Part,
    a: Appraisal,
    b: Appraisal,
    calibration: Calibration,
    signature: str,
) -> Verdict:
    decided = {
        name: decide_dimension(
            name, a.opinions[name], b.opinions[name], calibration.dimensions[name]
        )
        for name in DIMENSIONS
    }
    return Verdict(
        id=line.id,
        anchor=describe_reference(reference),
        dimensions=Dimensions(**{name: each.verdict for name, each in decided.items()}),
        overall=decide_overall(decided, a, b, calibration, line.profile),
        candidates=Candidates(a=a.candidate, b=b.candidate),
        signature=signature,
    )


def assessment_of(line: Line, reference: Part, dub: Appraisal, signature: str) -> Assessment:
    return Assessment(
        id=line.id,
        anchor=describe_reference(reference),
        observations=Observations(
            **{name: each.observation for name, each in dub.opinions.items()}
        ),
        signature=signature,
        **dict(dub.candidate),
    )
