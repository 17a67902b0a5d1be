"""Input that is odd but real gives a result, and no sentence that is false of the clip."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.acoustic.sounds import kinds, silence
from tests.inputs.programmes import movie

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RATE_HZ = 16_000
TIMES_S = np.arange(2 * RATE_HZ) / RATE_HZ
NO_SPEECH = {
    "one sample": np.array([0.1]),
    "tone": 0.3 * np.sin(2 * np.pi * 440 * TIMES_S),
    "noise": 0.1 * np.random.default_rng(0).standard_normal(len(TIMES_S)),
    "click": 0.9 * (TIMES_S == 1),
    "offset": np.full(RATE_HZ, 0.3),
}


@pytest.mark.parametrize("name", NO_SPEECH)
def test_a_sound_that_is_no_speech_fails_as_a_dub_and_passes_nothing_as_a_reference(keys, name):
    sound = (NO_SPEECH[name].astype(np.float32), RATE_HZ)
    as_dub = keys.check(sound)
    assert (kinds(as_dub), as_dub.status) == ({"silent"}, "fail")
    assert keys.check(keys.b, reference=sound).status == "review"


def tune(rate_hz, notes_hz=(220, 262, 330, 294, 392, 220, 247, 330)):
    times_s = np.arange(round(0.6 * rate_hz)) / rate_hz
    notes = [
        sum(0.15 / k * np.sin(2 * np.pi * note_hz * k * times_s) for k in range(1, 7))
        * np.exp(-7 * times_s)
        for note_hz in notes_hz
    ]
    return np.concatenate(notes).astype(np.float32)


def test_music_in_place_of_the_line_fails_and_loses_to_a_poor_take(keys):
    verdict = keys.compare(keys.a, tune(keys.rate_hz))
    assert verdict.candidates.b.status == "fail"
    assert (verdict.dimensions.content.winner, verdict.overall.winner) == ("A", "A")


def test_two_silences_do_not_pass_where_the_source_has_words(keys):
    nothing = silence(1, keys.rate_hz)
    assert keys.check(nothing, reference=nothing, target_text=None).status == "review"


def test_two_silences_or_two_tunes_need_review_and_say_why(keys):
    nothing, rate_hz = silence(1, keys.rate_hz), keys.rate_hz
    for reference, dub in (
        (nothing, nothing),
        (tune(rate_hz, (196, 349, 440, 175) * 2), tune(rate_hz)),
    ):
        assessment = keys.check(dub, reference=reference, source_text=None, target_text=None)
        assert (assessment.status, "unassessed" in kinds(assessment)) == ("review", True)


def test_speech_on_a_stream_that_was_not_read_is_not_called_missing(keys, tmp_path):
    path = movie(tmp_path / "dub.mkv", [({}, np.zeros(RATE_HZ)), ({}, keys.b)])
    [finding] = keys.check(path.read_bytes()).findings
    assert (finding.kind, finding.severity) == ("unassessed", "major")
    assert "one of the dub's 2 audio streams" in finding.message


def test_a_label_is_a_fault_only_if_it_is_read_aloud(keys):
    script = keys.options["target_text"]
    assert keys.check(keys.b, target_text=f"ANA: {script}") == keys.check(keys.b)
    for label in ("PROMETISTE:", "[prometiste]"):
        findings = keys.check(keys.b, target_text=script.replace("Prometiste", label)).findings
        assert any(f.kind == "added_words" and "Reads out" in f.message for f in findings)


def test_capitals_that_the_reference_also_says_are_words(keys):
    texts = {
        "source_text": keys.options["source_text"].replace("You promised", "YOU PROMISED:"),
        "target_text": keys.options["target_text"].replace("Prometiste", "PROMETISTE:"),
    }
    assert "added_words" not in kinds(keys.check(keys.b, **texts))


def test_a_take_too_short_to_hold_half_its_script_fails(keys):
    start = round(0.3 * keys.rate_hz)
    assessment = keys.check(keys.b[start : start + keys.rate_hz // 10])
    assert assessment.status == "fail"
    assert "missing_words" in kinds(assessment)


@pytest.mark.parametrize("script", ["...!?", "😀👍", "[laughs] (sighs)"])
def test_a_script_without_words_is_no_script(keys, script):
    assert keys.check(keys.b, target_text=script) == keys.check(keys.b, target_text=None)


def test_escape_codes_in_a_script_are_not_words(keys):
    coloured = f"\x1b[1;31m{keys.options['target_text']}\x1b[0m"
    assert keys.check(keys.b, target_text=coloured) == keys.check(keys.b)


def test_a_source_script_too_long_to_be_said_does_not_set_the_pace(keys):
    assessment = keys.check(keys.b, source_text="The door is locked. " * 300)
    assert "dragged" not in kinds(assessment)
    assert "promised" in assessment.anchor.cue


def test_with_the_languages_swapped_no_translation_is_quoted(keys):
    unscripted = {"source_text": None, "target_text": None}
    assessment = keys.check(keys.b, source_language="es", target_language="en", **unscripted)
    assert "promised" in assessment.anchor.cue
    assert "in English, not Spanish" in assessment.anchor.cue
    assert "as given" not in keys.check(keys.b, **unscripted).anchor.cue


def test_a_dub_in_another_language_is_transcribed_in_its_own(keys):
    assessment = keys.check(keys.b, target_language="zh", target_text="你答应把钥匙留给我。")
    assert "wrong_language" in kinds(assessment)
    assert "las llaves" in assessment.transcript


def test_threads_get_the_verdicts_that_one_caller_does(keys):
    pairs = [(keys.a, keys.b), (keys.b, keys.a)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda pair: keys.compare(*pair), pairs))
    assert together == [keys.compare(*pair) for pair in pairs]
