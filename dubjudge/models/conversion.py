"""From a Hugging Face checkpoint to an int8 CTranslate2 model."""

import subprocess
import sys
from pathlib import Path

CHECKPOINT_FILES = ["*.json", "merges.txt", "model.safetensors", "sentencepiece.bpe.model"]


def download(repository: str, revision: str, scratch: Path) -> Path:
    """Into a scratch folder: only the converted model, a quarter of the size, is kept."""
    from huggingface_hub import snapshot_download

    checkpoint = scratch / "checkpoint"
    snapshot_download(
        repository, revision=revision, allow_patterns=CHECKPOINT_FILES, local_dir=checkpoint
    )
    print(f"Converting {repository} to int8.", file=sys.stderr)
    return checkpoint


def convert(checkpoint: Path, folder: Path) -> None:
    # In a process of its own, so that the float weights never count against the judge's memory.
    command = [sys.executable, "-m", "ctranslate2.converters.transformers", "--model", checkpoint]
    options = ["--output_dir", folder, "--quantization", "int8", "--copy_files", "tokenizer.json"]
    run_quietly([*command, *options])


def run_quietly(command: list[object]) -> None:
    """Run a program, and raise its last line of output if it fails."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        last_words = done.stderr.strip().splitlines()
        raise RuntimeError(last_words[-1] if last_words else f"exit status {done.returncode}")
