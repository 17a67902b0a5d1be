import random

import pytest

from dubjudge.core.spans import Span
from dubjudge.evidence.reading import Reading, TimedWord
from dubjudge.evidence.rivals import edit_towards
from dubjudge.evidence.text.matching import match_words
from dubjudge.evidence.text.words import split_words

LINE = "I told you to leave the keys on the kitchen table"


def match(script, heard, language="en"):
    return match_words(split_words(script, language), split_words(heard, language))


def faults(result):
    kinds = ("missing", "added", "repeated")
    return {kind: runs for kind in kinds if (runs := getattr(result, kind))}


@pytest.mark.parametrize(
    ("language", "script", "heard"),
    [
        ("es", "Son 21 euros", "Son veintiún euros."),
        ("es", "Son veintiún euros", "Son 21 €"),
        ("en", "Any one can log in", "anyone can login"),
        ("en", "H.323", "H three two three"),
        ("fr", "H 3 23", "H323"),
        ("en", "back in nineteen eighty-four", "Back in 1984."),
        ("en", "It is $3.50, Mr. Lee", "it is three dollars fifty mister Lee"),
        ("en", "Come at 7:00", "come at seven o'clock"),
        ("de", "am 3. Mai", "am dritten Mai"),
        ("el", "Έχω 21 βιβλία", "Έχω είκοσι ένα βιβλία"),
        ("hi", "मेरे पास बारह किताबें हैं", "मेरे पास 12 किताबें हैं"),
    ],
)
def test_the_same_speech_written_differently_has_no_fault(language, script, heard):
    result = match(script, heard, language)
    assert result.error_rate < 0.1
    assert faults(result) == {}


@pytest.mark.parametrize(
    ("heard", "expected"),
    [
        ("I told you to leave the keys", {"missing": (range(7, 11),)}),
        ("I told you on the kitchen table", {"missing": (range(3, 7),)}),
        ("I toad you on the kitchin tabel", {"missing": (range(3, 7),)}),
        ("", {"missing": (range(11),)}),
        (f"{LINE} right now", {"added": (range(11, 13),)}),
        (LINE.replace("keys", "keys the keys"), {"repeated": (range(7, 9),)}),
        (LINE.replace("keys", "keys the keys the keys"), {"repeated": (range(7, 11),)}),
        (f"{LINE} kitchin table", {"repeated": (range(11, 13),)}),
        (LINE.replace("kitchen", "kitten"), {}),
    ],
)
def test_each_fault_is_one_clean_run(heard, expected):
    assert faults(match(LINE, heard)) == expected


@pytest.mark.parametrize(
    ("script", "heard", "rivals"),
    [
        ("I can go, Ann!", "I cannot go Anne", ["I cannot go, Ann!", "I can go, Anne!"]),
        ("Not now, my friend.", "Now my friend", ["Now, my friend."]),
        ("Go home. Now!", "Never go home now.", ["Never go home. Now!"]),
        ("Leave the keys.", "leave the the keys", ["Leave the the keys."]),
        ("Leave the keys here.", "Leave the keys", ["Leave the keys."]),
        ("Any one can log in.", "Anyone can login", []),
    ],
)
def test_each_difference_gives_one_rival_in_the_scripts_punctuation(script, heard, rivals):
    wanted, said = (
        Reading(text, "en", tuple(TimedWord(w, Span(0, 1), 0) for w in split_words(text, "en")))
        for text in (script, heard)
    )
    differences = match(script, heard).differences
    edits = [edit_towards(wanted, each.script, said, each.heard) for each in differences]
    assert [script[:start] + text + script[end:] for start, end, text in edits] == rivals


def test_script_words_point_at_the_words_heard():
    result = match("log in now please", "well login now")
    assert result.heard_index == (1, 1, 2, None)
    assert result.matched == (1, 1, 1, 0)


def test_a_wrong_number_does_not_match():
    assert match("Press 1 now", "press 7 now").differences
    assert match("Έχω 21 βιβλία", "Έχω 35 βιβλία", "el").differences


def test_a_dropped_japanese_phrase_is_one_run():
    script = "最後の電車が出る。荷物は忘れて、駅まで走って！"
    words = split_words(script, "ja")
    (run,) = match(script, "さいごの電車がでる 駅まで走って", "ja").missing
    assert script[words[run[0]].start : words[run[-1]].end] == "荷物は忘れて"


def test_an_empty_script_makes_everything_added():
    assert faults(match("", "hello there")) == {"added": (range(2),)}


def test_a_cut_is_found_in_a_ten_minute_script():
    rng = random.Random(0)
    script = ["".join(rng.choices("abcdefghilmnoprstu", k=rng.randint(4, 8))) for _ in range(1800)]
    heard = [word[:-1] + "x" if rng.random() < 0.1 else word for word in script]
    del heard[900:940]
    assert faults(match(" ".join(script), " ".join(heard))) == {"missing": (range(900, 940),)}


@pytest.mark.parametrize("said", ["hace menos ocho grados", "hace ocho grados bajo cero"])
def test_a_sign_may_be_said_before_or_after(said):
    assert match("Hace -8 grados", said, "es").error_rate == 0
