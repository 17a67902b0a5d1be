"""From two dubs' penalties to the probabilities of A, tie and B.

Each dimension is an ordered logit on the gap between the dubs' weighted penalties. It has no term
for a side, so swapping the dubs mirrors it exactly.
"""

import hashlib
import math
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from dubjudge.core.findings import Dimension
from dubjudge.core.record import Record

SHIPPED_PATH = Path(__file__).parent / "calibration.json"
Weight = Annotated[float, Field(ge=0)]


def sigmoid(logit: float) -> float:
    return 0.5 * (1 + math.tanh(logit / 2))


class DimensionModel(Record):
    penalties: dict[str, Weight] = Field(description="Logits lost per unit of each penalty.")
    tie_band: float = Field(gt=0, description="The gap, in logits, at which a win has even odds.")
    doubts: dict[str, Weight] = Field(description="How far each doubt widens the tie band.")
    half_score_loss: float = Field(gt=0, description="The loss at which a dub scores 0.5.")
    say: Weight = Field(description="Logits that a certain win adds to the overall verdict.")

    def loss(self, penalties: dict[str, float]) -> float:
        return sum(weight * penalties.get(name, 0.0) for name, weight in self.penalties.items())

    def widening(self, doubts: dict[str, float]) -> float:
        return sum(weight * doubts.get(name, 0.0) for name, weight in self.doubts.items())

    def score(self, penalties: dict[str, float]) -> float:
        return 0.5 ** ((self.loss(penalties) / self.half_score_loss) ** 2)


class Calibration(Record):
    format_version: Literal[1] = Field(description="The version of this file's format.")
    fitted_on: str = Field(description="The data, and where its labels come from.")
    dimensions: dict[Dimension, DimensionModel] = Field(description="A model per dimension.")

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]


def outcome_probabilities(lead: float, band: float) -> tuple[float, float, float]:
    """Of A, tie and B, where `lead` is B's loss less A's."""
    a, b = sigmoid(lead - band), sigmoid(-lead - band)
    return a, max(0.0, 1 - (a + b)), b


@cache
def shipped_calibration() -> Calibration:
    return Calibration.model_validate_json(SHIPPED_PATH.read_bytes())
