"""Where models are kept, and how each gets there exactly once."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TypeVar

import platformdirs

from dubjudge.core.errors import DubjudgeError, ModelError

Loaded = TypeVar("Loaded")


def cache_folder() -> Path:
    """The folder for models and cached evidence. `DUBJUDGE_CACHE` overrides it."""
    chosen = os.environ.get("DUBJUDGE_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("dubjudge")


@dataclass(frozen=True)
class FetchedModel:
    """A model that is downloaded and converted on first use. After that it needs no network."""

    role: str
    name: str
    licence: str
    size_mb: int  # of the download
    folder_name: str
    build: Callable[[Path, Path], None]  # given a scratch folder, fills the model's folder

    @property
    def folder(self) -> Path:
        return cache_folder() / "models" / self.folder_name

    @property
    def version(self) -> str:
        return self.folder_name

    def is_ready(self) -> bool:
        return self.folder.is_dir()

    def fetch(self) -> None:
        if self.is_ready():
            return
        try:
            self._fetch_alone()
        except DubjudgeError:
            raise
        except Exception as error:  # the hub, pip and the converters share no error type
            raise ModelError(
                f"Could not fetch {self.name} into {self.folder.parent}: {_first_line(error)} "
                "(with a network, run `dubjudge doctor --fetch`, with the same --quality)."
            ) from error

    def load(self, loader: Callable[[Path], Loaded]) -> Loaded:
        """Fetch the model if need be, and open its folder with `loader`."""
        self.fetch()
        try:
            return loader(self.folder)
        except Exception as error:  # each runtime has its own way to say that a file is damaged
            raise ModelError(
                f"Could not load {self.name}: {_first_line(error)}. "
                f"Delete {self.folder} to fetch it again."
            ) from error

    def _fetch_alone(self) -> None:
        from filelock import FileLock

        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.parent / f"{self.folder_name}.lock"):
            if self.is_ready():
                return
            print(f"Fetching {self.name} ({self.size_mb} MB), once.", file=sys.stderr)
            # The folder appears whole or not at all, so an interrupted fetch leaves no half model.
            with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
                built = Path(scratch) / "built"
                self.build(Path(scratch), built)
                shutil.move(built, self.folder)


@dataclass(frozen=True)
class PackagedModel:
    """A weights file in an installed package, found without importing the package."""

    role: str
    name: str  # the package's
    licence: str
    size_mb: int
    relative_path: str

    @property
    def version(self) -> str:
        self.fetch()
        return f"{self.name}-{metadata.version(self.name)}"

    def is_ready(self) -> bool:
        return self._find() is not None

    def fetch(self) -> None:
        self.path()

    def path(self) -> Path:
        if (path := self._find()) is None:
            raise ModelError(f"{self.relative_path} is missing; reinstall the {self.name} package.")
        return path

    def _find(self) -> Path | None:
        try:
            path = Path(str(metadata.distribution(self.name).locate_file(self.relative_path)))
        except metadata.PackageNotFoundError:
            return None
        return path if path.is_file() else None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
