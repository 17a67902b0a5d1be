"""Subtitle formats, the track's clock and a second sheet."""

import json
from fractions import Fraction

import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.ruby import join_ruby
from dubjudge.formats.cues.read import read_cues
from dubjudge.formats.glossary import Term, read_glossary
from dubjudge.formats.script import pair_by_time
from dubjudge.formats.timecode import Clock, parse_frame_rate, settle_clock


def read(path, fps=None, start=None, known=None, duration_s=600, languages=(None, None), **more):
    return read_cues(
        path,
        clock=settle_clock(known or Clock(), fps, start),
        duration_s=duration_s,
        source_language=languages[0],
        target_language=languages[1],
        **more,
    )


@pytest.fixture
def save(tmp_path):
    def write(text, name="cues.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def srt(*cues):
    def stamp(time_s):
        return f"{int(time_s // 3600):02}:{int(time_s // 60 % 60):02}:{time_s % 60:06.3f}"

    return "".join(
        f"{number}\n{stamp(start_s)} --> {stamp(end_s)}\n".replace(".", ",") + f"{text}\n\n"
        for number, (start_s, end_s, text) in enumerate(cues, start=1)
    )


def ttml(body, parameters="", head=""):
    return (
        '<tt xmlns="http://www.w3.org/ns/ttml" xmlns:p="http://www.w3.org/ns/ttml#parameter" '
        'xmlns:tts="http://www.w3.org/ns/ttml#styling" '
        f'xmlns:d="http://www.w3.org/ns/ttml/profile/dapt#metadata" {parameters}>'
        f"<head>{head}</head><body>{body}</body></tt>"
    )


def rows(sheet):
    return [(cue.id, *cue.span, cue.text) for cue in sheet.cues]


FRENCH = "Et c'est grâce à ça qu'on va devenir riches."
ENGLISH = "And thanks to that, we're gonna get rich."
AYN = (7, 43, 50, "So what I thought I do is instead")
# The number of cues and the last cue, or the cause of the refusal.
REAL_FILES = {
    "sample.srt": (5, 21.58, 23.88, "Caption text #5"),
    "sample.vtt": (16, 61.35, 64.3, "Caption text #16"),
    "captions_with_bom.vtt": (4, 16.32, 21.58, "Caption text #4"),
    "comments.vtt": (3, 145, 150, "- Ta en kopp"),
    "cue_tags.vtt": (3, 20.5, 21.5, "That's amore"),
    "styles.vtt": (1, 0, 10, "- Hello world."),
    "using_identifiers.vtt": (6, 23.88, 27.28, "Caption text #6"),
    "youtube_dl.vtt": (4, 305.069, 305.4, None),
    "bom-utf-8.srt": AYN,
    "bom-utf-16-le.srt": AYN,
    "no-indexes.srt": AYN,
    "ttml_example.ttml": (11, 53.5, 58.7, "How truly delightful!"),
    "ttml_example.ass": (11, 53.5, 58.7, "How truly delightful!"),
    "ttml_example2.ttml": (10, 45.325, 50.041, "into the Pacific Ocean."),
    "subtitle_with_attached_images_aegisub.ass": (1, 0, 5, None),
    "dapt-valid-scriptEventMapping.xml": "no times",
    "dapt-valid-serialization.xml": "no times",
    "dapt-valid-agent.xml": "no cues",
    "dapt-valid-originTimecode.xml": (1, 0, 1.8, None),
    "intro-original-language.xml": (1, 10, 13, None),
    "intro-original-language-with-dub-language.xml": (1, 10, 13, ENGLISH),
    "intro-original-language-with-dub-language-and-adaptation.xml": (1, 10, 13, ENGLISH),
}


@pytest.fixture(scope="module")
def real_files(shared_data):
    folder = shared_data / "formats"
    listed = map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines())
    paths = [folder / row["file"] for row in listed if row["kind"] == "subtitles"]
    assert sorted(path.name for path in paths) == sorted(REAL_FILES)
    return {path.name: path for path in paths}


@pytest.mark.parametrize(("name", "expected"), REAL_FILES.items())
def test_real_files(real_files, name, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=f"{name}.*{expected}"):
            read(real_files[name])
        return
    cues = read(real_files[name]).cues
    assert (len(cues), *cues[-1].span) == expected[:3]
    assert cues[-1].text == expected[3] or cues[-1].text.startswith(expected[3])
    if name.startswith("intro"):
        assert (cues[0].source_text, cues[0].character) == (FRENCH, "ASSANE")


def test_real_files_with_the_same_cues_agree(real_files):
    def lines(name):
        return [row[1:] for row in rows(read(real_files[name]))]

    assert lines("ttml_example.ass") == lines("ttml_example.ttml")
    assert lines("bom-utf-8.srt") == lines("bom-utf-16-le.srt") == lines("no-indexes.srt")
    rolled = [text for *_, text in lines("youtube_dl.vtt")]
    assert rolled == ["yeah", "what", "this will happen is I'm telling", None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_srt_however_it_was_saved(save, encoding, newline, caplog):
    text = srt(
        (5, 7, "<i>Café</i> &amp;\n{\\an8}thee"), (1, 6, "1984"), (8, 8, ""), (900, 901, "x")
    )
    sheet = read(save(text.replace("\n", newline), encoding=encoding))
    assert rows(sheet) == [
        ("2", 1, 6, "1984"),
        ("1", 5, 7, "Café & thee"),
        ("3", 8, 8, None),
        ("4", 900, 901, "x"),
    ]
    assert ("read as cp1252" in caplog.text) == (encoding == "cp1252")


def test_srt_without_blank_lines_and_with_repeated_numbers(save):
    text = "1\n0:0:1,5 --> 0:0:2,0\n<sighs> a --> b\n2\n00:00:03:250 -> 00:00:04.000 X1:4\n\n"
    sheet = read(save(text + "2\n00:00:05,000 --> 00:00:06,000\nc\n"))
    assert rows(sheet) == [
        ("1", 1.5, 2, "<sighs> a --> b"),
        ("2", 3.25, 4, None),
        ("2-2", 5, 6, "c"),
    ]


@pytest.mark.parametrize(
    ("timing", "cause"),
    [
        ("00:00:03,000 00:00:04,000", "not a timing"),
        ("00:00:03,000 -->", "not a timing"),
        ("00:00:03,000 --> 00:00:74,000", "not a time"),
        ("00:00:03,000 --> 00:00:02,000", "ends before"),
    ],
)
def test_a_damaged_timing_is_refused_by_its_line(save, timing, cause):
    with pytest.raises(InputError, match=f"line 6: .*{cause}"):
        read(save(srt((1, 2, "a")) + f"2\n{timing}\nb\n"))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["ANN: Hi", "BO: Yo", "Listen: no"], [("ANN", "Hi"), ("BO", "Yo"), (None, "Listen: no")]),
        (["Ann: Hi", "- Ann: Hi\n- Bo: Yo"], [("Ann", "Hi"), (None, "Hi Yo")]),
        (["Listen: no", "At 10:30"], [(None, "Listen: no"), (None, "At 10:30")]),
    ],
)
def test_names_before_a_colon(save, texts, expected):
    sheet = read(save(srt(*((index, index + 1, text) for index, text in enumerate(texts)))))
    assert [(cue.character, cue.text) for cue in sheet.cues] == expected


def test_vtt_voices_and_an_honest_repeat(save):
    sheet = read(
        save(
            "WEBVTT\n\nintro\n00:01.000 --> 00:02.000\n<v.loud Ann B>No.\n\nNOTE a\nb\n\n"
            "00:02.000 --> 00:03.000 line:0\n<v Bo><ruby>No<rt>x</rt></ruby>.</v>\n"
        )
    )
    found = [(cue.id, cue.character, cue.text) for cue in sheet.cues]
    assert found == [("intro", "Ann B", "No."), ("2", "Bo", "No.")]


def test_ass_follows_its_format_line(save):
    sheet = read(
        save(
            "[Events]\nFormat: Name, End, Start, Text\n"
            "Dialogue: Ann,0:00:02.50,0:00:01.05,{\\i1}Well,\\Nno{a remark},\\hthanks\n"
            "Comment: Ann,0:00:04.00,0:00:03.00,old\n"
            "Dialogue: ,0:00:04.00,0:00:03.00,{\\p1}m 0 0 l 9 9{\\p0}\n"
        )
    )
    assert rows(sheet) == [("1", 1.05, 2.5, "Well, no, thanks")]
    assert (sheet.cues[0].character, len(sheet.notes)) == ("Ann", 2)


@pytest.mark.parametrize(
    ("parameters", "body", "spans"),
    [
        ('p:tickRate="1000"', '<div><p begin="1500t" dur="500ms"/></div>', [(1.5, 2)]),
        ("", '<div begin="1m"><p begin="1s" end="2s"/></div>', [(61, 62)]),
        (
            "",
            '<div timeContainer="seq"><p dur="2s"/><p begin="1s" dur="1s"/></div>',
            [(0, 2), (3, 4)],
        ),
        ("", '<div><p><span begin="3s" end="4s">a</span></p></div>', [(3, 4)]),
        ('p:frameRate="25"', '<div><p begin="00:00:01:05" end="50f"/></div>', [(1.2, 2)]),
        (
            'p:frameRate="30" p:frameRateMultiplier="1000 1001"',
            '<div><p begin="00:01:00:00" end="00:01:00:15"/></div>',
            [(60, 60.5005)],
        ),
        (
            'p:frameRate="30" p:frameRateMultiplier="1000 1001" p:timeBase="smpte" '
            'p:dropMode="dropNTSC"',
            '<div><p begin="00:01:00:02" end="00:10:00:00"/></div>',
            [(60.06, 599.9994)],
        ),
    ],
)
def test_ttml_times(save, parameters, body, spans):
    assert [cue.span for cue in read(save(ttml(body, parameters))).cues] == spans


def test_ttml_ruby_by_a_referenced_style(save):
    styles = (
        '<styling xmlns:s="http://www.w3.org/ns/ttml#styling"><style xml:id="over" style="t"/>'
        '<style xml:id="c" s:ruby="container"/><style xml:id="b" s:ruby="base"/>'
        '<style xml:id="t" s:ruby="text" style="over"/></styling>'
    )
    ruby = '<span style="c"> <span style="b">宇宙</span> <span style="x over">そら</span> </span>'
    body = f'<div><p begin="1s" end="2s">あの{ruby}へ</p></div>'
    (cue,) = read(save(ttml(body, "", styles))).cues
    assert cue.text == "あの宇宙へ"
    assert join_ruby(cue.text, cue.ruby) == "あの｜宇宙《そら》へ"


def test_ttml_frames_need_a_rate(save):
    path = save(ttml('<div><p begin="00:00:01:05" end="2s">a</p></div>'))
    with pytest.raises(InputError, match="--fps"):
        read(path)
    assert read(path, fps="25").cues[0].span == (1.2, 2)


def test_dapt_chooses_by_language(save):
    texts = [("en", "Hi"), ("es-ES", "Hola"), ("es-MX", "Qué onda"), ("nl", "Hoi")]
    event = "".join(f'<p xml:lang="{tag}">{text}</p>' for tag, text in texts)
    path = save(ttml(f'<div xml:id="e" begin="1s" end="2s">{event}</div>', 'd:langSrc="en"'))
    for target, text in (("Dutch", "Hoi"), ("es-MX", "Qué onda")):
        (cue,) = read(path, languages=(None, target)).cues
        assert (cue.source_text, cue.text) == ("Hi", text)
    for target in (None, "es", "de"):
        with pytest.raises(InputError, match="--target-language"):
            read(path, languages=(None, target))


def test_dapt_origin_timecode_places_it_on_the_track(save):
    head = "<metadata><d:daptOriginTimecode>10:01:00:00</d:daptOriginTimecode></metadata>"
    event = '<div xml:id="e" begin="0s" end="2s"/>'
    path = save(ttml(event, 'p:frameRate="25" d:scriptType="preRecording"', head))
    assert read(path, start="10:00:00:00").cues[0].span == (60, 62)
    assert read(path).clock.label(0) == "10:01:00:00"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE tt [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><tt>&b;</tt>', "entities"),
        ('<!DOCTYPE tt [<!ENTITY a SYSTEM "absent.txt">]><tt>&a;</tt>', "entities"),
        ('<!DOCTYPE tt [<!ATTLIST p a CDATA "aa">]><tt/>', "attributes"),
        ("<tt>" + "<div>" * 5000 + "</div>" * 5000 + "</tt>", "100 deep"),
        ("<tt>" + "<br/>" * 500_000 + "</tt>", "500,000 XML tags"),
        ("<tt>" + "<p/>" * 20_001 + "</tt>", "20,000 cues"),
        ("00:01.000 --> 00:02.000\n" * 20_001, "20,000 cues"),
        ("<tt>" + " " * 2**24, "16 MB"),
        ("<tt>\n<p></tt>", "line 2: not well-formed"),
        ('<?xml version="1.0"?><project/>', "not TTML"),
    ],
    ids=lambda value: value[-20:],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_limits_and_entities(save, text, cause, encoding):
    with pytest.raises(InputError, match=cause):
        read(save(text, encoding=encoding))


def from_hour(hour):
    return srt(
        *((3600 * hour + start_s, 3600 * hour + start_s + 2, "a") for start_s in (5, 50, 90))
    )


@pytest.mark.parametrize(("hour", "duration_s"), [(1, 600), (10, 600), (1, 5400)])
@pytest.mark.parametrize("known", [Clock(), Clock(None, Fraction(0)), Clock(None, Fraction(52000))])
def test_times_from_an_hour_ask_for_the_start(save, hour, duration_s, known):
    path = save(from_hour(hour))
    with pytest.raises(InputError, match="--start"):
        read(path, known=known, duration_s=duration_s)
    for fps in (None, "25", "23.976"):
        sheet = read(path, fps, f"{hour:02}:00:00:00", known, duration_s)
        assert sheet.cues[0].span == (5, 7)


def test_a_title_cue_at_zero_does_not_hide_the_start(save):
    with pytest.raises(InputError, match="--start"):
        read(save(srt((0, 0.2, "Episode 1")) + from_hour(10)))


def test_a_sparse_long_track_counts_from_zero(save):
    path = save(srt(*((start_s, start_s + 2, "a") for start_s in (9, 4000, 7000, 10000))))
    assert read(path, duration_s=10800).cues[1].span == (4000, 4002)


@pytest.mark.parametrize("start_s", [2, 3600, 52000])
def test_a_start_in_the_metadata_does_not_shift_subtitles_from_zero(save, start_s):
    known = Clock(parse_frame_rate("25"), Fraction(start_s))
    sheet = read(save(from_hour(0)), known=known)
    assert (sheet.cues[0].span, sheet.clock) == ((5, 7), known)
    assert "counted from zero" in sheet.notes[0]


def test_a_start_in_the_metadata_is_used_where_it_fits(save):
    path = save(from_hour(10))
    assert read(path, known=Clock(None, Fraction(36000))).cues[0].span == (5, 7)
    with pytest.raises(InputError, match="--start"):
        read(path, known=Clock(None, Fraction(36080)))


def test_source_cues_give_whole_lines_or_nothing(save):
    dub = srt((1, 3, "a"), (4, 8, "b"), (10, 12, "c"), (12, 14, "d"), (20, 22, "e"), (30, 32, "f"))
    original = srt(
        (1.1, 3, "ANN: One"),
        (4, 6.5, "BO: Two"),
        (6.5, 8, "BO: halves"),
        (10, 14, "ANN: Across both"),
        (30.5, 32.6, "ANN: Late"),
    )
    sheet = read(save(dub), source_cues=save(original, "original.srt"))
    assert [(cue.source_text, cue.character) for cue in sheet.cues] == [
        ("One", "ANN"),
        ("Two halves", "BO"),
        *[(None, None)] * 3,
        ("Late", "ANN"),
    ]
    assert "3 of 6" in sheet.notes[-1]


def test_source_cues_of_people_who_speak_at_once(save):
    dub = save(srt((1, 3, "ANN: a"), (1, 3, "BO: b")))
    original = save(srt((1, 3, "BO: Two"), (1, 3, "ANN: One")), "original.srt")
    assert [cue.source_text for cue in read(dub, source_cues=original).cues] == ["One", "Two"]


def test_the_note_on_names_before_a_colon_says_what_it_counts(save):
    texts = ["ANA: Hola.", "EVA: Buenas.", "ANA: Vamos.", "EVA: Ya voy."]
    sheet = read(save(srt(*((index, index + 1, text) for index, text in enumerate(texts)))))
    assert "(2 names in all)" in sheet.notes[0]


@pytest.mark.parametrize("mark", "\u061c\u200f\u202b\u202e\u2067\u2060\xad")
def test_invisible_marks_leave_the_text_and_do_not_hide_a_time(mark, save):
    text = "".join(mark + line for line in srt((1, 2, f"م{mark}ی\u200cروم")).splitlines(True))
    table = f"id,start,end,text\n1,{mark}1,2{mark},م{mark}ی\u200cروم"
    for each in (text, table):
        assert rows(read(save(each))) == [("1", 1, 2, "می\u200cروم")]


@pytest.mark.parametrize(
    "note",
    ["NOTE\n00:00:12.400 is the door", "NOTE retimed\n00:12 --> later", "NOTE was --> 0:12"],
)
def test_a_webvtt_note_may_speak_of_times(note, save):
    text = f"WEBVTT\n\n{note}\n\n00:01.000 --> 00:02.000\nHola\n\n{note}\n\n"
    assert rows(read(save(f"{text}b\n00:03.000 --> 00:04.000\nNOTE this\n\n{note}"))) == [
        ("1", 1, 2, "Hola"),
        ("b", 3, 4, "NOTE this"),
    ]
    with pytest.raises(InputError, match="is not a timing"):
        read(save(f"{text}00:00:03.000 00:00:04.000\nAdiós"))


def dapt(*events, represents):
    body = "".join(
        f'<div xml:id="e{n}" begin="{n}s" dur="1s" d:represents="{own}"><p>{text}</p></div>'
        for n, (own, text) in enumerate(events, start=1)
    ).replace(' d:represents=""', "")
    return ttml(
        f"<div>{body}</div>",
        f'xml:lang="es" d:langSrc="en" d:scriptType="preRecording" d:represents="{represents}"',
    )


def test_dapt_events_that_are_not_dialogue_are_left_out(save):
    text = dapt(
        ("", "Madrid, 1950"),
        ("audio.dialogue", 'Hola <span d:represents="audio.nonDialogueSounds">tos</span> Ana'),
        ("audio.nonDialogueSounds.x-door", "Portazo"),
        ("visual.dialogue", "Con las manos"),
        ("", 'SALIDA <span d:represents="audio.dialogue.x-read">Por aquí</span>'),
        ("audio", "Adiós"),
        ("audio.dialogue", ""),
        represents="visual.text.location",
    )
    sheet = read(save(text))
    assert [(cue.id, cue.text) for cue in sheet.cues] == [
        ("e2", "Hola Ana"),
        ("e5", "Por aquí"),
        ("e6", "Adiós"),
        ("e7", None),
    ]
    assert sheet.notes[0].endswith("left out: cue e1, cue e3, cue e4.")


def test_dapt_with_no_dialogue_is_read_only_as_an_audio_description(save):
    described = dapt(("", "Un barco."), ("visual.text", "Madrid."), represents="visual.nonText")
    assert [cue.text for cue in read(save(described)).cues] == ["Un barco.", "Madrid."]
    with pytest.raises(InputError, match="no dialogue"):
        read(save(dapt(("", "Madrid."), represents="visual.text")))


def test_sheets_whose_cues_all_overlap_are_refused(save, monkeypatch):
    monkeypatch.setattr("dubjudge.formats.cues.parsed.MAX_OVERLAPS", 8)
    dub, original = save(srt(*[(1, 9, "a")] * 3)), save(srt(*[(1, 8, "b")] * 3), "b.srt")
    with pytest.raises(InputError, match="pairs of cues that overlap"):
        read(dub, source_cues=original)
    with pytest.raises(InputError, match="pairs of cues that overlap"):
        pair_by_time(read(original).cues, read(dub).cues)


def test_a_glossary_s_markup_is_no_part_of_its_terms(save):
    path = save("source,target,avoid\n<i>keys</i>,llaves&nbsp;,<b>claves; teclas</b>", "a.csv")
    assert read_glossary(path) == (Term("keys", "llaves", ("claves", "teclas")),)
