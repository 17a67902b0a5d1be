"""Who answers a rubric, and the result that their answer becomes."""

from dubjudge.core.errors import InputError
from dubjudge.core.ratings import Preference, Rating
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.base import Judge
from dubjudge.judges.omni.claims import numbered
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.rubrics.by_measurement import AcousticRater
from dubjudge.judges.rubrics.by_reward import RewardRater
from dubjudge.judges.rubrics.item import Outcome, Rater
from dubjudge.judges.rubrics.omni_rater import OmniRater
from dubjudge.judges.rubrics.rubric import Rubric
from dubjudge.judges.rubrics.scoring import decide_by_overall, lead_on_scale
from dubjudge.models.omni.engine import DEFAULT_MODEL


def choose_rater(rubric: Rubric, judge: Judge) -> Rater:
    """Loads no model. Raises `InputError` if this judge cannot answer the rubric."""
    if isinstance(judge, AcousticJudge):
        if rubric.acoustic is None:
            raise InputError(_needs_a_model(rubric))
        return AcousticRater(rubric, rubric.acoustic, judge.measurer)
    if not isinstance(judge, OmniJudge):
        raise InputError(f"A rubric needs the acoustic or omni judge, not {type(judge).__name__}.")
    if (model := judge.reward_model()) is None:
        return OmniRater(rubric, judge)
    is_dialogue = bool(rubric.reward) and rubric.inputs.subject == "dialogue"
    subject = model.trained.rubric if model.trained else "dialogue"
    if subject != rubric.name and not (subject == "dialogue" and is_dialogue):
        raise InputError(
            f"The model is a reward head, which rates {subject} and not {rubric.name}."
        )
    return RewardRater(rubric, model, judge.measurer)


def as_result(
    rubric: Rubric, row_id: str | None, outcome: Outcome, signature: str
) -> Rating | Preference:
    marks = [
        each.model_copy(update={"findings": numbered(row_id, each.findings)})
        for each in outcome.marks
    ]
    if len(marks) == 1:
        return Rating(id=row_id, rubric=rubric.name, signature=signature, **dict(marks[0]))
    a, b = marks
    decision = outcome.decision or decide_by_overall(a, b, lead_on_scale(rubric))
    return Preference(
        id=row_id, rubric=rubric.name, a=a, b=b, signature=signature, **dict(decision)
    )


def _needs_a_model(rubric: Rubric) -> str:
    reward = " For a reward head, add --model MYJOKERML/SDiaReward-7B." if rubric.reward else ""
    return (
        f"The {rubric.name} rubric needs an audio language model, and none is set. Use "
        "--judge omni (in Python, judge=dubjudge.OmniJudge()) with the --url of a server, such as "
        "`dubjudge serve` on a GPU, or with pip install 'dubjudge[transformers]' to download "
        f"{DEFAULT_MODEL} and run it here.{reward}"
    )
