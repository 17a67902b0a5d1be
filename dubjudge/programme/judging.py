"""Judge each line of each dub, and each pair of dubs, saving as it goes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from dubjudge.core.errors import ModelError, describe_error
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.judges.acoustic.measurer import Facts
from dubjudge.judges.base import Job, Line, Take
from dubjudge.programme.judged import Draft, Judged, Measured
from dubjudge.programme.ledger import Ledger
from dubjudge.programme.material import Cut, CutLine
from dubjudge.programme.work import Judges, Work, do_line, do_work
from dubjudge.runner.crew import Crew, Errand
from dubjudge.runner.errands import ErrandError


@dataclass(frozen=True)
class _Task:
    key: str
    job: Job
    deliver: Callable[[Work | RowError], None]


_Outcomes = Iterator[tuple[_Task, Work | RowError]]


@dataclass(frozen=True)
class Panel:
    """Who judges, and how. A template is a dub's `Line`, but for the reference."""

    judges: Judges
    templates: Sequence[Line]
    signature: str
    ledger: Ledger
    crew: Crew[Judges] | None


def judge_lines(lines: Iterable[CutLine], panel: Panel, advance: Callable[[], None]) -> Judged:
    judged = Judged([[] for _ in panel.templates], [[] for _ in panel.templates])

    def tasks_by_line() -> Iterator[Iterator[_Task]]:
        for line in lines:
            if line.uncued_in is None:
                yield _unfinished(_tasks(line, panel, judged), panel.ledger)
            else:
                judged.uncued[line.uncued_in].append(_hear_uncued(line, line.uncued_in, panel))

    if panel.crew:
        outcomes = _work_on_crew(tasks_by_line(), panel.crew, advance)
    else:
        outcomes = _work_here(tasks_by_line(), panel.judges, advance)
    for task, work in outcomes:
        if isinstance(work, RowError):
            # Not saved, so that the same command tries it again.
            panel.ledger.keep(task.job.clips)
            task.deliver(work)
        else:
            task.deliver(panel.ledger.save(task.key, work, task.job.clips))
    return judged


def _unfinished(tasks: Iterable[_Task], ledger: Ledger) -> Iterator[_Task]:
    for task in tasks:
        if work := ledger.find(task.key, Work, task.job.clips):
            task.deliver(work)
        else:
            yield task


def _work_here(
    lines: Iterable[Iterable[_Task]], judges: Judges, advance: Callable[[], None]
) -> _Outcomes:
    started: deque[_Task] = deque()

    def jobs() -> Iterator[Job]:
        for tasks in lines:
            for task in tasks:
                started.append(task)
                yield task.job
            advance()

    for work in do_work(jobs(), judges):
        yield started.popleft(), work


def _work_on_crew(
    lines: Iterable[Iterable[_Task]], crew: Crew[Judges], advance: Callable[[], None]
) -> _Outcomes:
    started: deque[list[_Task]] = deque()

    def errands() -> Iterator[Errand[Judges, list[Work | RowError]]]:
        for tasks in map(list, lines):
            if tasks:
                started.append(tasks)
                yield Errand(None, partial(do_line, [task.job for task in tasks]))
            else:
                advance()

    for works in crew.map(errands()):
        for index, task in enumerate(started.popleft()):
            yield task, works if isinstance(works, RowError) else works[index]
        advance()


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
    deliver: Callable[[Work | RowError], None],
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
    return _Task(key, job, deliver)


def _fill(draft: Draft, work: Work | RowError) -> None:
    if isinstance(work, RowError):
        draft.error = work.error
    elif isinstance(work.result, Assessment):
        draft.reference.facts, draft.dub.facts = work.facts
        draft.assessment, draft.findings = work.result, list(work.result.findings)


def _note_verdict(judged: Judged, key: tuple[str, int, int], work: Work | RowError) -> None:
    if isinstance(work, Work) and isinstance(work.result, Verdict):
        judged.verdicts[key] = work.result.model_copy(update={"id": key[0]})


def _hear_uncued(line: CutLine, index: int, panel: Panel) -> Draft:
    cut, template = line.dubs[index], panel.templates[index]
    draft = Draft(line.cue, Measured.of(line.reference), Measured.of(cut))
    if not isinstance(cut, Cut):
        return draft
    language, measurer = template.target_language, panel.judges.measurer
    hear = partial(measurer.take_facts, Take(cut.clip), language, is_reference=False)
    panel.ledger.keep([each.clip for each in (line.reference, cut) if isinstance(each, Cut)])
    try:
        draft.dub.facts = panel.ledger.through(Facts, hear, [cut.clip], language)
    except ModelError:
        raise
    except (ValueError, ErrandError) as error:
        draft.error = describe_error(error)
    if isinstance(line.reference, Cut):
        speech = measurer.track(line.reference.clip).speech
        draft.reference.facts = Facts(speech=speech)
    return draft
