"""Which weights train, and how they are saved for the engines."""

import tempfile
from pathlib import Path
from typing import Any, Literal

import peft
import torch
from peft.tuners.lora import LoraLayer

from dubjudge.core.errors import ModelError
from dubjudge.models.gpu import why_unusable
from dubjudge.models.omni.adapters import Lora, read_adapter, write_adapter
from dubjudge.models.omni.checkpoints import HEAD, RECORD_FILE, TrainingRecord, write_checkpoint
from dubjudge.models.omni.placement import Placement
from dubjudge.models.omni.thinker import load_thinker
from dubjudge.training.network import Network
from dubjudge.training.rounding import round_without_bias
from dubjudge.training.settings import RewardSettings, Settings, StartingPoint

# All that vLLM can adapt.
_ADAPTED = r"layers\.\d+\.(self_attn\.[qkvo]|mlp\.(gate|up|down))_proj"


def load_frozen(start: StartingPoint, settings: Settings) -> Network:
    network = _load(start, settings)
    _set_precision(network)
    return network


def load_trainable(start: StartingPoint, settings: Settings) -> Network:
    """The network to train. A starting adapter goes on training, so the result is one LoRA."""
    network = _load(start, settings)
    if not settings.lora_rank:
        for name, layer in _lora_layers(network).items():
            layer.float().merge()
            # Each step rounds to the nearest value, which would hide most of the adapter from it.
            merged = layer.base_layer.weight
            merged.data = round_without_bias(merged.data.cpu(), network.dtype, name).to(merged)
            network.model.set_submodule(name, layer.base_layer)
        network.model.requires_grad_(True)
        network.lm_head.requires_grad_(not isinstance(settings, RewardSettings))
        network.model.embed_tokens.requires_grad_(True)  # it may be tied to the head
    elif start.adapter is None:
        torch.manual_seed(settings.seed)
        alpha = settings.lora_alpha or 2 * settings.lora_rank
        config = peft.LoraConfig(r=settings.lora_rank, lora_alpha=alpha, target_modules=_ADAPTED)
        peft.inject_adapter_in_model(config, network.model)
    for layer in _lora_layers(network).values():
        layer.lora_A.requires_grad_(True)
        layer.lora_B.requires_grad_(True)

    tower = network.audio_tower
    if settings.audio == "encoder":
        tower.requires_grad_(True)
        tower.audio_bos_eos_token.requires_grad_(False)  # nothing reads it
        if settings.gradient_checkpointing:  # transformers is renaming this
            enable = getattr(tower.train(), "activation_checkpointing_enable", None)
            (enable or tower.gradient_checkpointing_enable)()
    tower.proj.requires_grad_(settings.audio != "frozen")
    if isinstance(settings, RewardSettings):
        width = network.lm_head.in_features
        network.score_head = torch.nn.Linear(width, 1, bias=False, device=network.device)
        torch.nn.init.zeros_(network.score_head.weight)
    _set_precision(network)
    return network


def result_kind(settings: Settings) -> Literal["lora", "checkpoint", "reward"]:
    if isinstance(settings, RewardSettings):
        return "reward"
    return "lora" if settings.lora_rank and settings.audio == "frozen" else "checkpoint"


def save_result(
    network: Network, start: StartingPoint, record: TrainingRecord, folder: Path
) -> None:
    """Write the weights and then `training.json`, so that a folder that has it is whole."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as scratch, torch.no_grad():
        if record.kind == "lora":
            write_adapter(_lora_of(network), Path(scratch))
        else:
            _write_merged(network, start, Path(scratch))
        (Path(scratch) / RECORD_FILE).write_text(record.model_dump_json(indent=2))
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == RECORD_FILE):
            file.replace(folder / file.name)


def _load(start: StartingPoint, settings: Settings) -> Network:
    adapter = None if start.adapter is None else Path(start.adapter)
    thinker, _ = load_thinker(start.model, adapter, _placement(settings))
    thinker.requires_grad_(False)
    network = Network(thinker, _dtype(settings), recomputes=settings.gradient_checkpointing)
    if network.device.type == "cpu":  # over its short windows, this is the faster
        network.audio_tower.set_attn_implementation("eager")
    if adapter is not None:  # on a GPU it was rounded to the model's 16 bits
        for name, (a, b) in read_adapter(adapter).matrices.items():
            layer = network.model.get_submodule(name)
            layer.lora_A.default.weight.data = a.to(network.device, torch.float32, copy=True)
            layer.lora_B.default.weight.data = b.to(network.device, torch.float32, copy=True)
    return network


def _placement(settings: Settings) -> Placement:
    """Where the Trainer will run. A GPU that fails is refused, as the CPU would take weeks."""
    if not torch.cuda.is_available():
        return Placement("cpu", "float32")
    placement = Placement("cuda", "float32" if settings.precision == "float32" else "bfloat16")
    if cause := why_unusable(*placement):
        raise ModelError(
            f"PyTorch cannot use the GPU ({cause}). Install a build for it, or set "
            "CUDA_VISIBLE_DEVICES to nothing to train on the CPU."
        )
    return placement


def _dtype(settings: Settings) -> Any:
    if settings.precision != "auto":
        return getattr(torch, settings.precision)
    if torch.cuda.is_available():
        return torch.bfloat16
    # Without these instructions, bfloat16 is many times slower than float32.
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if is_native else torch.float32


def _set_precision(network: Network) -> None:
    """Weights that train stay in 32 bits, as buffers do: small updates would vanish in 16."""
    for name, weight in network.named_parameters():
        is_exact = weight.requires_grad or "lora_" in name or weight.ndim == 1
        weight.data = weight.data.to(torch.float32 if is_exact else network.dtype)


def _lora_layers(network: Network) -> dict[str, Any]:
    modules = network.model.named_modules()
    return {name: module for name, module in modules if isinstance(module, LoraLayer)}


def _lora_of(network: Network) -> Lora:
    layers = _lora_layers(network)
    one = next(iter(layers.values()))
    rank = one.r["default"]
    matrices = {
        name: (each.lora_A.default.weight.cpu(), each.lora_B.default.weight.cpu())
        for name, each in layers.items()
    }
    return Lora({"r": rank, "lora_alpha": one.scaling["default"] * rank}, matrices)


def _write_merged(network: Network, start: StartingPoint, folder: Path) -> None:
    weights = network.named_parameters(remove_duplicate=False)
    trained = {name: weight for name, weight in weights if weight.requires_grad}
    adapted = {f"model.{name}.weight": layer for name, layer in _lora_layers(network).items()}

    def update(name: str, saved: Any) -> Any:
        if name in adapted:
            exact = saved.float() + adapted[name].get_delta_weight("default").cpu()
        elif name in trained:
            exact = trained[name].detach().cpu().clone()
            if exact.ndim > 1 and saved.dtype == network.dtype:
                return exact  # its nearest values are those that training computed with
        else:
            return saved
        return round_without_bias(exact, saved.dtype, name)

    head = {HEAD: trained[HEAD].detach().cpu()} if HEAD in trained else {}
    write_checkpoint(start.model, folder, update, head)
