"""`dubjudge demo`."""

from dubjudge.api.examples import example_jobs, example_manifest
from dubjudge.api.judges import resolve_judge
from dubjudge.cli.line import report_line
from dubjudge.cli.output import Exit, warn


def demo() -> Exit:
    """Judge the example dubs, in Spanish and Japanese."""
    jobs = example_jobs()
    warn(f"Judging {len(jobs)} example lines from {example_manifest().parent}")
    for job in jobs:
        print(flush=True)
        report_line(job, resolve_judge("acoustic"))
    return Exit.DONE
