import pytest

from dubjudge.evidence.cache import EvidenceCache
from dubjudge.judges import translation
from dubjudge.judges.translation import Text, check_translation


def compared(source, target, language, neighbours=(), source_language="en"):
    texts = Text(source, source_language), Text(target, language)
    return check_translation(*texts, EvidenceCache(), neighbours)


@pytest.mark.parametrize(
    ("source", "right", "wrong", "language", "sort", "quoted"),
    [
        (
            "Relax, you can open the gate from here.",
            "Tranquilo, puedes abrir la puerta desde aquí.",
            "Tranquilo, no puedes abrir la puerta desde aquí.",
            "es",
            "negation",
            ("no puedes abrir la puerta desde aquí", "you can open the gate from here"),
        ),
        (
            "I have never seen that man.",
            "あの男は一度も見たことがない。",
            "あの男は見たことがある。",
            "ja",
            "negation",
            ("あの男は見たことがある",),
        ),
        (
            "Your message has been saved.",
            "Votre message a été enregistré.",
            "Votre message a été supprimé.",
            "fr",
            "opposite",
            ("supprimé", "saved"),
        ),
        (
            "Give the letter to Margaret tonight.",
            "Gib den Brief heute Abend Margaret.",
            "Gib den Brief heute Abend Konstantin.",
            "de",
            "name",
            ("Konstantin", "Margaret"),
        ),
        (
            "Lock the door, and call the police at once.",
            "Chiudi la porta e chiama subito la polizia.",
            "Chiudi la porta.",
            "it",
            "dropped",
            ("and call the police at once",),
        ),
        (
            "We leave at dawn.",
            "We vertrekken bij zonsopgang.",
            "We vertrekken bij zonsopgang, en je broer blijft hier bij de paarden.",
            "nl",
            "invented",
            ("en je broer blijft hier bij de paarden",),
        ),
        (
            "Put the knife on the table.",
            "Pon el cuchillo en la mesa.",
            "Pon el knife en la mesa.",
            "es",
            "untranslated",
            ("knife",),
        ),
    ],
)
def test_each_sort_is_named_and_its_words_are_quoted(source, right, wrong, language, sort, quoted):
    assert compared(source, right, language).departures == ()
    [found] = compared(source, wrong, language).departures
    assert (found.kind, found.severity) == ("meaning", "major") and sort in found.message
    assert all(f'"{words}"' in found.message for words in quoted)
    assert wrong[found.place.start : found.place.stop] == ("" if sort == "dropped" else quoted[0])


@pytest.mark.parametrize(
    ("source", "target", "language"),
    [
        ("That's not bad at all.", "C'est plutôt bien.", "fr"),
        ("Don't forget your coat.", "Denk an deinen Mantel.", "de"),
        ("Okay, my computer is online.", "Okay, mein Computer ist online.", "de"),
        ("We watched Lord of the Rings.", "Vimos Lord of the Rings.", "es"),
        ("Dial the extension.", "Marque la extension.", "es"),
        ("Where is Peter going?", "Куда идёт Питер?", "ru"),
        ("Wow, {name}, you did it!", "¡Guau, {name}, lo lograste!", "es"),
    ],
)
def test_an_adaptation_a_loanword_or_a_title_is_no_fault(source, target, language):
    assert compared(source, target, language) == ((), None)


def test_a_line_of_one_word_is_checked_with_more_caution():
    assert compared("Yes.", "Nee.", "nl").departures[0].severity == "major"
    assert compared("Yes.", "Tak.", "pl").departures == ()


def test_a_wrong_number_is_one_finding():
    [found] = compared("I have eight cats.", "Tengo nueve gatos.", "es").departures
    assert found.kind == "wrong_number"


def test_a_clause_that_moved_to_the_next_line_is_not_dropped():
    line = "Lock the door, and call the police at once.", "Cierra la puerta."
    carries = "I'll wait outside.", "Llama a la policía enseguida. Yo espero fuera."
    does_not = "I'll wait outside.", "Yo espero fuera."
    assert compared(*line, "es", [carries]).departures == ()
    assert compared(*carries, "es", [line]).departures == ()
    assert "dropped" in compared(*line, "es", [does_not]).departures[0].message


def test_what_could_not_be_compared_says_why():
    assert (
        "too long" in compared("We wait here. " * 80, "Esperamos aquí. " * 80, "es").why_unchecked
    )
    assert "Swahili" in compared("Good morning.", "Habari za asubuhi.", "sw").why_unchecked


@pytest.mark.parametrize("suspicion_is_known", [False, True])
def test_a_faint_doubt_of_the_whole_line_hides_no_wrong_number(monkeypatch, suspicion_is_known):
    doubt = translation.Departure("meaning", "minor", 0.5, "Seems unrelated.", range(0), {})
    monkeypatch.setattr(translation, "_unrelated", lambda *_: doubt)
    monkeypatch.setattr(translation, "_suspicion", lambda *_: suspicion_is_known or None)
    monkeypatch.setattr(translation, "_mistranslation", lambda *_: None)
    texts = Text("I have eight cats.", "en"), Text("Tengo nueve gatos.", "es")
    found = check_translation(*texts, EvidenceCache(), similarity=0.3).departures
    assert [(f.kind, f.severity) for f in found] == [
        ("wrong_number", "major"),
        ("meaning", "minor"),
    ]
