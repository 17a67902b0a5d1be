"""Audit a whole programme, or each episode of a season."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dubjudge.api.calls import FilePath, checked_path, optional_path, reads_text
from dubjudge.api.job import checked_language
from dubjudge.api.judges import acoustic_judge_of, measuring_judge, resolve_judge
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.verdict import RowError
from dubjudge.formats.encodings import current_reading, reading_text
from dubjudge.formats.season import Episode, Season, read_season
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import load_profile
from dubjudge.programme.audit import Escalation, run_audit
from dubjudge.programme.delivery import SPECS, find_spec
from dubjudge.programme.inputs import AuditInputs, Choice
from dubjudge.programme.judging import Models
from dubjudge.programme.lines import AuditProgress, Report
from dubjudge.runner.jobs import Task
from dubjudge.runner.placement import Placement, choose_placement
from dubjudge.store.database import FILE_NAME

__all__ = ["LOUDNESS_SPECS", "audit", "audit_season", "read_season"]

LOUDNESS_SPECS = tuple(SPECS)


@reads_text
def audit(
    source: FilePath,
    *dubs: FilePath | Sequence[FilePath],
    out: FilePath,
    cues: FilePath | None = None,
    subtitles: FilePath | None = None,
    source_cues: FilePath | None = None,
    me: FilePath | None = None,
    video: FilePath | None = None,
    glossary: FilePath | None = None,
    previous: FilePath | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    fps: str | float | None = None,
    start: str | None = None,
    loudness: str | None = None,
    source_stream: Choice = None,
    source_channel: Choice = None,
    dub_stream: Choice | Sequence[Choice] = None,
    dub_channel: Choice | Sequence[Choice] = None,
    judge: str | Judge = "acoustic",
    profile: FilePath = "dub",
    workers: int | None = None,
    ray: str | None = None,
    escalate: float | None = None,
    progress: Callable[[AuditProgress], None] | None = None,
    encoding: str | None = None,
) -> list[Audit]:
    """Check each line of one or more dubbed tracks, and return an `Audit` per dub.

    The same call resumes a run that was stopped, and after a redelivery analyses only the lines
    that changed.

    Args:
        source: The original's audio or video file, or a folder with a file per line.
        dubs: The dubs' files or folders, one by one or as a list. Leave them out if the
            source's file holds both languages.
        out: The run's folder.
        cues: The dub's script. Without it or `subtitles`, the lines are found from the speech.
        subtitles: A file of subtitles, or a video that has them, for timing and gist alone.
        source_cues: The original's, if `cues` lacks its text.
        me: The music and effects stem, which makes it surer to hear the dialogue in a mix.
        video: The picture for the review page, if `source` has none. The run remembers it.
        glossary: Names and terms that the dub must use.
        previous: An earlier delivery's run, to list what changed and keep its waivers.
        source_language: The original's language, such as "en", "en-GB", "eng" or "English".
        target_language: The language that the dubs should be in.
        fps: The frame rate of timecodes, such as "25" or "29.97df", if the files do not say.
        start: The timecode of the track's first sample, if the files do not say.
        loudness: The spec that the mix must meet, such as "ebu-r128", "atsc-a85" or "netflix".
        source_stream: Which audio stream to read: its number from 1, its language or its title.
            By default, the one that is tagged with `source_language`.
        source_channel: Which channel holds the dialogue: its number from 1, its name or "mix".
        dub_stream: As `source_stream`: one for all dubs, or a list with one per dub.
        dub_channel: As `source_channel`, likewise.
        judge: A judge's name, or a judge object.
        profile: "dub", "voice-clone", "voice-over", "game", or the path of a TOML file.
        workers: How many processes share the work. By default one per core that the memory and
            the number of lines make worth it, or on Ray as many as fit.
        ray: The address of a Ray cluster to work on: "auto" or "HOST:PORT".
        escalate: With the omni judge, the greatest share of the lines that its model is asked
            about, such as 0.2. The others keep their measured results.
        progress: Called on the caller's thread with an `AuditProgress`: before each track is
            surveyed, before the first line, and after each line. What it raises stops the audit.
        encoding: That of any text file that is not Unicode, such as "cp1250". By default it is
            detected.

    Raises:
        DubjudgeError: An argument cannot be used, the run cannot be written, or a model could
            not be fetched or run.
    """
    listed = [path for dub in dubs for path in (dub if isinstance(dub, list | tuple) else [dub])]
    inputs = AuditInputs(
        source=checked_path(source, "source"),
        dubs=[checked_path(dub, "each dub") for dub in listed] if dubs else None,
        cues=optional_path(cues, "cues"),
        subtitles=optional_path(subtitles, "subtitles"),
        source_cues=optional_path(source_cues, "source_cues"),
        me=optional_path(me, "me"),
        video=optional_path(video, "video"),
        source_language=checked_language(source_language, "source_language"),
        target_language=checked_language(target_language, "target_language"),
        fps=None if fps is None else str(fps),
        start=None if start is None else str(start),
        loudness=loudness,
        source_stream=source_stream,
        source_channel=source_channel,
        dub_stream=dub_stream,
        dub_channel=dub_channel,
        out=checked_path(out, "out"),
        glossary=optional_path(glossary, "glossary"),
        previous=optional_path(previous, "previous"),
        profile=profile,
        encoding=current_reading().encoding,
    )
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function, not {type(progress).__name__}.")
    chosen = resolve_judge(judge)
    placement = choose_placement(measuring_judge(chosen, escalate), workers, ray)
    return _run(inputs, chosen, escalate, placement, progress or (lambda _: None))


@reads_text
def audit_season(
    season: FilePath | Season,
    *,
    out: FilePath,
    glossary: FilePath | None = None,
    previous: FilePath | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    fps: str | float | None = None,
    start: str | None = None,
    loudness: str | None = None,
    source_stream: Choice = None,
    source_channel: Choice = None,
    dub_stream: Choice = None,
    dub_channel: Choice = None,
    judge: str | Judge = "acoustic",
    profile: FilePath = "dub",
    workers: int | None = None,
    ray: str | None = None,
    escalate: float | None = None,
    encoding: str | None = None,
) -> Generator[Audit | RowError, None, None]:
    """Audit each row of a table in order, yielding its `Audit`, or a `RowError` if it fails.

    The same call resumes a season that was stopped, and closing the iterator stops the workers.
    The keywords that are not described here are `audit`'s, and apply to each row that has no cell
    of that name.

    Args:
        season: A table with `id`, `source` and `dub`, and a column for any of `audit`'s options
            from `cues` to `dub_channel` but `video` and `previous`. Its paths are relative to it.
            A row whose `source` holds both languages needs no `dub`.
        out: A folder, which gets a run for each `id`.
        previous: An earlier delivery's `out`. Each run is compared with its namesake, if any.

    Raises:
        DubjudgeError: At once, if an argument cannot be used. While iterating, if a model
            cannot be fetched or run, since every later row would fail too.
    """
    inputs = AuditInputs(
        source_language=checked_language(source_language, "source_language"),
        target_language=checked_language(target_language, "target_language"),
        fps=None if fps is None else str(fps),
        start=None if start is None else str(start),
        loudness=loudness,
        source_stream=source_stream,
        source_channel=source_channel,
        dub_stream=dub_stream,
        dub_channel=dub_channel,
        out=checked_path(out, "out"),
        glossary=optional_path(glossary, "glossary"),
        previous=optional_path(previous, "previous"),
        profile=profile,
        encoding=current_reading().encoding,
    )
    chosen = resolve_judge(judge)
    measuring_judge(chosen, escalate)
    placement = choose_placement(chosen, workers, ray)
    table = season if isinstance(season, Season) else read_season(checked_path(season, "season"))
    _check_season(inputs)

    def results() -> Generator[Audit | RowError, None, None]:
        audit_row = partial(_audit_episode, inputs, escalate, 1 if workers or ray else None)
        tasks = [
            row if isinstance(row, RowError) else Task(row.id, partial(audit_row, row))
            for row in table.episodes
        ]
        with placement.runner(chosen, sum(isinstance(task, Task) for task in tasks)) as runner:
            yield from runner.map(tasks)

    return results()


def _check_season(shared: AuditInputs) -> None:
    """Refuse at once what would fail every episode."""
    load_profile(shared.profile)
    if shared.loudness:
        find_spec(shared.loudness)
    for folder in filter(None, (shared.out, shared.previous)):
        if folder.is_file() or (folder / FILE_NAME).exists():
            raise InputError(f"{printable(folder)}: a season needs a folder of runs; name another.")
    for path in filter(None, (shared.glossary, shared.previous)):
        if not path.exists():
            raise InputError(f"{printable(path)}: no such file or folder.")


def _audit_episode(
    shared: AuditInputs, escalate: float | None, workers: int | None, episode: Episode, judge: Judge
) -> Audit:
    """A worker that takes over from a dead one resumes its run."""
    namesake = shared.previous and shared.previous / episode.id
    cells: dict[str, Any] = dict(episode.options)
    inputs = replace(
        shared,
        source=episode.source,
        dubs=[episode.dub] if episode.dub else None,
        out=shared.out / episode.id,
        previous=namesake if namesake and namesake.exists() else None,
        **cells,
    )
    placement = choose_placement(measuring_judge(judge, escalate), workers)
    return _run(inputs, judge, escalate, placement, lambda _: None)[0]


def _run(
    inputs: AuditInputs, judge: Judge, escalate: float | None, placement: Placement, report: Report
) -> list[Audit]:
    models = Models(measuring_judge(judge, escalate), acoustic_judge_of(judge).measurer)
    escalation = None if escalate is None else Escalation(judge, escalate)
    with reading_text(inputs.encoding):  # a season's episodes come later, or in a worker
        return run_audit(inputs, models, placement, report, escalation)
