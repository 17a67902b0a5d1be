"""`dubjudge train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dubjudge.cli.exits import Exit
from dubjudge.cli.options import text_option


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
    from dubjudge.cli.train_run import train_and_report
    from dubjudge.models.omni.adapters import adapter_rank
    from dubjudge.training.settings import load_settings
    from dubjudge.training.start import find_start

    settings, start = load_settings(stage, config, changes or ()), find_start(model, adapter)
    if start.adapter and settings.lora_rank:  # it keeps its own, and the card should say so
        own = {"lora_rank": adapter_rank(start.adapter), "lora_alpha": None}
        settings = settings.model_copy(update=own)
    return train_and_report(settings, rows, rubric, start, out)
