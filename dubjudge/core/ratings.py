"""What a rubric gives: a `Rating` of one clip or reply, or a `Preference` between two."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dubjudge.core.findings import Finding
from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError, Sentence, Share, Winner

# Every rubric has this score, and systems and sides are compared by it.
OVERALL = "overall"


class Marks(Record):
    """One clip or reply under a rubric."""

    scores: dict[str, float | None] = Field(
        description="A score per dimension, and `overall`, on the rubric's scale. Higher is "
        "better; null where it could not be assessed."
    )
    reasons: dict[str, Sentence] = Field(
        default={}, description="Why, by the name of the score or the gate."
    )
    gates: dict[str, bool | None] = Field(
        default={},
        description="Whether it passed each of the rubric's gates; null where it could not be "
        "assessed.",
    )
    findings: tuple[Finding, ...] = Field(
        default=(), description="Its faults, worst first, if the rubric looks for them."
    )
    description: Sentence | None = Field(
        default=None, description="A few sentences that reason towards `overall`, or null."
    )

    @model_validator(mode="after")
    def _has_overall(self) -> Self:
        if OVERALL not in self.scores:
            raise ValueError(f"the scores must include {OVERALL}")
        return self

    @property
    def overall(self) -> float | None:
        return self.scores[OVERALL]


class Decision(Record):
    """Which of two is better."""

    winner: Winner = Field(
        description="The better one; tie if nothing separates them; unknown if that could not be "
        "assessed."
    )
    p_a: Share = Field(description="The forced choice: above 0.5 favours A.")
    rationale: Sentence = Field(description="What decides it.")

    @model_validator(mode="after")
    def _winner_is_favoured(self) -> Self:
        if (self.winner == "A" and self.p_a < 0.5) or (self.winner == "B" and self.p_a > 0.5):
            raise ValueError(f"p_a of {self.p_a} contradicts the winner, {self.winner}")
        return self


class _Heading(Record):
    schema_version: Literal[1] = Field(default=1, description="The version of this format.")
    id: str | None = Field(default=None, description="The row's id, if there is one.")
    rubric: str = Field(description="The rubric's name.")


class Rating(Marks, _Heading):
    """One clip, or the last reply of one dialogue, rated under a rubric."""

    signature: str = Field(description="The judge, models, rubric and versions behind this.")


class Preference(Decision, _Heading):
    """Two clips or replies, each rated under a rubric, and the better of them."""

    a: Marks = Field(description="The first clip or reply.")
    b: Marks = Field(description="The second clip or reply.")
    signature: str = Field(description="The judge, models, rubric and versions behind this.")


RatingResult = Rating | Preference | RowError
