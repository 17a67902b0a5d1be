"""One audit, from end to end: cut, judge, add context and apply the profile, publish."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Audit
from dubjudge.core.languages import language_name
from dubjudge.formats.glossary import Term
from dubjudge.judges.base import Line, SigningJudge, Take
from dubjudge.judges.profiles import Profile
from dubjudge.programme.cache import ResultCache
from dubjudge.programme.context import in_context
from dubjudge.programme.judging import Judging, Models
from dubjudge.programme.lines import AuditProgress, Dub, JudgedLine, Material
from dubjudge.programme.publish import as_results, shared_value
from dubjudge.programme.tracks import ALIGNMENTS, Alignments
from dubjudge.runner.placement import Placement
from dubjudge.store.run import Run

# A language that was not named is heard from among this many lines.
OPENING_LINES = 24

Report = Callable[[AuditProgress], None]
# Does the slow part of reading a delivery. It is given the alignments of earlier ones.
CutDelivery = Callable[[Alignments, Report], Material]


@dataclass(frozen=True)
class Brief:
    """How a programme is to be judged, and where the results go. Languages are resolved."""

    models: Models
    placement: Placement
    profile: Profile
    source_language: str | None
    target_language: str | None
    glossary: Sequence[Term]
    out: Path
    previous: Path | None
    inputs: Sequence[Path]  # noted in the run, so that no export is written over one of them

    def template(self, source_language: str | None, target_language: str | None) -> Line:
        nothing = Take(Clip(np.zeros(0, np.float32), 16_000))
        return Line(nothing, self.profile, source_language, target_language, synced=True)

    def signature(self) -> str:
        """A judge from outside this package may not sign in advance, and goes by its class."""
        if isinstance(judge := self.models.judge, SigningJudge):
            return judge.signature(self.template(self.source_language, self.target_language))
        return f"judge:{type(judge).__qualname__}"


def run_audit(cut: CutDelivery, brief: Brief, report: Report) -> list[Audit]:
    with ExitStack() as stack:
        # Whatever can be refused is refused before the run is touched.
        previous = stack.enter_context(Run.open(brief.previous)) if brief.previous else None
        signature = brief.signature()
        runner = stack.enter_context(brief.placement.runner(brief.models))
        run = stack.enter_context(Run.begin(brief.out))

        runs = filter(None, (run, previous))
        material = cut([each for kept in runs for each in kept.setting(ALIGNMENTS) or ()], report)

        report(AuditProgress("judging", 0, material.line_count))
        cache = ResultCache(run, previous, brief.models.measurer.versions)
        judging = Judging(runner, cache, signature)
        templates, judged = _judge(material, brief, judging, report)

        dubs = []
        for dub, template, lines in zip(material.dubs, templates, judged, strict=True):
            noted = _noting_languages(dub, template, templates, brief)
            dubs.append(in_context(noted, lines, brief.profile, brief.glossary))

        settings = {
            **material.settings,
            "inputs": [str(path.resolve()) for path in brief.inputs if path.exists()],
            "profile": brief.profile.name,
            "source_language": templates[0].source_language,
            "target_language": shared_value(each.target_language for each in templates),
        }
        results, comparisons = as_results(material.source_name, dubs, brief.profile, signature)
        run.publish(
            results, comparisons, keep_work=cache.keys, settings=settings, previous=previous
        )
        return run.audits()


def _judge(
    material: Material, brief: Brief, judging: Judging, report: Report
) -> tuple[list[Line], list[list[JudgedLine]]]:
    """Each dub's template, with any language that was not named heard; and each dub's lines."""
    opening = list(islice(material.lines, OPENING_LINES))
    source = brief.source_language or judging.language(line.reference for line in opening)
    templates = []
    for dub in range(len(material.dubs)):
        target = brief.target_language or judging.language(line.dubs[dub] for line in opening)
        templates.append(brief.template(source, target))
    judged: list[list[JudgedLine]] = [[] for _ in templates]
    done = 0
    for by_dub in judging.lines(chain(opening, material.lines), templates):
        for dub, line in by_dub.items():
            judged[dub].append(line)
        if all(line.is_cued for line in by_dub.values()):
            done += 1
            report(AuditProgress("judging", done, material.line_count))
    return templates, judged


def _noting_languages(dub: Dub, own: Line, templates: Sequence[Line], brief: Brief) -> Dub:
    for role, named, used in (
        ("source", brief.source_language, own.source_language),
        ("target", brief.target_language, own.target_language),
    ):
        if named is None:
            found = f"heard as {language_name(used)}" if used else "heard line by line"
            dub = dub.noting(f"The {role} language was not named, and was {found}.")
    if apart := sum(each.target_language != own.target_language for each in templates):
        dub = dub.noting(
            f"It was not compared with {apart} of the other dubs, as they were not heard as "
            "one language. If they share one, name it."
        )
    return dub
