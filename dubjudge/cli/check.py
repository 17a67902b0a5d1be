"""`dubjudge check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from dubjudge.api.lines import judge_line
from dubjudge.cli import options
from dubjudge.cli.exits import Exit
from dubjudge.cli.gate import gate
from dubjudge.cli.judge_options import takes_judge
from dubjudge.cli.line import print_line, target_text_from
from dubjudge.cli.output import stdout_kept_clean

if TYPE_CHECKING:
    from dubjudge.judges.base import Judge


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
) -> Exit:
    """Say whether one dub passes, and where its faults are."""
    with stdout_kept_clean():
        judged = judge_line(
            (reference, dub),
            judge,
            source_language=source_language,
            target_language=target_language,
            source_text=source_text,
            target_text=target_text_from(target_text),
            profile=profile,
            synced=synced,
            with_tracks=not as_json,
        )
    return gate([print_line(judged, as_json=as_json)], fail_on)
