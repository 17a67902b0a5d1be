"""Try each stated limit on input from both sides, under a cap on memory and time.

    python -m benchmarks.limits [NAME...]

Each file is read in a process of its own. One at its limit must be read, and one over it refused.
"""

import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl
import soundfile

from dubjudge import DubjudgeError, RowError
from dubjudge.audio.decode import load_clip
from dubjudge.audio.recording import open_recording
from dubjudge.exports.answers import _read_rows
from dubjudge.formats.cues.languages import Languages
from dubjudge.formats.cues.read import read_cues
from dubjudge.formats.glossary import read_glossary
from dubjudge.formats.manifest import read_manifest
from dubjudge.formats.systems import read_systems
from dubjudge.formats.timecode import Clock
from dubjudge.judges.acoustic.calibration import load_calibration
from dubjudge.judges.profiles import load_profile
from dubjudge.judges.rubrics.rubric import load_rubric
from dubjudge.programme.script import read_script

MEMORY_CAP_BYTES = 3 * 10**9
CPU_CAP_S = 120
MB = 2**20
HEADER = "reference,a,target_text\n"
RUBRIC = 'prompt = "{{ audio }}"\n[dimensions]\n'


class Limit(NamedTuple):
    most: int
    suffix: str
    make: Callable[[int], str | bytes]
    read: Callable[[Path], object]


def sound(seconds=1, rate_hz=8000, channels=1, container="WAV"):
    """A second of noise, then silence, which FLAC stores in next to nothing."""
    file, second = io.BytesIO(), np.zeros((rate_hz, channels), np.int16)
    with soundfile.SoundFile(file, "w", rate_hz, channels, "PCM_16", format=container) as out:
        out.write(second + np.random.default_rng(0).integers(-999, 999, (rate_hz, 1), np.int16))
        for _ in range(seconds - 1):
            out.write(second)
    return file.getvalue()


def subrip(cues, words=3):
    def time(second):
        return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02},000"

    return "".join(f"{n}\n{time(n)} --> {time(n + 1)}\n{'hola ' * words}\n\n" for n in range(cues))


def ttml(inside):
    cue = f'<p begin="1s" end="2s">Hola{inside}</p>'
    return f'<tt xmlns="http://www.w3.org/ns/ttml"><body><div>{cue}</div></body></tt>'


def workbook(rows):
    """Written as text, which is quicker than through openpyxl."""
    empty, file = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(empty)
    head = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in ("reference", "a"))
    sheet = (
        '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
        f"<row>{head}</row>{rows}</sheetData></worksheet>"
    )
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as out:
        for name in source.namelist():
            out.writestr(name, sheet if name.endswith("sheet1.xml") else source.read(name))
    return file.getvalue()


def numbers(cells):
    return f"<row>{'<c><v>1</v></c>' * cells}</row>"


def filled(head, row, size):
    return head + row * ((size - len(head)) // len(row))


def padded(text, size):
    return text.ljust(size)


def cues(path):
    languages = {"source_language": None, "target_language": None}
    return read_cues(path, clock=Clock(), duration_s=30_000, **languages)


def manifest(path):
    if isinstance(first := read_manifest(path)[0], RowError):
        raise DubjudgeError(first.error)


def script(path, sheets=1):
    return read_script([path] * sheets, Languages("en", "es"), None)


def overlapping(pairs):
    return "00:00:01,000 --> 00:00:09,000\nHola\n\n" * round(pairs**0.5)


def answers(path):
    return _read_rows(path.read_bytes(), path.name)


def track(path):
    return sum(map(len, open_recording(path, role="dub").blocks()))


def systems(count):
    takes = {f"system{n}": "a.wav" for n in range(count)}
    return json.dumps({"reference": "a.wav", "takes": takes})


def terms(count, letters=1):
    return "source,target\n" + "".join(f"key{n},{'a' * letters}\n" for n in range(count))


def dimensions(count):
    return RUBRIC + "".join(f'd{n}.question = "Is it?"\n' for n in range(count))


LINE = "en/act1/0001.wav,es/act1/0001.wav,Prometiste dejarme las llaves.\n"
LONG_LINE = f"r.wav,a.wav,{'hola ' * 60}\n"
ANSWER = f"dj-0123456789-01234567,Fixed,{'hola ' * 60}\n"
WIDE_HEADER = ",".join(["reference", "a", *(f"c{n}" for n in range(998))]) + "\n"
LIMITS = {
    "clip, s at 192 kHz": Limit(600, "wav", lambda n: sound(n, 192_000), load_clip),
    "rate, Hz": Limit(192_000, "wav", lambda n: sound(rate_hz=n), load_clip),
    "channels": Limit(32, "wav", lambda n: sound(60, 48_000, n), load_clip),
    "track, hours": Limit(12, "flac", lambda n: sound(3600 * n, container="FLAC"), track),
    "manifest, bytes": Limit(64 * MB, "csv", lambda n: filled(HEADER, LONG_LINE, n), manifest),
    "CSV rows": Limit(250_000, "csv", lambda n: HEADER + LINE * n, manifest),
    "JSON rows": Limit(250_000, "jsonl", lambda n: '{"reference":"r","a":"a"}\n' * n, manifest),
    "lines": Limit(2_000_000, "csv", lambda n: HEADER + LINE + "\n" * (n - 2), manifest),
    "CSV cells": Limit(10_000_000, "csv", lambda n: WIDE_HEADER + "r,a\n" * (n // 1000), manifest),
    "title rows": Limit(50, "csv", lambda n: "Title\n" * n + HEADER + LINE, manifest),
    "CSV cell": Limit(131_072, "csv", lambda n: f"{HEADER}r,a,{'a' * n}", manifest),
    "XLSX cells": Limit(
        3_000_000, "xlsx", lambda n: workbook(numbers(20) * (n // 20 - 1)), manifest
    ),
    "XLSX unpacked": Limit(
        64 * MB, "xlsx", lambda n: workbook(padded(numbers(2), n - 50_000)), manifest
    ),
    "cues": Limit(20_000, "srt", subrip, cues),
    "cue sheet, bytes": Limit(16 * MB, "srt", lambda n: padded(subrip(20_000, 150), n), cues),
    "XML tags": Limit(500_000, "ttml", lambda n: ttml("<br/>" * (n - 8)), cues),
    "XML depth": Limit(100, "ttml", lambda n: ttml("<i>" * (n - 4) + "</i>" * (n - 4)), cues),
    "glossary rows": Limit(20_000, "csv", lambda n: terms(n - 1), read_glossary),
    "glossary, bytes": Limit(
        16 * MB, "csv", lambda n: filled(terms(19_000, 800), " " * 1023 + "\n", n), read_glossary
    ),
    "manifest in cp1251": Limit(
        64 * MB,
        "csv",
        lambda n: filled(HEADER, LONG_LINE.replace("hola", "ключ"), n).encode("cp1251"),
        manifest,
    ),
    "JSON list": Limit(
        250_000, "json", lambda n: json.dumps([{"reference": "r", "a": "a"}] * n), manifest
    ),
    "script rows": Limit(
        250_000, "csv", lambda n: "source_text,target_text\n" + "Hello.,Hola.\n" * n, script
    ),
    "script, two sheets": Limit(20_000, "srt", subrip, lambda path: script(path, 2)),
    "overlapping cues": Limit(1_000_000, "srt", overlapping, lambda path: script(path, 2)),
    "answers, bytes": Limit(
        32 * MB, "csv", lambda n: filled("Ref,Answer,Comment\n", ANSWER, n), answers
    ),
    "systems": Limit(32, "jsonl", systems, read_systems),
    "profile, bytes": Limit(100_000, "toml", lambda n: padded('extends = "dub"', n), load_profile),
    "calibration, bytes": Limit(
        10**6,
        "json",
        lambda n: padded(load_calibration(None).model_dump_json(), n),
        load_calibration,
    ),
    "rubric, bytes": Limit(100_000, "toml", lambda n: padded(dimensions(1), n), load_rubric),
    "rubric dimensions": Limit(24, "toml", dimensions, load_rubric),
}


def read_under_caps(name: str, path: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S,) * 2)
    try:
        LIMITS[name].read(Path(path))
        print("read")
    except DubjudgeError as error:
        print("refused")
        print(error, file=sys.stderr)


def outcome(name: str, size: int, folder: str) -> tuple[str, str]:
    limit = LIMITS[name]
    path, content = Path(folder, f"file.{limit.suffix}"), limit.make(size)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [sys.executable, "-m", "benchmarks.limits", "--read", name, path]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    word = process.stdout.read().strip() or "died"
    # A child's ru_maxrss starts at its parent's, so memory is only capped, not reported.
    usage = os.wait4(process.pid, 0)[2]
    return word, f"{word} in {usage.ru_utime + usage.ru_stime:.1f} CPU-s"


def main(*names: str) -> int:
    broken = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in names or LIMITS:
            most = LIMITS[name].most
            at, over = (outcome(name, size, folder) for size in (most, most + 1 + most // 50))
            broken += (at[0], over[0]) != ("read", "refused")
            print(f"{name:24}{most:12,}: {at[1]:24} over it: {over[1]}", flush=True)
    return int(broken > 0)


if __name__ == "__main__":
    sys.exit(read_under_caps(*sys.argv[2:]) if sys.argv[1:2] == ["--read"] else main(*sys.argv[1:]))
