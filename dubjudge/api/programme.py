"""Audit a whole programme."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from dubjudge.api.deliveries import Choice, Inputs, open_inputs
from dubjudge.api.job import checked_language
from dubjudge.api.judges import acoustic_judge_of, resolve_judge
from dubjudge.core.audit import Audit
from dubjudge.core.errors import InputError
from dubjudge.formats.glossary import read_glossary
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import load_profile
from dubjudge.programme.audit import Brief, audit_material
from dubjudge.programme.tracks import ALIGNMENTS
from dubjudge.programme.work import Judges
from dubjudge.runner.placement import Placement, choose_placement
from dubjudge.store.run import Run

FilePath = str | os.PathLike[str]
MAX_DUBS = 8


@dataclass(frozen=True)
class Watcher:
    """Told of each stage, and given the number of lines; it gives back what to call after each."""

    announce: Callable[[str], None] = lambda _: None
    count: Callable[[int], AbstractContextManager[Callable[[], None]]] = lambda _: nullcontext(
        lambda: None
    )


def audit(
    source: FilePath,
    *dubs: FilePath | Sequence[FilePath],
    out: FilePath,
    cues: FilePath | None = None,
    source_cues: FilePath | None = None,
    glossary: FilePath | None = None,
    previous: FilePath | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    fps: str | float | None = None,
    start: str | None = None,
    loudness: str | None = None,
    source_stream: Choice = None,
    source_channel: Choice = None,
    dub_stream: Choice | Sequence[Choice] = None,
    dub_channel: Choice | Sequence[Choice] = None,
    judge: str | Judge = "acoustic",
    profile: FilePath = "dub",
    workers: int | None = None,
    ray: str | None = None,
) -> list[Audit]:
    """Check each line of one or more dubbed tracks, and return an `Audit` per dub.

    The same call resumes a run that was stopped, and after a redelivery analyses only the lines
    that changed.

    Args:
        source: The original's audio or video file, or a folder with a file per line.
        dubs: The dubs' files or folders, one by one or as a list.
        out: The run's folder.
        cues: The dub's script or subtitles. Without it, the lines are found from the speech.
        source_cues: The original's, if `cues` lacks its text.
        glossary: Names and terms that the dub must use.
        previous: An earlier delivery's run, to list what changed and keep its waivers.
        source_language: The original's language, such as "en", "en-GB", "eng" or "English".
        target_language: The language that the dubs should be in.
        fps: The frame rate of timecodes, such as "25" or "29.97df", if the files do not say.
        start: The timecode of the track's first sample, if the files do not say.
        loudness: The spec that the mix must meet: "ebu-r128", "atsc-a85" or "netflix".
        source_stream: Which audio stream to read: its number from 1, its language or its title.
        source_channel: Which channel holds the dialogue: its number from 1, its name or "mix".
        dub_stream: As `source_stream`: one for all dubs, or a list with one per dub.
        dub_channel: As `source_channel`, likewise.
        judge: A judge's name, or a judge object.
        profile: "dub", "voice-clone", "voice-over", or the path of a TOML file.
        workers: How many processes share the work. By default one, or on Ray as many as fit.
        ray: The address of a Ray cluster to work on: "auto" or "HOST:PORT".

    Raises:
        DubjudgeError: An argument cannot be used, the run cannot be written, or a model could
            not be fetched or run.
    """
    listed = [path for dub in dubs for path in (dub if isinstance(dub, list | tuple) else [dub])]
    inputs = Inputs(
        source=checked_path(source, "source"),
        dubs=[checked_path(dub, "each dub") for dub in listed],
        cues=optional_path(cues, "cues"),
        source_cues=optional_path(source_cues, "source_cues"),
        source_language=checked_language(source_language, "source_language"),
        target_language=checked_language(target_language, "target_language"),
        fps=None if fps is None else str(fps),
        start=None if start is None else str(start),
        loudness=loudness,
        source_stream=source_stream,
        source_channel=source_channel,
        dub_stream=dub_stream,
        dub_channel=dub_channel,
    )
    chosen = resolve_judge(judge)
    return run_audit(
        inputs,
        checked_path(out, "out"),
        optional_path(glossary, "glossary"),
        optional_path(previous, "previous"),
        chosen,
        profile,
        Watcher(),
        choose_placement(chosen, workers, ray),
    )


def run_audit(
    inputs: Inputs,
    out: Path,
    glossary: Path | None,
    previous: Path | None,
    judge: Judge,
    profile: FilePath,
    watcher: Watcher,
    placement: Placement | None = None,
) -> list[Audit]:
    """Whatever can be refused quickly is refused before the run is touched."""
    if not 1 <= len(inputs.dubs) <= MAX_DUBS:
        raise InputError(f"An audit takes 1 to {MAX_DUBS} dubs, not {len(inputs.dubs)}.")
    rules = load_profile(profile)
    source, target = inputs.source_language, inputs.target_language
    terms = glossary and read_glossary(glossary, source_language=source, target_language=target)
    brief = Brief(judge, acoustic_judge_of(judge).measurer, rules, source, target, terms or ())
    prepare = open_inputs(inputs, rules.programme)
    with ExitStack() as stack:
        earlier = stack.enter_context(Run.open(previous)) if previous else None
        brief.signature()  # a model that cannot run says so now
        judges = Judges(brief.judge, brief.measurer)
        crew = stack.enter_context(placement.crew(judges)) if placement else None
        run = stack.enter_context(Run.begin(out))
        runs = filter(None, (run, earlier))
        alignments = [each for kept in runs for each in kept.setting(ALIGNMENTS) or ()]
        material = prepare(alignments, watcher.announce)
        # So that no export is written over one of them.
        given = [inputs.source, *inputs.dubs, inputs.cues, inputs.source_cues, glossary, profile]
        paths = [Path(path) for path in given if path]
        material.settings["inputs"] = [str(path.resolve()) for path in paths if path.exists()]
        advance = stack.enter_context(watcher.count(material.line_count))
        return audit_material(material, brief, run, earlier, advance, crew)


def checked_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(value).__name__}.")
    return Path(value)


def optional_path(value: object, name: str) -> Path | None:
    return None if value is None else checked_path(value, name)
