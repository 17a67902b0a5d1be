"""What a stage is given: its settings, and the weights that it starts from.

A setting with no default here takes it from the stage's file in `configs`.
"""

import tomllib
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.core.record import Record
from dubjudge.judges.omni.prompt import Version
from dubjudge.models.omni.adapters import adapter_rank
from dubjudge.models.omni.checkpoints import is_reward_checkpoint, model_and_adapter, stable_name
from dubjudge.models.omni.engine import DEFAULT_MODEL

CONFIGS = Path(__file__).parent / "configs"
Count = Annotated[int, Field(gt=0)]
CountOrNone = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(Record):
    """docs/research/training.md explains each key."""

    model_config = ConfigDict(strict=True)
    stage: ClassVar[str]

    hints: bool = True
    tasks: Literal["both", "compare", "check"] = "both"
    prompt_version: Version | None = None
    dev_rows: str | None = None
    test_rows: str | None = None

    lora_rank: Annotated[int, Field(ge=0, le=512)]
    lora_alpha: Positive | None = None
    audio: Literal["frozen", "projection", "encoder"] = "frozen"

    steps: Count | None = None
    epochs: Positive = 1.0
    batch_size: Count
    learning_rate: Positive
    audio_learning_rate: Positive | None = None
    warmup_share: Share = 0.05
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    weight_decay: Weight = 0.0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    micro_batch_size: Count
    gradient_checkpointing: bool
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    save_every: Count = 100
    keep_checkpoints: Count = 2
    dev_every: Count = 100
    dev_limit: CountOrNone = 200
    bench_limit: CountOrNone = 50

    @property
    def steps_per_batch(self) -> int:
        return 1


class SftSettings(Settings):
    stage = "sft"

    answers: Literal["written", "scores"] = "written"
    choice_weight: Positive = 1.0


class SamplingSettings(Settings):
    rollouts: Count
    rollout_batch_size: Count = 32
    temperature: Positive = 1.0
    max_tokens: Count = 1024


class DistillSettings(SamplingSettings):
    stage = "distill"

    teacher: str | None = None


class GrpoSettings(SamplingSettings):
    stage = "grpo"

    rollouts: Annotated[int, Field(ge=2)]
    kl_weight: Weight
    clip_low: Share
    clip_high: Weight
    updates_per_rollout: Count
    resamples: CountOrNone
    token_level_loss: bool
    overlong_tokens: CountOrNone

    @property
    def steps_per_batch(self) -> int:
        return self.updates_per_rollout

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.save_every % self.updates_per_rollout:  # a checkpoint holds no rollouts
            raise ValueError("save_every must be a multiple of updates_per_rollout")
        if self.overlong_tokens >= self.max_tokens:
            raise ValueError("overlong_tokens must be less than max_tokens")
        return self


class RewardSettings(Settings):
    stage = "reward"

    head_learning_rate: Positive
    centering_weight: Weight


STAGES: dict[str, type[Settings]] = {
    each.stage: each for each in (SftSettings, DistillSettings, GrpoSettings, RewardSettings)
}
# A run may be resumed with other values of these, as after running out of memory.
FREE_ON_RESUMING = (
    "micro_batch_size",
    "rollout_batch_size",
    "gradient_checkpointing",
    "save_every",
    "keep_checkpoints",
    "dev_every",
    "bench_limit",
)


def load_settings(stage: str, config: str | None = None, changes: Sequence[str] = ()) -> Settings:
    """The stage's shipped file, then `config`, a file or a shipped name, then each KEY=VALUE."""
    layers = [("the defaults", _read(CONFIGS / f"{stage}.toml"))]
    if config is not None:
        shipped = {path.stem: path for path in CONFIGS.glob("*.toml")}
        layers.append((config, _read(shipped.get(config, Path(config)))))
    layers += [("--set", _parse_change(change)) for change in changes]
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for source, layer in layers:
        if "epochs" in layer:
            values.pop("steps", None)
        values |= layer
        sources |= dict.fromkeys(layer, source)
    try:
        return STAGES[stage].model_validate(values)
    except ValidationError as error:
        flaw = error.errors()[0]
    if not flaw["loc"]:
        raise InputError(f"{flaw['msg'].removeprefix('Value error, ')}.")
    key = str(flaw["loc"][0])
    cause = f"{key}: {flaw['msg']}."
    if flaw["type"] == "extra_forbidden":
        close = get_close_matches(key, STAGES[stage].model_fields, n=1)
        cause = f"{stage} has no setting '{key}'." + (f" Did you mean {close[0]}?" if close else "")
    raise InputError(printable(f"{sources[key]}: {cause}"))


def _read(path: Path) -> dict[str, Any]:
    with open_input(path) as file:
        try:
            return tomllib.loads(file.read().decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(printable(f"{path}: not valid TOML: {error}.")) from None


def _parse_change(change: str) -> dict[str, Any]:
    key, is_pair, text = (part.strip() for part in change.partition("="))
    if not is_pair:
        raise InputError(f"--set takes KEY=VALUE, not '{printable(change)}'.")
    try:
        return {key: tomllib.loads(f"value = {text}")["value"]}
    except (ValueError, RecursionError):  # a word or a path needs no quotes
        return {key: text}


class StartingPoint(NamedTuple):
    """The weights that a stage starts from."""

    model: str
    adapter: str | None


def find_starting_point(model: str | None, adapter: str | None) -> StartingPoint:
    """Either may name an earlier stage's result. Loads nothing."""
    model, adapter = model_and_adapter(model, adapter)
    model = stable_name(model or DEFAULT_MODEL)
    if is_reward_checkpoint(model):
        raise InputError(f"{printable(model)} is a reward head, which no stage starts from.")
    if adapter is not None:
        adapter_rank(adapter)  # it refuses a folder that holds no LoRA
    return StartingPoint(model, adapter and str(Path(adapter).resolve()))
