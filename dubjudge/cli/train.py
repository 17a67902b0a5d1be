"""`dubjudge train`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from dubjudge.cli.options import text_option
from dubjudge.cli.output import Exit, stdout_kept_clean
from dubjudge.cli.progress import BatchProgress
from dubjudge.core.errors import visible
from dubjudge.report.page import open_console


def train(
    stage: Annotated[
        Literal["sft", "distill", "grpo", "reward"],
        Argument(metavar="STAGE", help="sft, distill, grpo or reward."),
    ],
    rows: Annotated[
        Path, Argument(metavar="ROWS", help="From `dubjudge label`, or a rubric's labelled set.")
    ],
    out: Annotated[
        Path, text_option("--out", "DIR", "For the result. Repeat the command to resume.")
    ],
    rubric: Annotated[
        str | None,
        text_option("--rubric", "R", "Learn a rubric, named or in a file, and not dubs."),
    ] = None,
    model: Annotated[
        str | None,
        text_option("--model", "M", "Start from this hub name, folder or earlier stage's result."),
    ] = None,
    adapter: Annotated[
        str | None, text_option("--adapter", "LORA", "Go on training this LoRA of the model.")
    ] = None,
    config: Annotated[
        str | None,
        text_option("--config", "FILE", "Settings in TOML, or `scores` for sft's first stage."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change one setting. Give it once for each."),
    ] = None,
) -> Exit:
    """Train an omni judge of your own. The defaults are for the 7B model on an 80 GB GPU."""
    from dubjudge.api.train import train_stage

    with stdout_kept_clean():
        summary = train_stage(
            stage,
            rows,
            out,
            rubric_name=rubric,
            model=model,
            adapter=adapter,
            config=config,
            changes=changes or (),
            progress=_with_progress,
        )
    if summary is None:
        return Exit.DONE
    shown = Table("", "Before", "After", box=None, pad_edge=False)
    for row in summary.figures:
        shown.add_row(*(Text(visible(cell)) for cell in row))
    if summary.figures:
        open_console(None).print(shown, "")
    print(f"Judge with:\n  {visible(summary.judging_command)}")
    return Exit.ROWS_IN_ERROR if summary.has_rows_in_error else Exit.DONE


def _with_progress(results: Iterable[Any], count: int) -> Iterator[Any]:
    with BatchProgress(count) as bar:
        for result in results:
            yield result
            bar.advance()
