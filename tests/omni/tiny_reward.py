"""The tiny checkpoint with a random head, as SDiaReward's trainer saves one."""

import json
import shutil
from pathlib import Path

SHARDS = ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")


def build_tiny_reward_checkpoint(checkpoint, folder) -> Path:
    """`checkpoint` is what `build_tiny_checkpoint` wrote."""
    import torch
    from safetensors.torch import load_file

    checkpoint, folder = Path(checkpoint), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("tokenizer.json", "chat_template.jinja"):
        shutil.copy(checkpoint / name, folder)
    # The saved processor names classes that only the authors' repository has.
    theirs = {"processor_class": "OmniRewardProcessor"}
    tokenizer = json.loads((checkpoint / "tokenizer_config.json").read_text())
    _write(folder / "tokenizer_config.json", tokenizer | theirs)
    extractor = {"feature_extractor_type": "FastWhisperFeatureExtractor", "feature_size": 128}
    _write(folder / "preprocessor_config.json", extractor | theirs)

    config = json.loads((checkpoint / "config.json").read_text())["thinker_config"]
    text = config["text_config"]
    text["rope_scaling"] = text.pop("rope_parameters") | {"type": "default"}
    text["rope_theta"] = text["rope_scaling"].pop("rope_theta")
    config |= {"architectures": ["QwenOmniThinkerReward"], "torch_dtype": "bfloat16"}
    _write(folder / "config.json", config)

    thinker = load_file(checkpoint / "model.safetensors")
    weights = {name.removeprefix("thinker."): weight for name, weight in thinker.items()}
    generator = torch.Generator().manual_seed(2)
    weights["score_head.weight"] = torch.randn(1, text["hidden_size"], generator=generator)
    save_shards({name: weight.bfloat16() for name, weight in weights.items()}, folder)
    return folder


def save_shards(weights, folder):
    from safetensors.torch import save_file

    places = {name: SHARDS[place % 2] for place, name in enumerate(sorted(weights))}
    for shard in SHARDS:
        held = {name: weight for name, weight in weights.items() if places[name] == shard}
        save_file(held, folder / shard, metadata={"format": "pt"})
    _write(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": places})


def load_shards(folder):
    from safetensors.torch import load_file

    return {n: w.clone() for shard in SHARDS for n, w in load_file(folder / shard).items()}


def _write(file, content):
    file.write_text(json.dumps(content))
