"""A checkpoint of Qwen2.5-Omni's real architecture with a few random weights.

It shows that audio, grammars and adapters reach the model. It says nothing of quality.
"""

import json
import re
from pathlib import Path

# The commonest tokens of a byte-level vocabulary like Qwen's, so that grammars compile quickly.
TOKENIZER_SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY_SIZE = 4096
MEDIA_TOKENS = {
    "audio_token": "<|AUDIO|>",
    "image_token": "<|IMAGE|>",
    "video_token": "<|VIDEO|>",
    "audio_bos_token": "<|audio_bos|>",
    "audio_eos_token": "<|audio_eos|>",
    "vision_bos_token": "<|vision_bos|>",
    "vision_eos_token": "<|vision_eos|>",
}
# For text and audio, this renders what the real model's template does.
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message['role'] }}\n"
    "{% if message['content'] is string %}{{ message['content'] }}"
    "{% else %}{% for part in message['content'] %}"
    "{% if part['type'] == 'audio' %}<|audio_bos|><|AUDIO|><|audio_eos|>"
    "{% else %}{{ part['text'] }}{% endif %}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# The thinker's modules lie one level deeper in later versions of transformers.
ATTENTION_MODULES = r"model\.(language_model\.)?layers\.\d+\.self_attn\.[qkvo]_proj"


def build_tiny_checkpoint(folder) -> Path:
    """Write a checkpoint, laid out like the published ones, that vLLM and transformers load."""
    import torch
    import transformers
    from safetensors.torch import save_file

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = _tokenizer()
    transformers.Qwen2_5OmniProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(),
        video_processor=transformers.Qwen2VLVideoProcessor(),
        feature_extractor=transformers.WhisperFeatureExtractor(
            feature_size=128, chunk_length=300, return_attention_mask=True
        ),
        tokenizer=tokenizer,
        chat_template=CHAT_TEMPLATE,
    ).save_pretrained(folder)

    config = transformers.Qwen2_5OmniConfig(
        thinker_config=_thinker_config(tokenizer),
        enable_audio_output=False,
        architectures=["Qwen2_5OmniModel"],
    )
    config.save_pretrained(folder)
    # Like the published one, this names no end token: an engine must take the tokenizer's.
    transformers.GenerationConfig().save_pretrained(folder)

    thinker = transformers.Qwen2_5OmniThinkerForConditionalGeneration(config.thinker_config)
    weights = {_published_name(name): weight for name, weight in thinker.state_dict().items()}
    generator = torch.Generator().manual_seed(0)
    for name, weight in sorted(weights.items()):
        if weight.ndim > 1:
            # Layers that keep their input's scale let a second of audio move the last logits.
            scale = 1.0 if "embed_tokens" in name else weight[0].numel() ** -0.5
            weights[name] = scale * torch.randn(weight.shape, generator=generator)
        elif name.endswith("bias"):
            weights[name] = torch.zeros_like(weight)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def build_tiny_adapter(checkpoint, folder) -> Path:
    """Write a LoRA that changes the logits, as peft saves one from the thinker class."""
    import peft
    import torch
    import transformers

    thinker = transformers.Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(checkpoint)
    adapted = peft.get_peft_model(
        thinker, peft.LoraConfig(r=8, lora_alpha=16, target_modules=ATTENTION_MODULES)
    )
    generator = torch.Generator().manual_seed(1)
    for name, weight in adapted.named_parameters():
        if "lora_" in name:
            weight.data = 0.1 * torch.randn(weight.shape, generator=generator)
    adapted.save_pretrained(str(folder))
    return Path(folder)


def _published_name(name):
    name = re.sub(r"^model\.(?=audio_tower|visual)", "", name)
    return "thinker." + name.replace("model.language_model.", "model.")


def _tokenizer():
    from huggingface_hub import hf_hub_download
    from transformers import Qwen2Tokenizer

    source = json.loads(Path(hf_hub_download(TOKENIZER_SOURCE, "tokenizer.json")).read_bytes())
    vocabulary = {
        token: index for token, index in source["model"]["vocab"].items() if index < VOCABULARY_SIZE
    }
    pairs = (
        pair.split(" ") if isinstance(pair, str) else pair for pair in source["model"]["merges"]
    )
    merges = [(a, b) for a, b in pairs if {a, b, a + b} <= vocabulary.keys()]
    tokenizer = Qwen2Tokenizer(
        vocab=vocabulary,
        merges=merges,
        unk_token=None,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        extra_special_tokens=MEDIA_TOKENS,
        model_max_length=32768,
    )
    tokenizer.add_tokens(["<|im_start|>"], special_tokens=True)
    tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


def _thinker_config(tokenizer):
    return {
        "text_config": {
            "vocab_size": VOCABULARY_SIZE + 64,  # the real one, too, has rows that no token names
            "hidden_size": 64,
            "intermediate_size": 128,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "tie_word_embeddings": False,
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 1_000_000.0,
                "mrope_section": [4, 6, 6],
            },
        },
        "audio_config": {
            "encoder_layers": 1,
            "d_model": 32,
            "encoder_attention_heads": 2,
            "encoder_ffn_dim": 64,
            "output_dim": 64,
        },
        **media_config(tokenizer, text_size=64),
    }


def media_config(tokenizer, text_size):
    """The media tokens, and a vision tower that never runs but that the architecture must have."""
    ids = {name: tokenizer.convert_tokens_to_ids(token) for name, token in MEDIA_TOKENS.items()}
    return {
        "vision_config": {
            "depth": 1,
            "hidden_size": 64,
            "intermediate_size": 64,
            "num_heads": 2,
            "out_hidden_size": text_size,
            "fullatt_block_indexes": [0],
        },
        "audio_token_index": ids["audio_token"],
        "image_token_index": ids["image_token"],
        "video_token_index": ids["video_token"],
        "audio_start_token_id": ids["audio_bos_token"],
        "audio_end_token_id": ids["audio_eos_token"],
        "vision_start_token_id": ids["vision_bos_token"],
        "vision_end_token_id": ids["vision_eos_token"],
    }
