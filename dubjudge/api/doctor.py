"""What is installed, and which models are ready."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata

LIBRARIES = ("torch", "torchaudio", "transformers", "onnxruntime", "av", "numpy")
# Only extras bring these.
OPTIONAL_LIBRARIES = ("torch", "torchaudio", "transformers")


@dataclass(frozen=True)
class ModelStatus:
    """A pretrained model or a dictionary, and whether it can be used with no network."""

    role: str
    name: str
    licence: str
    size_mb: int  # of the download
    ready: bool
    damage: str | None = None  # what is wrong with its files, if it is there and not ready


@dataclass(frozen=True)
class Installation:
    """The state of this environment and of the cache folder."""

    versions: Mapping[str, str | None]  # None for a library that is not installed
    cache_folder: str
    models: tuple[ModelStatus, ...]
    ready: bool  # whether every model is, so that judging needs no network


def inspect_installation(
    *, quality: str = "standard", device: str = "auto", fetch: bool = False
) -> Installation:
    """List the libraries, and the models that measuring needs with these settings.

    With `fetch`, first download each missing or damaged model, or raise a `ModelError`.
    The device may then be "cuda" on any machine, to fill a cache for one that has a GPU.
    """
    # These import numpy, which `dubjudge --version` should not wait for.
    from dubjudge.models import catalogue
    from dubjudge.models.recogniser import RecogniserSettings
    from dubjudge.models.store import cache_folder

    settings = RecogniserSettings(quality, device)
    is_for_a_gpu = fetch and device == "cuda"
    needed = catalogue.models_to_keep(quality, "cuda" if is_for_a_gpu else settings.usable_device)
    if fetch:
        for model in needed:
            model.mend()
    damages = [None if fetch else model.damage() for model in needed]
    models = tuple(
        ModelStatus(m.role, m.name, m.licence, m.size_mb, m.is_ready() and not damage, damage)
        for m, damage in zip(needed, damages, strict=True)
    )
    versions = {
        "dubjudge": installed_version("dubjudge"),
        "python": platform.python_version(),
        **{name: installed_version(name) for name in LIBRARIES},
    }
    return Installation(versions, str(cache_folder()), models, all(each.ready for each in models))


def installed_version(package: str) -> str | None:
    """Read from the package's metadata, so that nothing is imported."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
