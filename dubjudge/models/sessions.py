"""ONNX Runtime and the numerical libraries' threads, set up the same way for every model."""

import os
import platform
import shutil
import threading
import zlib
from collections.abc import Callable
from contextlib import ContextDecorator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Loaded = TypeVar("Loaded")

# One clip is too little work for more.
MAX_THREADS = 8
MIN_TUNED_BYTES = 20_000_000
_WEIGHTS_FILE_OPTION = "session.optimized_model_external_initializers_file_name"


def usable_cores() -> int:
    """`OMP_NUM_THREADS` if it is set, or else the cores that this process may run on."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(chosen):
        return int(chosen)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _OneBlasThread(ContextDecorator):
    """Makes numpy's matrix products the same on any number of cores.

    Split among threads, a product differs in its last bit, and an int8 network can turn that bit
    into another score. ONNX Runtime's own threads change nothing, and do most of the work.
    The limit is the whole process's, so it is lifted only when its last user leaves.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def loaded_once(load: Callable[[], Loaded]) -> Callable[[], Loaded]:
    """As `functools.cache`, under which threads that ask together would each load a copy."""
    lock, cached = threading.Lock(), cache(load)

    def loaded() -> Loaded:
        with lock:
            return cached()

    return loaded


def import_runtime() -> ModuleType:
    """With its telemetry off. The call alone leaves it looking up its makers' hosts."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(path: Path, *, is_small: bool = False) -> "InferenceSession":
    """A small model gains nothing from a second thread."""
    threads = 1 if is_small else min(usable_cores(), MAX_THREADS)
    if (tuned := tune(path)) is not None:
        try:
            return _start(tuned, _options(threads))
        except Exception:  # a damaged copy, which the next process writes afresh
            shutil.rmtree(tuned.parent, ignore_errors=True)
    return _start(path, _options(threads))


def tune(path: Path) -> Path | None:
    """A large graph as the runtime rewrites it for this processor, which opens ten times as fast.

    Its weights lie apart, so they are read only as they are used. None if it cannot be written.
    """
    if path.stat().st_size < MIN_TUNED_BYTES:
        return None
    home = path.parent / ".tuned" / f"{path.stem}-{_processor()}"
    tuned = home / import_runtime().__version__ / path.name
    if tuned.exists():
        return tuned
    from filelock import FileLock

    options, scratch = _options(1), home / "unfinished"
    options.graph_optimization_level = import_runtime().GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(scratch / path.name)
    options.add_session_config_entry(_WEIGHTS_FILE_OPTION, f"{path.stem}.weights")
    try:
        home.parent.mkdir(exist_ok=True)
        with FileLock(f"{home}.lock"):
            if not tuned.exists():
                shutil.rmtree(home, ignore_errors=True)
                scratch.mkdir(parents=True)
                _start(path, options)
                scratch.rename(tuned.parent)
    except Exception:  # a read-only or full disk, which the runtime reports in its own way
        shutil.rmtree(scratch, ignore_errors=True)
        return None
    return tuned


def _processor() -> str:
    """One cache may serve several machines. A copy from another is right, but may be slow."""
    import numpy as np

    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return f"{zlib.crc32(repr((platform.machine(), extensions.get('found'))).encode()):08x}"


def _start(path: Path, options: Any) -> "InferenceSession":
    return import_runtime().InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _options(threads: int) -> Any:
    options = import_runtime().SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # Every clip has a length of its own, so plans and pools of memory would only pile up.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options
