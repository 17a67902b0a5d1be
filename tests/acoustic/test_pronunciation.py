"""Pronunciation's verdicts and wording, on evidence that is written out here."""

from types import SimpleNamespace

import pytest

from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import Defect
from dubjudge.evidence.clip_evidence import Activity
from dubjudge.evidence.reading import Reading, TimedWord
from dubjudge.evidence.text.words import split_words
from dubjudge.judges.acoustic import pronunciation
from dubjudge.judges.acoustic.calibration import shipped_calibration
from dubjudge.judges.acoustic.decision import decide_dimension
from dubjudge.judges.acoustic.opinion import Fault
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.models.recogniser import RecogniserSettings

SCRIPT = "Peter likes the french fries with vinegar."
SLURRED = "Peter likes the flat floors with a figure."
WHOLE = Span(0.0, 4.0)


@pytest.fixture(autouse=True)
def foreignness_as_given(monkeypatch):
    monkeypatch.setattr(pronunciation, "estimate_foreignness", lambda evidence: evidence.foreign)


def reading(text, language, nats_of):
    timed = (
        TimedWord(word, Span(index / 2, index / 2 + 0.4), -nats_of(word.text))
        for index, word in enumerate(split_words(text, language))
    )
    return Reading(text, language, tuple(timed))


def opinion(heard, foreign=0.0, defect=None, language="en", content=()):
    """Of a take of `SCRIPT`. A defect is a kind and a strength."""
    defects = [Defect(defect[0], WHOLE, defect[1], 0.9, "", {})] if defect else []
    evidence = SimpleNamespace(
        foreign=foreign,
        activity=Activity((WHOLE,), 0.0, -20.0),
        languages={language: 0.99},
        encoder_state=(100.0 * (heard == SCRIPT),),
        recogniser=RecogniserSettings(),
        defects=defects,
        sustained_defects=defects,
        transcript=lambda _: reading(heard, language, lambda w: 0.02 if w in SCRIPT else 1.5),
        script_fit=lambda *_, is_rough: reading(
            SCRIPT, language, lambda w: 0.02 if w in heard else 5.0
        ),
    )
    dub = Utterance(evidence, language, SCRIPT)
    return pronunciation.assess_pronunciation(dub, float(bool(defect)), content)


def winner(a, b):
    model = shipped_calibration().dimensions["pronunciation"]
    return decide_dimension("pronunciation", a, b, model).verdict.winner


@pytest.mark.parametrize(
    ("defect", "wanted"),
    [
        (None, "A"),
        (("hum", 2.0), "A"),
        (("noise", 1.3), "A"),
        (("noise", 2.5), "unknown"),
        (("clipping", 1.3), "unknown"),
    ],
)
def test_only_a_defect_that_hides_words_excuses_an_unclear_take(defect, wanted):
    assert winner(opinion(SCRIPT), opinion(SLURRED, 0.3, defect)) == wanted


def test_the_observations_show_why_the_clearer_take_wins():
    assert opinion(SCRIPT).observation == (
        "Clear and easy to follow; no accent was heard in its English."
    )
    assert opinion(SLURRED, 0.8).observation == (
        "Not always clear; its English may have an accent. "
        'It is least clear on "french fries" and "vinegar".'
    )


def test_the_actor_is_not_blamed_for_the_recording_or_the_recogniser():
    drowned = opinion(SLURRED, defect=("noise", 2.5)).observation
    assert "because of the recording" in drowned
    assert "french" not in drowned
    assert "for certain" in opinion(SLURRED, language="nl").observation


def test_a_word_that_content_reports_is_not_also_called_unclear():
    swapped = Fault("meaning", Span(3.0, 3.4), "major", 0.9, "Another word.", {})
    assert opinion(SLURRED, content=(swapped,)).observation.endswith('on "french fries".')
