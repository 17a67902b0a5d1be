"""Judge one line, and print a result's report."""

import os
from collections.abc import Sequence
from typing import NamedTuple, cast

from dubjudge.api.job import TargetText, load_clips, prepare_job
from dubjudge.api.judges import resolve_judge
from dubjudge.audio.decode import AudioSource
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.judges.base import Job, Judge
from dubjudge.judges.profiles import load_profile
from dubjudge.report.audit import print_audit
from dubjudge.report.page import open_console
from dubjudge.report.result import print_result, print_row_error


class JudgedLine(NamedTuple):
    """A result, and if asked for, the speech in the reference and each dub for its timeline."""

    result: Verdict | Assessment
    tracks: list[SpeechTimeline]


def compare(
    reference: AudioSource,
    a: AudioSource,
    b: AudioSource,
    *,
    source_language: str | None = None,
    target_language: str | None = None,
    source_text: str | None = None,
    target_text: TargetText = None,
    judge: str | Judge = "acoustic",
    profile: str | os.PathLike[str] = "dub",
    synced: bool = False,
) -> Verdict:
    """Say which of two dubs better matches a line, and place each one's faults in time.

    Args:
        reference: The original line: a path, an audio file's bytes, or `(samples, rate)`.
        a: The first dub, in any of those forms.
        b: The second dub.
        source_language: The reference's language, such as "en", "en-GB", "eng" or "English".
        target_language: The language that the dubs should be in.
        source_text: What the reference says.
        target_text: What the dubs should say: one text, or a list with one per dub.
        judge: A judge's name, or a judge object.
        profile: "dub", "voice-clone", "voice-over", or the path of a TOML file.
        synced: Whether the clips share one clock, so that an early or late start counts.

    Raises:
        DubjudgeError: An argument cannot be used, or a model could not be fetched or run.
    """
    judged = judge_line(
        (reference, a, b),
        resolve_judge(judge),
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=target_text,
        profile=profile,
        synced=synced,
    )
    return cast(Verdict, judged.result)


def check(
    reference: AudioSource,
    dub: AudioSource,
    *,
    source_language: str | None = None,
    target_language: str | None = None,
    source_text: str | None = None,
    target_text: TargetText = None,
    judge: str | Judge = "acoustic",
    profile: str | os.PathLike[str] = "dub",
    synced: bool = False,
) -> Assessment:
    """Say whether one dub of a line passes, and place its faults in time.

    The arguments and errors are those of `compare`.
    """
    judged = judge_line(
        (reference, dub),
        resolve_judge(judge),
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=target_text,
        profile=profile,
        synced=synced,
    )
    return cast(Assessment, judged.result)


def show(
    result: Verdict | Assessment | RowError | Audit | Sequence[Audit],
    *clips: AudioSource,
    judge: str | Judge = "acoustic",
) -> None:
    """Print a result's report on standard output.

    Args:
        result: What `compare` or `check` returned, or `batch` yielded. Or the list that `audit`
            or `open_run` returned, or one `Audit` of it.
        clips: For one line, the reference and then each dub, to draw their speech and pauses on
            the timeline. Without them, the timeline holds the findings alone.
        judge: The judge that finds the speech in `clips`.
    """
    if isinstance(result, RowError):
        print_row_error(open_console(), result)
        return
    if not isinstance(result, Verdict | Assessment):
        _show_audits(list(result) if isinstance(result, list | tuple) else [result], clips)
        return
    expected = 3 if isinstance(result, Verdict) else 2
    if len(clips) not in (0, expected):
        raise InputError(
            f"show takes no clips or {expected}, the reference and each dub; got {len(clips)}."
        )
    tracks = [resolve_judge(judge).track(clip) for clip in load_clips(clips)] if clips else []
    print_result(open_console(), result, tracks)


def judge_line(
    sources: Sequence[AudioSource],
    judge: Judge,
    *,
    source_language: str | None,
    target_language: str | None,
    source_text: str | None,
    target_text: TargetText,
    profile: str | os.PathLike[str],
    synced: bool,
    with_tracks: bool = False,
) -> JudgedLine:
    """Check one dub of a reference, or compare two. The arguments are those of `compare`."""
    job = prepare_job(
        sources,
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=target_text,
        profile=load_profile(profile),
        synced=synced,
    )
    return judge_job(job, judge, with_tracks=with_tracks)


def judge_job(job: Job, judge: Judge, *, with_tracks: bool) -> JudgedLine:
    result = job.run(judge)
    return JudgedLine(result, [judge.track(clip) for clip in job.clips] if with_tracks else [])


def _show_audits(audits: list[object], clips: Sequence[AudioSource]) -> None:
    checked = []
    for audit in audits:
        if not isinstance(audit, Audit):
            raise InputError(
                f"show takes a Verdict, an Assessment or Audits, not {type(audit).__name__}."
            )
        checked.append(audit)
    if not checked:
        raise InputError("show got an empty list, and so has no audit to print.")
    if clips:
        raise InputError("show takes clips only with a Verdict or an Assessment.")
    print_audit(open_console(), checked)
