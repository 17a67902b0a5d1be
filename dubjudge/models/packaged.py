"""Models whose makers ship the weights inside a Python package."""

from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from dubjudge.core.errors import ModelError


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
