"""Judge each line of each dub, and each pair of dubs, saving as it goes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from dubjudge.core.errors import ModelError
from dubjudge.core.record import Record
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.core.visible import describe_error
from dubjudge.judges.acoustic.facts import Facts
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.base import Job, Judge, Line, Take
from dubjudge.programme.jobs import run_jobs
from dubjudge.programme.judged import Draft, Judged, Measured
from dubjudge.programme.ledger import Ledger
from dubjudge.programme.material import Cut, CutLine


class _Work(Record):
    result: Assessment | Verdict
    facts: tuple[Facts, ...]  # the reference's and the dub's, for an assessment


@dataclass
class _Task:
    id: str | None
    key: str
    job: Job
    deliver: Callable[[_Work | RowError], None]
    facts: tuple[Facts, ...] = ()


@dataclass(frozen=True)
class Panel:
    """Who judges, and how. A template is a dub's `Line`, but for the reference."""

    judge: Judge
    measurer: AcousticJudge
    templates: Sequence[Line]
    signature: str
    ledger: Ledger


def judge_lines(lines: Iterable[CutLine], panel: Panel, advance: Callable[[], None]) -> Judged:
    judged = Judged([[] for _ in panel.templates], [[] for _ in panel.templates])
    started: deque[_Task] = deque()

    def unfinished() -> Iterator[_Task]:
        for line in lines:
            if line.uncued_in is not None:
                judged.uncued[line.uncued_in].append(_hear_uncued(line, line.uncued_in, panel))
                continue
            for task in _tasks(line, panel, judged):
                if work := panel.ledger.find(task.key, _Work, task.job.clips):
                    task.deliver(work)
                else:
                    started.append(task)
                    yield task
            advance()

    for result in run_jobs(unfinished(), panel.judge, partial(_measure, panel.measurer)):
        task = started.popleft()
        if isinstance(result, RowError):
            # Not saved, so that the same command tries it again.
            panel.ledger.keep(task.job.clips)
            task.deliver(result)
        else:
            work = _Work(result=result, facts=task.facts)
            task.deliver(panel.ledger.save(task.key, work, task.job.clips))
    return judged


def _tasks(line: CutLine, panel: Panel, judged: Judged) -> Iterator[_Task]:
    takes: dict[int, Take] = {}
    for index, cut in enumerate(line.dubs):
        draft = Draft(line.cue, Measured.of(line.reference), Measured.of(cut), line.is_crowded)
        judged.lines[index].append(draft)
        if isinstance(cut, Cut) and isinstance(line.reference, Cut):
            takes[index] = Take(cut.clip, line.cue.text)
            yield _task(line, [index], takes, panel, partial(_fill, draft))
        else:
            panel.ledger.keep([c.clip for c in (line.reference, cut) if isinstance(c, Cut)])
    for a, b in combinations(takes, 2):
        if panel.templates[a].target_language == panel.templates[b].target_language:
            deliver = partial(_note_verdict, judged, (line.cue.id, a, b))
            yield _task(line, [a, b], takes, panel, deliver)


def _task(
    line: CutLine,
    dubs: list[int],
    takes: dict[int, Take],
    panel: Panel,
    deliver: Callable[[_Work | RowError], None],
) -> _Task:
    assert isinstance(line.reference, Cut)
    # With no id, so that renumbering the cues changes no key.
    shared = replace(
        panel.templates[dubs[0]], reference=Take(line.reference.clip, line.cue.source_text)
    )
    job = Job(shared, tuple(takes[index] for index in dubs))
    rules = (sorted(shared.profile.bounds.items()), sorted(shared.profile.weights.items()))
    languages = (shared.source_language, shared.target_language)
    texts = (line.cue.source_text, line.cue.text)
    key = panel.ledger.key(job.clips, panel.signature, rules, languages, texts)
    return _Task(line.cue.id, key, job, deliver)


def _measure(measurer: AcousticJudge, task: _Task) -> Job:
    """Just before the judge, which then finds the measurements made."""
    line, dubs = task.job.line, task.job.dubs
    if len(dubs) == 1:
        task.facts = (
            measurer.take_facts(line.reference, line.source_language, is_reference=True),
            measurer.take_facts(dubs[0], line.target_language, is_reference=False),
        )
    return task.job


def _fill(draft: Draft, work: _Work | RowError) -> None:
    if isinstance(work, RowError):
        draft.error = work.error
    elif isinstance(work.result, Assessment):
        draft.reference.facts, draft.dub.facts = work.facts
        draft.assessment, draft.findings = work.result, list(work.result.findings)


def _note_verdict(judged: Judged, key: tuple[str, int, int], work: _Work | RowError) -> None:
    if isinstance(work, _Work) and isinstance(work.result, Verdict):
        judged.verdicts[key] = work.result.model_copy(update={"id": key[0]})


def _hear_uncued(line: CutLine, index: int, panel: Panel) -> Draft:
    cut, template = line.dubs[index], panel.templates[index]
    draft = Draft(line.cue, Measured.of(line.reference), Measured.of(cut))
    if not isinstance(cut, Cut):
        return draft
    language = template.target_language
    hear = partial(panel.measurer.take_facts, Take(cut.clip), language, is_reference=False)
    panel.ledger.keep([each.clip for each in (line.reference, cut) if isinstance(each, Cut)])
    try:
        draft.dub.facts = panel.ledger.through(Facts, hear, [cut.clip], language)
    except ModelError:
        raise
    except ValueError as error:
        draft.error = describe_error(error)
    if isinstance(line.reference, Cut):
        speech = panel.measurer.track(line.reference.clip).speech
        draft.reference.facts = Facts(speech=speech)
    return draft
