"""Audition the omni judge's model."""

from dubjudge.api.calls import current_caller
from dubjudge.api.examples import example_jobs, example_manifest
from dubjudge.audition.examiner import PARTS, Examiner
from dubjudge.audition.figures import Audition
from dubjudge.audition.trials import Trials
from dubjudge.core.errors import InputError
from dubjudge.judges.base import Judge
from dubjudge.judges.omni.judge import OmniJudge


def audition(judge: Judge) -> Audition:
    """Raises `ModelError` if the model cannot run. One that runs badly is a result."""
    if not isinstance(judge, OmniJudge):
        raise InputError("Only the omni judge has a model to audition.")
    judge.ready_engine(None)  # before the examples are measured
    with current_caller().working(PARTS, "audition part") as advance:
        trials = Trials.of(example_jobs(), example_manifest().parent, judge.measurer)
        return Examiner(judge, trials).run(advance)
