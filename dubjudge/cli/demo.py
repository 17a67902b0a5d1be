"""`dubjudge demo`."""

from dubjudge.api.examples import example_jobs, example_manifest
from dubjudge.api.judges import resolve_judge
from dubjudge.api.lines import judge_job
from dubjudge.cli.exits import Exit
from dubjudge.cli.line import print_line
from dubjudge.cli.output import stdout_kept_clean, warn


def demo() -> Exit:
    """Judge the example dubs, in Spanish and Japanese."""
    jobs = example_jobs()
    warn(f"Judging {len(jobs)} example lines from {example_manifest().parent}")
    for job in jobs:
        print(flush=True)
        with stdout_kept_clean():
            judged = judge_job(job, resolve_judge("acoustic"), with_tracks=True)
        print_line(judged)
    return Exit.DONE
