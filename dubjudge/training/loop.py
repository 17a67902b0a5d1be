"""Any stage under transformers' Trainer, which steps, checkpoints and joins the processes."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils import gather_object

from dubjudge.core.errors import ModelError
from dubjudge.training.folder import CURVES, DEV_ROWS, RunFolder
from dubjudge.training.layers import Tensor
from dubjudge.training.progress import Progress, tell, worded
from dubjudge.training.settings import RewardSettings, Settings
from dubjudge.training.stages.base import Figures, Stage, Work, means

_SCHEDULES = {"cosine": "cosine", "linear": "linear", "constant": "constant_with_warmup"}
# The first process may write a whole checkpoint while the others wait.
_WAIT_S = 3600


@dataclass(frozen=True)
class Course:
    """`batches` holds each step's examples."""

    stage: Stage[Any]
    settings: Settings
    batches: Sequence[Sequence[Any]]
    dev: Sequence[Any]
    folder: RunFolder
    after_checkpoint: Callable[[Path], None]


def training_arguments(settings: Settings, steps: int, folder: RunFolder) -> Any:
    """Making these joins the launcher's processes, and gives each its GPU."""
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


class _Learner(torch.nn.Module):  # type: ignore[misc]
    """Only the weights that train, so that only they are checkpointed and synchronised."""

    def __init__(self, stage: Stage[Any]) -> None:
        super().__init__()
        for name, weight in stage.network.named_parameters():
            if weight.requires_grad:
                self.register_parameter(name.replace(".", "/"), weight)
        self._autocast = stage.network.autocast

    def forward(self, part: Callable[[], Tensor]) -> Tensor:
        with self._autocast():
            return part()


class StageTrainer(transformers.Trainer):  # type: ignore[misc]
    def __init__(self, course: Course, arguments: Any) -> None:
        self._course = course
        self._work: Work | None = None
        self._figures: Figures = {}
        learner, processes = _Learner(course.stage), arguments.world_size
        super().__init__(
            model=learner,
            args=arguments,
            train_dataset=[step for step in range(len(course.batches)) for _ in range(processes)],
            data_collator=lambda steps: {"step": steps[0]},
            optimizers=(_optimizer(learner, course.settings), None),
            callbacks=[_AfterCheckpoint(course.after_checkpoint)],
        )
        self.remove_callback(transformers.PrinterCallback)

    def run(self) -> None:
        step, checkpoint = self._course.folder.last_checkpoint()
        self.accelerator.wait_for_everyone()
        if self.is_world_process_zero():
            self._course.folder.begin(step)
        if checkpoint:
            tell(f"Resuming after step {step}.")
        else:
            self._record(0, self._evaluate_dev(0))
        self._progress = Progress("steps", self.args.max_steps, step)
        self.train(resume_from_checkpoint=checkpoint and str(checkpoint))

    def _get_train_sampler(self, *_: Any, **__: Any) -> Any:
        return torch.utils.data.SequentialSampler(self.train_dataset)

    def training_step(self, model: Any, inputs: dict[str, int], *_: Any, **__: Any) -> Tensor:
        step, stage, arguments = inputs["step"], self._course.stage, self.args
        if self._work is None or step % self._course.settings.steps_per_batch == 0:
            share = self._course.batches[step][arguments.process_index :: arguments.world_size]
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
        step, settings = self.state.global_step, self._course.settings
        if not all(map(math.isfinite, logs.values())):
            raise ModelError(f"Training diverged at step {step}. Try a lower learning_rate.")
        self._progress.reach(step, {"loss": logs["loss"]} | self._figures)
        is_due = step % settings.dev_every == 0 or step == self.args.max_steps
        self._record(step, logs | self._figures | (self._evaluate_dev(step) if is_due else {}))

    def _evaluate_dev(self, step: int) -> Figures:
        """Always with one seed, so that two steps' samples differ by the model alone."""
        course, arguments = self._course, self.args
        share = course.dev[arguments.process_index :: arguments.world_size]
        with torch.no_grad(), course.stage.network.autocast():
            figures = course.stage.evaluate(share, arguments.seed) if share else []
        rows = gather_object([(each.id, f) for each, f in zip(share, figures, strict=True)])
        if self.is_world_process_zero():
            course.folder.append(DEV_ROWS, ({"step": step, "id": i, **f} for i, f in rows))
        overall = means([figures for _, figures in rows])
        if overall:
            tell(f"Held out, at step {step}: {worded(overall)}")
        return {f"dev_{name}": value for name, value in overall.items()}

    def _record(self, step: int, figures: Figures) -> None:
        if figures and self.is_world_process_zero():
            self._course.folder.append(CURVES, [{"step": step, **figures}])


class _AfterCheckpoint(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, act: Callable[[Path], None]) -> None:
        self._act = act

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._act(Path(args.output_dir, f"checkpoint-{state.global_step}"))


def _optimizer(learner: _Learner, settings: Settings) -> Any:
    rates = {"audio_tower": settings.audio_learning_rate}
    if isinstance(settings, RewardSettings):
        rates["score_head"] = settings.head_learning_rate
    groups: dict[tuple[float, float], list[Tensor]] = {}
    # The Trainer logs the first group's rate, which should be the language model's.
    for name, weight in sorted(learner.named_parameters(), key=lambda n: n[0][:6] != "model/"):
        rate = rates.get(name.partition("/")[0]) or settings.learning_rate
        decay = settings.weight_decay if weight.ndim > 1 else 0.0
        groups.setdefault((rate, decay), []).append(weight)
    return torch.optim.AdamW(
        [{"params": each, "lr": lr, "weight_decay": decay} for (lr, decay), each in groups.items()],
        fused=True,
    )
