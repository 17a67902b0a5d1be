"""What the NVIDIA driver reports, and whether the installed PyTorch can compute on a device."""

import ctypes
import sys
import warnings
from functools import cache
from typing import Any, NamedTuple

# Values of CUdevice_attribute, in cuda.h.
_CAPABILITY_ATTRIBUTES = (75, 76)
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory_gib: float


class Driver(NamedTuple):
    cuda: tuple[int, int]  # the newest CUDA that it can run
    gpus: tuple[Gpu, ...]  # those that CUDA_VISIBLE_DEVICES leaves, in torch's order
    error: int | None = None  # CUDA's code, if it is installed but does not start


def find_driver() -> Driver | None:
    """Asks the driver's own library, as importing torch takes seconds. Takes no GPU memory."""
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    number = _integer(cuda.cuDriverGetVersion)
    version = (number // 1000, number % 1000 // 10)
    if code := cuda.cuInit(0):
        return Driver(version, (), None if code == _NO_DEVICE else code)
    return Driver(version, tuple(_gpu(cuda, n) for n in range(_integer(cuda.cuDeviceGetCount))))


def _gpu(cuda: Any, number: int) -> Gpu:
    device = _integer(cuda.cuDeviceGet, number)
    name, size_bytes = ctypes.create_string_buffer(256), ctypes.c_size_t()
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(size_bytes), device)
    major, minor = (_integer(cuda.cuDeviceGetAttribute, a, device) for a in _CAPABILITY_ATTRIBUTES)
    return Gpu(name.value.decode(errors="replace"), (major, minor), size_bytes.value / 2**30)


def _integer(function: Any, *arguments: int) -> int:
    result = ctypes.c_int()
    function(ctypes.byref(result), *arguments)
    return result.value


def has_nvidia_gpu() -> bool:
    """Whether one is meant to be here, working or not."""
    driver = find_driver()
    return driver is not None and bool(driver.gpus or driver.error)


def why_unusable(device: str, dtype: str = "float32") -> str | None:
    """None if PyTorch computes there. It lists GPUs for which it has no kernels, so try some."""
    import torch
    from torch.nn import functional

    try:
        with warnings.catch_warnings(action="ignore"):  # pages of them, on an unsupported card
            ones = torch.ones(1, 8, 8, device=device, dtype=getattr(torch, dtype))
            # The convolution is cuDNN's and the product cuBLAS's, and either may be absent alone.
            mixed = functional.conv1d(ones, ones.permute(1, 2, 0)) @ ones
            total = functional.layer_norm(mixed, (8,)).softmax(-1).sum().item()
    except Exception as error:  # a build with no CUDA raises AssertionError
        return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    return None if abs(total - 8) < 0.1 else "a trial sum came out wrong"


@cache
def note_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
