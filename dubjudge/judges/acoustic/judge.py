"""The acoustic judge."""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from importlib import metadata
from threading import RLock
from typing import Any, TypeVar

from dubjudge.audio.clip import Clip
from dubjudge.core.choice import MAX_TAKES
from dubjudge.core.timeline import Track
from dubjudge.core.verdict import Assessment, Verdict
from dubjudge.evidence.cache import EvidenceCache, code_digest
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.judges.acoustic.appraisal import Appraisal, appraise
from dubjudge.judges.acoustic.calibration import Calibration, load_calibration
from dubjudge.judges.acoustic.facts import Facts, gather_facts
from dubjudge.judges.acoustic.part import Part
from dubjudge.judges.acoustic.results import assessment_of, verdict_of
from dubjudge.judges.base import Line, Take
from dubjudge.models.catalogue import models_for
from dubjudge.models.hearing import Hearing

# The clips that are kept, until a line is seen to have more takes than that.
CLIPS_PER_LINE = 5
JUDGING_PACKAGES = ("core", "judges")

Result = TypeVar("Result", Verdict, Assessment)


class AcousticJudge:
    """Judges by calibrated measurements, on any CPU. Its models load on first use.

    With `cache`, each clip's measurements are kept on disk, so that no clip is analysed twice.
    `calibration` is a file from `dubjudge calibrate`, to use in place of the shipped weights.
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
        self._hearing = Hearing(quality, device)
        self._calibration = load_calibration(calibration)
        self._uses_cache = cache
        self._cache = EvidenceCache(enabled=cache)
        self._recent: OrderedDict[str, ClipEvidence] = OrderedDict()
        self._line_clips: set[str] = set()
        self._reference_digest = ""
        # The models already use every core, so threads gain nothing by sharing them.
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the settings alone, and loads its own models."""
        settings = {"cache": self._uses_cache, **asdict(self._hearing)}
        return _rebuilt, (settings, self._calibration)

    def compare(self, line: Line, a: Take, b: Take) -> Verdict:
        def decide() -> Verdict:
            reference = self._reference(line)
            first, second = (self._appraise(line, reference, dub) for dub in (a, b))
            return verdict_of(
                line, reference, first, second, self._calibration, self.signature(line)
            )

        return self._remembered(Verdict, decide, line, a, b)

    def check(self, line: Line, dub: Take) -> Assessment:
        def assess() -> Assessment:
            reference = self._reference(line)
            appraisal = self._appraise(line, reference, dub)
            return assessment_of(line, reference, appraisal, self.signature(line))

        return self._remembered(Assessment, assess, line, dub)

    def track(self, clip: Clip) -> Track:
        with self._lock:
            return self._evidence(clip).track

    def appraise_dubs(self, line: Line, *dubs: Take) -> list[Appraisal]:
        """Internal: each dub's measurements, which a calibration is fitted to."""
        with self._lock:
            reference = self._reference(line)
            return [self._appraise(line, reference, dub) for dub in dubs]

    def reference_words(self, line: Line) -> str:
        """Internal: the reference's script, or else its transcript, which no verdict holds."""
        with self._lock:
            reference = self._reference(line)
            heard = not line.reference.text and reference.evidence.has_speech
            return reference.heard.text if heard else line.reference.text or ""

    def take_facts(self, take: Take, language: str | None, *, is_reference: bool) -> Facts:
        """Internal: what an audit compares between one line and the others."""
        with self._lock:
            evidence = self._evidence(take.clip)
            return gather_facts(Part(evidence, language, take.text, is_reference=is_reference))

    def languages(self, clip: Clip) -> dict[str, float]:
        """Internal: the probability of each language; none if the clip holds no speech."""
        with self._lock:
            evidence = self._evidence(clip)
            return evidence.languages if evidence.has_speech else {}

    @contextmanager
    def measuring(self, clip: Clip) -> Iterator[ClipEvidence]:
        """Internal: one clip's evidence, for a rubric. No other thread measures meanwhile."""
        with self._lock:
            yield self._evidence(clip)

    def _remembered(
        self, kind: type[Result], judge: Callable[[], Result], line: Line, *dubs: Take
    ) -> Result:
        """Even from cached measurements, a result needs libraries that are slow to import."""
        takes = [(take.clip.digest, take.text) for take in (line.reference, *dubs)]
        settings = (line.id, line.source_language, line.target_language, line.profile)
        key = (code_digest(JUDGING_PACKAGES), self.signature(line), takes, settings)
        with self._lock:
            return self._cache.through(key, kind, judge)

    def _appraise(self, line: Line, reference: Part, dub: Take) -> Appraisal:
        if len(self._line_clips) <= MAX_TAKES:
            self._line_clips.add(dub.clip.digest)
        part = Part(self._evidence(dub.clip), line.target_language, dub.text)
        return appraise(line, reference, part, self._calibration)

    def _reference(self, line: Line) -> Part:
        if (digest := line.reference.clip.digest) != self._reference_digest:
            self._reference_digest, self._line_clips = digest, {digest}
        evidence = self._evidence(line.reference.clip)
        return Part(evidence, line.source_language, line.reference.text, is_reference=True)

    def _evidence(self, clip: Clip) -> ClipEvidence:
        """The last line's clips are kept: its report, or the next take of it, needs them again."""
        kept = self._recent.pop(clip.digest, None)
        evidence = kept or ClipEvidence(clip, self._cache, self._hearing)
        self._recent[clip.digest] = evidence
        while len(self._recent) > max(CLIPS_PER_LINE, len(self._line_clips)):
            self._recent.popitem(last=False)
        return evidence

    @property
    def shares_out_well(self) -> bool:
        """Internal: whether `batch` should start workers unasked. Not on a GPU, nor for `best`."""
        return self._hearing.place == "cpu" and self._hearing.quality != "best"

    def signature(self, line: Line) -> str:
        """Internal: what a result on this line would be signed with."""
        return f"{self.versions}|profile:{line.profile.name}|synced:{str(line.synced).lower()}"

    @cached_property
    def versions(self) -> str:
        """Internal: the part of a signature that no line changes."""
        models = ",".join(model.version for model in models_for(self._hearing))
        return (
            f"judge:acoustic|dubjudge:{metadata.version('dubjudge')}|models:{models}"
            f"|calibration:{self._calibration.digest}|prompt:none"
        )


def _rebuilt(settings: dict[str, Any], calibration: Calibration) -> AcousticJudge:
    judge = AcousticJudge(**settings)
    judge._calibration = calibration  # its file may not exist on this machine
    return judge
