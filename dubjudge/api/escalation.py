"""A batch's second pass, in which a language model hears the rows that most need it."""

import logging
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from tempfile import TemporaryFile

from dubjudge.api.calls import Caller
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.formats.manifest import Manifest, ManifestRow
from dubjudge.judges.base import Judge
from dubjudge.judges.escalation import describe_escalation, need_of, neediest
from dubjudge.judges.profiles import Profile
from dubjudge.runner.jobs import RowResult, Runner, Task, concurrency_of

_RowTask = Task[Judge, Verdict | Assessment]


def escalated(
    measured: Generator[RowResult, None, None],
    rows: Manifest,
    task: Callable[[ManifestRow], _RowTask],
    judge: Judge,
    profile: Profile,
    share: float,
    caller: Caller,
) -> Generator[RowResult, None, None]:
    """Each row's result in order: the model's if it was asked and answered, else the measured."""
    from dubjudge.judges.omni.judge import OmniJudge

    if isinstance(judge, OmniJudge):
        judge.ready_engine(None)  # a model that cannot run must not wait for hours of measuring
    # The results wait on disk, so that a long batch takes little more memory than a short one.
    with TemporaryFile() as waiting, closing(measured):
        needs: dict[int, float] = {}
        for position, result in enumerate(measured):
            pickle.dump(result, waiting)
            if not isinstance(result, RowError):
                needs[position] = need_of(result, profile)
        chosen = neediest(needs, share)
        waiting.seek(0)

        def groups() -> Iterator[tuple[RowResult, Sequence[_RowTask]]]:
            for position, row in enumerate(rows):
                tasks = [task(row)] if position in chosen and isinstance(row, ManifestRow) else []
                yield pickle.load(waiting), tasks

        with caller.working(len(chosen), "escalated row") as advance:
            for result, answers in Runner(judge, concurrency_of(judge)).map_groups(groups()):
                if (answer := next(iter(answers), None)) is not None:
                    advance()
                if isinstance(answer, RowError):
                    caller.say(f"Row {result.id} keeps its measured result: {answer.error}")
                yield answer if isinstance(answer, Verdict | Assessment) else result
    needy = sum(map(bool, needs.values()))
    caller.say(describe_escalation(len(chosen), needy, len(needs), "row"), logging.INFO)
