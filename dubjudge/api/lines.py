"""Judge one line, and print a result's report."""

import os
from collections.abc import Sequence
from typing import Any

from dubjudge.api.job import TargetText, load_clips, prepare_job
from dubjudge.api.judges import resolve_judge
from dubjudge.audio.decode import AudioSource
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import Assessment, RowError, Verdict
from dubjudge.judges.base import Judge
from dubjudge.report.audit import print_audit
from dubjudge.report.page import open_console
from dubjudge.report.result import print_result, print_row_error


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
        profile: "dub", "voice-clone", "voice-over", "game", or the path of a TOML file.
        synced: Whether the clips share one clock, so that an early or late start counts.

    Raises:
        DubjudgeError: An argument cannot be used, or a model could not be fetched or run.
    """
    chosen = resolve_judge(judge)
    job = prepare_job(
        (reference, a, b),
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=target_text,
        profile=profile,
        synced=synced,
    )
    return chosen.compare(job.line, *job.dubs)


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
    chosen = resolve_judge(judge)
    job = prepare_job(
        (reference, dub),
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=target_text,
        profile=profile,
        synced=synced,
    )
    return chosen.check(job.line, *job.dubs)


def show(
    result: Verdict | Assessment | RowError | Audit | Sequence[Audit],
    *clips: AudioSource,
    judge: str | Judge = "acoustic",
    verbose: bool = False,
) -> None:
    """Print a result's report on standard output.

    Args:
        result: What `compare` or `check` returned, or `batch` yielded. Or the list that `audit`
            or `open_run` returned, or one `Audit` of it.
        clips: For one line, the reference and then each dub, to draw their speech and pauses on
            the timeline. Without them, the timeline holds the findings alone.
        judge: The judge that finds the speech in `clips`.
        verbose: Whether one line's report also has its minor findings and its signature.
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
    print_result(open_console(), result, tracks, verbose=verbose, option="verbose=True")


def _show_audits(audits: Sequence[Any], clips: Sequence[AudioSource]) -> None:
    if strangers := [each for each in audits if not isinstance(each, Audit)]:
        given = type(strangers[0]).__name__
        raise InputError(f"show takes a Verdict, an Assessment or Audits, not {given}.")
    if not audits:
        raise InputError("show got an empty list, and so has no audit to print.")
    if clips:
        raise InputError("show takes clips only with a Verdict or an Assessment.")
    print_audit(open_console(), audits)
