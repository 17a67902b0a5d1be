"""Finished mixes: quick exchanges over a bed that both languages share."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

import dubjudge
from dubjudge.audio.recording import open_recording
from dubjudge.core.audit import Cue
from dubjudge.core.spans import Span
from dubjudge.faults.editing import change_speed, change_tempo
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.alignment import sync_findings
from dubjudge.programme.bed import Sketch, find_shared_bed
from dubjudge.programme.tracks import material_of_tracks
from dubjudge.store.run import Run
from tests.programme.episode import EUROS, KEYS, LANGUAGES, RATE_HZ, flagged, samples_of, save

LINES = [KEYS, EUROS, EUROS, KEYS, EUROS, KEYS]
SLOTS_S = [max(len(samples_of(n)) for n in (line.source, line.dub)) / RATE_HZ for line in LINES]
STARTS_S = np.round(1.5 + np.cumsum([0, *SLOTS_S[:-1]]) + [0, 0.1, 0.3, 1.5, 1.6, 1.9], 2)
LENGTH = round((STARTS_S[-1] + SLOTS_S[-1] + 1.5) * RATE_HZ)
CUES = [
    Cue(str(n), Span(s, s + len(samples_of(line.source)) / RATE_HZ), line.text, line.source_text)
    for n, (line, s) in enumerate(zip(LINES, STARTS_S.tolist(), strict=True), 1)
]


def speech(side, only=range(1, 7)):
    samples = np.zeros(LENGTH, np.float32)
    for number in only:
        own = samples_of(getattr(LINES[number - 1], side))
        samples[round(STARTS_S[number - 1] * RATE_HZ) :][: len(own)] = own
    return samples


def bed(seed=0):
    """A tune that never repeats, over a rumble, about 10 dB under the speech."""
    rng, times_s = np.random.default_rng(seed), np.arange(RATE_HZ // 2) / RATE_HZ
    pitches_hz = 110 * 2 ** (rng.integers(30, size=LENGTH // len(times_s) + 1) / 12)
    notes = [signal.sawtooth(2 * np.pi * hz * times_s) * np.exp(-4 * times_s) for hz in pitches_hz]
    rumble = signal.lfilter([1], [1, -0.9], rng.standard_normal(LENGTH))
    samples = np.concatenate(notes)[:LENGTH] + 0.08 * rumble
    return (samples / samples.std() * samples_of("euros.es").std() / 3).astype(np.float32)


def ducked(samples):
    return samples * (0.9 + 0.2 * np.sin(np.arange(LENGTH) / RATE_HZ * 2)).astype(np.float32)


def delayed(samples, at_s, by_s=0.5):
    return np.insert(samples, [round(at_s * RATE_HZ)] * round(by_s * RATE_HZ), 0)


def during(first, last):
    return slice(round(STARTS_S[first - 1] * RATE_HZ), round(STARTS_S[last] * RATE_HZ))


def cut(folder, dub, source=None, me=None, cues=CUES):
    """The dub as a whole, and its lines. Nothing is judged."""
    source = speech("source") + bed() if source is None else source
    tracks = {"source": source, "dub": dub} | ({} if me is None else {"me": me})
    source, dub, *me = (
        open_recording(save(folder / f"{n}.wav", x), role=n) for n, x in tracks.items()
    )
    material = material_of_tracks(
        source, [dub], cues, ProgrammeLimits(), None, (), lambda _: None, *me
    )
    return material.dubs[0], list(material.lines)


def error_db(line, wanted, late_s=0.0):
    """Of what was cut from the dub, against its dialogue alone."""
    [own] = line.dubs
    wanted = wanted[round((own.start_s - late_s) * RATE_HZ) :][: len(own.clip.samples)]
    return 20 * np.log10((own.clip.samples - wanted).std() / wanted.std())


def kinds(dub):
    return [finding.kind for finding in dub.findings]


@pytest.mark.parametrize(("has_stem", "most_db"), [(False, -13), (True, -18)])
def test_the_dialogue_is_cut_without_its_bed(tmp_path, has_stem, most_db):
    mix = speech("dub") + ducked(bed())

    dub, lines = cut(tmp_path, mix, me=bed() if has_stem else None)

    assert kinds(dub) == [] and any("taken out" in note for note in dub.notes)
    assert max(error_db(line, speech("dub")) for line in lines) < most_db


def test_a_bed_that_was_equalised_and_inverted_is_still_taken_out(tmp_path):
    duller = -signal.lfilter([0.6], [1, -0.4], bed()).astype(np.float32)

    _, lines = cut(tmp_path, speech("dub") + duller)

    assert max(error_db(line, speech("dub")) for line in lines) < -13


def test_a_late_mix_has_one_offset(tmp_path):
    dub, lines = cut(tmp_path, delayed(speech("dub") + bed(), 0))

    assert kinds(dub) == ["offset"] and dub.measurements["offset_s"] == 0.5
    assert error_db(lines[3], speech("dub"), 0.5) < -13


@pytest.mark.parametrize("by_s", [0.5, -0.8])
def test_a_reel_break_is_named_once_and_taken_out(tmp_path, by_s):
    mix, at_s = speech("dub") + bed(), STARTS_S[3] - 1
    shortened = np.delete(mix, slice(round(at_s * RATE_HZ), round((at_s - by_s) * RATE_HZ)))

    dub, lines = cut(tmp_path, delayed(mix, at_s) if by_s > 0 else shortened)

    [found] = dub.findings
    assert (found.kind, found.evidence["step_s"]) == ("sync_break", pytest.approx(by_s, abs=0.002))
    assert found.start_s == pytest.approx(at_s, abs=1)
    assert error_db(lines[0], speech("dub")) < -13 > error_db(lines[4], speech("dub"), by_s)


def test_dialogue_that_lies_off_its_bed_is_late(tmp_path):
    dub, _ = cut(tmp_path, delayed(speech("dub"), 0)[:LENGTH] + bed())

    assert kinds(dub) == ["offset"]
    assert dub.measurements["offset_s"] == pytest.approx(0.5, abs=0.08)


def test_late_dialogue_hides_no_break_in_the_bed(tmp_path):
    mix = delayed(speech("dub"), 0, 0.1)[:LENGTH] + bed()

    dub, _ = cut(tmp_path, delayed(mix, STARTS_S[3] - 1, 3.0))

    assert kinds(dub) == ["sync_break"]


def test_dialogue_that_fits_nowhere_does_not_take_its_beds_sync(tmp_path):
    dub, _ = cut(tmp_path, np.roll(speech("dub"), 8 * RATE_HZ) + bed())

    assert {"unassessed", "offset"} & set(kinds(dub))


def sync_of(folder, alter):
    """Of five minutes of a bed alone."""
    noise = np.random.default_rng(0).standard_normal(300 * 8000).astype(np.float32) / 20
    for name, samples in (("source", noise), ("dub", alter(noise))):
        soundfile.write(folder / f"{name}.wav", samples, 8000)
    one, other = (Sketch.of(open_recording(folder / f"{n}.wav", role=n)) for n in ("source", "dub"))
    alignment = find_shared_bed(one, other).alignment
    return alignment, [f.kind for f in sync_findings(alignment, (Span(0, 300),), ProgrammeLimits())]


def test_dropped_frames_are_reported_once_they_add_up(tmp_path):
    dropped = [minute * 480_000 + n for minute in range(1, 5) for n in range(320)]

    alignment, found = sync_of(tmp_path, lambda bed: np.delete(bed, dropped))

    assert len(alignment.breaks) == 4 and found == ["sync_break"]


def test_a_clock_that_is_a_little_fast_is_a_speed_and_not_many_breaks(tmp_path):
    alignment, _ = sync_of(tmp_path, lambda bed: soxr.resample(bed, 1_000_000, 999_880))

    assert alignment.stretch == pytest.approx(0.99988, abs=2e-6) and len(alignment.breaks) < 3


def test_a_scene_that_slips_and_comes_back_has_two_breaks(tmp_path):
    def slipped(bed):
        return np.concatenate(
            [bed[:800_000], np.zeros(4000), bed[800_000:1_196_000], bed[1_200_000:]]
        )

    assert sync_of(tmp_path, slipped)[1] == ["sync_break"] * 2


@pytest.mark.parametrize("samples", [np.zeros(1), np.zeros(LENGTH)], ids=["a sample", "silence"])
def test_an_empty_dub_is_no_mix(tmp_path, samples):
    dub, _ = cut(tmp_path, samples, speech("source"))

    assert kinds(dub) == ["unassessed"] and not any("music" in note for note in dub.notes)


def test_a_voice_over_leaves_the_reference_whole(tmp_path):
    source = speech("source") + bed()

    _, lines = cut(tmp_path, speech("dub") + 0.2 * source)

    assert all(line.reference.clip.mix is None for line in lines)
    assert max(error_db(line, speech("dub")) for line in lines) < -18


def test_a_mix_at_another_frame_rate_drifts_and_is_still_separated(tmp_path):
    dub, lines = cut(tmp_path, soxr.resample(speech("dub") + bed(), 25, 24))

    assert kinds(dub) == ["drift"]
    assert all(line.dubs[0].clip.mix is not None for line in lines)


def test_a_lost_bed_is_named_in_its_place(tmp_path):
    holed = bed()
    holed[during(2, 3)] = 0

    dub, _ = cut(tmp_path, speech("dub") + holed)

    [found] = dub.findings
    assert found.kind == "missing_bed"
    assert (found.start_s, found.end_s) == pytest.approx((STARTS_S[1], STARTS_S[3]), abs=1.5)


@pytest.mark.parametrize(
    ("other_bed", "note"), [(bed(1), "No music or effects were found"), (0, "lacks throughout")]
)
def test_with_another_bed_or_none_nothing_is_taken_out(tmp_path, other_bed, note):
    dub, lines = cut(tmp_path, speech("dub") + other_bed)

    assert "missing_bed" not in kinds(dub) and any(note in each for each in dub.notes)
    assert all(line.dubs[0].clip.mix is None for line in lines)


def test_a_stem_of_another_programme_is_not_used(tmp_path):
    dub, lines = cut(tmp_path, speech("dub") + bed(), me=bed(1))

    assert any("me.wav was not found" in note for note in dub.notes)
    assert error_db(lines[0], speech("dub")) < -13


def test_a_voice_in_the_bed_is_not_the_dubs_speech(tmp_path):
    voice = np.zeros(LENGTH, np.float32)
    voice[during(3, 3)][: 3 * RATE_HZ] = samples_of("train.en")[: 3 * RATE_HZ]
    others = [1, 2, 4, 5, 6]
    source, mix = (speech(side, others) + bed() + voice for side in ("source", "dub"))

    _, lines = cut(tmp_path, mix, source, cues=[CUES[number - 1] for number in others])

    assert [line.uncued_in for line in lines] == [None] * 5


def test_a_song_in_the_bed_is_taken_out_from_under_the_lines(tmp_path):
    high = change_speed(samples_of("train.en"), 1.3)
    held = change_tempo(change_tempo(high, RATE_HZ, 0.5), RATE_HZ, 0.5)
    song = bed() + np.resize(held, LENGTH) / 2

    dub, lines = cut(tmp_path, speech("dub") + song, speech("source") + song)

    assert kinds(dub) == [] and [line.uncued_in for line in lines] == [None] * 6
    assert max(error_db(line, speech("dub")) for line in lines) < -12


def test_a_track_whose_sync_cannot_be_measured_does_not_pass(tmp_path):
    dub, _ = cut(tmp_path, np.tile(samples_of("euros.es")[: RATE_HZ // 2], 3), speech("source"))

    assert [(f.kind, f.severity) for f in dub.findings] == [("unassessed", "major")]


def test_faults_under_a_bed_are_found_and_heard_with_it(tmp_path):
    leaks = speech("source", [3]) + speech("source", [5]) * 10 ** (-15 / 20)
    mix = speech("dub", [1, 4, 5, 6]) + leaks + ducked(bed())
    source = save(tmp_path / "source.wav", speech("source") + bed())
    rows = (f'{c.id},{c.span.start_s},{c.span.end_s},"{c.text}"\n' for c in CUES)
    (cues := tmp_path / "cues.csv").write_text("id,start,end,text\n" + "".join(rows), "utf-8")

    [audit] = dubjudge.audit(
        source, save(tmp_path / "dub.wav", mix), cues=cues, out=tmp_path / "run", **LANGUAGES
    )

    assert flagged(audit) == {"2": {"silent"}, "3": {"source_leak"}, "5": {"source_leak"}}
    with Run.open(tmp_path / "run") as run:
        excerpt = run.playback(0, "2").dub
        delivered, _ = soundfile.read(tmp_path / "dub.wav", start=round(excerpt.start_s * RATE_HZ))
        heard = run.clip(excerpt.digest).samples
    assert heard[RATE_HZ : 2 * RATE_HZ] == pytest.approx(delivered[RATE_HZ : 2 * RATE_HZ], abs=1e-3)
