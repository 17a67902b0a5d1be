"""The files that make up the page, by their addresses."""

from pathlib import Path

from dubjudge.core.errors import DubjudgeError
from dubjudge.core.files import printable
from dubjudge.models.store import cache_folder
from dubjudge.review import wavesurfer

_STATIC = Path(__file__).parent / "static"
PAGES = {"/": _STATIC / "review.html", "/blind": _STATIC / "blind.html"}
# Not `mimetypes`, which on Windows can give a script a type that browsers refuse.
MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def page_files() -> dict[str, Path]:
    """No other file is ever served, so no address can lead out of these folders."""
    folders = {"static": _STATIC, "vendor": _library_folder()}
    return PAGES | {
        f"/{prefix}/{file.name}": file
        for prefix, folder in folders.items()
        for file in folder.iterdir()
        if file.suffix in MEDIA_TYPES and file not in PAGES.values()
    }


def _library_folder() -> Path:
    if wavesurfer.is_in(wavesurfer.SHIPPED):
        return wavesurfer.SHIPPED
    folder = cache_folder() / wavesurfer.FOLDER_NAME
    try:
        wavesurfer.fetch(folder)
    except OSError as error:
        raise DubjudgeError(
            f"The page needs wavesurfer.js {wavesurfer.VERSION}, which could not be fetched "
            f"({printable(error)}); go online or set NPM_CONFIG_REGISTRY to a mirror, "
            "and run this again."
        ) from error
    return folder
