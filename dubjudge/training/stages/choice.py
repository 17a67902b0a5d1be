"""The stage that some settings are for."""

from typing import Any

from dubjudge.models.omni.thinker import Encoder
from dubjudge.training.settings import Settings
from dubjudge.training.stages.base import Stage
from dubjudge.training.stages.distill import Distill
from dubjudge.training.stages.grpo import Grpo
from dubjudge.training.stages.reward import Reward
from dubjudge.training.stages.sft import Sft

_STAGES: dict[str, Any] = {"sft": Sft, "distill": Distill, "grpo": Grpo, "reward": Reward}


def make_stage(settings: Settings, encoder: Encoder) -> Stage[Any]:
    return _STAGES[settings.stage](settings, encoder)
