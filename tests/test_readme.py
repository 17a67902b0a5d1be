"""The README's examples run as written, on files of the names that they use."""

import re
import shlex
import subprocess
import sys

import pytest
import requests
import soundfile

from dubjudge.cli.main import run
from tests.conftest import ROOT
from tests.inputs.media import encode
from tests.programme.episode import CLEAN, EUROS, RATE_HZ, STARTS_S, samples_of, save, track

README = (ROOT / "README.md").read_text(encoding="utf-8")
CLIPS = {"line.en": "keys.en", "take1.es": "keys.a.es", "take2.es": "keys.b.es"}
CLIPS |= {"take": "keys.a.es", "a": "keys.a.es", "b": "keys.b.es"}
TABLE = "reference,a,b,label_overall\nline.en.wav,take1.es.wav,take2.es.wav,B\n"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch, example_clips):
    monkeypatch.chdir(tmp_path)
    for name, clip in CLIPS.items():
        soundfile.write(f"{name}.wav", *soundfile.read(example_clips / f"{clip}.flac"))
    (tmp_path / "lines.csv").write_text(TABLE)
    (tmp_path / "labelled.csv").write_text(TABLE)
    (tmp_path / "rows.jsonl").write_text('{"audio": "a.wav", "role": "A tenant."}\n')
    lines = [EUROS] + [EUROS.but(source=None, dub=None)] * (len(CLEAN) - 1)
    encode(tmp_path / "ep1.en.mp4", track(lines, "source")[: 8 * RATE_HZ], "aac", rate=RATE_HZ)
    save("ep1.es.wav", track(lines, "dub")[: 8 * RATE_HZ])
    end_s = STARTS_S[0] + round(len(samples_of(EUROS.source)) / RATE_HZ)
    cue = f"1\n00:00:{STARTS_S[0]:02},000 --> 00:00:{end_s:02},000\n{EUROS.text}\n"
    (tmp_path / "ep1.es.srt").write_text(cue, encoding="utf-8")
    return tmp_path


def serves_its_page(arguments):
    command = [sys.executable, "-m", "dubjudge", *arguments, "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with requests.Session() as session:
                session.trust_env = False  # no proxy
                return session.get(server.stdout.readline().split()[-1], timeout=30).ok
        finally:
            server.kill()


def test_the_commands(folder, tiny):
    commands = [shlex.split(x, comments=True) for b in blocks("sh") for x in b.splitlines()]
    assert len(commands) > 10
    for program, *arguments in commands:
        if program == "make":  # `make test` is what runs this
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        elif arguments[0] == "review":
            assert serves_its_page(arguments)
        else:
            on_a_cpu = ["--engine", "transformers", "--model", str(tiny)] * ("omni" in arguments)
            assert program == "dubjudge" and run(arguments + on_a_cpu) == 0, arguments


def test_the_python(folder, capsys):
    [code] = blocks("python")

    exec(code, {})

    printed = capsys.readouterr().out
    assert printed.startswith("B B\n") and "click" in printed
