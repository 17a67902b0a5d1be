from pathlib import Path

import numpy as np
import pytest

import dubjudge
from dubjudge.audio.decode import load_clip
from dubjudge.faults.editing import change_speed, change_tempo
from tests.acoustic.sounds import kinds, only, silence, whispered

EUROS_SOURCE = "That's twenty-one euros, please, and here is your receipt."


@pytest.fixture
def check_euros(example_clips):
    def check(target_text, source_text=EUROS_SOURCE):
        clips = (example_clips / "euros.en.flac", example_clips / "euros.es.flac")
        return dubjudge.check(
            *clips,
            source_language="en",
            target_language="es",
            source_text=source_text,
            target_text=target_text,
        )

    return check


def content_kinds(candidate):
    return {finding.kind for finding in candidate.findings if finding.dimension == "content"}


@pytest.mark.parametrize("level", [0.0, 1e-4, 3e-3, 3e-2])
def test_silence_and_room_tone_are_silent_whatever_whisper_would_invent(keys, level):
    tone = np.random.default_rng(0).normal(0, level, 3 * keys.rate_hz).astype(np.float32)
    verdict = keys.compare(tone, keys.b, target_language="en", target_text=["Thank you.", None])
    silent = verdict.candidates.a
    assert (kinds(silent), silent.status, silent.transcript) == ({"silent"}, "fail", "")
    assert verdict.dimensions.speaker.winner == "unknown"
    assert silent.scores.timing is None


def test_a_silent_dub_loses_even_to_a_bad_one(keys):
    verdict = keys.compare(keys.a, silence(4, keys.rate_hz))
    assert (verdict.dimensions.content.winner, verdict.overall.winner) == ("A", "A")


def test_a_silent_dub_loses_to_one_whose_words_cannot_be_checked(keys):
    # The meaning model does not know Swahili, and there is no script.
    verdict = keys.compare(silence(4, keys.rate_hz), keys.b, source_language="sw", target_text=None)
    assert verdict.candidates.b.scores.content is None
    assert (verdict.dimensions.content.winner, verdict.overall.winner) == ("B", "B")


def test_nothing_can_be_judged_in_three_silences():
    nothing = (silence(2, 16_000), 16_000)
    verdict = dubjudge.compare(nothing, nothing, nothing)
    assert verdict.overall.winner == "unknown"


def test_a_whisper_is_not_silent(keys):
    assessment = keys.check(whispered(keys.b, keys.rate_hz))
    assert "silent" not in kinds(assessment)
    assert "llaves" in assessment.transcript


def test_a_voice_an_octave_up_is_not_silent(keys):
    assessment = keys.check(change_tempo(change_speed(keys.b, 2), keys.rate_hz, 0.5))
    assert "silent" not in kinds(assessment)


@pytest.mark.parametrize("speed", [1.0, 1.04])
def test_a_copy_of_the_reference_loses_and_fails(keys, speed):
    verdict = keys.compare(keys.a, 0.5 * change_speed(keys.reference, speed))
    assert content_kinds(verdict.candidates.b) == {"source_leak"}
    assert (verdict.candidates.b.status, verdict.overall.winner) == ("fail", "A")
    assert "promised" in verdict.candidates.b.transcript  # not a translation of it
    assert verdict.dimensions.speaker.winner == "unknown"  # it would match itself


@pytest.mark.parametrize("has_script", [True, False])
def test_the_wrong_line_loses_and_fails(keys, example_clips, has_script):
    other = load_clip(example_clips / "euros.es.flac").samples
    verdict = keys.compare(keys.a, other, **({} if has_script else {"target_text": None}))
    assert content_kinds(verdict.candidates.b) == {"meaning"}
    assert (verdict.candidates.b.status, verdict.overall.winner) == ("fail", "A")


def test_another_language_fails(keys, train):
    assessment = keys.check(train.reference)
    assert "English" in only(assessment, "wrong_language").message
    assert assessment.status == "fail"


def test_an_accent_is_not_another_language(keys, example_clips):
    verdict = keys.compare(load_clip(example_clips / "keys.accent.es.flac").samples, keys.b)
    assert "accent" in kinds(verdict.candidates.a)
    assert "wrong_language" not in kinds(verdict.candidates.a)
    assert verdict.dimensions.pronunciation.winner == "B"


@pytest.mark.parametrize(
    "script",
    [
        "Son 21 euros, por favor, y aquí tiene su recibo.",
        "SON VEINTIUN EUROS POR FAVOR Y AQUI TIENE SU RECIBO",
        "(sonríe) Son 21 €, por favor... ¡y aquí tiene su recibo!",
    ],
)
def test_a_script_matches_however_it_is_written(check_euros, script):
    assessment = check_euros(script)
    assert content_kinds(assessment) == set()
    assert assessment.observations.content.startswith("Says the script")


def test_a_number_that_departs_from_the_script_is_placed(check_euros):
    finding = only(
        check_euros("Son 65 euros, por favor, y aquí tiene su recibo.", None), "wrong_number"
    )
    assert finding.severity == "major"
    assert finding.end_s < 1.6


@pytest.mark.parametrize("price", ["-21", "2,1"])
def test_a_sign_or_a_decimal_mark_that_is_not_said_is_found(check_euros, price):
    assessment = check_euros(f"Son {price} euros, por favor, y aquí tiene su recibo.", None)
    assert price in only(assessment, "wrong_number").message


def test_a_mistranslated_number_is_found_though_it_is_read_perfectly(check_euros):
    script = "Son 21 euros, por favor, y aquí tiene su recibo."
    assessment = check_euros(script, "That's ninety euros, please, and here is your receipt.")
    assert "ninety" in only(assessment, "wrong_number").message


def test_a_negation_that_is_read_perfectly_is_placed_with_or_without_its_script(keys):
    source = "You didn't promise to leave me the keys. So tell me why the door is still locked."
    found = [
        only(keys.check(keys.b, source_text=source, **script), "meaning")
        for script in ({}, {"target_text": None})
    ]
    for finding in found:
        assert finding.severity == "major" and "negation" in finding.message
        assert "dejarme las llaves" in finding.message and finding.end_s < 2.5
    assert found[1].confidence < found[0].confidence and "transcript" in found[1].message


def test_dubs_that_tie_are_told_apart_by_their_own_words(keys):
    script = keys.options["target_text"]
    scripts = script, script.replace("las llaves", "la llave")
    content = keys.compare(keys.b, keys.b, target_text=scripts).dimensions.content
    swapped = keys.compare(keys.b, keys.b, target_text=scripts[::-1]).dimensions.content
    assert content.a.endswith('has "las llaves".') and content.b.endswith('has "la llave".')
    assert "No fault was found" not in (content.tie_note or "")
    assert (swapped.b, swapped.a, swapped.tie_note) == (content.a, content.b, content.tie_note)


def test_a_free_adaptation_is_no_fault(check_euros):
    script = "Son 21 euros, por favor, y aquí tiene su recibo."
    assert content_kinds(check_euros(script, "Twenty-one in all. Keep the ticket.")) == set()


@pytest.mark.parametrize(
    ("written", "kind", "message"),
    [
        ("puerta no sigue", "missing_words", 'Leaves out "no".'),
        ("sigue", "added_words", 'Adds "puerta".'),
    ],
)
def test_one_word_more_or_less_is_found(keys, written, kind, message):
    script = keys.options["target_text"].replace("puerta sigue", written)
    finding = only(keys.check(keys.b, source_text=None, target_text=script), kind)
    assert (finding.severity, finding.message) == ("major", message)


def test_one_short_word_for_another_is_found(check_euros):
    assessment = check_euros("Son 21 euros, por favor, y aquí tiene mi recibo.", None)
    assert only(assessment, "missing_words").message == 'Has "su" in place of "mi".'
    assert assessment.status == "review"


def test_a_lost_sentence_fails_the_line(keys):
    script = keys.options["target_text"].replace("Dime", "Hace mucho frío. Dime")
    assessment = keys.check(keys.b, source_text=None, target_text=script)
    assert only(assessment, "missing_words").message == 'Leaves out "Hace mucho frío".'
    assert assessment.status == "fail"


def test_a_question_that_a_word_asks_may_fall(keys):
    script = "Prometiste dejarme las llaves. Dime, ¿por qué la puerta sigue cerrada?"
    assert "mispronounced_word" not in kinds(keys.check(keys.b, target_text=script))


@pytest.mark.parametrize(
    ("name", "language", "script", "kind", "quoted"),
    [
        ("one-word", "en", "Yes.", "missing_words", '"No" in place of "Yes"'),
        ("doubled", "fr", "Nous partons demain matin.", "repeated_words", '"nous"'),
        ("full-stop", "es", "Nadie volvió aquella noche.", "added_words", "punctuation"),
        ("statement", "fr", "Tu as vendu la voiture ?", "mispronounced_word", "statement"),
        ("polyphone", "zh", "他是我们的校长。", "mispronounced_word", '"cháng" than "zhǎng"'),
        ("mandarin", "ja", "この映画はとても有名です。", "mispronounced_word", "Mandarin"),
    ],
)
def test_a_slip_of_the_voice_is_found(keys, name, language, script, kind, quoted):
    """The takes are Kokoro's, from phonemes with the slip in them."""
    take = (Path(__file__).parent / "slips" / f"{name}.ogg").read_bytes()
    # The meaning model does not know Swahili, so the reference need not be this line.
    options = {"source_language": "sw", "target_language": language, "target_text": script}
    assessment = keys.check(take, **options)
    finding = only(assessment, kind)
    assert finding.severity == "major"
    assert quoted in finding.message


def test_a_missing_japanese_phrase_is_quoted(train):
    verdict = train.compare(train.a, train.b)
    assert "荷物は忘れて" in only(verdict.candidates.b, "missing_words").message
    assert content_kinds(verdict.candidates.a) == set()
    assert verdict.dimensions.content.winner == "A"


@pytest.mark.parametrize(
    "script",
    [
        "最後の<ruby>銀河鉄道<rt>でんしゃ</rt></ruby>が出る。荷物《にもつ》は忘れて、駅まで走って！",
        "最 後 の 電 車 が 出 る 。 荷 物 は 忘 れ て 、 駅 ま で 走 っ て ！",
    ],
)
def test_ruby_and_spaces_are_not_said(train, script):
    assessment = train.check(train.a, source_text=None, target_text=script)
    assert assessment.observations.content.startswith("Says the script")
    assert assessment.status == "pass"


def test_a_line_of_45_seconds_is_judged_to_its_end(keys, train, example_clips):
    euros = [load_clip(example_clips / f"euros.{code}.flac").samples for code in ("en", "es")]
    gap, speeds = silence(0.5, keys.rate_hz), (1.0, 0.95, 1.06, 0.9, 1.1, 0.98, 1.03)
    reference, dub = (
        np.concatenate([part for s in speeds for part in (change_speed(clip, s), gap)] + [ending])
        for clip, ending in zip((keys.reference, keys.b), euros, strict=True)
    )
    assert len(dub) > 45 * keys.rate_hz
    script = f"{keys.options['target_text']} " * len(speeds) + "Son 65 euros, por favor."
    assessment = keys.check(dub, reference, source_text=None, target_text=script)
    assert "recibo" in assessment.transcript
    assert only(assessment, "wrong_number").start_s > 40
