"""An `Audit` per dub with an `AuditLine` per cue, and a `ScriptLine` per line of a script."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import AwareDatetime, Field

from dubjudge.core.findings import Finding
from dubjudge.core.record import Record
from dubjudge.core.ruby import Ruby
from dubjudge.core.spans import Span
from dubjudge.core.verdict import Status

# It ends one of the notes of an audit whose texts are subtitles. Stored runs have these words.
GIST_ONLY = "gave timing and gist, and single words were not checked."


@dataclass(frozen=True)
class Cue:
    """Its id is unique in its sheet. Texts are plain, and None where the sheet has none."""

    id: str
    span: Span  # in seconds from the start of the source track
    text: str | None = None
    source_text: str | None = None
    character: str | None = None
    is_subtitle: bool = False  # `text` gives the gist, and not the words that were recorded
    # As the sheet wrote it: the text's rows, and a speaker's name and readings taken out of it.
    rows: tuple[str, ...] = field(default=(), compare=False)
    label: str | None = field(default=None, compare=False)
    ruby: tuple[Ruby, ...] = field(default=(), compare=False)

    @property
    def script(self) -> str | None:
        return None if self.is_subtitle else self.text


class AuditLine(Record):
    """One cue of one dub."""

    id: str = Field(min_length=1, description="The cue's id, or the name of the line's file.")
    start_s: float = Field(ge=0, description="The cue's start, in seconds into the source track.")
    end_s: float = Field(ge=0, description="The cue's end, in seconds into the source track.")
    character: str | None = Field(
        description='Who speaks. If no cue says, a name such as "Voice 1", found by voice.'
    )
    status: Status = Field(description="Under the profile. A waived finding does not count.")
    findings: tuple[Finding, ...] = Field(
        description="Its faults, worst first, in seconds into the dub's track."
    )
    text: str | None = Field(default=None, description="What the dub should say, if known.")
    source_text: str | None = Field(default=None, description="What the source says, if known.")
    transcript: str = Field(default="", description="The words heard in the dub.")
    overlap: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The time in which both tracks speak over the time in which either does.",
    )
    preferred: str | None = Field(
        default=None, description="Of several dubs, the one that beats each other on this line."
    )
    notes: tuple[str, ...] = Field(default=(), description="What could not be assessed, and why.")
    decided_by: str | None = Field(
        default=None,
        description='The judge whose result this is, "acoustic" or "omni". Null if none gave one.',
    )


class ScriptLine(Record):
    """One line of a translation, checked against its source as text."""

    schema_version: Literal[1] = Field(default=1, description="The version of this format.")
    id: str = Field(min_length=1, description='The id of the row or cue. "3+4" is two cues.')
    status: Status = Field(description="Under the profile. What was not checked is review.")
    findings: tuple[Finding, ...] = Field(
        description="Its faults, worst first. Each has the line's times, or 0 if there are none. "
        "In its evidence, start_character and end_character place it in target_text."
    )
    source_text: str = Field(description="The source as it was checked, with no labels or tags.")
    target_text: str = Field(description="The translation, in the same way.")
    error: str | None = Field(description="Why the row could not be used. Null if it could.")
    signature: str = Field(description="The versions and the profile behind this.")


class Decision(Record):
    """What a reviewer made of a finding."""

    finding_id: str = Field(description="The finding that it is about.")
    action: Literal["confirm", "waive", "reopen", "comment"] = Field(
        description="Of confirm, waive and reopen, the latest holds. A comment changes nothing."
    )
    comment: str = Field(default="", description="The reviewer's words.")
    reviewer: str | None = Field(default=None, description="Her name, if she gave it.")
    at: AwareDatetime = Field(description="When it was made.")


Reply = Literal["fixed", "creative_intent", "best_possible"]
REPLY_WORDS: dict[Reply, str] = {
    "fixed": "Fixed",
    "creative_intent": "Creative intent",
    "best_possible": "Best possible",
}


class Answer(Record):
    """What the studio said of a finding. It changes no status: that is for a reviewer."""

    finding_id: str = Field(description="The finding that it is about.")
    reply: Reply | None = Field(description="Null if the studio only wrote a comment.")
    comment: str = Field(default="", description="The studio's words.")
    at: AwareDatetime = Field(description="When it was imported.")
    is_of_earlier_delivery: bool = Field(
        default=False, description="The dub was delivered again since, and still has the finding."
    )

    @property
    def is_unmet(self) -> bool:
        """It was said to be fixed, and the next delivery still has it."""
        return self.reply == "fixed" and self.is_of_earlier_delivery

    @property
    def words(self) -> str:
        """Such as `Creative intent: She whispers here.`"""
        return ": ".join(filter(None, (self.reply and REPLY_WORDS[self.reply], self.comment)))


class Changes(Record):
    """The findings against those of an earlier delivery."""

    fixed: tuple[Finding, ...] = Field(description="Found then, and not now.")
    remaining: tuple[str, ...] = Field(description="The ids of those found both times.")
    new: tuple[str, ...] = Field(description="The ids of those found only now.")


class Audit(Record):
    """One dub of a whole programme, checked against its source."""

    schema_version: Literal[1] = Field(default=1, description="The version of this format.")
    dub: str = Field(description="The dub's file or folder, as it was given.")
    source: str = Field(description="The source's file or folder, as it was given.")
    status: Status = Field(description="The worst of its lines' and of its own findings'.")
    findings: tuple[Finding, ...] = Field(description="The faults that belong to no one line.")
    lines: tuple[AuditLine, ...] = Field(description="One per cue, in order of time.")
    duration_s: float | None = Field(
        ge=0, description="The dub track's length. Null for a folder, whose files each start at 0."
    )
    measurements: dict[str, float] = Field(
        default={}, description="Of the whole track. Each name ends in its unit, if it has one."
    )
    notes: tuple[str, ...] = Field(
        default=(), description="How the inputs were read, and what was not assessed."
    )
    decisions: tuple[Decision, ...] = Field(default=(), description="Reviewers', oldest first.")
    answers: tuple[Answer, ...] = Field(
        default=(), description="The studio's latest on each finding that it answered."
    )
    changes: Changes | None = Field(
        default=None, description="Null unless there is an earlier delivery to compare with."
    )
    signature: str = Field(description="The judge, models, calibration and versions behind this.")

    def rulings(self) -> dict[str, Literal["confirm", "waive"]]:
        """The decision that stands on each finding that has one, by the finding's id."""
        standing: dict[str, Literal["confirm", "waive"]] = {}
        for decision in self.decisions:
            if decision.action == "reopen":
                standing.pop(decision.finding_id, None)
            elif decision.action != "comment":
                standing[decision.finding_id] = decision.action
        return standing
