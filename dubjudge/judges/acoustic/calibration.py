"""A calibration: the weights that turn penalties into a winner, and a team's own cut points.

Each dimension is an ordered logit on the gap between the dubs' weighted penalties. It has no term
for a side, so swapping the dubs mirrors it exactly.
"""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import Field, SerializerFunctionWrapHandler, ValidationError, model_serializer

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.core.kinds import DIMENSIONS, Dimension
from dubjudge.core.record import Record
from dubjudge.judges.cut_points import MAX_CONFIDENCE

SHIPPED_PATH = Path(__file__).parent / "calibration.json"
# A file with no cut points is written as version 1, which earlier releases open too.
FORMAT_VERSION: Final = 2
# Far above any real calibration; it stops a recording given by mistake from being read whole.
MAX_FILE_BYTES = 1_000_000
# Within these, no loss or score can overflow.
MAX_WEIGHT = 1e6
MIN_HALF_SCORE_LOSS = 1e-3
Weight = Annotated[float, Field(ge=0, le=MAX_WEIGHT)]

# Confidence stops rising at its most, where a plain fault and a gross one look alike.
MAX_CUT = round(MAX_CONFIDENCE - 0.01, 2)
# A language model's own confidence is its share of the votes, which is another scale.
MEASURED = ("measured", "both")
# In the evidence of a finding that a cut point made minor.
CUT_EVIDENCE = "cut_confidence"
CutSeverity = Literal["minor", "major"]
Cuts = dict[CutSeverity, Annotated[float, Field(ge=0, le=MAX_CUT)]]


def sigmoid(logit: float) -> float:
    return 0.5 * (1 + math.tanh(logit / 2))


class DimensionModel(Record):
    """A measurement that is not named here weighs 0, and a name that is not measured is ignored,
    so that a stored file outlives changes to the judge."""

    penalties: dict[str, Weight] = Field(description="Logits lost per unit of each penalty.")
    tie_band: float = Field(gt=0, description="The gap, in logits, at which a win has even odds.")
    # `doubts` and `say` are the stored names of the uncertainties' weights and the dimension's.
    doubts: dict[str, Weight] = Field(description="How far each doubt widens the tie band.")
    half_score_loss: float = Field(
        ge=MIN_HALF_SCORE_LOSS, description="The loss at which a dub scores 0.5."
    )
    say: Weight = Field(description="Logits that a certain win adds to the overall verdict.")

    def loss(self, penalties: dict[str, float]) -> float:
        return sum(weight * penalties.get(name, 0.0) for name, weight in self.penalties.items())

    def widening(self, uncertainties: dict[str, float]) -> float:
        return sum(weight * uncertainties.get(name, 0.0) for name, weight in self.doubts.items())

    def score(self, penalties: dict[str, float]) -> float:
        return 0.5 ** ((self.loss(penalties) / self.half_score_loss) ** 2)


class Calibration(Record):
    format_version: Literal[1, 2] = Field(description="The version of this file's format.")
    fitted_on: str = Field(description="The data, and where its labels come from.")
    dimensions: dict[Dimension, DimensionModel] = Field(description="A model per dimension.")
    cut_points: dict[str, Cuts] = Field(
        default={},
        description="By kind and severity, the confidence up to which a finding goes down a step.",
    )

    @model_serializer(mode="wrap")
    def _without_empty_cut_points(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a file of version 1 keeps its digest."""
        return {k: v for k, v in dump(self).items() if k != "cut_points" or self.cut_points}

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]


def was_lowered(finding: Finding) -> bool:
    return CUT_EVIDENCE in finding.evidence


def is_under_cut(finding: Finding, cut_points: Mapping[str, Cuts]) -> bool:
    if finding.severity == "critical" or finding.kind == "unassessed":
        return False
    cut = cut_points.get(finding.kind, {}).get(finding.severity, -math.inf)
    return finding.origin in MEASURED and finding.confidence <= cut and not was_lowered(finding)


def quieten(findings: Iterable[Finding], cut_points: Mapping[str, Cuts]) -> tuple[Finding, ...]:
    """Under its cut a minor finding goes. A major one stays as minor, to be confirmed if wrong."""
    kept = []
    for finding in findings:
        if not is_under_cut(finding, cut_points):
            kept.append(finding)
        elif finding.severity == "major":
            lowered = {
                "severity": "minor",
                "message": f"{finding.message} Your reviewers have waived others like it.",
                "evidence": finding.evidence | {CUT_EVIDENCE: cut_points[finding.kind]["major"]},
            }
            kept.append(finding.model_copy(update=lowered))
    return tuple(sorted(kept, key=lambda finding: -SEVERITIES.index(finding.severity)))


def outcome_probabilities(lead: float, band: float) -> tuple[float, float, float]:
    """Of A, tie and B, where `lead` is B's loss less A's."""
    a, b = sigmoid(lead - band), sigmoid(-lead - band)
    return a, max(0.0, 1 - (a + b)), b


@cache
def shipped_calibration() -> Calibration:
    return Calibration.model_validate_json(SHIPPED_PATH.read_bytes())


def load_calibration(path: str | os.PathLike[str] | None) -> Calibration:
    """The calibration in a file, or the shipped one for None."""
    if path is None:
        return shipped_calibration()
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"calibration must be the path of a file, not {type(path).__name__}.")
    with open_input(Path(path)) as file:
        content = file.read(MAX_FILE_BYTES + 1)
    try:
        return _parse(content)
    except InputError as error:
        raise InputError(f"{printable(os.fspath(path))}: {printable(error)}.") from None


def _parse(content: bytes) -> Calibration:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"a calibration is at most {MAX_FILE_BYTES // 10**6} MB of JSON")
    try:
        stored = json.loads(content)  # from bytes, it allows a byte order mark and UTF-16
    except (ValueError, RecursionError):
        raise InputError("not a calibration: it is not valid JSON") from None
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if type(version) is not int:
        raise InputError("not a calibration: it has no whole number as its format_version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"its format is version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade dubjudge"
        )
    try:
        calibration = Calibration.model_validate(stored, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"damaged calibration: {place}: {first['msg']}") from None
    if lacking := [name for name in DIMENSIONS if name not in calibration.dimensions]:
        raise InputError(f"the calibration has no model for {', '.join(lacking)}")
    if "unassessed" in calibration.cut_points:
        raise InputError("cut_points: what is unassessed cannot be tuned away")
    return calibration
