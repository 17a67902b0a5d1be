"""`dubjudge audit`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.api.deliveries import Inputs
from dubjudge.api.job import checked_language
from dubjudge.api.programme import Watcher, run_audit
from dubjudge.api.season import Terms, audit_episodes
from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.gate import gate
from dubjudge.cli.judge_options import takes_judge
from dubjudge.cli.options import text_option
from dubjudge.cli.output import print_json, stdout_kept_clean, warn
from dubjudge.cli.progress import BatchProgress
from dubjudge.cli.season import report_season
from dubjudge.cli.worker_options import RayAddress, Workers
from dubjudge.core.errors import InputError
from dubjudge.formats.season import read_season
from dubjudge.judges.base import Judge
from dubjudge.programme.delivery import SPECS
from dubjudge.report.audit import print_audit
from dubjudge.report.page import open_console
from dubjudge.runner.placement import choose_placement

_STREAM = "audio stream: a number from 1, a language or a title."
_CHANNEL = "dialogue channel: a number from 1, a name or mix."


@takes_judge
def audit(
    source: Annotated[
        Path | None,
        Argument(metavar="SOURCE", help="The original's track, video or folder of lines."),
    ] = None,
    dubs: Annotated[
        list[Path] | None, Argument(metavar="DUB...", help="Each dub's, likewise.")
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
    source_cues: Annotated[
        Path | None, text_option("--source-cues", "FILE", "The original's, for its text.")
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
        str | None, text_option("--loudness", "SPEC", f"The mix must meet: {', '.join(SPECS)}.")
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
    judge: Judge,
    profile: options.ProfileName = "dub",
    fail_on: Annotated[
        options.Gate, Option("--fail-on", help="Exit with 1 if a dub has this status or worse.")
    ] = None,
    as_json: options.AsJson = False,
    workers: Workers = None,
    ray: RayAddress = None,
) -> Exit:
    """Check every line of a dubbed episode, and list those worth listening to."""
    if season and (source or cues or source_cues):
        raise InputError("With --season, each episode's source, dub and cues go in the table.")
    if not season and not dubs:
        raise InputError("Give a SOURCE and a DUB, or --season. See `dubjudge audit --help`.")
    placement = choose_placement(judge, workers, ray)
    inputs = Inputs(
        source=source or Path(),
        dubs=dubs or (),
        cues=cues,
        source_cues=source_cues,
        source_language=checked_language(source_language, "--source-language"),
        target_language=checked_language(target_language, "--target-language"),
        fps=fps,
        start=start,
        loudness=loudness,
        source_stream=source_stream,
        source_channel=source_channel,
        dub_stream=dub_stream,
        dub_channel=dub_channel,
    )
    if season:
        table = read_season(season)
        terms = Terms(inputs, out, glossary, previous, profile)
        results = audit_episodes(table, terms, judge, placement)
        return report_season(table, results, out, fail_on, as_json=as_json)
    with stdout_kept_clean():
        watcher = Watcher(warn, _count)
        audits = run_audit(inputs, out, glossary, previous, judge, profile, watcher, placement)
    if as_json:
        for each in audits:
            print_json(each.model_dump_json())
    else:
        print_audit(open_console(), audits, str(out))
    return gate((each.status for each in audits), fail_on)


@contextmanager
def _count(lines: int) -> Iterator[Callable[[], None]]:
    with BatchProgress(lines, "line") as bar:
        yield bar.advance
