"""The commands that judge single lines: `compare`, `check` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from dubjudge.api.examples import example_jobs, example_manifest
from dubjudge.api.job import TargetText, prepare_job
from dubjudge.api.judges import resolve_judge
from dubjudge.cli import options
from dubjudge.cli.options import takes_judge
from dubjudge.cli.output import Exit, gate, print_json, stdout_kept_clean, warn
from dubjudge.core.verdict import Status
from dubjudge.report.page import open_console
from dubjudge.report.result import print_result
from dubjudge.report.summary import dub_to_use

if TYPE_CHECKING:
    from dubjudge.judges.base import Job, Judge


@takes_judge
def compare(
    reference: options.Reference,
    a: Annotated[Path, Argument(metavar="A", help="The first dub.")],
    b: Annotated[Path, Argument(metavar="B", help="The second dub.")],
    source_language: options.SourceLanguage = None,
    target_language: options.TargetLanguage = None,
    source_text: options.SourceText = None,
    target_text: options.TargetTexts = None,
    *,
    judge: "Judge",
    profile: options.ProfileName = "dub",
    synced: options.Synced = False,
    fail_on: options.FailOn = None,
    as_json: options.AsJson = False,
    verbose: options.Verbose = False,
) -> Exit:
    """Say which of two dubs better matches a line, and why."""
    job = prepare_job(
        (reference, a, b),
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=target_text_from(target_text),
        profile=profile,
        synced=synced,
    )
    return gate([report_line(job, judge, as_json=as_json, verbose=verbose)], fail_on)


@takes_judge
def check(
    reference: options.Reference,
    dub: Annotated[Path, Argument(metavar="DUB", help="The dub.")],
    source_language: options.SourceLanguage = None,
    target_language: options.TargetLanguage = None,
    source_text: options.SourceText = None,
    target_text: options.TargetTexts = None,
    *,
    judge: "Judge",
    profile: options.ProfileName = "dub",
    synced: options.Synced = False,
    fail_on: options.FailOn = None,
    as_json: options.AsJson = False,
    verbose: options.Verbose = False,
) -> Exit:
    """Say whether one dub passes, and where its faults are."""
    job = prepare_job(
        (reference, dub),
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=target_text_from(target_text),
        profile=profile,
        synced=synced,
    )
    return gate([report_line(job, judge, as_json=as_json, verbose=verbose)], fail_on)


def demo(*, verbose: options.Verbose = False) -> Exit:
    """Judge the example dubs, in Spanish and Japanese."""
    jobs = example_jobs()
    warn(f"Judging {len(jobs)} example lines from {example_manifest().parent}")
    for job in jobs:
        print(flush=True)
        report_line(job, resolve_judge("acoustic"), verbose=verbose)
    return Exit.DONE


def target_text_from(flags: list[str] | None) -> TargetText:
    """A single --target-text serves every dub."""
    return flags[0] if flags and len(flags) == 1 else flags or None


def report_line(
    job: "Job", judge: "Judge", *, as_json: bool = False, verbose: bool = False
) -> Status:
    """Print the line's report or JSON, and return its status for the gate."""
    with stdout_kept_clean():
        result = job.run(judge)
        timelines = [] if as_json else [judge.track(clip) for clip in job.clips]
    if as_json:
        print_json(result.model_dump_json(indent=2))
    else:
        print_result(open_console(), result, timelines, verbose=verbose)
    return dub_to_use(result)[1].status
