"""What works without the extras. `scripts/check_install.sh` tries real installs, in minutes."""

import ast
import json
import re
import subprocess
import sys
import tomllib
from importlib import metadata

import numpy as np
import pytest
from packaging.requirements import Requirement
from safetensors.numpy import save_file

from tests.conftest import ROOT

# Hides what only the extras bring, and then runs the command line.
WITHOUT_EXTRAS = """
import sys
from importlib.machinery import PathFinder

EXTRAS = "torch torchaudio torchvision transformers accelerate outlines outlines_core peft"
EXTRAS += " qwen_omni_utils ray vllm distillmos silero_vad unidic_lite"

class DefaultInstall(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in EXTRAS.split() else super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = DefaultInstall
from dubjudge.cli.main import run
sys.exit(run(sys.argv[1:]))
"""
CHECK = ("check", "keys.en.flac", "keys.b.es.flac")
# Each of these is reached only after its extra has been looked for.
MAY_IMPORT_TORCH = (
    "models/omni/",
    "models/gpu.py",
    "models/recogniser.py",
    "models/whisper/on_torch",
    "training/",
)


@pytest.fixture
def without_extras(example_clips, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("DUBJUDGE_URL", raising=False)
    return lambda *arguments: subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)],
        cwd=example_clips,
        capture_output=True,
        text=True,
    )


def test_no_default_dependency_brings_torch():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    waiting, seen = [(text, "") for text in project["dependencies"]], set()
    while waiting:
        text, extra = waiting.pop()
        wanted = Requirement(text)
        if wanted.marker is None or wanted.marker.evaluate({"extra": extra}):
            for its_extra in ("", *wanted.extras):
                if (wanted.name, its_extra) not in seen:
                    seen.add((wanted.name, its_extra))
                    waiting += [(each, its_extra) for each in metadata.requires(wanted.name) or ()]
    assert ("protobuf", "") in seen  # which only a dependency asks for
    assert not [name for name, _ in seen if "torch" in name]


def test_only_the_code_behind_an_extra_imports_torch():
    importers = set()
    for path in (ROOT / "dubjudge").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            if is_import and re.match(r"\w+ (safetensors\.)?torch", ast.unparse(node)):
                importers.add(path.relative_to(ROOT / "dubjudge").as_posix())
    assert "models/whisper/on_torch.py" in importers
    assert not [name for name in importers if not name.startswith(MAY_IMPORT_TORCH)]


def test_a_japanese_line_is_judged_on_the_cpu_without_a_word_about_torch(without_extras):
    done = without_extras(
        *("check", "train.en.flac", "train.a.ja.flac", "--no-cache", "--json"),
        *(
            "--target-language",
            "ja",
            "--target-text",
            "最後の電車が出る。荷物は忘れて、駅まで走って！",
        ),
    )
    assert done.returncode == 0, done.stderr
    assert "onnx-int8" in json.loads(done.stdout)["signature"]
    assert "torch" not in done.stderr


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("gpu", (*CHECK, "--device", "cuda")),
        ("gpu", ("doctor", "--device", "cuda")),
        ("transformers", (*CHECK, "--judge", "omni")),
        ("transformers", ("rate", "naturalness", "keys.en.flac", "--judge", "omni")),
        ("vllm", (*CHECK, "--judge", "omni", "--engine", "vllm")),
        ("vllm", ("serve",)),
        ("ray", ("batch", "manifest.jsonl", "--ray", "auto", "--out", "OUT")),
        ("train", ("train", "sft", "manifest.jsonl", "--out", "OUT")),
    ],
)
def test_a_missing_extra_is_named_in_one_line(without_extras, tmp_path, extra, arguments):
    done = without_extras(*(tmp_path / "out" if each == "OUT" else each for each in arguments))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert f"pip install 'dubjudge[{extra}]'" in done.stderr


def test_a_reward_model_names_its_extra(without_extras, tmp_path):
    save_file({"score_head.weight": np.zeros((1, 8), np.float32)}, tmp_path / "model.safetensors")
    done = without_extras(
        "rate", "naturalness", "keys.en.flac", "--judge", "omni", "--model", tmp_path
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "pip install 'dubjudge[transformers]'" in done.stderr
