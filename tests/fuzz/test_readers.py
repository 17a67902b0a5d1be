"""Every reader takes a damaged file, or refuses it in one line.

`DUBJUDGE_FUZZ_ROUNDS=3000 pytest tests/fuzz` searches for longer. A failure leaves its file behind.
"""

import io
import os
import random
import zipfile

import openpyxl
import pytest

from dubjudge import DubjudgeError, RowError, import_answers
from dubjudge.audio.decode import load_clip
from dubjudge.core.errors import visible
from dubjudge.evidence.pace import count_syllables
from dubjudge.evidence.text.directions import strip_directions
from dubjudge.evidence.text.numbers import numbers_in
from dubjudge.evidence.text.words import split_words
from dubjudge.formats.cues.languages import Languages
from dubjudge.formats.cues.read import read_cues
from dubjudge.formats.glossary import read_glossary
from dubjudge.formats.labelled import read_labelled
from dubjudge.formats.published.reading import open_labelled_set
from dubjudge.formats.rating_rows import Inputs, read_rating_rows
from dubjudge.formats.season import read_season
from dubjudge.formats.systems import read_rated_systems, read_systems
from dubjudge.formats.timecode import Clock, settle_clock
from dubjudge.judges.acoustic.calibration import load_calibration
from dubjudge.judges.profiles import load_profile
from dubjudge.judges.rubrics.rubric import load_rubric
from dubjudge.programme.script import read_script
from dubjudge.training.rows import read_rows
from dubjudge.training.settings import load_settings
from tests.conftest import ROOT
from tests.exports.sheets import answered, sent
from tests.fuzz import samples
from tests.fuzz.damage import damaged_bytes, damaged_json_lines, damaged_text
from tests.inputs.media import encode, pcm_file, syllables
from tests.inputs.programmes import bext, ixml, opened, wav
from tests.programme.test_subtitles import video
from tests.store.builders import publish

ROUNDS = int(os.environ.get("DUBJUDGE_FUZZ_ROUNDS", "60"))
STORED = ROOT / "tests" / "promises" / "version1"
SOUND = syllables(0.25)
EXAMPLE_CLIPS = ("keys.en.flac", "keys.a.es.flac", "keys.b.es.flac")


def cues(path, **more):
    languages = {"source_language": "en", "target_language": "es"}
    sheet = read_cues(path, clock=Clock(), duration_s=60, **languages, **more)
    assert all(cue.span.start_s <= cue.span.end_s for cue in sheet.cues)
    return sheet.cues


def labelled_ratings(path, subject="clip"):
    found = open_labelled_set(path, path.parent)
    return found.rows(Inputs(subject=subject), ("overall", "noise", "audio_quality"), ("content",))


def clock(path):
    fps, _, start = path.read_text(encoding="utf-8").partition(" ")
    return settle_clock(Clock(), fps, start).label(1.0)


def script(path):
    text = strip_directions(path.read_text(encoding="utf-8"))
    languages = ("en", "es", "fr", "de", "ru", "ja", "zh", None)
    return [(count_syllables(split_words(text, x), x), numbers_in(text, x)) for x in languages]


def translation(path, sheets=1):
    return read_script([path] * sheets, Languages("en", "es"), None)


def track(path):
    recording = opened(path)
    return sum(map(len, recording.blocks())), recording.notes


def text_of(path):
    return path.read_text(encoding="utf-8")


RUBRIC = text_of(ROOT / "examples" / "rubrics" / "announcement.toml")
TEXTS = {
    **{name: (text, cues) for name, text in samples.CUES.items()},
    "texts.csv": ("id,source_text,target_text,target_language\n1,Hi.,Hola.,es\n", translation),
    "texts.jsonl": ('{"id": 1, "source_text": "Hi.", "target_text": "Hola."}\n', translation),
    "paired.csv": ("start,end,text\n1,2,Hola.\n2,4.5,Adiós.\n", lambda p: translation(p, 2)),
    "list.json": (f"[\n{samples.LABELLED}]", read_labelled),
    "glossary.csv": (samples.GLOSSARY, read_glossary),
    "season.csv": (samples.SEASON, read_season),
    "labelled.csv": (samples.LABELLED_CSV, read_labelled),
    "labelled.jsonl": (samples.LABELLED, read_labelled),
    "systems.csv": (samples.SYSTEMS_CSV, read_systems),
    "systems.jsonl": (samples.SYSTEMS, read_systems),
    "rated-systems.jsonl": (samples.SYSTEMS, lambda p: read_rated_systems(p, Inputs())),
    "turns.jsonl": (samples.DIALOGUES, lambda p: read_rating_rows(p, Inputs(subject="dialogue"))),
    "sdiareward.jsonl": (samples.DIALOGUES, lambda p: labelled_ratings(p, "dialogue")),
    "rated.jsonl": (samples.RATED, labelled_ratings),
    "speechjudge.jsonl": (samples.SPEECHJUDGE, labelled_ratings),
    "drame.jsonl": (samples.DRAME, labelled_ratings),
    "qualispeech.csv": (samples.QUALISPEECH, labelled_ratings),
    "training.jsonl": (text_of(STORED / "training.jsonl"), read_rows),
    "calibration.jsonl": (text_of(STORED / "calibration.json").replace("\n", ""), load_calibration),
    "profile.toml": (samples.PROFILE, load_profile),
    "settings.toml": (samples.SETTINGS, lambda path: load_settings("sft", str(path))),
    "rubric.toml": (RUBRIC.replace("../clips/euros.en.flac", "a.wav"), load_rubric),
    "clock.txt": ("29.97df 10:00:00;02", clock),
    "script.txt": (samples.SCRIPT, script),
}


def survives(read, path, valid, damage):
    path.write_bytes(valid)
    result = read(path)
    assert not (isinstance(result, list | tuple) and isinstance(result[0], RowError)), result
    for seed in range(ROUNDS):
        path.write_bytes(damage(random.Random(seed)))
        try:
            read(path)
        except DubjudgeError as error:
            assert visible(str(error)) == str(error), f"seed {seed}"


@pytest.mark.parametrize("name", TEXTS)
def test_text(name, tmp_path):
    text, read = TEXTS[name]
    for clip in (*EXAMPLE_CLIPS, "r.wav", "a.wav", "b.wav", "a.srt"):
        (tmp_path / clip).write_bytes(pcm_file(SOUND))

    def damage(rng):
        keeps_json = name.endswith(".jsonl") and rng.random() < 0.7
        return (damaged_json_lines if keeps_json else damaged_text)(text, rng).encode()

    survives(read, tmp_path / name, text.encode(), damage)


@pytest.mark.parametrize("encoding", ["cp1252", "gb18030", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["a.srt", "a.ttml"])
def test_encodings(name, encoding, tmp_path):
    data = samples.CUES[name].replace("utf-8", encoding).encode(encoding)
    survives(cues, tmp_path / name, data, lambda rng: damaged_bytes(data, rng))


def test_a_video_s_subtitles(tmp_path):
    tracks = [("spa", "", [(0, 1, "Hola"), (1, 2, "<i>Adiós</i>")])]
    data = video(tmp_path / "whole.mkv", {"eng": SOUND}, tracks).read_bytes()

    def read(path):
        return cues(path, are_subtitles=True)

    survives(read, tmp_path / "a.mkv", data, lambda rng: damaged_bytes(data, rng))


def test_workbook(tmp_path):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["Start", "End", "Character", "Text"], [1, 2.5, "Ana", "Hola"], [3, 4, None, "Sí"]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.active["A2"].number_format = "mm:ss.0"
    book.active["A2"] = 1 / 86400
    book.save(file)

    survives(cues, tmp_path / "a.xlsx", file.getvalue(), workbook_damage(file.getvalue(), 1))


@pytest.mark.parametrize("kind", ["xlsx", "csv"])
def test_answers(kind, tmp_path):
    run = publish(tmp_path / "run")
    book = sent(run)
    data = answered(book, {"2": "Fixed", "3": "Creative intent: Meant."})
    text = "".join(
        f"{','.join(cell or '' for cell in row[-3:])}\n" for row in book["Pickups"].values
    )

    def read(path):
        return import_answers(run, path)

    if kind == "xlsx":
        survives(read, tmp_path / "a.xlsx", data, workbook_damage(data, 4))
    else:
        survives(read, tmp_path / "a.csv", text.encode(), lambda r: damaged_text(text, r).encode())


def workbook_damage(data, sheet):
    """Mostly to the sheet of that number."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}

    def damage(rng):
        if rng.random() < 0.2:
            return damaged_bytes(data, rng)
        chosen, out = rng.choice([*parts, *[f"xl/worksheets/sheet{sheet}.xml"] * 9]), io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for name, text in parts.items():
                archive.writestr(name, damaged_text(text, rng) if name == chosen else text)
        return out.getvalue()

    return damage


SPEED = "<TIMECODE_RATE>30000/1001</TIMECODE_RATE><TIMECODE_FLAG>DF</TIMECODE_FLAG>"
CODECS = {"m4a": "aac", "mka": "flac", "mp3": "libmp3lame", "opus": "libopus", "aac": "aac"}


@pytest.mark.parametrize("read", [load_clip, track])
@pytest.mark.parametrize("kind", ["bwf", "RF64", "W64", "AIFF", "CAF", "FLAC", *CODECS])
def test_audio(kind, read, tmp_path):
    if kind == "bwf":
        chunks = [bext(48_000 * 3600), ixml(["Boom", "Lav"], SPEED)]
        data = wav(tmp_path, SOUND, SOUND, container="WAVEX", chunks=chunks).read_bytes()
    elif kind in CODECS:
        data = encode(tmp_path / f"whole.{kind}", SOUND, CODECS[kind]).read_bytes()
    else:
        data = pcm_file(SOUND, kind)

    survives(read, tmp_path / "sound", data, lambda rng: damaged_bytes(data, rng))
