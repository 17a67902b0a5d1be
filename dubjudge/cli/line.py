"""What `compare`, `check` and `demo` share."""

from typing import TYPE_CHECKING

from dubjudge.api.job import TargetText
from dubjudge.cli.output import print_json, stdout_kept_clean
from dubjudge.core.verdict import Status
from dubjudge.report.page import open_console
from dubjudge.report.result import print_result
from dubjudge.report.summary import dub_to_use

if TYPE_CHECKING:
    from dubjudge.judges.base import Job, Judge


def target_text_from(flags: list[str] | None) -> TargetText:
    """A single --target-text serves every dub."""
    return flags[0] if flags and len(flags) == 1 else flags or None


def report_line(job: "Job", judge: "Judge", *, as_json: bool = False) -> Status:
    """Print the line's report or JSON, and return its status for the gate."""
    with stdout_kept_clean():
        result = job.run(judge)
        timelines = [] if as_json else [judge.track(clip) for clip in job.clips]
    if as_json:
        print_json(result.model_dump_json(indent=2))
    else:
        print_result(open_console(), result, timelines)
    return dub_to_use(result)[1].status
