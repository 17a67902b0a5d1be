"""One stage, from checked rows to saved weights. Importing this imports torch."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from dubjudge.core.errors import DubjudgeError, InputError, ModelError
from dubjudge.models.omni.checkpoints import TrainingRecord
from dubjudge.models.omni.engine import cause_of
from dubjudge.models.omni.thinker import load_encoder
from dubjudge.training.examples import Corpus, refuse_rows
from dubjudge.training.folder import CURVES, RunFolder
from dubjudge.training.loop import Course, StageTrainer, training_arguments
from dubjudge.training.progress import Progress, tell
from dubjudge.training.schedule import plan_steps
from dubjudge.training.settings import Settings
from dubjudge.training.stages.base import Stage
from dubjudge.training.stages.choice import make_stage
from dubjudge.training.start import Start
from dubjudge.training.weights import load_trainable, result_kind, save_result


def run_stage(
    settings: Settings, start: Start, corpus: Corpus, rubric: str | None, folder: RunFolder
) -> None:
    """Every process of a launch calls this. The first one writes."""
    try:
        _run(settings, start, corpus, rubric, folder)
    except torch.OutOfMemoryError as error:
        raise ModelError(
            f"Training stopped: {cause_of(error)}. Run it again with a lower micro_batch_size, or "
            "rollout_batch_size, and it resumes."
        ) from None
    gc.collect()  # `bench` needs the memory next
    torch.cuda.empty_cache()


def _run(
    settings: Settings, start: Start, corpus: Corpus, rubric: str | None, folder: RunFolder
) -> None:
    stage = make_stage(settings, load_encoder(start.model))
    train = [example for example in corpus.train if stage.suits(example)]
    dev = [example for example in corpus.dev if stage.suits(example)][: settings.dev_limit]
    if not train:
        raise InputError(f"Every training row has {stage.unsuited}.{stage.advice}")
    if corpus.unused_rows:
        tell(f"Left out, as this stage cannot use their labels: {corpus.unused_rows} rows.")
    if left_out := len(corpus.train) - len(train):
        tell(f"Left out, as they have {stage.unsuited}: {left_out} of {len(corpus.train)} rows.")
    if settings.dev_limit and not dev:
        tell("There are no dev rows, so the curves will have no held-out figures.")
    lengths = _checked_lengths(stage, [*train, *dev])[: len(train)]
    batches = [[train[place] for place in step] for step in plan_steps(lengths, settings)]

    arguments = training_arguments(settings, len(batches), folder)
    if len(batches[0]) < arguments.world_size:
        raise InputError(
            f"A batch of {len(batches[0])} cannot be shared by {arguments.world_size} processes; "
            "raise batch_size."
        )
    network = load_trainable(start, settings)
    stage.start(network, train)
    count = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)
    precision = str(network.dtype).removeprefix("torch.")
    tell(
        f"Training {count:,} weights on {network.device.type}, in {precision}. "
        f"Examples: {len(train)}. Steps: {len(batches)}."
    )
    record = TrainingRecord(
        kind=result_kind(settings), base=start.model, rubric=rubric, hints=not corpus.lacks_hints
    )

    def make_usable(checkpoint: Path) -> None:
        if record.kind == "lora":  # a whole model at each checkpoint would fill the disk
            save_result(network, start, record, checkpoint)

    trainer = StageTrainer(Course(stage, settings, batches, dev, folder, make_usable), arguments)
    trainer.run()
    if trainer.is_world_process_zero():
        if not any(line.get("grad_norm") for line in folder.read(CURVES)):
            raise ModelError(f"No step had a gradient, so nothing was saved.{stage.if_idle}")
        save_result(network, start, record, folder.path)
    trainer.accelerator.wait_for_everyone()
    trainer.accelerator.end_training()


def _checked_lengths(stage: Stage[Any], examples: Sequence[Any]) -> list[int]:
    tell(f"Examples to check: {len(examples)}.")
    lengths, progress = [], Progress("checked", len(examples))
    problems: dict[str, None] = {}
    for done, example in enumerate(examples, 1):
        try:
            lengths.append(stage.length_of(example))
        except ModelError:
            raise
        except DubjudgeError as error:
            problems[f"Row '{example.id}': {error}"] = None
        progress.reach(done)
    refuse_rows(list(problems))
    return lengths
