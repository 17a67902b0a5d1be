"""One stage, from checked rows to saved weights. Importing this imports torch.

transformers' Trainer steps, checkpoints and joins the processes.
"""

import math
import random
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils import gather_object

from dubjudge.core.errors import DubjudgeError, InputError, ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni.checkpoints import TrainingRecord
from dubjudge.models.omni.engine import cause_of
from dubjudge.models.omni.thinker import Encoder, free_memory, load_encoder
from dubjudge.training.corpus import Corpus
from dubjudge.training.folder import CURVES, DEV_ROWS, RunFolder
from dubjudge.training.network import Tensor
from dubjudge.training.progress import ProgressLog, tell, worded
from dubjudge.training.rows import refuse_rows
from dubjudge.training.settings import RewardSettings, Settings, StartingPoint
from dubjudge.training.stages.base import Figures, Stage, Work, means
from dubjudge.training.stages.distill import Distill
from dubjudge.training.stages.grpo import Grpo
from dubjudge.training.stages.reward import Reward
from dubjudge.training.stages.sft import Sft
from dubjudge.training.weights import load_trainable, result_kind, save_result

_STAGES: dict[str, Any] = {"sft": Sft, "distill": Distill, "grpo": Grpo, "reward": Reward}
# Batches are of like length within pools of this many, which keeps them nearly random.
BATCHES_PER_POOL = 8
_SCHEDULES = {"cosine": "cosine", "linear": "linear", "constant": "constant_with_warmup"}
# The first process may write a whole checkpoint while the others wait.
_WAIT_S = 3600


def run_stage(
    settings: Settings, start: StartingPoint, corpus: Corpus, rubric: str | None, folder: RunFolder
) -> None:
    """Train and save. Every process of a launch calls this, and only the first one writes."""
    try:
        _run(settings, start, corpus, rubric, folder)
    except torch.OutOfMemoryError as error:
        raise ModelError(
            f"Training stopped: {cause_of(error)}. Run it again with a lower micro_batch_size, or "
            "rollout_batch_size, and it resumes."
        ) from None
    free_memory()  # `bench` needs it next


def _run(
    settings: Settings, start: StartingPoint, corpus: Corpus, rubric: str | None, folder: RunFolder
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
    batches = [[train[index] for index in step] for step in plan_steps(lengths, settings)]

    arguments = _training_arguments(settings, len(batches), folder)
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
        kind=result_kind(settings),
        base=start.model,
        rubric=rubric,
        hints=not corpus.lacks_hints,
        prompt=corpus.dub_prompt,
    )
    save = partial(save_result, network, start, record)
    trainer = StageTrainer(stage, batches, dev, folder, arguments)
    if record.kind == "lora":  # a whole model at each checkpoint would fill the disk
        trainer.add_callback(_SaveEachCheckpoint(save))
    trainer.run()
    if trainer.is_world_process_zero():
        if not any(line.get("grad_norm") for line in folder.read(CURVES)):
            raise ModelError(f"No step had a gradient, so nothing was saved.{stage.if_idle}")
        save(folder.path)
    trainer.accelerator.wait_for_everyone()
    trainer.accelerator.end_training()


def _checked_lengths(stage: Stage[Any, Any], examples: Sequence[Any]) -> list[int]:
    tell(f"Examples to check: {len(examples)}.")
    lengths, progress = [], ProgressLog("checked", len(examples))
    problems: dict[str, None] = {}
    for done, example in enumerate(examples, 1):
        try:
            lengths.append(stage.length_of(example))
        except ModelError:
            raise
        except DubjudgeError as error:
            problems[f"Row '{example.id}': {error}"] = None
        progress.reach(done)
    refuse_rows([*map(printable, problems)])
    return lengths


def make_stage(settings: Settings, encoder: Encoder) -> Stage[Any, Any]:
    return _STAGES[settings.stage](settings, encoder)


def plan_steps(lengths: Sequence[int], settings: Settings) -> list[list[int]]:
    """The indices of each step's examples, shortest first. Every batch is full.

    They depend on the seed alone, so a resumed run meets the same.
    """
    size, repeats = min(settings.batch_size, len(lengths)), settings.steps_per_batch
    steps = settings.steps or math.ceil(settings.epochs * len(lengths) / size) * repeats
    draws = random.Random(settings.seed)
    batches: list[list[int]] = []
    waiting: list[int] = []
    while len(batches) * repeats < steps:
        waiting += draws.sample(range(len(lengths)), len(lengths))
        while len(waiting) >= size:
            taken = min(BATCHES_PER_POOL, len(waiting) // size) * size
            pool, waiting = sorted(waiting[:taken], key=lengths.__getitem__), waiting[taken:]
            cut = [pool[start : start + size] for start in range(0, taken, size)]
            batches += draws.sample(cut, len(cut))
    return [batch for batch in batches for _ in range(repeats)][:steps]


def _training_arguments(settings: Settings, steps: int, folder: RunFolder) -> Any:
    """Building the arguments also joins the launcher's processes, and gives each its GPU."""
    arguments = transformers.TrainingArguments(
        output_dir=str(folder.checkpoints),
        max_steps=steps,
        per_device_train_batch_size=1,  # an item is one process's share of a step
        learning_rate=settings.learning_rate,
        lr_scheduler_type=_SCHEDULES[settings.schedule],
        warmup_steps=round(settings.warmup_share * steps),
        seed=settings.seed,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_steps=settings.save_every,
        save_total_limit=settings.keep_checkpoints,
        use_cpu=not torch.cuda.is_available(),
        dataloader_pin_memory=False,
        remove_unused_columns=False,
        # A batch of written dialogues never reaches the audio weights.
        ddp_find_unused_parameters=settings.audio != "frozen",
        ddp_timeout=_WAIT_S,
        disable_tqdm=True,
        report_to=[],
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # more GPUs need a launcher, not DataParallel
    return arguments


class _TrainableWeights(torch.nn.Module):  # type: ignore[misc]
    """Only the weights that train, so that only they are checkpointed and synchronised."""

    def __init__(self, stage: Stage[Any, Any]) -> None:
        super().__init__()
        for name, weight in stage.network.named_parameters():
            if weight.requires_grad:
                self.register_parameter(name.replace(".", "/"), weight)
        self._autocast = stage.network.autocast

    def forward(self, part: Callable[[], Tensor]) -> Tensor:
        with self._autocast():
            return part()


class StageTrainer(transformers.Trainer):  # type: ignore[misc]
    """`batches` holds each step's examples."""

    def __init__(
        self,
        stage: Stage[Any, Any],
        batches: Sequence[Sequence[Any]],
        dev: Sequence[Any],
        folder: RunFolder,
        arguments: Any,
    ) -> None:
        self._stage, self._batches, self._dev, self._folder = stage, batches, dev, folder
        self._work: Work | None = None
        self._figures: Figures = {}
        trainable, processes = _TrainableWeights(stage), arguments.world_size
        super().__init__(
            model=trainable,
            args=arguments,
            train_dataset=[step for step in range(len(batches)) for _ in range(processes)],
            data_collator=lambda steps: {"step": steps[0]},
            optimizers=(_optimizer(trainable, stage.settings), None),
        )
        self.remove_callback(transformers.PrinterCallback)

    def run(self) -> None:
        step, checkpoint = self._folder.last_checkpoint()
        self.accelerator.wait_for_everyone()
        if self.is_world_process_zero():
            self._folder.begin(step)
        if checkpoint:
            tell(f"Resuming after step {step}.")
        else:
            self._record(0, self._evaluate_dev(0))
        self._progress = ProgressLog("steps", self.args.max_steps, step)
        self.train(resume_from_checkpoint=checkpoint and str(checkpoint))

    def _get_train_sampler(self, *_: Any, **__: Any) -> Any:
        return torch.utils.data.SequentialSampler(self.train_dataset)

    def training_step(self, model: Any, inputs: dict[str, int], *_: Any, **__: Any) -> Tensor:
        step, stage, arguments = inputs["step"], self._stage, self.args
        if self._work is None or step % self._stage.settings.steps_per_batch == 0:
            share = self._batches[step][arguments.process_index :: arguments.world_size]
            seed = hash((arguments.seed, step, arguments.process_index)) % 2**63
            with torch.no_grad(), stage.network.autocast():
                self._work = stage.prepare(share, seed)
        work = self._work
        everyone = gather_object([(work.weight, work.figures)])
        self._figures = means([figures for _, figures in everyone])
        # The processes' gradients are averaged, and this makes that their sum.
        scale = arguments.world_size / (sum(weight for weight, _ in everyone) or 1)
        total = torch.zeros((), device=arguments.device)
        for part in work.parts:
            with nullcontext() if part is work.parts[-1] else self.accelerator.no_sync(model):
                loss = model(part) * scale
                self.accelerator.backward(loss)
            total += loss.detach()
        return total

    def log(self, logs: Figures, *_: Any, **__: Any) -> None:
        if "loss" not in logs:  # the summary at the end
            return
        step, settings = self.state.global_step, self._stage.settings
        if not all(map(math.isfinite, logs.values())):
            raise ModelError(f"Training diverged at step {step}. Try a lower learning_rate.")
        self._progress.reach(step, {"loss": logs["loss"]} | self._figures)
        is_due = step % settings.dev_every == 0 or step == self.args.max_steps
        self._record(step, logs | self._figures | (self._evaluate_dev(step) if is_due else {}))

    def _evaluate_dev(self, step: int) -> Figures:
        """The held-out figures. The seed is fixed, so two steps differ by the model alone."""
        arguments = self.args
        share = self._dev[arguments.process_index :: arguments.world_size]
        with torch.no_grad(), self._stage.network.autocast():
            figures = self._stage.evaluate(share, arguments.seed) if share else []
        rows = gather_object([(each.id, f) for each, f in zip(share, figures, strict=True)])
        if self.is_world_process_zero():
            self._folder.append(DEV_ROWS, ({"step": step, "id": i, **f} for i, f in rows))
        overall = means([figures for _, figures in rows])
        if overall:
            tell(f"Held out, at step {step}: {worded(overall)}")
        return {f"dev_{name}": value for name, value in overall.items()}

    def _record(self, step: int, figures: Figures) -> None:
        if figures and self.is_world_process_zero():
            self._folder.append(CURVES, [{"step": step, **figures}])


class _SaveEachCheckpoint(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, save: Callable[[Path], None]) -> None:
        self._save = save

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._save(Path(args.output_dir, f"checkpoint-{state.global_step}"))


def _optimizer(trainable: _TrainableWeights, settings: Settings) -> Any:
    rates = {"audio_tower": settings.audio_learning_rate}
    if isinstance(settings, RewardSettings):
        rates["score_head"] = settings.head_learning_rate
    groups: dict[tuple[float, float], list[Tensor]] = {}
    # The Trainer logs the first group's rate, which should be the language model's.
    for name, weight in sorted(trainable.named_parameters(), key=lambda n: n[0][:6] != "model/"):
        rate = rates.get(name.partition("/")[0]) or settings.learning_rate
        decay = settings.weight_decay if weight.ndim > 1 else 0.0
        groups.setdefault((rate, decay), []).append(weight)
    return torch.optim.AdamW(
        [{"params": each, "lr": lr, "weight_decay": decay} for (lr, decay), each in groups.items()],
        fused=True,
    )
