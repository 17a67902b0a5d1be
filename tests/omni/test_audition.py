"""`dubjudge doctor --judge omni`, on servers whose hearing is known."""

import base64
import io
import json
import random
import re
from functools import cache

import numpy as np
import pytest
import soundfile

import dubjudge
from dubjudge.api.examples import example_jobs, example_manifest
from dubjudge.audition.figures import Audition, Tally
from dubjudge.audition.trials import FAULTS, Trials
from dubjudge.cli.main import run
from dubjudge.judges.omni import voting
from dubjudge.judges.omni.prompt import model_audio
from tests.omni.answers import checked, compared, prompt_of
from tests.omni.fault_server import FaultServer, completion

# Enough samples to tell the audition's clips apart.
STEP = 97


@cache
def trials():
    return Trials.of(example_jobs(), example_manifest().parent, dubjudge.AcousticJudge().measurer)


@cache
def faulty_takes():
    pairs = [(kind, pair) for kind in FAULTS for pair in trials().planted[kind]]
    pairs += [("example", pair) for pair in trials().examples]
    return [(kind, model_audio(pair.faulty.clip).samples_16k[::STEP]) for kind, pair in pairs]


def faults_in(call):
    """For each dub that the server was sent, its kind of fault or None."""
    parts = [p["input_audio"] for p in call.body["messages"][-1]["content"] if "input_audio" in p]
    for part in parts[1:]:
        sent = soundfile.read(io.BytesIO(base64.b64decode(part["data"])))[0][::STEP]
        alike = (k for k, x in faulty_takes() if len(x) == len(sent) and abs(x - sent).max() < 1e-4)
        yield next(alike, None)


def hinted(call):
    odds = re.findall(r"A ([\d.]+), tie [\d.]+, B ([\d.]+)", prompt_of(call))
    lead = sum(float(a) - float(b) for a, b in odds)
    return "A" if lead > 0 else "B" if lead < 0 else None


def model(choose, flags=lambda call: False):
    def respond(call):
        if prompt_of(call).count("<clip>") == 2:
            return completion([checked(artifacts="flawed" if flags(call) else "good")])
        return completion([compared(choose(call) or "tie")])

    return respond


def hearing(kinds, first=lambda call: None):
    def choose(call):
        a, b = (kind in kinds for kind in faults_in(call))
        return first(call) or ("B" if a else "A" if b else None)

    return model(choose, lambda call: next(faults_in(call)) in kinds)


@pytest.fixture(autouse=True)
def faults_are_planted_once(monkeypatch):
    made = trials()
    monkeypatch.setattr(Trials, "of", lambda *_: made)


@pytest.fixture
def audition(capsys):
    def call(respond, *flags):
        with FaultServer(respond) as server:
            assert run(["doctor", "--judge", "omni", "--url", server.url, *flags]) == 0
        out = capsys.readouterr().out
        return json.loads(out)["audition"] if "--json" in flags else " ".join(out.split())

    return call


def test_only_the_sound_shows_the_faulty_take():
    louder = []
    for kind in FAULTS:
        for _, good, faulty in trials().planted[kind]:
            assert (good.text, good.clip.duration_s) == (faulty.text, faulty.clip.duration_s)
            assert np.corrcoef(good.clip.samples, faulty.clip.samples)[0, 1] < 0.9999, kind
            louder.append(good.clip.samples.std() > faulty.clip.samples.std())
    assert 0.3 < np.mean(louder) < 0.7


def test_a_model_that_hears_everything_is_trusted(audition):
    found = audition(hearing({*FAULTS, "example"}), "--json")
    assert (found["trust"], found["reasons"], found["heard"]) == ("yes", [], list(FAULTS))
    assert found["false_hints"]["right"] == 3


def test_a_model_is_credited_with_what_it_hears_and_no_more(audition):
    said = audition(hearing({"noise", "flat"}, first=hinted))
    assert "Trust it only in part." in said and "Judge with --no-hints." in said
    assert re.findall(r"(\w+) yes 6 of 6 right", said) == ["noise", "flat"]
    assert "hum no 0 of 3 right, 3 undecided" in said


def test_a_model_that_only_repeats_its_hints_is_not_trusted(audition):
    found = audition(model(hinted), "--json")
    assert (found["trust"], found["heard"], found["repeats_hints"]) == ("no", [], True)
    assert (found["true_hints"]["right"], found["false_hints"]["wrong"]) == (3, 3)


def test_a_model_that_always_says_b_is_not_trusted(audition):
    said = audition(model(lambda _: "B", flags=lambda _: True), "--no-hints")
    assert "Do not trust this model." in said and "the take that it hears second" in said
    assert "false alarms" in said and "Hints Not tried" in said


def test_random_weights_are_not_trusted_and_not_asked_for_long(tiny, capsys, monkeypatch):
    monkeypatch.setattr(voting, "MAX_TOKENS", 4)  # they write to any limit
    assert (
        run(["doctor", "--json", "--judge=omni", "--engine=transformers", f"--model={tiny}"]) == 0
    )
    found = json.loads(capsys.readouterr().out)["audition"]
    assert (found["trust"], found["questions"], found["answered"]) == ("no", 2, 0)
    assert "cut at the limit" in found["first_error"]


def test_a_deaf_model_with_fixed_tastes_is_seldom_credited():
    """The luckiest sort of guess: it agrees with itself in both orders."""
    rng = random.Random(0)

    def is_credited():
        rights = {kind: sum(rng.random() < 0.5 for _ in range(6)) for kind in FAULTS}
        by_kind = {kind: Tally(right, 6 - right) for kind, right in rights.items()}
        return Audition("", 72, 72, 72, None, by_kind, {"A": 72, "tie": 0, "B": 72}).trust != "no"

    assert sum(is_credited() for _ in range(500)) <= 15


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--votes=2"], "add --judge omni"), (["--judge=ear"], "Unknown judge")],
)
def test_bad_options_are_refused_before_anything_is_printed(flags, cause, capsys):
    assert run(["doctor", *flags]) == 2
    out, err = capsys.readouterr()
    assert not out and cause in err
