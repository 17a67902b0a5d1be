"""Judge each line of each dub, and each pair of dubs, unless the result cache has the answer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Cue
from dubjudge.core.errors import describe_error
from dubjudge.core.record import Record
from dubjudge.core.ruby import join_ruby
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.judges.acoustic.measurer import Facts, Measurer
from dubjudge.judges.base import Job, Judge, Line, Take
from dubjudge.programme.cache import ResultCache
from dubjudge.programme.lines import Cut, CutLine, JudgedLine
from dubjudge.runner.jobs import Prepared, Runner, Task, start_job
from dubjudge.runner.worker import TaskError

# A track's language is told from its longest few lines, as one short line is too little to go by.
LANGUAGE_LINES = 6
MIN_LANGUAGE_SHARE = 0.6

# The position of the dub that a job checks, or those of the two that it compares.
_Dubs = tuple[int, ...]


class Models(NamedTuple):
    """The runner's state. Pickled together, a judge and its measurer stay linked in a worker."""

    judge: Judge
    measurer: Measurer


class _Judgement(Record):
    result: Assessment | Verdict
    facts: tuple[Facts, ...]  # the reference's and the dub's, for an assessment


class _Heard(Record):
    languages: dict[str, float]


class _Pending(NamedTuple):
    """A line that waits for its jobs. It holds no audio but theirs."""

    by_dub: Mapping[int, JudgedLine]
    cached: Mapping[_Dubs, _Judgement]
    jobs: Mapping[_Dubs, tuple[str, Job]]  # each with its key in the cache

    def tasks(self) -> list[Task[Models, _Judgement]]:
        return [Task(None, partial(_judge, job)) for _, job in self.jobs.values()]


@dataclass(frozen=True)
class Judging:
    """Every use of the models goes through the runner, so a pool's caller never loads them."""

    runner: Runner[Models]
    cache: ResultCache
    signature: str

    def language(self, cuts: Iterable[Cut]) -> str | None:
        """None if these lines disagree: each line is then heard alone."""
        clips = sorted(_clips(*cuts), key=lambda clip: -clip.duration_s)
        votes: Counter[str] = Counter()
        for clip in clips[:LANGUAGE_LINES]:
            hear = partial(self.runner.call, partial(_hear_languages, clip))
            votes.update(self.cache.through(_Heard, hear, [clip]).languages)
        if not votes:
            return None
        [(language, weight)] = votes.most_common(1)
        return language if weight >= MIN_LANGUAGE_SHARE * votes.total() else None

    def lines(
        self, lines: Iterable[CutLine], templates: Sequence[Line]
    ) -> Iterator[Mapping[int, JudgedLine]]:
        """Each line in order, by dub. A template is a dub's `Line`, but for the reference."""
        # A line's jobs are a group, so that only one worker analyses its clips.
        looked_up = (self._look_up(line, templates) for line in lines)
        groups = ((pending, pending.tasks()) for pending in looked_up)
        for pending, results in self.runner.map_groups(groups):
            judgements: dict[_Dubs, _Judgement | RowError] = dict(pending.cached)
            for (dubs, (key, job)), result in zip(pending.jobs.items(), results, strict=True):
                if isinstance(result, RowError):
                    # Not saved, so that the same command tries it again.
                    self.cache.keep(job.clips)
                    judgements[dubs] = result
                else:
                    judgements[dubs] = self.cache.save(key, result, job.clips)
            yield {dub: _judged(line, dub, judgements) for dub, line in pending.by_dub.items()}

    def _look_up(self, line: CutLine, templates: Sequence[Line]) -> _Pending:
        if (dub := line.uncued_in) is not None:
            return _Pending({dub: self._uncued(line, line.dubs[dub], templates[dub])}, {}, {})
        reference, by_dub = line.reference.measured(None), {}
        for dub, cut in enumerate(line.dubs):
            by_dub[dub] = JudgedLine(line.cue, reference, cut.measured(None), line.is_crowded)
            if not (line.reference.clip and cut.clip):
                self.cache.keep(_clips(line.reference, cut))
        cached, jobs = {}, {}
        for dubs, job in _jobs(line, templates):
            profile = job.line.profile
            rules = (
                sorted(profile.bounds.items()),
                sorted(profile.weights.items()),
                profile.programme.min_duck_db,
                profile.to_picture,
            )
            languages = (job.line.source_language, job.line.target_language)
            takes = (job.line.reference, *job.dubs)
            texts = [(take.text, take.subtitle, take.clip.stream_count) for take in takes]
            key = self.cache.key(job.clips, self.signature, rules, languages, texts)
            if judgement := self.cache.find(key, _Judgement, job.clips):
                cached[dubs] = judgement
            else:
                jobs[dubs] = key, job
        return _Pending(by_dub, cached, jobs)

    def _uncued(self, line: CutLine, cut: Cut, template: Line) -> JudgedLine:
        """With no script to judge it by, it is only transcribed."""
        facts = source_facts = error = None
        if cut.clip:
            language = template.target_language
            hear = partial(self.runner.call, partial(_hear_words, cut.clip, language))
            self.cache.keep(_clips(line.reference, cut))
            try:
                facts = self.cache.through(Facts, hear, [cut.clip], language)
            except (ValueError, TaskError) as failure:
                error = describe_error(failure)
            if line.reference.clip:
                source_facts = self.runner.call(partial(_find_speech, line.reference.clip))
        reference, dub = line.reference.measured(source_facts), cut.measured(facts)
        return JudgedLine(line.cue, reference, dub, is_cued=False, error=error)


def _clips(*cuts: Cut) -> list[Clip]:
    return [cut.clip for cut in cuts if cut.clip]


def _take(clip: Clip, cue: Cue) -> Take:
    """A label goes back in as a direction, so that the judge can tell if it is read aloud."""
    text = cue.text and join_ruby(f"[{cue.label}] {cue.text}" if cue.label else cue.text, cue.ruby)
    return Take(clip, subtitle=text) if cue.is_subtitle else Take(clip, text)


def _jobs(line: CutLine, templates: Sequence[Line]) -> Iterator[tuple[_Dubs, Job]]:
    """A check of each dub, and a comparison of each pair that is in one language."""
    if line.reference.clip is None:
        return
    reference = Take(line.reference.clip, line.cue.source_text)
    takes = {dub: _take(cut.clip, line.cue) for dub, cut in enumerate(line.dubs) if cut.clip}
    for dubs in (*combinations(takes, 1), *combinations(takes, 2)):
        if len({templates[dub].target_language for dub in dubs}) == 1:
            # With no id, so that renumbering the cues changes no key.
            shared = replace(templates[dubs[0]], reference=reference)
            yield dubs, Job(shared, tuple(takes[dub] for dub in dubs))


def _judged(
    line: JudgedLine, dub: int, judgements: Mapping[_Dubs, _Judgement | RowError]
) -> JudgedLine:
    own = judgements.get((dub,))
    if isinstance(own, RowError):
        line = replace(line, error=own.error)
    elif own and isinstance(own.result, Assessment):
        line = replace(
            line,
            reference=line.reference.measured(own.facts[0]),
            dub=line.dub.measured(own.facts[1]),
            assessment=own.result,
            findings=own.result.findings,
        )
    verdicts = {
        dubs[1]: each.result.model_copy(update={"id": line.cue.id})
        for dubs, each in judgements.items()
        if dubs[0] == dub and isinstance(each, _Judgement) and isinstance(each.result, Verdict)
    }
    return replace(line, verdicts=verdicts)


# The runner's tasks.


def _judge(job: Job, models: Models) -> Prepared[_Judgement]:
    line, measurer = job.line, models.measurer
    facts: tuple[Facts, ...] = ()
    if len(job.dubs) == 1:  # just before the judge, which then finds the measurements made
        facts = (
            measurer.take_facts(line.reference, line.source_language, is_reference=True),
            measurer.take_facts(job.dubs[0], line.target_language, is_reference=False),
        )
    started = start_job(job, models.judge)
    return Prepared(lambda: _Judgement(result=started.finish(), facts=facts), started.audio_s)


def _hear_languages(clip: Clip, models: Models) -> _Heard:
    return _Heard(languages=models.measurer.languages(clip))


def _hear_words(clip: Clip, language: str | None, models: Models) -> Facts:
    return models.measurer.take_facts(Take(clip), language, is_reference=False)


def _find_speech(clip: Clip, models: Models) -> Facts:
    return Facts(speech=models.measurer.track(clip).speech)
