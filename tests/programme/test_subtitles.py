"""Subtitles, captions, bilingual cues, and one file that holds everything."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest

import dubjudge
from dubjudge import DubjudgeError
from dubjudge.cli.main import run
from dubjudge.formats.cues.read import read_cues
from dubjudge.formats.season import read_season
from dubjudge.formats.timecode import Clock
from tests.inputs.test_cues import srt
from tests.programme.episode import (
    CLEAN,
    EUROS,
    KEYS,
    LANGUAGES,
    RATE_HZ,
    STARTS_S,
    changed,
    flagged,
    samples_of,
    save,
    track,
    write,
)

SHORTENED = {KEYS: "Prometiste las llaves. ¿Por qué sigue cerrada?", EUROS: "21 euros. Su recibo."}
SUBTITLES = [SHORTENED[line] for line in CLEAN]


def timed(texts):
    ends_s = (round(len(samples_of(line.source)) / RATE_HZ, 1) for line in CLEAN)
    return [(s, s + end_s, text) for s, end_s, text in zip(STARTS_S, ends_s, texts, strict=True)]


def audit(folder, cues, lines=CLEAN, option="cues", dub=None):
    source, dub_path, _ = write(folder, lines)
    if dub is not None:
        save(dub_path, dub)
    (path := folder / "cues.srt").write_text(srt(*sorted(cues)), encoding="utf-8")
    return dubjudge.audit(source, dub_path, out=folder / option, **{option: path}, **LANGUAGES)[0]


def noted(result, words):
    return any(words in note for note in result.notes)


def video(path, sounds, subtitles):
    """`sounds` are samples by language. `subtitles` are (language, title, cues)."""
    with av.open(str(path), "w") as container:
        audio = [container.add_stream("flac", rate=RATE_HZ, layout="mono") for _ in sounds]
        for stream, language in zip(audio, sounds, strict=True):
            stream.metadata["language"] = language
        packets = []
        for language, title, cues in subtitles:
            (sheet := path.with_suffix(".srt")).write_text(srt(*cues), encoding="utf-8")
            with av.open(str(sheet)) as text:
                stream = container.add_stream_from_template(text.streams[0])
                stream.metadata.update(language=language, title=title)
                for packet in filter(lambda each: each.size, text.demux()):
                    packet.stream = stream
                    packets.append(packet)
        for stream, samples in zip(audio, sounds.values(), strict=True):
            ints = np.round(samples[None] * 32767).astype(np.int16)
            frame = av.AudioFrame.from_ndarray(ints, format="s16", layout="mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE_HZ, 0, Fraction(1, RATE_HZ)
            packets += [*stream.encode(frame), *stream.encode(None)]
        container.mux(sorted(packets, key=lambda each: (each.pts or 0) * each.time_base))
    return path


def test_subtitles_ask_for_no_word_however_they_are_given(tmp_path):
    named, recognised = (audit(tmp_path, timed(SUBTITLES), option=o) for o in ("subtitles", "cues"))

    assert (named.status, named.lines[1].text) == ("pass", SUBTITLES[1])
    assert recognised.lines == named.lines
    assert noted(recognised, "taken as subtitles, since 8 of")


def test_subtitles_still_find_another_line_and_half_a_line(tmp_path):
    dub = track(changed(CLEAN, n2=EUROS.but(dub=KEYS.dub)), "dub")
    start = STARTS_S[3] * RATE_HZ
    dub[start + round(1.7 * RATE_HZ) : start + 8 * RATE_HZ] = 0

    found = flagged(audit(tmp_path, timed(SUBTITLES), option="subtitles", dub=dub))

    assert found.keys() == {"2", "4"}
    assert "meaning" in found["2"] and "missing_words" in found["4"]


def test_a_script_with_several_faulty_lines_is_still_a_script(tmp_path):
    texts = [
        "Prometiste dejarme las llaves." if n in (0, 3, 5) else x.text for n, x in enumerate(CLEAN)
    ]

    result = audit(tmp_path, timed(texts))

    assert flagged(result) == {name: {"added_words"} for name in "146"}
    assert not noted(result, "subtitles")


def test_captions_and_empty_cues_are_no_lines(tmp_path):
    texts = [line.text for line in CLEAN]
    texts[0] = "- ANA: " + KEYS.text.replace(". D", ".\n- D")
    texts[1] = f"(suspira) ♪ {EUROS.text} ♪"
    others = [(3, 4, "[portazo]"), (9, 9, ""), (24, 25, "[suena un teléfono]"), (35, 36, "♪ ♪")]

    result = audit(tmp_path, [*timed(texts), *others, (64, 65, "PUERTA QUE CRUJE")])

    assert [line.status for line in result.lines] == ["pass"] * 8
    for ending in ("other cues were left out: 2.", "no length were left out: 3.", "out: 6, 8."):
        assert noted(result, ending)
    assert not noted(result, "The source speaks in only")


def test_a_label_that_the_sheet_makes_a_habit_of_is_not_to_be_read_aloud(tmp_path):
    texts = [f"ANA: {line.text}" for line in CLEAN]
    texts[1] = EUROS.text.replace("Son", "SON:")

    result = audit(tmp_path, timed(texts))

    assert flagged(result) == {"2": {"added_words"}}


@pytest.mark.parametrize("order", [1, -1])
def test_the_source_rows_of_bilingual_cues_are_not_asked_of_the_dub(tmp_path, order):
    texts = ["\n".join([line.text, line.source_text][::order]) for line in CLEAN]

    result = audit(tmp_path, timed(texts), changed(CLEAN, n2=EUROS.but(dub=None)))

    assert flagged(result) == {"2": {"silent"}}
    assert [(x.text, x.source_text) for x in result.lines] == [
        (x.text, x.source_text) for x in CLEAN
    ]
    assert noted(result, "bilingual")


def test_lines_that_are_spoken_at_once_are_kept_and_say_so(tmp_path):
    result = audit(tmp_path, [*timed([line.text for line in CLEAN]), (2.5, 6, "Hola.")])

    assert len(result.lines) == 9
    assert all("overlaps another cue" in line.notes[0] for line in result.lines[:2])


def test_two_silent_tracks_do_not_pass(tmp_path):
    silent = save(tmp_path / "silent.wav", np.zeros(5 * RATE_HZ))
    (cues := tmp_path / "cues.csv").write_text("start,end\n1,3\n")

    [result] = dubjudge.audit(silent, silent, cues=cues, out=tmp_path / "run", **LANGUAGES)

    assert (result.status, flagged(result)) == ("review", {"1": {"unassessed"}})


def test_one_file_gives_both_languages_and_the_subtitles(tmp_path, capsys):
    sounds = {"spa": track(CLEAN, "dub"), "eng": track(CLEAN, "source")}
    sounds = {language: samples[: 10 * RATE_HZ] for language, samples in sounds.items()}
    tracks = [("eng", "", [(2, 6, "The keys.")]), ("spa", "Forced", [(0, 1, "MADRID")])]
    path = video(tmp_path / "ep.mkv", sounds, [*tracks, ("spa", "", timed(SUBTITLES)[:1])])
    (season := tmp_path / "season.csv").write_text("id,source,subtitles\nep,ep.mkv,ep.mkv\n")
    languages = ["--source-language", "en", "--target-language", "es", "--json", "--out"]

    assert run(["audit", str(path), "--subtitles", str(path), *languages, str(tmp_path / "a")]) == 0
    assert run(["audit", "--season", str(season), *languages, str(tmp_path / "b")]) == 0

    alone, in_season = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(x["text"], x["status"]) for x in alone["lines"]] == [(SUBTITLES[0], "pass")]
    assert "Audio stream 1 (spa, mono) was read." in alone["notes"]
    assert in_season["lines"] == alone["lines"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source_language": "en"}, "choose with --dub-stream"),
        ({"source_language": "en", "target_language": "fr"}, "choose with --dub-stream"),
        ({"source_language": "en", "target_language": "en"}, "would be the same sound"),
        ({"source_language": "en", "dub_stream": "eng"}, "would be the same sound"),
        ({"source_stream": "en", "dub_stream": 1}, "would be the same sound"),
    ],
)
def test_streams_are_not_guessed(tmp_path, options, cause):
    path = video(tmp_path / "ep.mkv", dict.fromkeys(("eng", "spa"), np.zeros(RATE_HZ)), [])

    with pytest.raises(DubjudgeError, match=cause):
        dubjudge.audit(path, out=tmp_path / "run", **options)


def test_a_stem_with_two_streams_is_not_told_to_use_a_flag_that_does_not_exist(tmp_path):
    path = video(tmp_path / "ep.mkv", dict.fromkeys(("eng", "spa"), np.zeros(RATE_HZ)), [])
    languages = {"source_language": "en", "target_language": "es"}

    with pytest.raises(DubjudgeError, match="2 audio streams; give a file with only one"):
        dubjudge.audit(path, me=path, out=tmp_path / "run", **languages)


@pytest.mark.parametrize(
    ("tags", "target", "cause"),
    [
        ([], "es", "no subtitle track"),
        (["eng"], "es", r"1 \(eng\), and none is in the target language"),
        (["spa", "fra"], None, "give --target-language"),
    ],
)
def test_subtitle_tracks_are_not_guessed(tmp_path, tags, target, cause):
    subtitles = [(tag, "", [(0, 1, "Hola")]) for tag in tags]
    path = video(tmp_path / "ep.mkv", {"eng": np.zeros(RATE_HZ)}, subtitles)
    known = {"clock": Clock(), "duration_s": 1, "source_language": "en"}

    with pytest.raises(DubjudgeError, match=f"ep.mkv: .*{cause}"):
        read_cues(path, target_language=target, are_subtitles=True, **known)


def test_a_season_needs_a_dub_unless_the_source_can_hold_it(tmp_path):
    for name in ("a.wav", "me.wav"):
        (tmp_path / name).touch()
    (path := tmp_path / "season.csv").write_text(
        "id,source,dub,me\n1,a.wav,,\n2,a.wav,a.wav,me.wav"
    )

    lacking, whole = read_season(path).episodes

    assert "nothing in 'dub'" in lacking.error
    assert whole.options == {"me": tmp_path / "me.wav"}
