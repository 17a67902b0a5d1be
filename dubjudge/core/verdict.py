"""What a judge returns: a `Verdict` on two dubs, or an `Assessment` of one."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import (
    DIMENSIONS,
    Dimension,
)
from dubjudge.core.notebook import assessment_html, verdict_html
from dubjudge.core.record import Record

Winner = Literal["A", "B", "tie", "unknown"]
Status = Literal["pass", "review", "fail"]
Share = Annotated[float, Field(ge=0, le=1)]
Sentence = Annotated[str, Field(pattern=r"\S")]

# Leaves room for three probabilities that were each rounded to two places.
PROBABILITY_SUM_TOLERANCE = 0.02

# One wording serves the JSON Schema, the docs and a language model's prompt.
QUESTIONS: dict[Dimension, str] = {
    "content": "Does it say the script, in the right language, and mean what the source means?",
    "speaker": "Could this be the same character: register, weight, age?",
    "emotion": "Does it carry the same intent and intensity?",
    "timing": "Does it fit the slot, with the same pace and pauses?",
    "pronunciation": "Is it clear and native in the target language?",
    "artifacts": "Is there any technical defect that the reference lacks?",
}


def judge_named_in(signature: str) -> str | None:
    """None for a judge from outside this package that signs in a way of its own."""
    opening = signature.partition("|")[0]
    return opening.removeprefix("judge:") if opening.startswith("judge:") else None


class Anchor(Record):
    """The reference alone. Every observation on a dub is compared with this."""

    voice: Sentence = Field(description="The reference's voice: register, range and weight.")
    emotion: Sentence = Field(
        description="The feeling that the reference carries, and how strongly."
    )
    pacing: Sentence = Field(description="The reference's pace and where it pauses.")
    cue: Sentence = Field(description="One thing that a dub should keep, quoting its words.")


class Probabilities(Record):
    """How likely each outcome is. They sum to 1."""

    A: Share = Field(description="The probability that A is better.")
    tie: Share = Field(description="The probability that neither is better.")
    B: Share = Field(description="The probability that B is better.")

    @model_validator(mode="after")
    def _sum_to_one(self) -> Self:
        if abs(self.A + self.tie + self.B - 1) > PROBABILITY_SUM_TOLERANCE:
            raise ValueError("the probabilities must sum to 1")
        return self


class DimensionVerdict(Record):
    """Which dub is better in one respect."""

    a: Sentence = Field(description="An observation on A, quoting the words affected.")
    b: Sentence = Field(description="An observation on B, quoting the words affected.")
    winner: Winner = Field(
        description="The better dub; tie if nothing separates them; unknown if it could not be "
        "assessed."
    )
    tie_note: Sentence | None = Field(description="Why, for tie and unknown; otherwise null.")
    probabilities: Probabilities | None = Field(description="Null where they were not estimated.")

    @model_validator(mode="after")
    def _note_goes_with_no_winner(self) -> Self:
        if (self.winner in ("tie", "unknown")) != (self.tie_note is not None):
            raise ValueError("tie and unknown need a tie_note, and a winner must have none")
        return self


class Dimensions(Record):
    """A verdict per dimension."""

    content: DimensionVerdict = Field(description=QUESTIONS["content"])
    speaker: DimensionVerdict = Field(description=QUESTIONS["speaker"])
    emotion: DimensionVerdict = Field(description=QUESTIONS["emotion"])
    timing: DimensionVerdict = Field(description=QUESTIONS["timing"])
    pronunciation: DimensionVerdict = Field(description=QUESTIONS["pronunciation"])
    artifacts: DimensionVerdict = Field(description=QUESTIONS["artifacts"])

    def items(self) -> Iterator[tuple[Dimension, DimensionVerdict]]:
        """Each dimension's name and verdict, in report order."""
        return ((name, getattr(self, name)) for name in DIMENSIONS)


class Overall(Record):
    """Which dub to use."""

    rationale: Sentence = Field(description="The differences that decide it, weightiest first.")
    winner: Winner = Field(
        description="The better dub; tie only when nothing separates them; unknown only when "
        "nothing could be judged."
    )
    p_a: Share = Field(description="The forced choice: above 0.5 favours A.")

    @model_validator(mode="after")
    def _winner_is_favoured(self) -> Self:
        if (self.winner == "A" and self.p_a < 0.5) or (self.winner == "B" and self.p_a > 0.5):
            raise ValueError(f"p_a of {self.p_a} contradicts the winner, {self.winner}")
        return self


class Scores(Record):
    """From 0 (worst) to 1 (best) per dimension; null where it could not be assessed."""

    content: Share | None = Field(description=QUESTIONS["content"])
    speaker: Share | None = Field(description=QUESTIONS["speaker"])
    emotion: Share | None = Field(description=QUESTIONS["emotion"])
    timing: Share | None = Field(description=QUESTIONS["timing"])
    pronunciation: Share | None = Field(description=QUESTIONS["pronunciation"])
    artifacts: Share | None = Field(description=QUESTIONS["artifacts"])


class Observations(Record):
    """A sentence per dimension on one dub."""

    content: Sentence = Field(description=QUESTIONS["content"])
    speaker: Sentence = Field(description=QUESTIONS["speaker"])
    emotion: Sentence = Field(description=QUESTIONS["emotion"])
    timing: Sentence = Field(description=QUESTIONS["timing"])
    pronunciation: Sentence = Field(description=QUESTIONS["pronunciation"])
    artifacts: Sentence = Field(description=QUESTIONS["artifacts"])


class Candidate(Record):
    """One dub on its own merits. The winner of a comparison can still fail."""

    status: Status = Field(description="pass, review (listen to it) or fail, under the profile.")
    scores: Scores = Field(description="A score per dimension.")
    transcript: str = Field(description="The words heard in the dub; empty if there are none.")
    findings: tuple[Finding, ...] = Field(description="Its faults, worst first.")

    @model_validator(mode="after")
    def _critical_fails(self) -> Self:
        if self.status == "pass" and any(f.severity == "critical" for f in self.findings):
            raise ValueError("a dub with a critical finding cannot pass")
        return self


class Candidates(Record):
    """The two dubs."""

    a: Candidate = Field(description="The first dub.")
    b: Candidate = Field(description="The second dub.")


class Verdict(Record):
    """Two dubs of one line, compared against its reference."""

    schema_version: Literal[1] = Field(default=1, description="The version of this format.")
    id: str | None = Field(default=None, description="The manifest row's id, if there is one.")
    anchor: Anchor = Field(description="A description of the reference alone.")
    dimensions: Dimensions = Field(description="A verdict per dimension.")
    overall: Overall = Field(description="Which dub to use, and why.")
    candidates: Candidates = Field(description="Each dub's status, scores and findings.")
    signature: str = Field(description="The judge, models, calibration and versions behind this.")

    @model_validator(mode="after")
    def _unknown_means_nothing_judged(self) -> Self:
        judged = any(verdict.winner != "unknown" for _, verdict in self.dimensions.items())
        if self.overall.winner == "unknown" and judged:
            raise ValueError("overall is unknown only when no dimension could be judged")
        return self

    def _repr_html_(self) -> str:
        return verdict_html(self.model_dump())


class Assessment(Candidate):
    """One dub of a line, checked against its reference."""

    schema_version: Literal[1] = Field(default=1, description="The version of this format.")
    id: str | None = Field(default=None, description="The manifest row's id, if there is one.")
    anchor: Anchor = Field(description="A description of the reference alone.")
    observations: Observations = Field(description="A sentence per dimension.")
    signature: str = Field(description="The judge, models, calibration and versions behind this.")

    def _repr_html_(self) -> str:
        return assessment_html(self.model_dump())


class RowError(Record):
    """A manifest row that could not be judged."""

    id: str | None = Field(description="The row's id, if there is one.")
    error: Sentence = Field(description="The cause, in one line.")
