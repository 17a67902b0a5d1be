"""What vLLM's GPU build needs of a machine. vLLM finds most of it missing only after a download."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from dubjudge.core.errors import ModelError
from dubjudge.core.files import printable
from dubjudge.models.gpu import Driver, Gpu, find_driver
from dubjudge.models.omni.engine import DEFAULT_MODEL, one_line

# vLLM's kernels start at the first, and it refuses bfloat16 below the second.
MIN_CAPABILITY, MIN_BFLOAT16_CAPABILITY = (7, 5), (8, 0)
# The 7B's language model and audio encoder. Its download also holds the parts that see and speak.
WEIGHTS_GIB = 15.4
# With one full context, in the 92% of a card that vLLM takes.
MIN_MEMORY_GIB = (WEIGHTS_GIB + 1.75) / 0.92
_DRIVER_OF_CUDA = {12: 525, 13: 580}
# With one of these, the user has chosen how the model is to fit.
_MEMORY_FLAGS = (
    *("--cpu-offload", "--offload", "--config", "--gpu-memory", "--max-model-len"),
    *("--pipeline-parallel", "-pp", "--quantization", "-q", "--tensor-parallel", "-tp"),
)
_COMPILE_TIMEOUT_S = 60


def check_machine(model: str, flags: Sequence[str] = ()) -> None:
    """Raises one `ModelError` with all that is lacking. `flags` are the user's, for vLLM."""
    built_for = _torch_build()
    lacks = [*_compiler_lacks(), *_disk_lacks(model, flags)]
    if _may_ask_driver():
        lacks = [*_driver_lacks(find_driver(), built_for["cuda"], model, flags), *lacks]
    elif not built_for:
        lacks.insert(0, "This PyTorch is built for no GPU: install vLLM in a new environment.")
    if lacks:
        raise ModelError(f"vLLM cannot start on this machine. {' '.join(lacks)}")


def needs_flash_attention() -> bool:
    """On a B200 vLLM prefers FlashInfer's attention, even with no way to get its kernels."""
    if find_spec("flashinfer_jit_cache") or shutil.which("nvcc") or not _may_ask_driver():
        return False
    driver = find_driver()
    return driver is not None and any(gpu.capability[0] == 10 for gpu in driver.gpus[:1])


def _may_ask_driver() -> bool:
    """Loading the system's driver would keep vLLM from loading a stand-in for an old one."""
    stand_in = os.environ.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").strip().lower()
    return "cuda" in _torch_build() and stand_in not in ("1", "true")


def _torch_build() -> dict[str, str]:
    """Such as {"cuda": "13.0"}. It is read as text, as importing torch takes seconds."""
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        return {}
    text = Path(spec.origin).with_name("version.py").read_text(encoding="utf-8")
    return dict(re.findall(r"""^(cuda|hip|xpu)\b.*= ['"]([^'"]+)""", text, re.MULTILINE))


def _driver_lacks(
    driver: Driver | None, cuda: str, model: str, flags: Sequence[str]
) -> Iterator[str]:
    elsewhere = "Use --url with a server that has a GPU, or --engine transformers."
    if driver is None:
        yield f"It has no NVIDIA driver (a container needs --gpus all). {elsewhere}"
        return
    if driver.cuda[0] < (major := int(cuda.partition(".")[0])):
        wanted = f" to {_DRIVER_OF_CUDA[major]} or later" if major in _DRIVER_OF_CUDA else ""
        yield (
            f"Its driver runs CUDA up to {driver.cuda[0]}.{driver.cuda[1]}, and PyTorch is built "
            f"for {cuda}: update the driver{wanted}, or install vLLM's build for an older CUDA."
        )
    if driver.error:
        yield f"Its driver does not start (CUDA error {driver.error}): see what nvidia-smi says."
    elif not driver.gpus:
        yield f"Its driver shows no GPU: see CUDA_VISIBLE_DEVICES. {elsewhere}"
    else:
        yield from _gpu_lacks(driver.gpus[0], model, flags)


def _gpu_lacks(gpu: Gpu, model: str, flags: Sequence[str]) -> Iterator[str]:
    name = printable(gpu.name)
    has = f"Its {name} has compute capability {gpu.capability[0]}.{gpu.capability[1]}"
    if gpu.capability < MIN_CAPABILITY:
        yield f"{has}, and vLLM needs 7.5: use --engine transformers."
        return
    if gpu.capability < MIN_BFLOAT16_CAPABILITY and not has_flag(flags, "--dtype", "--config"):
        yield f"{has}, and bfloat16 needs 8.0: try `dubjudge serve -- --dtype float16`."
    is_too_small = model == DEFAULT_MODEL and gpu.memory_gib < MIN_MEMORY_GIB
    if is_too_small and not has_flag(flags, *_MEMORY_FLAGS):
        yield (
            f"Its {name} has {gpu.memory_gib:.0f} GiB, and the 7B model needs "
            f"{MIN_MEMORY_GIB:.0f}: `dubjudge serve` takes vLLM's flags for using less."
        )


def has_flag(flags: Sequence[str], *starts: str) -> bool:
    return any(flag.replace("_", "-").startswith(starts) for flag in flags)


def _compiler_lacks() -> Iterator[str]:
    """Triton builds a Python extension on first use. This builds an empty one in the same way."""
    scheme = sysconfig.get_default_scheme().replace("posix_local", "posix_prefix")
    headers = Path(sysconfig.get_paths(scheme)["include"])
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if compiler is None:
        yield "It has no C compiler, which Triton needs: install gcc, or set CC."
    if not (headers / "Python.h").is_file():
        package = f"python{sysconfig.get_python_version()}-dev"
        yield f"It lacks Python's headers, which Triton needs: install {package}."
    elif compiler is not None and (cause := _why_it_cannot_build(compiler, headers)):
        yield (
            f"{printable(compiler)} cannot build what Triton needs ({cause}): install "
            "build-essential, or set CC."
        )


def _why_it_cannot_build(compiler: str, headers: Path) -> str | None:
    with tempfile.TemporaryDirectory(prefix="dubjudge-") as scratch:
        source = Path(scratch, "trial.c")
        source.write_text("#include <Python.h>\n")
        command = [compiler, str(source), "-shared", "-fPIC", f"-I{headers}", "-o", f"{source}.so"]
        try:
            done = subprocess.run(
                command, capture_output=True, errors="replace", timeout=_COMPILE_TIMEOUT_S
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return one_line(error)
    if not done.returncode:
        return None
    errors = (line for line in done.stderr.splitlines() if "error" in line)
    return one_line(next(errors, f"exit status {done.returncode}"))


def _disk_lacks(model: str, flags: Sequence[str]) -> Iterator[str]:
    if model != DEFAULT_MODEL or has_flag(flags, "--download-dir", "--config"):
        return
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE).absolute()
    own = cache / f"models--{model.replace('/', '--')}"
    held_gib = sum(file.stat().st_size for file in own.rglob("*") if _is_data(file, own)) / 2**30
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    free_gib = shutil.disk_usage(existing).free / 2**30
    if held_gib + free_gib < WEIGHTS_GIB:
        yield (
            f"The model takes over {WEIGHTS_GIB:.0f} GiB, and {printable(cache)} has "
            f"{free_gib:.0f} free: set HF_HOME to a folder on a larger disk."
        )


def _is_data(file: Path, folder: Path) -> bool:
    """A snapshot's links would count each file twice, unless they lead out of the folder."""
    return file.is_file() and not (
        file.is_symlink() and file.resolve().is_relative_to(folder.resolve())
    )
