"""A small checkpoint of Qwen2.5-Omni's architecture, from the first layers of pretrained models."""

import json
import re
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from tests.omni.tiny import CHAT_TEMPLATE, MEDIA_TOKENS, media_config

EAR, EAR_LAYERS = "openai/whisper-tiny", 2
LANGUAGE_MODEL, LANGUAGE_LAYERS = "HuggingFaceTB/SmolLM2-135M-Instruct", 3
COMMON_TOKENS = 2048


def build_checkpoint(folder: Path, phrases: list[str]) -> None:
    """Each phrase becomes one token. It starts at random, as does the audio tower's last layer."""
    torch.manual_seed(0)
    tokenizer = _tokenizer(phrases)
    whisper = transformers.WhisperModel.from_pretrained(EAR).encoder.eval()
    whisper.layers = whisper.layers[:EAR_LAYERS]
    config = transformers.Qwen2_5OmniConfig(
        thinker_config=_thinker_config(tokenizer, whisper.config),
        enable_audio_output=False,
        architectures=["Qwen2_5OmniModel"],
    )
    thinker = transformers.Qwen2_5OmniThinkerForConditionalGeneration(config.thinker_config)
    weights = {_published_name(name): weight for name, weight in thinker.state_dict().items()}
    borrowed = _ear_weights(whisper, config.thinker_config.audio_config.output_dim)
    borrowed |= _language_weights(config.thinker_config.text_config.vocab_size)
    for name, weight in borrowed.items():
        weights[f"thinker.{name}"].copy_(weight)
    [tower] = [each for name, each in thinker.named_modules() if name.endswith("audio_tower")]
    _check_hears_as_whisper(tower.eval(), whisper)

    folder.mkdir(parents=True, exist_ok=True)
    transformers.Qwen2_5OmniProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(),
        video_processor=transformers.Qwen2VLVideoProcessor(),
        feature_extractor=transformers.WhisperFeatureExtractor(
            feature_size=whisper.config.num_mel_bins, chunk_length=300, return_attention_mask=True
        ),
        tokenizer=tokenizer,
        chat_template=CHAT_TEMPLATE,
    ).save_pretrained(folder)
    config.save_pretrained(folder)
    transformers.GenerationConfig().save_pretrained(folder)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


def _published_name(name):
    name = re.sub(r"^model\.(?=audio_tower|visual)", "", name)
    return "thinker." + name.replace("model.language_model.", "model.")


def _ear_weights(whisper, output_size):
    """Whisper's positions are the sinusoids that the tower computes. Its last norm is left out,
    because it was fitted to layers that are."""
    weights = {
        f"audio_tower.{name}": weight
        for name, weight in whisper.state_dict().items()
        if name.startswith(("conv", "layers"))
    }
    # At unit scale: the language model's first layer would drown a smaller output.
    projection = torch.nn.init.orthogonal_(torch.empty(output_size, whisper.config.d_model))
    return weights | {"audio_tower.proj.weight": projection}


def _language_weights(vocabulary_size):
    """Llama's layers are Qwen's with biases of zero, which is how the thinker starts."""
    source = load_file(hf_hub_download(LANGUAGE_MODEL, "model.safetensors"))
    kept = tuple(f"model.layers.{number}." for number in range(LANGUAGE_LAYERS))
    weights = {name: weight for name, weight in source.items() if name.startswith(kept)}
    common = source["model.embed_tokens.weight"][:COMMON_TOKENS].float()
    noise = torch.randn(vocabulary_size - COMMON_TOKENS, common.shape[1])
    embeddings = torch.cat([common, common.mean(0) + common.std(0) * noise])
    return weights | {
        "model.embed_tokens.weight": embeddings,
        "model.norm.weight": source["model.norm.weight"],
        "lm_head.weight": embeddings,
    }


@torch.no_grad()
def _check_hears_as_whisper(tower, whisper):
    """On one window of 2 s, up to where the tower pools its frames."""
    frames = 2 * tower.n_window
    features = torch.randn(1, whisper.config.num_mel_bins, frames)
    whisper.config.max_source_positions = tower.n_window
    positions = whisper.embed_positions.weight[: tower.n_window]
    whisper.embed_positions = torch.nn.Embedding.from_pretrained(positions)
    states = []
    for encoder in (whisper, tower):
        encoder.layers[-1].register_forward_hook(lambda _, __, output: states.append(output[0]))
    whisper(features)
    tower(features[0], feature_lens=torch.tensor([frames]))
    expected, heard = (each.reshape(tower.n_window, -1) for each in states)
    # Whisper's sinusoids were stored in 16 bits.
    if (error := float((heard - expected).norm() / expected.norm())) > 0.002:
        raise SystemExit(f"The audio tower differs from Whisper's encoder by {error:.1%}.")
    print(f"The audio tower differs from Whisper's encoder by {error:.3%}.")


def _tokenizer(phrases):
    source = json.loads(Path(hf_hub_download(LANGUAGE_MODEL, "tokenizer.json")).read_bytes())
    vocabulary = {
        token: index for token, index in source["model"]["vocab"].items() if index < COMMON_TOKENS
    }
    pairs = (
        each.split(" ") if isinstance(each, str) else each for each in source["model"]["merges"]
    )
    tokenizer = transformers.Qwen2Tokenizer(
        vocab=vocabulary,
        merges=[(a, b) for a, b in pairs if {a, b, a + b} <= vocabulary.keys()],
        unk_token=None,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        extra_special_tokens=MEDIA_TOKENS,
        model_max_length=32768,
    )
    tokenizer.add_tokens(["<|im_start|>"], special_tokens=True)
    tokenizer.add_tokens([phrase for phrase in phrases if len(tokenizer.tokenize(phrase)) > 1])
    tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


def _thinker_config(tokenizer, whisper):
    llama = transformers.AutoConfig.from_pretrained(LANGUAGE_MODEL)
    return {
        "text_config": {
            "vocab_size": len(tokenizer),
            "hidden_size": llama.hidden_size,
            "intermediate_size": llama.intermediate_size,
            "num_hidden_layers": LANGUAGE_LAYERS,
            "num_attention_heads": llama.num_attention_heads,
            "num_key_value_heads": llama.num_key_value_heads,
            "rms_norm_eps": llama.rms_norm_eps,
            "tie_word_embeddings": False,
            "rope_parameters": llama.rope_parameters | {"mrope_section": [8, 12, 12]},
        },
        "audio_config": {
            "num_mel_bins": whisper.num_mel_bins,
            "encoder_layers": EAR_LAYERS,
            "d_model": whisper.d_model,
            "encoder_attention_heads": whisper.encoder_attention_heads,
            "encoder_ffn_dim": whisper.encoder_ffn_dim,
            "output_dim": llama.hidden_size,
        },
        **media_config(tokenizer, llama.hidden_size),
    }
