"""`dubjudge audit`."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from dubjudge.api import programme
from dubjudge.api.job import checked_language
from dubjudge.api.judges import measuring_judge
from dubjudge.cli import options
from dubjudge.cli.caller import CommandLine
from dubjudge.cli.options import RayAddress, Workers, takes_judge, text_option
from dubjudge.cli.output import Exit, gate, print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.report.audit import print_audit
from dubjudge.report.page import open_console
from dubjudge.report.summary import EpisodeSummary, print_season

if TYPE_CHECKING:
    from dubjudge import AuditProgress
    from dubjudge.formats.season import Season
    from dubjudge.judges.base import Judge

_STREAM = "audio stream: a number from 1, a language or a title."
_CHANNEL = "dialogue channel: a number from 1, a name or mix."


@takes_judge
def audit(
    source: Annotated[
        Path | None,
        Argument(metavar="SOURCE", help="The original's track, video or folder of lines."),
    ] = None,
    dubs: Annotated[
        list[Path] | None,
        Argument(metavar="DUB...", help="Each dub's, unless SOURCE holds it too."),
    ] = None,
    *,
    out: Annotated[Path, text_option("--out", "RUN", "The run's folder. Give it again to resume.")],
    season: Annotated[
        Path | None,
        text_option("--season", "FILE", "Many audits: a table of id, source, dub and cues."),
    ] = None,
    cues: Annotated[
        Path | None, text_option("--cues", "FILE", "The script: SRT, VTT, ASS, TTML, CSV or XLSX.")
    ] = None,
    subtitles: Annotated[
        Path | None,
        text_option("--subtitles", "FILE", "With no script: subtitles, or a video that has them."),
    ] = None,
    source_cues: Annotated[
        Path | None, text_option("--source-cues", "FILE", "The original's, for its text.")
    ] = None,
    me: Annotated[
        Path | None, text_option("--me", "FILE", "The music and effects stem of the mixes.")
    ] = None,
    video: Annotated[
        Path | None, text_option("--video", "FILE", "The picture, unless SOURCE holds it.")
    ] = None,
    glossary: Annotated[
        Path | None, text_option("--glossary", "FILE", "Names and terms that the dub must use.")
    ] = None,
    previous: Annotated[
        Path | None, text_option("--previous", "RUN", "An earlier delivery, to compare with.")
    ] = None,
    source_language: options.SourceLanguage = None,
    target_language: options.TargetLanguage = None,
    fps: Annotated[
        str | None, text_option("--fps", "RATE", "Of the timecodes: 23.976, 25, 29.97df...")
    ] = None,
    start: Annotated[
        str | None, text_option("--start", "TC", "The timecode of the track's first sample.")
    ] = None,
    loudness: Annotated[
        str | None,
        text_option(
            "--loudness", "SPEC", f"The mix must meet: {', '.join(programme.LOUDNESS_SPECS)}."
        ),
    ] = None,
    source_stream: Annotated[
        str | None, text_option("--source-stream", "S", f"The source's {_STREAM}")
    ] = None,
    source_channel: Annotated[
        str | None, text_option("--source-channel", "C", f"The source's {_CHANNEL}")
    ] = None,
    dub_stream: Annotated[
        list[str] | None, text_option("--dub-stream", "S", "A dub's. Once, or once per dub.")
    ] = None,
    dub_channel: Annotated[
        list[str] | None, text_option("--dub-channel", "C", "A dub's. Once, or once per dub.")
    ] = None,
    judge: "Judge",
    profile: options.ProfileName = "dub",
    fail_on: Annotated[
        options.Gate, Option("--fail-on", help="Exit with 1 if a dub has this status or worse.")
    ] = None,
    as_json: options.AsJson = False,
    workers: Workers = None,
    ray: RayAddress = None,
    escalate: options.Escalate = None,
) -> Exit:
    """Check every line of a dubbed episode, and list those worth listening to."""
    if season and (source or cues or subtitles or source_cues or me):
        raise InputError("With --season, each episode's source, dub and cues go in the table.")
    if season and video:
        raise InputError("--video is one episode's picture; give it to `dubjudge review`.")
    if not season and not source:
        raise InputError("Give a SOURCE and a DUB, or --season. See `dubjudge audit --help`.")
    shared: dict[str, Any] = {
        "out": out,
        "glossary": glossary,
        "previous": previous,
        "source_language": checked_language(source_language, "--source-language"),
        "target_language": checked_language(target_language, "--target-language"),
        "fps": fps,
        "start": start,
        "loudness": loudness,
        "source_stream": source_stream,
        "source_channel": source_channel,
        "dub_stream": dub_stream,
        "dub_channel": dub_channel,
        "judge": judge,
        "profile": profile,
        "workers": workers,
        "ray": ray,
        "escalate": escalate,
    }
    with CommandLine():
        measuring_judge(judge, escalate)  # so that a refusal names the flags
    if season:
        table = programme.read_season(season)
        results = programme.audit_season(table, **shared)
        return _report_season(table, results, out, fail_on, as_json=as_json)
    assert source
    with stdout_kept_clean(), _showing_progress() as progress:
        audits = programme.audit(
            source,
            *dubs or (),
            cues=cues,
            subtitles=subtitles,
            source_cues=source_cues,
            me=me,
            video=video,
            progress=progress,
            **shared,
        )
    if as_json:
        for each in audits:
            print_json(each.model_dump_json())
    else:
        print_audit(open_console(), audits, str(out))
    return gate((each.status for each in audits), fail_on)


@contextmanager
def _showing_progress() -> Iterator[Callable[["AuditProgress"], None]]:
    bar: BatchProgress | None = None

    def show(progress: "AuditProgress") -> None:
        nonlocal bar
        if progress.stage == "surveying" or not progress.done:
            stack.close()  # subtitles and escalated lines are judged a second time
            bar = None
        if progress.stage == "surveying":
            warn(f"Finding the speech in {progress.track}.")
        elif bar is None:
            unit = "escalated line" if progress.stage == "escalating" else "line"
            bar = stack.enter_context(BatchProgress(progress.total, unit))
        else:
            bar.advance()

    with ExitStack() as stack:
        yield show


def _report_season(
    season: "Season",
    results: Generator[Audit | RowError, None, None],
    out: Path,
    fail_on: options.Gate,
    *,
    as_json: bool,
) -> Exit:
    if season.ignored_columns:
        warn(f"These columns are not read: {', '.join(season.ignored_columns)}.")
    for episode in season.episodes:
        if isinstance(episode, RowError):  # said first, while somebody is still watching
            warn(f"Left out: {episode.error}")

    rows: list[EpisodeSummary | RowError] = []
    stdout = sys.stdout
    count = len(season.episodes)
    with stdout_kept_clean(), BatchProgress(count, "episode") as bar, closing(results):
        for episode, result in zip(season.episodes, results, strict=True):
            if as_json:
                with redirect_stdout(stdout):
                    print_json(result.model_dump_json())
            if isinstance(result, Audit):
                rows.append(EpisodeSummary.of(str(episode.id), result))
            else:
                rows.append(result)
                if not isinstance(episode, RowError):
                    warn(f"{episode.id} was not audited: {result.error}")
            bar.advance()

    print_season(open_console(sys.stderr if as_json else None), rows, out)
    statuses = [row.status for row in rows if isinstance(row, EpisodeSummary)]
    return Exit.ROWS_IN_ERROR if len(statuses) < len(rows) else gate(statuses, fail_on)
