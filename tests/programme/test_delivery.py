import numpy as np
import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span
from dubjudge.programme.delivery import SPECS, check_delivery, find_spec
from tests.inputs.media import RATE, syllables
from tests.inputs.programmes import opened, tone, wav


def checked(folder, channels, spec, speech=()):
    return check_delivery(opened(wav(folder, *channels)), spec and SPECS[spec], speech)


def kinds(delivery):
    return [finding.kind for finding in delivery.findings]


def test_specs_are_found_by_their_usual_spellings():
    spellings = {"EBU R 128": "ebu-r128", "r128": "ebu-r128", "ATSC A/85": "atsc-a85"}
    for spelling, name in {
        **spellings,
        "Netflix": "netflix",
        "EBU R128 live": "ebu-r128-live",
    }.items():
        assert find_spec(spelling) is SPECS[name]
    with pytest.raises(InputError, match=r"'loud'.*ebu-r128, atsc-a85, netflix"):
        find_spec("loud")


@pytest.mark.parametrize(
    ("spec", "dbfs", "fails"),
    [
        ("ebu-r128", -23.2, False),
        ("ebu-r128", -23.3, True),
        ("ebu-r128", -22.7, True),
        ("ebu-r128-2014", -23.5, False),
        ("ebu-r128-2014", -23.7, True),
        ("ebu-r128-live", -22.0, False),
        ("ebu-r128-live", -24.1, True),
        ("atsc-a85", -25.9, False),
        ("atsc-a85", -21.8, True),
        (None, -5, False),
    ],
)
def test_loudness_is_held_to_the_spec(tmp_path, spec, dbfs, fails):
    delivery = checked(tmp_path, [tone(3, dbfs)] * 2, spec, [Span(0, 3)])
    assert kinds(delivery) == ["loudness"] * fails
    assert delivery.measurements["loudness_lufs"] == pytest.approx(dbfs, abs=0.1)
    assert len(delivery.notes) == (spec == "atsc-a85")


def test_netflix_measures_the_dialogue_unless_there_is_little(tmp_path):
    channels = [np.concatenate([tone(5, -15), tone(5, -27)])] * 2
    talkative = checked(tmp_path, channels, "netflix", [Span(5.3, 10)])
    assert not talkative.findings
    assert "certifies nothing" in talkative.notes[0]
    (finding,) = checked(tmp_path, channels, "netflix", [Span(8, 9)]).findings
    assert finding.evidence["target_lufs"] == -24


def test_netflix_counts_quiet_dialogue(tmp_path):
    channels = [np.concatenate([tone(10, -24), tone(10, -40)])] * 2
    delivery = checked(tmp_path, channels, "netflix", [Span(0, 20)])
    assert delivery.measurements["dialogue_loudness_lufs"] == -26.9
    assert delivery.measurements["loudness_lufs"] == -24.1
    assert not delivery.findings


def test_atsc_measures_the_dialogue_unless_there_is_little(tmp_path):
    loud_music = [np.concatenate([tone(5, -15), tone(5, -24)])] * 2
    assert not checked(tmp_path, loud_music, "atsc-a85", [Span(5.3, 10)]).findings
    (finding,) = checked(tmp_path, loud_music, "atsc-a85", [Span(8, 9)]).findings
    assert finding.message.startswith("The programme measures -17.5 LUFS")
    low_dialogue = [np.concatenate([tone(5, -22), tone(5, -29)])] * 2
    (finding,) = checked(tmp_path, low_dialogue, "atsc-a85", [Span(5.3, 10)]).findings
    assert finding.message == "The dialogue measures -29.0 LUFS, 5.0 LU below ATSC A/85's -24 ±2."


def test_many_overs_make_one_finding_at_the_highest(tmp_path):
    samples = tone(20, -23)
    samples[[RATE, 2 * RATE, 3 * RATE]] = 0.9, 0.97, 0.9
    (finding,) = checked(tmp_path, [samples] * 2, "ebu-r128").findings
    assert (finding.id, finding.start_s, finding.dimension) == ("programme:true_peak:1", 2, None)


def test_phase_is_checked_without_a_spec(tmp_path):
    voice = syllables(30)
    (finding,) = checked(tmp_path, [voice, -voice], None).findings
    assert (finding.kind, finding.severity) == ("phase", "major")
    brief = voice.copy()
    brief[RATE : 2 * RATE] *= -1
    for speech, severity in (([], "minor"), ([Span(1, 2)], "major")):
        (finding,) = checked(tmp_path, [voice, brief], None, speech).findings
        assert finding.severity == severity


def test_mono_without_a_spec_is_not_read(tmp_path):
    recording = opened(wav(tmp_path, syllables()))
    recording.path.unlink()
    assert check_delivery(recording, None, []).measurements == {}


def test_stems_and_silence_are_said(tmp_path):
    stem = checked(tmp_path, [np.pad(syllables(), 2 * RATE)] * 2, "ebu-r128")
    assert "governs whole mixes" in stem.notes[0]
    assert "not assessed" in checked(tmp_path, [np.zeros(RATE)], "ebu-r128").notes[0]
