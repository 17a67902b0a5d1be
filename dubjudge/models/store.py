"""Where models are kept, and how each gets there exactly once."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import platformdirs

from dubjudge.core.errors import DubjudgeError, ModelError
from dubjudge.models.integrity import opens, record_sizes, unreadable, wrong_size
from dubjudge.models.sessions import Loaded, tune

# A conversion's temporary folder. Release 1 did not add the model's name.
_SCRATCH = re.compile(r"tmp[a-z0-9_]{8}(?:\.(?P<model>.+))?")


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
        """Quick enough for every start: it reads no weights."""
        return self.folder.is_dir() and wrong_size(self.folder) is None

    def damage(self) -> str | None:
        """What is wrong with a model that was fetched. It reads every file, so it is slow."""
        return wrong_size(self.folder) or unreadable(self.folder) if self.folder.is_dir() else None

    def fetch(self) -> None:
        if not self.is_ready():
            self._fetch_unless(self.is_ready)

    def mend(self) -> None:
        """As `fetch`, and also for damage that only reading the files shows."""

        def is_sound() -> bool:
            return self.folder.is_dir() and self.damage() is None

        _clear_scratch(self.folder.parent)
        if not is_sound():
            self._fetch_unless(is_sound)
        for graph in self.folder.glob("*.onnx"):
            tune(graph)

    def load(self, loader: Callable[[Path], Loaded]) -> Loaded:
        """Fetch the model if need be, and open its folder with `loader`."""
        self.fetch()
        try:
            return loader(self.folder)
        except Exception as error:  # each runtime has its own way to say that a file is damaged
            raise ModelError(
                f"Could not load {self.name}: {_first_line(error)}. To fetch it again, run "
                f"`dubjudge doctor --fetch` with the same --quality, or delete {self.folder}."
            ) from error

    def _fetch_unless(self, is_done: Callable[[], bool]) -> None:
        """`is_done` is asked under the lock, since another process may have done the work."""
        from filelock import FileLock

        models = self.folder.parent
        try:
            models.mkdir(parents=True, exist_ok=True)
            _clear_scratch(models)
            with FileLock(models / f"{self.folder_name}.lock"):
                if not is_done():
                    self._replace()
        except DubjudgeError:
            raise
        except Exception as error:  # the hub, pip and the converters share no error type
            raise ModelError(
                f"Could not fetch {self.name} into {models}: {_first_line(error)} "
                "(with a network, run `dubjudge doctor --fetch`, with the same --quality)."
            ) from error

    def _replace(self) -> None:
        """The folder appears whole or not at all, so an interrupted fetch leaves no half model."""
        why = f"again, since {damage}" if (damage := self.damage()) else "once"
        print(f"Fetching {self.name} ({self.size_mb} MB), {why}.", file=sys.stderr)
        suffix = f".{self.folder_name}"
        with tempfile.TemporaryDirectory(suffix, dir=self.folder.parent) as name:
            scratch = Path(name)
            self.build(scratch, built := scratch / "built")
            record_sizes(built)
            if os.path.lexists(self.folder):
                self.folder.rename(scratch / "damaged")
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

    def damage(self) -> str | None:
        path = self._find()
        return None if path is None or opens(path) else f"{path.name} cannot be read"

    def fetch(self) -> None:
        self.path()

    def mend(self) -> None:
        self.fetch()
        if damage := self.damage():
            raise ModelError(f"{damage}; reinstall the {self.name} package.")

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


def _clear_scratch(models: Path) -> None:
    """Delete what killed conversions left. A living one holds its model's lock throughout."""
    # Listed before the locks are tried, so that one which starts meanwhile is not among them.
    if not (found := [m for path in models.glob("tmp*") if (m := _SCRATCH.fullmatch(path.name))]):
        return
    busy = {lock.stem for lock in models.glob("*.lock") if _is_held(lock)}
    for scratch in found:
        if not (scratch["model"] in busy if scratch["model"] else busy):
            shutil.rmtree(models / scratch[0], ignore_errors=True)


def _is_held(lock: Path) -> bool:
    from filelock import FileLock

    try:
        with FileLock(lock, timeout=0):
            return False
    except OSError:  # a timeout is one too
        return True


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
