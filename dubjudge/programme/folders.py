"""From folders of one file per line, as games deliver them, to lines that are ready to judge."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

import regex

from dubjudge.audio.decode import load_clip
from dubjudge.core.audit import Cue
from dubjudge.core.errors import InputError, visible
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.spans import Span
from dubjudge.programme.material import Cut, CutLine, DubMaterial, Material, Unusable

SUFFIXES = frozenset(
    [
        ".aac",
        ".ac3",
        ".aif",
        ".aiff",
        ".bwf",
        ".caf",
        ".flac",
        ".m4a",
        ".mka",
        ".mp3",
        ".mp4",
        ".oga",
        ".ogg",
        ".opus",
        ".w64",
        ".wav",
        ".wv",
    ]
)
MAX_FILES = 200_000
NAMES_SHOWN = 3
# The "en" of line_012.en.wav or line_012_en-US.wav.
_LANGUAGE_TAG = regex.compile(r"[._-]([a-z]{2,3})([_-][a-z]{2}|-419)?$", regex.IGNORECASE)
# Of a folder's files. The rest may be strays, such as room tone.
MIN_TAGGED_SHARE = 0.75

# By the name that pairs them: the line's id, and its file.
Files = dict[str, tuple[str, Path]]


def material_of_folders(
    source: Path, dubs: Sequence[Path], scripts: Mapping[str, Cue] | None
) -> Material:
    originals, *delivered = (_files(folder, (source, *dubs)) for folder in (source, *dubs))
    materials = [DubMaterial(str(dub)) for dub in dubs]
    for dub, files in zip(dubs, delivered, strict=True):
        if originals.keys().isdisjoint(files):
            raise InputError(
                f"{printable(dub)}: none of its files is named like one in {printable(source)}."
            )
    cues = _cues(originals, scripts or {})
    if scripts is not None:
        found = {id(cue) for cue in cues.values()}
        unmatched = [name for name, cue in scripts.items() if id(cue) not in found]
        if not found:
            raise InputError(f"None of the cues names a file in {printable(source)}.")
        for material in materials if unmatched else ():
            material.notes.append(
                f"Cues that name no source file were not checked ({len(unmatched)}): "
                f"{', '.join(unmatched[:NAMES_SHOWN])}."
            )
    lines = _lines(originals, delivered, cues)
    return Material(str(source), materials, len(originals), lines)


def _files(folder: Path, given: Sequence[Path]) -> Files:
    paths = sorted(_audio_paths(folder, given))
    if not paths:
        raise InputError(f"{printable(folder)}: there are no audio files in it.")
    names = [path.relative_to(folder).with_suffix("").as_posix() for path in paths]
    tag = _shared_language_tag(names)
    files: Files = {}
    for name, path in zip(names, paths, strict=True):
        name = visible(name[: -len(tag)] if tag and name.lower().endswith(tag) else name)
        if (key := _key(name)) in files:
            raise InputError(
                f"{printable(path)} and {printable(files[key][1])} are both line {name}; keep one."
            )
        files[key] = (name, path)
    return files


def _audio_paths(folder: Path, given: Sequence[Path]) -> Iterator[Path]:
    """Any other of the `given` folders may lie inside this one, and is no part of it."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{printable(error.filename)}: cannot be read ({error.strerror}).")

    count, seen = 0, {os.path.realpath(each) for each in given}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        # A Mac leaves hidden twins of every file in a zip or on a share.
        shown = [name for name in sorted(folders) if not name.startswith((".", "__MACOSX"))]
        places = {name: os.path.realpath(Path(parent, name)) for name in shown}
        folders[:] = [name for name, place in places.items() if place not in seen]
        seen.update(places.values())  # a link may lead in a circle
        for name in names:
            if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES:
                if (count := count + 1) > MAX_FILES:
                    raise InputError(f"{printable(folder)}: over the limit of {MAX_FILES:,} files.")
                yield Path(parent, name)


def _shared_language_tag(names: Sequence[str]) -> str:
    """Only what nearly every file ends with is a tag: "answer_no" is not in Norwegian."""
    counts = Counter(tag for name in names for tag in _language_tags(name.lower()))
    shared = (tag for tag, count in counts.items() if count >= MIN_TAGGED_SHARE * len(names))
    return max(shared, key=lambda tag: (counts[tag], len(tag)), default="")


def _language_tags(name: str) -> list[str]:
    """The shortest first: "say_hi_en" may end in "_en" or in "_hi_en"."""
    tags = _LANGUAGE_TAG.finditer(name, overlapped=True)
    return [tag[0] for tag in tags if _is_language(tag[1])][::-1]


@cache
def _is_language(code: str) -> bool:
    with suppress(InputError):
        resolve_language(code)
        return True
    return False


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def _cues(originals: Files, scripts: Mapping[str, Cue]) -> dict[str, Cue]:
    """A sheet may name a file with or without its folders, language tag and suffix."""
    by_last_part: dict[str, list[str]] = {}
    for key in originals:
        by_last_part.setdefault(PurePosixPath(key).name, []).append(key)
    matches = []
    for written, cue in scripts.items():
        stem, suffix = os.path.splitext(_key(written))  # noqa: PTH122 - an empty name is no error
        name = stem if suffix in SUFFIXES else stem + suffix
        for form in (name, *(name.removesuffix(tag) for tag in _language_tags(name))):
            keys = [form] if form in originals else by_last_part.get(PurePosixPath(form).name, [])
            if len(keys) == 1:
                matches.append(((form != name, form != keys[0]), keys[0], cue))
                break
    # The closest name keeps the file: a row for a lost "answer_no" must not take "answer".
    cues: dict[str, Cue] = {}
    for _, key, cue in sorted(matches, key=lambda match: match[0]):
        cues.setdefault(key, cue)
    return cues


def _lines(originals: Files, dubs: Sequence[Files], cues: Mapping[str, Cue]) -> Iterator[CutLine]:
    no_source = Unusable("The source has no file for it.", is_absent=True)
    for key, (name, path) in originals.items():
        reference = _read(path)
        span = Span(0.0, reference.clip.duration_s if isinstance(reference, Cut) else 0.0)
        cue = replace(cues.get(key, Cue(name, span)), id=name, span=span)
        missing = Unusable(f"No file for {name} was delivered.", is_absent=True)
        yield CutLine(
            cue, reference, tuple(_read(d[key][1]) if key in d else missing for d in dubs)
        )
    for index, files in enumerate(dubs):
        for key, (name, path) in files.items():
            if key not in originals:
                cuts = (_read(path) if each is files else no_source for each in dubs)
                yield CutLine(Cue(name, Span(0.0, 0.0)), no_source, tuple(cuts), uncued_in=index)


def _read(path: Path) -> Cut | Unusable:
    try:
        return Cut(load_clip(path))
    except InputError as error:
        return Unusable(str(error))
