"""Fetch wavesurfer.js, the page's waveform library, from the npm registry.

The build hook runs this file before anything is installed, so it imports the standard library only.
"""

import base64
import hashlib
import http.client
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from pathlib import Path

VERSION = "8.1.2"
INTEGRITY = (
    "sha512-c/hjdqWqoWTleFKJCnS4Ip0k0mvEDnT+mLpn3SGAcMUE"
    "n29rWCdYeFiZ5y4w4WCzImPjnU5xiQzKJMKkOBXFgg=="
)
# The one style element that this version writes, which the page's policy admits by its hash.
STYLE_HASH = "sha256-x/KmdM/SGREoWmRNaCGscEMcg0v66RABBc4c26fxqKA="
FOLDER_NAME = f"wavesurfer-{VERSION}"
SHIPPED = Path(__file__).parent / "vendor" / FOLDER_NAME
FILES = {
    "LICENSE": "package/LICENSE",
    "wavesurfer.js": "package/dist/wavesurfer.esm.js",
    "regions.js": "package/dist/plugins/regions.esm.js",
    "timeline.js": "package/dist/plugins/timeline.esm.js",
    "spectrogram.js": "package/dist/plugins/spectrogram.esm.js",
}

_DEFAULT_REGISTRY = "https://registry.npmjs.org"
_TARBALL_NAME = f"wavesurfer.js-{VERSION}.tgz"
_MAX_TARBALL_BYTES = 20_000_000
_PATIENCE_S = 20


def is_in(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)


def fetch(folder: Path) -> None:
    """Put the library's files in `folder`, unless they are there. Raises `OSError`."""
    if is_in(folder):
        return
    tarball = _from_npm() or _from_registry()
    if f"sha512-{base64.b64encode(hashlib.sha512(tarball).digest()).decode()}" != INTEGRITY:
        raise OSError("the registry's file does not have the expected hash")
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(tarball)) as archive:
        for name, member in FILES.items():
            if file := archive.extractfile(member):
                partial = folder / f".{name}.{os.getpid()}"
                partial.write_bytes(file.read())
                partial.replace(folder / name)


def _from_npm() -> bytes | None:
    """npm, where it is installed, knows the user's registry, proxy and login."""
    if (npm := shutil.which("npm")) is None:
        return None
    command = [npm, "pack", f"wavesurfer.js@{VERSION}", "--ignore-scripts", "--prefer-offline"]
    command += ["--fetch-retries=0", "--no-update-notifier"]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            subprocess.run(command, cwd=scratch, capture_output=True, timeout=_PATIENCE_S)
            return (Path(scratch) / _TARBALL_NAME).read_bytes()
        except (OSError, subprocess.TimeoutExpired):
            return None


def _from_registry() -> bytes:
    url = f"{_registry().rstrip('/')}/wavesurfer.js/-/{_TARBALL_NAME}"
    try:
        with urllib.request.urlopen(url, timeout=_PATIENCE_S) as response:
            return response.read(_MAX_TARBALL_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        # The error's own text can quote the address, and so a password in it.
        cause = getattr(error, "reason", type(error).__name__)
        raise OSError(f"the npm registry did not supply it: {cause}") from error


def _registry() -> str:
    """As npm finds it: from the environment, then from the user's `.npmrc`."""
    settings = {name.lower(): value for name, value in os.environ.items()}
    if chosen := settings.get("npm_config_registry"):
        return chosen
    npmrc = Path(settings.get("npm_config_userconfig") or Path.home() / ".npmrc")
    lines = npmrc.read_text(errors="replace").splitlines() if npmrc.is_file() else []
    for name, _, value in (line.partition("=") for line in reversed(lines)):
        if name.strip() == "registry":
            return os.path.expandvars(value.strip().strip("\"'"))
    return _DEFAULT_REGISTRY
