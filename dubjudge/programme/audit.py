"""One audit, from material that is ready to results that are published."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import cast

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.core.audit import Audit
from dubjudge.core.languages import language_name
from dubjudge.formats.glossary import Term
from dubjudge.judges.acoustic import measurer as measuring
from dubjudge.judges.base import Judge, Line, Take
from dubjudge.judges.profiles import Profile
from dubjudge.programme.judging import Panel, judge_lines
from dubjudge.programme.languages import LINES_SAMPLED, hear_language
from dubjudge.programme.ledger import Ledger
from dubjudge.programme.material import CutLine, Material
from dubjudge.programme.results import result_of
from dubjudge.programme.work import CrewMeasurer, Judges, Measurer
from dubjudge.runner.crew import Crew
from dubjudge.store.run import Comparison, Run


@dataclass(frozen=True)
class Brief:
    """How a programme is to be judged. Languages are already resolved."""

    judge: Judge
    measurer: measuring.Measurer
    profile: Profile
    source_language: str | None
    target_language: str | None
    glossary: Sequence[Term] = ()

    @property
    def template(self) -> Line:
        nothing = Take(Clip(np.zeros(0, np.float32), 16_000))
        return Line(nothing, self.profile, self.source_language, self.target_language, synced=True)

    def signature(self) -> str:
        """A judge from outside this package may not sign in advance, and goes by its class."""
        sign = getattr(self.judge, "signature", None)
        return sign(self.template) if callable(sign) else f"judge:{type(self.judge).__qualname__}"


def audit_material(
    material: Material,
    brief: Brief,
    run: Run,
    previous: Run | None,
    advance: Callable[[], None],
    crew: Crew[Judges] | None = None,
) -> list[Audit]:
    ledger, signature = Ledger(run, previous, brief.measurer.versions), brief.signature()
    opening = list(islice(material.lines, LINES_SAMPLED))
    measurer: Measurer = CrewMeasurer(crew) if crew else brief.measurer
    templates = _templates(opening, material, brief, cast(measuring.Measurer, measurer), ledger)
    panel = Panel(Judges(brief.judge, measurer), templates, signature, ledger, crew)
    judged = judge_lines(chain(opening, material.lines), panel, advance)
    results = [
        result_of(index, material, judged, brief.profile, brief.glossary, signature)
        for index in range(len(material.dubs))
    ]
    shared = {template.target_language for template in templates}
    settings = {
        **material.settings,
        "profile": brief.profile.name,
        "source_language": templates[0].source_language,
        "target_language": shared.pop() if len(shared) == 1 else None,
    }
    comparisons = (Comparison(*key, verdict) for key, verdict in judged.verdicts.items())
    run.publish(results, comparisons, keep_work=ledger.keys, settings=settings, previous=previous)
    return run.audits()


def _templates(
    opening: Sequence[CutLine],
    material: Material,
    brief: Brief,
    measurer: measuring.Measurer,
    ledger: Ledger,
) -> list[Line]:
    """One per dub, with any language that was not named heard from the opening lines."""
    source = brief.source_language or hear_language(
        (line.reference for line in opening), measurer, ledger
    )
    templates = []
    for index, dub in enumerate(material.dubs):
        target = brief.target_language or hear_language(
            (line.dubs[index] for line in opening), measurer, ledger
        )
        for role, named, used in (
            ("source", brief.source_language, source),
            ("target", brief.target_language, target),
        ):
            if named is None:
                found = f"heard as {language_name(used)}" if used else "heard line by line"
                dub.notes.append(f"The {role} language was not named, and was {found}.")
        templates.append(replace(brief.template, source_language=source, target_language=target))
    for dub, template in zip(material.dubs, templates, strict=True):
        if apart := sum(each.target_language != template.target_language for each in templates):
            dub.notes.append(
                f"It was not compared with {apart} of the other dubs, as they were not heard as "
                "one language. If they share one, name it."
            )
    return templates
