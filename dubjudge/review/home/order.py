"""An audit as the form orders it, and the checks that spare a wait for a bad one."""

import re
import threading
from concurrent.futures import Future, wait
from typing import Any

from pydantic import Field

from dubjudge.core.errors import InputError, is_hidden
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.record import Record
from dubjudge.review.home.folder import Folder
from dubjudge.store.run import Run

MAX_NAME_BYTES = 120
# Some files show their length, or which channel speaks, only when they have been read through.
_CHECK_PATIENCE_S = 8.0
_FILES = ("cues", "subtitles", "source_cues", "me", "video", "glossary", "previous")
# Windows refuses these, and a run may be copied there.
NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|]')
_FIELD_OF_FLAG = {
    "--cues": "Text",
    "--subtitles": "Text",
    "--source-cues": "The original's text",
    "--source-language": "Source language",
    "--target-language": "Dub language",
    "--source-stream": "Stream",
    "--dub-stream": "Stream",
    "--source-channel": "Channel",
    "--dub-channel": "Channel",
    "--me": "Music and effects",
    "--video": "Picture",
    "--fps": "Frame rate",
    "--start": "Start timecode",
    "--loudness": "Loudness",
}
_FLAG = re.compile(rf"(?<!\S)({'|'.join(_FIELD_OF_FLAG)})(?![\w-])")


class TrackChoice(Record):
    file: str = Field(min_length=1)
    stream: str | None = None
    channel: str | None = None


class Order(Record):
    """`dubjudge.audit`'s arguments, with files named from the served folder."""

    name: str
    source: TrackChoice
    dubs: tuple[TrackChoice, ...] = Field(min_length=1)
    cues: str | None = None
    subtitles: str | None = None
    source_cues: str | None = None
    me: str | None = None
    video: str | None = None
    glossary: str | None = None
    previous: str | None = None
    source_language: str | None = None
    target_language: str | None = None
    fps: str | None = None
    start: str | None = None
    loudness: str | None = None
    profile: str = "dub"

    def arguments(self, folder: Folder) -> dict[str, Any]:
        """With whole paths. Refuses whatever would lead the audit out of the folder."""
        from dubjudge.judges.profiles import BUILTIN_NAMES

        check_name(self.name)
        # A profile's file may extend any other file.
        if self.profile not in BUILTIN_NAMES:
            raise InputError(f"The profile must be one of {', '.join(BUILTIN_NAMES)}.")
        files = {key: name for key in _FILES if (name := getattr(self, key))}
        return {
            **dict.fromkeys(_FILES),
            **{key: folder.tree(name) for key, name in files.items()},
            **self.model_dump(include={"fps", "start", "loudness", "profile"}),
            "out": folder.tree(self.name),
            "source": folder.tree(self.source.file),
            "source_stream": self.source.stream,
            "source_channel": self.source.channel,
            "source_language": self.source_language and resolve_language(self.source_language),
            "dubs": [folder.tree(dub.file) for dub in self.dubs],
            "dub_stream": _per_dub([dub.stream for dub in self.dubs]),
            "dub_channel": _per_dub([dub.channel for dub in self.dubs]),
            "target_language": self.target_language and resolve_language(self.target_language),
        }

    def check(self, folder: Folder) -> None:
        """Raise what the audit would soon raise. What is slow to find is left to the audit."""
        arguments = self.arguments(folder)
        if self.source in self.dubs:
            raise InputError(
                f"{printable(self.source.file)}: the source and the dub would be the same sound. "
                "Choose another file, stream or channel for the dub."
            )
        outcome: Future[None] = Future()

        def try_opening() -> None:
            try:
                _open(arguments)
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=try_opening, daemon=True).start()
        if wait([outcome], _CHECK_PATIENCE_S).done:
            outcome.result()


def check_name(name: str) -> None:
    is_plain = not NOT_IN_A_NAME.search(name) and not any(map(is_hidden, name))
    if not (is_plain and name == name.strip(" .") and 0 < len(name.encode()) <= MAX_NAME_BYTES):
        raise InputError(
            f"'{printable(name)}' cannot name a run's folder. Use a short name with no dot at "
            'either end, and none of / \\ : * ? " < > |'
        )


def in_the_forms_words(message: str) -> str:
    """An audit's errors name the command's flags, and the form has a field for each."""
    return _FLAG.sub(lambda flag: f"“{_FIELD_OF_FLAG[flag[0]]}”", message)


def _per_dub(choices: list[str | None]) -> list[str | None] | None:
    return choices if any(choices) else None


def _open(arguments: dict[str, Any]) -> None:
    from dubjudge.formats.glossary import read_glossary
    from dubjudge.judges.profiles import load_profile
    from dubjudge.programme.audit import MAX_DUBS
    from dubjudge.programme.inputs import AuditInputs, open_inputs

    inputs = AuditInputs(**arguments)
    if len(inputs.dub_paths) > MAX_DUBS:
        raise InputError(f"An audit takes 1 to {MAX_DUBS} dubs, not {len(inputs.dub_paths)}.")
    if inputs.previous:
        Run.open(inputs.previous).close()
    if inputs.glossary:
        source, target = inputs.source_language, inputs.target_language
        read_glossary(inputs.glossary, source_language=source, target_language=target)
    open_inputs(inputs, load_profile(inputs.profile).programme)
