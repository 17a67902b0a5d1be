"""The acoustic judge."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from dubjudge.audio.clip import Clip
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.findings import Finding
from dubjudge.core.verdict import Assessment, Verdict
from dubjudge.evidence.cache import code_digest
from dubjudge.judges.acoustic.appraisal import Appraisal, appraise
from dubjudge.judges.acoustic.calibration import Calibration, load_calibration, quieten
from dubjudge.judges.acoustic.content.gate import ducked_db
from dubjudge.judges.acoustic.decision import assessment_of, verdict_of
from dubjudge.judges.acoustic.measurer import Measurer
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.base import Line, Take
from dubjudge.models.catalogue import load_ahead
from dubjudge.models.recogniser import RecogniserSettings

JUDGING_PACKAGES = ("core", "judges")

Result = TypeVar("Result", Verdict, Assessment)


class AcousticJudge:
    """Judges by calibrated measurements, on any CPU. Its models load on first use.

    With `cache`, each clip's measurements are kept on disk, so that no clip is analysed twice.
    `calibration` is a file from `dubjudge calibrate`, with your own weights and cut points.
    `quality` is "fast", "standard" or "best", and chooses the model that hears the words.
    `device` is "cpu", "cuda", or "auto" for a GPU where there is one.
    """

    def __init__(
        self,
        *,
        cache: bool = True,
        calibration: str | os.PathLike[str] | None = None,
        quality: str = "standard",
        device: str = "auto",
    ) -> None:
        settings = RecogniserSettings(quality, device)
        self._calibration = load_calibration(calibration)
        self._measurer = Measurer(settings, uses_cache=cache)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the settings alone, and loads its own models."""
        return _rebuilt, (self._measurer, self._calibration)

    def compare(self, line: Line, a: Take, b: Take) -> Verdict:
        def decide() -> Verdict:
            (from_a, first), (from_b, second) = (self._appraise(line, dub) for dub in (a, b))
            # The two may differ in what was taken out of them, and a swap must not show it.
            reference = min(
                from_a,
                from_b,
                key=lambda each: (each.evidence.clip.mix is None, each.evidence.clip.digest),
            )
            return verdict_of(
                line, reference, first, second, self._calibration, self.signature(line)
            )

        return self._remembered(Verdict, decide, line, a, b)

    def check(self, line: Line, dub: Take) -> Assessment:
        def assess() -> Assessment:
            reference, appraisal = self._appraise(line, dub, is_screening=line.is_in_audit)
            return assessment_of(line, reference, appraisal, self.signature(line))

        return self._remembered(Assessment, assess, line, dub)

    def track(self, clip: Clip) -> SpeechTimeline:
        return self._measurer.track(clip)

    @property
    def measurer(self) -> Measurer:
        """Internal: what takes this judge's measurements."""
        return self._measurer

    def signature(self, line: Line) -> str:
        """Internal: what a result on this line would be signed with."""
        return (
            f"judge:acoustic|{self._measurer.versions}|calibration:{self._calibration.digest}"
            f"|prompt:none|profile:{line.profile.name}|synced:{str(line.synced).lower()}"
        )

    def quieten(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Internal: the findings under the calibration's cut points."""
        return quieten(findings, self._calibration.cut_points)

    def appraise_dubs(self, line: Line, *dubs: Take) -> list[Appraisal]:
        """Internal: each dub's penalties, which a calibration is fitted to."""
        with self._measurer.lock:
            return [self._appraise(line, dub)[1] for dub in dubs]

    def _remembered(
        self, kind: type[Result], judge: Callable[[], Result], line: Line, *dubs: Take
    ) -> Result:
        """Even from cached measurements, a result needs libraries that are slow to import."""
        takes = [
            (take.clip.digest, take.clip.stream_count, take.text, take.subtitle)
            for take in (line.reference, *dubs)
        ]
        settings = (
            line.id,
            line.source_language,
            line.target_language,
            line.profile,
            line.is_in_audit,
        )
        key = (code_digest(JUDGING_PACKAGES), self.signature(line), takes, settings)
        with self._measurer.lock:
            return self._measurer.cache.through(key, kind, judge)

    def _appraise(
        self, line: Line, take: Take, *, is_screening: bool = False
    ) -> tuple[Utterance, Appraisal]:
        """With the reference as it was heard beside this take.

        An audit screens its lines, and applies the calibration's cut points after its context.
        """
        load_ahead(self._measurer.settings)
        reference, dub = self._measurer.pair(line, take)
        if dub.leak and ducked_db(dub) >= line.profile.programme.min_duck_db:
            dub.leak = None  # the style asks for it
        appraisal = appraise(line, reference, dub, self._calibration, is_screening=is_screening)
        if is_screening:
            return reference, appraisal
        findings = self.quieten(appraisal.candidate.findings)
        quieter = {"findings": findings, "status": line.profile.status(findings)}
        return reference, replace(
            appraisal, candidate=appraisal.candidate.model_copy(update=quieter)
        )


def _rebuilt(measurer: Measurer, calibration: Calibration) -> AcousticJudge:
    judge = AcousticJudge(cache=False)
    # The calibration's file may not exist on this machine.
    judge._measurer, judge._calibration = measurer, calibration
    return judge
