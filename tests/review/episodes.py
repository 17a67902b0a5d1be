"""Runs for the page's tests: the example clips, with findings that no model had to find."""

from itertools import combinations

import numpy as np
import soundfile

from dubjudge.audio.clip import Clip
from dubjudge.core.excerpts import Excerpt, PlacedWord, Playback
from dubjudge.programme.media import TRACKS, VIDEO, MediaFile
from dubjudge.programme.tracks import ALIGNMENTS
from dubjudge.store.run import Comparison, DubResult, Run
from tests import results
from tests.review.browsing import ROOT
from tests.review.films import RATE_HZ, numbered_sound, write_film
from tests.store.builders import audit, finding, line, playback

MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
# Each dub's clip starts this long after its cue, and its track runs this much slower.
OFFSET_S, STRETCH = 4.0, 1.25
LATE_S = 0.4  # the second dub of a film


def example(name, gain=1.0):
    samples, rate_hz = soundfile.read(ROOT / "examples/clips" / f"{name}.flac", dtype="float32")
    return Clip(samples * gain, rate_hz)


def level_dbfs(clip):
    return float(10 * np.log10(np.mean(clip.samples**2)))


def episode(*, dubs=2, clicks_s=(26.5,)):
    """Line 1 passes, 2 has a click 2 s into its clip, 3 fails, and 4 has no audio."""
    missing = finding("missing_words", 34.5, "critical", message=MARKUP, fix=MARKUP)
    lines = [
        line(1, text="¿Qué pasó?"),
        line(2, [finding("click", at_s) for at_s in clicks_s]),
        line(3, [missing], text=MARKUP, character=MARKUP, transcript=MARKUP),
        line(4, notes=("The cue lies past the track's end.",)),
    ]
    own = [finding("uncued_speech", 55.0, "minor", message="Speech that no cue covers.")]
    clean = [each.model_copy(update={"findings": (), "status": "pass"}) for each in lines]
    others = [audit(clean, dub=f"vendor-{number}.wav") for number in range(2, dubs + 1)]
    return [audit(lines, own, dub="vendor-1.wav"), *others]


def publish(folder, audits):
    """The first dub is 20 dB quieter than the others."""
    reference, quiet, loud = example("keys.en"), example("keys.a.es", 0.1), example("keys.b.es")
    words = (PlacedWord(text=MARKUP, start_s=0.2, end_s=0.9),)

    def heard(clip, start_s):
        plain = playback(reference, clip, start_s, OFFSET_S)
        dub = {"stretch": STRETCH, "words": words, "speech_level_dbfs": level_dbfs(clip)}
        source = plain.reference.model_copy(update={"speech_level_dbfs": level_dbfs(reference)})
        return plain.model_copy(
            update={"reference": source, "dub": plain.dub.model_copy(update=dub)}
        )

    published = []
    for each, clip in zip(audits, [quiet, *[loud] * (len(audits) - 1)], strict=True):
        playbacks = {cue.id: heard(clip, cue.start_s) for cue in each.lines}
        playbacks |= {found.id: heard(clip, 50.0) for found in each.findings}
        published.append(DubResult(each, playbacks | {"4": Playback(reference=None, dub=None)}))
    verdict = results.verdict()
    comparisons = [
        Comparison(cue.id, a, b, results.verdict_saying(MARKUP) if cue.id == "3" else verdict)
        for cue in audits[0].lines
        for a, b in combinations(range(len(audits)), 2)
        if cue.id != "4"
    ]
    with Run.begin(folder) as run:
        run.save_work("clips", "{}", [reference, quiet, loud])
        run.publish(published, comparisons, keep_work=["clips"], settings={})
    return folder


def publish_film(folder, fps, duration_s=12, name="film.mov", codec="prores_ks", size=(256, 144)):
    """A numbered film with a line every 3 s. Dub A is 20 dB down, and B is late and at 44.1 kHz."""
    folder.mkdir(exist_ok=True)
    paths = [folder / each for each in (name, "a.wav", "b.flac")]
    write_film(paths[0], fps, duration_s, codec, "pcm_s24le", "10:00:00:00", size)
    tracks = [
        Clip(numbered_sound(fps, duration_s, peak, late_s, rate_hz), rate_hz)
        for peak, late_s, rate_hz in ((0.2, 0, RATE_HZ), (0.02, 0, RATE_HZ), (0.4, LATE_S, 44_100))
    ]
    for path, track in zip(paths[1:], tracks[1:], strict=True):
        soundfile.write(path, track.samples, track.rate_hz, "PCM_24")
    starts_s, clips = range(1, duration_s - 3, 3), []

    def excerpt(side, start_s):
        track, start_s = tracks[side], start_s + (LATE_S if side == 2 else 0)
        samples = track.samples[round(start_s * track.rate_hz) :][: round(2.6 * track.rate_hz)]
        clips.append(clip := Clip(samples, track.rate_hz))
        level = {"speech_level_dbfs": level_dbfs(clip)}
        return Excerpt(digest=clip.digest, start_s=start_s, duration_s=2.6, **level)

    published = []
    for side, faulty_s, found_s in ((1, 4, 5.0), (2, 7, 8 + LATE_S)):
        lines = [
            line(number, [finding("click", found_s)] * (at_s == faulty_s), start_s=at_s)
            for number, at_s in enumerate(starts_s, 1)
        ]
        playbacks = {
            cue.id: Playback(
                reference=excerpt(0, cue.start_s - 0.3), dub=excerpt(side, cue.start_s - 0.3)
            )
            for cue in lines
        }
        whole = audit(lines, dub=paths[side].name, source=name, duration_s=duration_s)
        published.append(DubResult(whole, playbacks))
    files = [MediaFile.of(path, folder / "run").to_json() for path in paths]
    settings = {VIDEO: files[0], TRACKS: files, ALIGNMENTS: [[0, 1], [LATE_S, 1]]}
    with Run.begin(folder / "run") as run:
        run.save_work("clips", "{}", clips)
        run.publish(published, [], keep_work=["clips"], settings=settings)
    return folder / "run"


def decisions(folder):
    with Run.open(folder) as run:
        return [(each.finding_id, each.action) for each in run.audits()[0].decisions]
