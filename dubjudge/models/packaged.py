"""Models whose makers ship the weights inside a Python package."""

from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from dubjudge.core.errors import ModelError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def packaged_file(distribution: str, relative_path: str) -> Path:
    """Find a file in an installed package without importing the package."""
    try:
        path = Path(str(metadata.distribution(distribution).locate_file(relative_path)))
    except metadata.PackageNotFoundError:
        raise ModelError(f"The package {distribution} is missing; reinstall dubjudge.") from None
    if not path.is_file():
        raise ModelError(f"The package {distribution} lacks {relative_path}; reinstall it.")
    return path


def onnx_session(path: Path) -> "InferenceSession":
    """A one-thread session: these models are too small to gain from more."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
