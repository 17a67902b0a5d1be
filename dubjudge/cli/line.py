"""What `compare`, `check` and `demo` share."""

from dubjudge.api.job import TargetText
from dubjudge.api.lines import JudgedLine
from dubjudge.cli.output import print_json
from dubjudge.core.verdict import Status
from dubjudge.report.page import open_console
from dubjudge.report.result import print_result
from dubjudge.report.summary import dub_to_use


def target_text_from(flags: list[str] | None) -> TargetText:
    """A single --target-text serves every dub."""
    return flags[0] if flags and len(flags) == 1 else flags or None


def print_line(judged: JudgedLine, *, as_json: bool = False) -> Status:
    """Print the report or the JSON, and return the line's status for the gate."""
    if as_json:
        print_json(judged.result.model_dump_json(indent=2))
    else:
        print_result(open_console(), judged.result, judged.tracks)
    return dub_to_use(judged.result)[1].status
