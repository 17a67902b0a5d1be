"""One audit, from end to end: cut, judge, add context and apply the profile, publish."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Audit, Cue
from dubjudge.core.errors import InputError
from dubjudge.core.languages import language_name
from dubjudge.formats.glossary import read_glossary
from dubjudge.judges.base import Judge, Line, SigningJudge, Take
from dubjudge.judges.escalation import describe_escalation, neediest
from dubjudge.judges.profiles import load_profile
from dubjudge.programme.cache import ResultCache
from dubjudge.programme.context import JudgedDub, in_context
from dubjudge.programme.context.calibrated import under_cut_points
from dubjudge.programme.escalation import heard_again, needs_by_cue
from dubjudge.programme.inputs import AuditInputs, open_inputs
from dubjudge.programme.judging import Judging, Models
from dubjudge.programme.lines import AuditProgress, JudgedLine, Material, Report
from dubjudge.programme.publish import as_results, shared_value
from dubjudge.programme.subtitles import reread, without_captions
from dubjudge.programme.tracks import ALIGNMENTS
from dubjudge.runner.jobs import Runner, concurrency_of
from dubjudge.runner.placement import Placement
from dubjudge.store.run import Run

MAX_DUBS = 8
# A language that was not named is heard from among this many lines.
OPENING_LINES = 24


class Escalation(NamedTuple):
    """A second judge, and the greatest share of the lines that it may be asked about."""

    judge: Judge
    share: float


def run_audit(
    inputs: AuditInputs,
    models: Models,
    placement: Placement,
    report: Report,
    escalation: Escalation | None = None,
) -> list[Audit]:
    # Whatever can be refused quickly is refused before the run is touched.
    if not 1 <= len(inputs.dub_paths) <= MAX_DUBS:
        raise InputError(f"An audit takes 1 to {MAX_DUBS} dubs, not {len(inputs.dub_paths)}.")
    profile, glossary = load_profile(inputs.profile), inputs.glossary
    source, target = inputs.source_language, inputs.target_language
    terms = glossary and read_glossary(glossary, source_language=source, target_language=target)
    cut, files = open_inputs(inputs, profile.programme), inputs.files()
    named = Line(
        Take(Clip(np.zeros(0, np.float32), 16_000)),
        profile,
        source,
        target,
        synced=True,
        is_in_audit=True,
    )

    with ExitStack() as stack:
        previous = stack.enter_context(Run.open(inputs.previous)) if inputs.previous else None
        signature = _signature(models.judge, named)
        # Now, so that a model that cannot run is refused before any line is measured.
        second_signature = _signature(escalation.judge, named) if escalation else ""
        runner = stack.enter_context(placement.runner(models))
        run = stack.enter_context(Run.begin(inputs.out))

        runs = filter(None, (run, previous))
        alignments = [each for kept in runs for each in kept.setting(ALIGNMENTS) or ()]
        material = cut(alignments, report)
        if unasked := placement.unasked(material.line_count):
            runner = stack.enter_context(unasked.runner(models))

        cache = ResultCache(run, previous, models.measurer.versions)
        judging = Judging(runner, cache, signature)
        templates, judged = _judge(material, named, judging, report)

        notes: list[str] = []
        reread_cues: Mapping[str, Cue] = {}
        if not inputs.source.is_dir():
            rereading = reread(judged)
            if reread_cues := rereading.cues:
                # The clips were let go. Cut again they are the same, so their evidence is cached.
                material = _with_cues(cut(alignments, report), reread_cues)
                templates, judged = _judge(material, named, judging, report)
            judged, left_out = without_captions(judged)
            notes = [*rereading.notes, *left_out]

        def with_context(by_dub: Sequence[Sequence[JudgedLine]]) -> list[JudgedDub]:
            dubs = []
            for dub, template, lines in zip(material.dubs, templates, by_dub, strict=True):
                noted = dub.noting(*notes, *_language_notes(named, template, templates))
                found = in_context(noted, lines, profile, terms or (), models.measurer.cache)
                dubs.append(under_cut_points(found, models.judge))
            return dubs

        if escalation:
            needs = needs_by_cue(with_context(judged), profile)
            if chosen := neediest(needs, escalation.share):
                second = models._replace(judge=escalation.judge)
                asking = Judging(
                    Runner(second, concurrency_of(second.judge)), cache, second_signature
                )
                again = _with_cues(cut(alignments, report), reread_cues).lines
                judged = heard_again(judged, again, chosen, templates, asking, report)
            needy = sum(map(bool, needs.values()))
            notes.append(describe_escalation(len(chosen), needy, len(needs), "line"))
            signature = f"{second_signature}|escalate:{escalation.share:g}"
        dubs = with_context(judged)

        settings = {
            **material.settings,
            "inputs": files,
            "profile": profile.name,
            "source_language": templates[0].source_language,
            "target_language": shared_value(each.target_language for each in templates),
        }
        results, comparisons = as_results(material.source_name, dubs, profile, signature)
        run.publish(
            results, comparisons, keep_work=cache.keys, settings=settings, previous=previous
        )
        return run.audits()


def _with_cues(material: Material, cues: Mapping[str, Cue]) -> Material:
    lines = (replace(line, cue=cues.get(line.cue.id, line.cue)) for line in material.lines)
    return replace(material, lines=lines)


def _signature(judge: Judge, line: Line) -> str:
    """A judge from outside this package may not sign in advance, and goes by its class."""
    if isinstance(judge, SigningJudge):
        return judge.signature(line)
    return f"judge:{type(judge).__qualname__}"


def _judge(
    material: Material, named: Line, judging: Judging, report: Report
) -> tuple[list[Line], list[list[JudgedLine]]]:
    """For each dub: `named` with any language that it lacks filled in, and the judged lines."""
    report(AuditProgress("judging", 0, material.line_count))
    opening = list(islice(material.lines, OPENING_LINES))
    source = named.source_language or judging.language(line.reference for line in opening)
    templates = []
    for dub in range(len(material.dubs)):
        target = named.target_language or judging.language(line.dubs[dub] for line in opening)
        templates.append(replace(named, source_language=source, target_language=target))
    judged: list[list[JudgedLine]] = [[] for _ in templates]
    done = 0
    for by_dub in judging.lines(chain(opening, material.lines), templates):
        for dub, line in by_dub.items():
            judged[dub].append(line)
        if all(line.is_cued for line in by_dub.values()):
            done += 1
            report(AuditProgress("judging", done, material.line_count))
    return templates, judged


def _language_notes(named: Line, own: Line, templates: Sequence[Line]) -> Iterator[str]:
    for role, given, used in (
        ("source", named.source_language, own.source_language),
        ("target", named.target_language, own.target_language),
    ):
        if given is None:
            found = f"heard as {language_name(used)}" if used else "heard line by line"
            yield f"The {role} language was not named, and was {found}."
    if apart := sum(each.target_language != own.target_language for each in templates):
        yield (
            f"It was not compared with {apart} of the other dubs, as they were not heard as "
            "one language. If they share one, name it."
        )
