"""The folder that the home page serves. Every name that a request gives passes through it."""

import os
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.store.database import FILE_NAME

FileKind = Literal["folder", "media", "text"]

# These only decide what the page lists. The content decides how a file is read.
_SOUND = "aac ac3 aif aiff bwf caf dts eac3 flac m4a mka mp3 oga ogg opus thd w64 wav wma wv"
_VIDEO = "avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ts vob webm wmv"
_TEXT = "ass csv dapt dfxp itt srt ssa tsv ttml txt vtt xlsx xml"
_KINDS: dict[str, FileKind] = {f".{suffix}": "media" for suffix in f"{_SOUND} {_VIDEO}".split()}
_KINDS |= {f".{suffix}": "text" for suffix in _TEXT.split()}
# Hidden files, a Mac's twins of them, and Excel's lock files.
_UNLISTED = (".", "__MACOSX", "~$")


class Entry(NamedTuple):
    name: str  # from the served folder, with forward slashes
    kind: FileKind


def is_run(path: Path) -> bool:
    """Finished or not."""
    return any(os.path.lexists(path / name) for name in (FILE_NAME, "audit.lock"))


class Folder:
    def __init__(self, path: Path) -> None:
        self.root = Path(os.path.realpath(path))

    def path(self, name: str) -> Path:
        """The place of a relative name, if no link takes it outside. It need not exist."""
        path = self.root / name
        is_plain = "\0" not in name and not Path(name).anchor and ".." not in Path(name).parts
        if not (is_plain and self._holds(path)):
            raise InputError(f"{printable(name)}: it lies outside the folder that is being served.")
        return path

    def tree(self, name: str) -> Path:
        """As `path`, for a run or a folder of lines, in which any link would be followed."""
        path = self.path(name)
        waiting, seen = [path] if os.path.isdir(path) else [], set()  # noqa: PTH112 - any name
        while waiting:
            if (real := os.path.realpath(folder := waiting.pop())) in seen:
                continue
            seen.add(real)
            for entry in self._scan(folder):
                # A junction on Windows is a folder that is no symlink.
                if entry.is_symlink() or entry.is_dir():
                    self.path(self.name_of(Path(entry.path)))
                    if os.path.isdir(entry.path):  # noqa: PTH112
                        waiting.append(Path(entry.path))
        return path

    def entries(self, name: str) -> list[Entry]:
        """A folder's folders, then the files that an audit could take."""
        found = []
        for entry in self._scan(self.path(name)):
            path = Path(entry.path)
            if entry.name.startswith(_UNLISTED):
                continue
            if (entry.is_symlink() or entry.is_dir()) and not self._holds(path):
                continue
            is_folder = os.path.isdir(path) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
            if kind := "folder" if is_folder else kind_of_file(entry.name):
                found.append(Entry(self.name_of(path), kind))
        return sorted(found, key=lambda entry: (entry.kind != "folder", entry.name.casefold()))

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def shortened(self, message: str) -> str:
        """With its files named as the page names them."""
        return message.replace(f"{self.root}{os.sep}", "") if self.root.name else message

    def _holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def _scan(self, path: Path) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(path) as entries:
                return list(entries)
        except OSError as error:
            name = printable(self.name_of(path))
            raise InputError(f"{name}: the folder cannot be read ({error.strerror}).") from error


def kind_of_file(name: str) -> FileKind | None:
    return _KINDS.get(PurePosixPath(name).suffix.lower())


def is_video_name(name: str) -> bool:
    return PurePosixPath(name).suffix.lower()[1:] in _VIDEO.split()
