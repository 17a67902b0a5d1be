"""One run of `dubjudge train`: read the rows, train, bench, and report."""

import hashlib
import tempfile
from importlib.util import find_spec
from pathlib import Path

from rich.table import Table
from rich.text import Text

from dubjudge.api.rating_rows import prepare_item
from dubjudge.api.rows import prepare_row
from dubjudge.cli.exits import Exit
from dubjudge.cli.output import stdout_kept_clean
from dubjudge.cli.train_bench import bench_before_and_after
from dubjudge.core.errors import InputError, ModelError, visible
from dubjudge.core.files import open_input
from dubjudge.judges.rubrics.loading import load_rubric
from dubjudge.models.omni.adapters import adapter_digest
from dubjudge.models.omni.trained import read_trained
from dubjudge.report.page import open_console
from dubjudge.training.card import before_and_after, judging_command, write_card
from dubjudge.training.dub_examples import read_dub_corpus
from dubjudge.training.folder import RunFolder
from dubjudge.training.progress import is_main_process, tell
from dubjudge.training.rubric_examples import read_rubric_corpus
from dubjudge.training.settings import Settings
from dubjudge.training.start import Start

_EXTRA_MODULES = ("accelerate", "outlines", "peft", "qwen_omni_utils")


def train_and_report(
    settings: Settings, rows: Path, rubric_name: str | None, start: Start, out: Path
) -> Exit:
    if missing := [module for module in _EXTRA_MODULES if not find_spec(module)]:
        raise ModelError(f"Training needs {missing[0]}: run pip install 'dubjudge[train]'.")
    if rubric_name is None and settings.stage == "reward":
        raise InputError("A reward head needs a --rubric, such as dialogue or naturalness.")
    rubric = None if rubric_name is None else load_rubric(rubric_name)
    with tempfile.TemporaryDirectory(prefix="dubjudge-") as scratch, stdout_kept_clean():
        if rubric is None:
            corpus = read_dub_corpus(rows, settings, prepare_row)
        else:
            corpus = read_rubric_corpus(rows, settings, rubric, prepare_item, Path(scratch))
        with open_input(rows) as file:
            rows_digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]  # type: ignore[call-overload]
        run = {
            "stage": settings.stage,
            "model": start.model,
            "adapter": start.adapter and adapter_digest(start.adapter),
            "rows": rows_digest,
            "prompt": corpus.prompt_version,
        }
        folder = RunFolder(out, run | settings.model_dump())
        if folder.is_trained:
            tell(f"{out} is already trained.")
        else:
            from dubjudge.training.run import run_stage

            run_stage(settings, start, corpus, rubric.name if rubric else None, folder)
        if not is_main_process():
            return Exit.DONE
        trained = read_trained(out)
        assert trained is not None
        command = judging_command(out, trained, rubric_name)
        # First without `bench`, so that a result has its card even if that is stopped.
        write_card(folder, trained, corpus, before_and_after(folder, ()), command)
        reports = bench_before_and_after(settings, start, corpus, rubric, rows, out)
    table = before_and_after(folder, reports)
    write_card(folder, trained, corpus, table, command)

    shown = Table("", "Before", "After", box=None, pad_edge=False)
    for row in table:
        shown.add_row(*(Text(visible(cell)) for cell in row))
    if table:
        open_console(None).print(shown, "")
    print(f"Judge with:\n  {visible(command)}")
    return Exit.ROWS_IN_ERROR if reports and reports[-1].judge.errors else Exit.DONE
