"""Write the tiny checkpoint as the two GGUF files that llama.cpp loads. Needs `pip install gguf`.

conda-forge's llama.cpp has no converter, and this one knows only that checkpoint.
"""

import json
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file

# llama.cpp writes the clips' markers itself, and gives the template plain text.
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message['role'] }}\n"
    "{{ message['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
AUDIO_POSITIONS = 1500
AUDIO_NAMES = {
    "conv1": "a.conv1d.1",
    "conv2": "a.conv1d.2",
    "ln_post": "a.post_ln",
    "proj": "mm.a.fc",
    "layers.0.self_attn.q_proj": "a.blk.0.attn_q",
    "layers.0.self_attn.k_proj": "a.blk.0.attn_k",
    "layers.0.self_attn.v_proj": "a.blk.0.attn_v",
    "layers.0.self_attn.out_proj": "a.blk.0.attn_out",
    "layers.0.self_attn_layer_norm": "a.blk.0.ln1",
    "layers.0.final_layer_norm": "a.blk.0.ln2",
    "layers.0.fc1": "a.blk.0.ffn_up",
    "layers.0.fc2": "a.blk.0.ffn_down",
}


def convert(checkpoint: Path, model: Path, mmproj: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())["thinker_config"]
    saved = load_file(checkpoint / "model.safetensors")
    weights = {name.removeprefix("thinker."): weight for name, weight in saved.items()}
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    _write_language_model(model, config["text_config"], weights, tokenizer)
    _write_audio_tower(mmproj, config["audio_config"], weights)


def _write_language_model(path: Path, config: dict, weights: dict, tokenizer: dict) -> None:
    writer = gguf.GGUFWriter(path, "qwen2vl")
    writer.add_context_length(32_768)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_parameters"]["rope_theta"])
    writer.add_rope_dimension_sections([*config["rope_parameters"]["mrope_section"], 0])

    tokens = [(f"[PAD{i}]", gguf.TokenType.UNUSED) for i in range(config["vocab_size"])]
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"], gguf.TokenType.CONTROL
    texts = [text for text, _ in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(texts)
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_eos_token_id(texts.index("<|im_end|>"))
    writer.add_bos_token_id(texts.index("<|endoftext|>"))
    writer.add_add_bos_token(False)
    writer.add_chat_template(CHAT_TEMPLATE)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN2VL, config["num_hidden_layers"])
    for name, weight in weights.items():
        if name.startswith(("model.", "lm_head.")):
            writer.add_tensor(names.get_name(name, (".weight", ".bias")), weight)
    _finish(writer)


def _write_audio_tower(path: Path, config: dict, weights: dict) -> None:
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_audio_encoder(True)
    writer.add_clip_projector_type("qwen2.5o")
    writer.add_audio_projection_dim(config["output_dim"])
    writer.add_audio_embedding_length(config["d_model"])
    writer.add_audio_feed_forward_length(config["encoder_ffn_dim"])
    writer.add_audio_block_count(config["encoder_layers"])
    writer.add_audio_head_count(config["encoder_attention_heads"])
    writer.add_audio_num_mel_bins(config["num_mel_bins"])
    writer.add_audio_attention_layernorm_eps(1e-5)

    # Whisper's sinusoids, which transformers computes and llama.cpp reads.
    rates = np.geomspace(1, 1e-4, config["d_model"] // 2)
    angles = np.outer(np.arange(AUDIO_POSITIONS), rates)
    positions = np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
    writer.add_tensor("a.position_embd.weight", positions)
    for name, weight in weights.items():
        layer, _, part = name.removeprefix("audio_tower.").rpartition(".")
        if layer.startswith("conv"):  # ggml convolves in 16 bits, and adds the bias as a column
            weight = weight.astype(np.float16) if part == "weight" else weight[:, None]
        if layer in AUDIO_NAMES:
            writer.add_tensor(f"{AUDIO_NAMES[layer]}.{part}", weight)
    _finish(writer)


def _finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
