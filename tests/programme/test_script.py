"""`dubjudge script` around its checks. A stand-in for them finds the word "not" and no more."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from dubjudge import InputError, ModelError, ScriptLine, check_script
from dubjudge.cli.main import run
from dubjudge.evidence.text.readings import japanese_reading
from dubjudge.judges.translation import Comparison, check_translation

CHECKS = "dubjudge.programme.script.check_translation"
LANGUAGES = {"source_language": "en", "target_language": "es"}
HEADER = "id,source_text,target_text,source_language,target_language"
WORDY = "Por favor, deja de hacer eso ahora."  # 2.1 s at the usual pace


@pytest.fixture(autouse=True)
def calls(monkeypatch, tmp_path):
    seen = {}

    def check(source, target, cache, neighbours=()):
        seen[target.words] = (source.words, list(neighbours))
        return check_translation(source, target, cache, neighbours)

    monkeypatch.setattr(CHECKS, check)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return seen


def write(name, *lines):
    with open(name, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write("\n".join(lines) + "\n")
    return name


def sheet(name, *cues):
    return write(name, "start,end,text,character", *(",".join(map(str, cue)) for cue in cues))


def paired(originals, cues):
    lines = check_script(sheet("en.csv", *originals), sheet("es.csv", *cues), **LANGUAGES)
    return [(x.id, x.source_text, x.target_text, x.status) for x in lines]


def kinds(line):
    return [(finding.kind, finding.severity) for finding in line.findings]


def test_every_row_gets_a_line_in_order_whatever_is_wrong_with_it(tmp_path, capsys):
    row = {"source_text": "I can.", "target_text": "Puedo.", **LANGUAGES, "error": "ignored"}
    changes = [
        {},
        {"target_text": "No puedo."},
        {"target_text": None},
        {"target_language": "sw"},
        {"target_language": "xx"},
        {"target_text": ["a"]},
        {"source_text": ""},
        {"source_text": "[laughs]", "target_text": ""},
        {"source_text": "♪ La la ♪", "target_text": ""},
        {"target_text": "Sí. " * 2000},
    ]
    rows = [json.dumps(row | {"id": f"r{n}"} | change) for n, change in enumerate(changes, 1)]
    write("m.jsonl", *rows, "{broken")

    assert run(["script", "m.jsonl", "--out", "o.jsonl"]) == 3

    lines = list(
        map(ScriptLine.model_validate_json, (tmp_path / "o.jsonl").read_bytes().splitlines())
    )
    assert [line.id for line in lines] == [*(f"r{n}" for n in range(1, 11)), "11"]
    assert " ".join(line.status for line in lines) == (
        "pass review fail review review review review pass review review review"
    )
    assert [line.id for line in lines if line.error] == ["r5", "r6", "11"]
    assert "English to Swahili is not covered" in lines[3].findings[0].message
    assert "m.jsonl, line 5: Unknown language 'xx'" in capsys.readouterr().err
    assert lines == check_script("m.jsonl")


def test_only_spoken_words_are_checked_and_a_manifest_has_no_neighbours(calls):
    ruby = "<ruby>猫<rt>ねこ</rt></ruby>だ。"
    check_script(
        write("m.csv", HEADER, f"a,ANNA: A <i>cat</i>. [sighs],{ruby},en,ja", "b,Hi,Hoi,en,nl")
    )
    assert calls == {"猫だ。": ("A cat.", []), "Hoi": ("Hi", [])}


def test_a_workbook_with_a_title_and_its_own_headings():
    book = openpyxl.Workbook()
    for row in (["Episode 1"], ["Key", "Original", "Translation"], [7, "Hello.", "Hola."]):
        book.active.append(row)
    book.save("m.xlsx")
    [line] = check_script("m.xlsx", **LANGUAGES)
    assert (line.id, line.source_text, line.target_text) == ("7", "Hello.", "Hola.")
    with pytest.raises(InputError, match="add a source_language column"):
        check_script("m.xlsx")


def test_a_row_is_not_taken_for_the_header():
    rows = "id,target_text,source_language,target_language", "a,Hola.,en,es", "b,Salut.,en,fr"
    with pytest.raises(InputError, match="no header row with both"):
        check_script(write("m.csv", *rows), **LANGUAGES)


def test_a_sound_that_is_known_in_one_language_only_is_not_a_lost_line():
    rows = "a,(Beifall),(Applause),de,en", "b,(Beifall),,de,en", "c,STOP!,[ríe],en,es"
    lines = check_script(write("m.csv", HEADER, *rows))
    assert [line.status for line in lines] == ["pass", "review", "fail"]


def test_a_manifests_times_are_ignored_with_a_note(caplog):
    [line] = check_script(
        write(
            "m.csv", f"{HEADER},start,end", f'a,Please stop doing that now.,"{WORDY}",en,es,0,0.1'
        )
    )
    assert line.status == "pass" and "no slot was checked" in caplog.text


def test_each_language_has_its_own_terms(caplog):
    rows = ("a,The Keep.,El Fuerte.,en,es", "b,The Keep.,Le Donjon.,en,fr", "c,Hi,Hoi,en,nl")
    glossary = write("g.csv", "en,es,fr", "Keep,Torreón,Donjon")
    lines = check_script(write("m.csv", HEADER, *rows), glossary=glossary)
    assert [kinds(line) for line in lines] == [[("glossary", "major")], [], []]
    assert "No terms were checked in nl" in caplog.text


def test_a_profile_regrades_faults_but_cannot_pass_what_was_not_checked():
    rules = 'meaning = { at_least = "critical" }', 'unassessed = "ignore"'
    script = write("m.csv", HEADER, "a,I can.,No puedo.,en,es", "b,Hi.,Habari.,en,sw")
    lines = check_script(script, profile=write("p.toml", "[findings]", *rules))
    assert [line.status for line in lines] == ["fail", "review"]


def test_sheets_that_are_split_differently_are_paired_by_time(calls):
    originals = [(1, 5, "A b."), (5, 6, "C."), (6, 8, "D."), (0, 30, "[music]"), (9, 12, "E f.")]
    cues = [(1, 3, "a"), (3, 5.1, "b."), (5.1, 8, "c d."), (9, 11.6, "e"), (11.6, 12, "f.")]
    assert [line[:3] for line in paired(originals, cues)] == [
        ("1+2", "A b.", "a b."),
        ("3", "C. D.", "c d."),
        ("4+5", "E f.", "e f."),
    ]
    assert calls["a b."][1] == [("C. D.", "c d.")]
    assert calls["c d."][1] == [("A b.", "a b."), ("E f.", "e f.")]


def test_people_who_talk_at_once_keep_their_own_lines():
    originals = [(1, 3, "Yes.", "Ana"), (1, 3, "No.", "Bo"), (2, 6, "Wait.", "Cy")]
    cues = [(1, 3, "Nunca.", "Bo"), (1, 3, "Sí.", "Ana"), (2, 6, "Espera.", "Cy")]
    pairs = {line[1:3] for line in paired(originals, cues)}
    assert pairs == {("Yes.", "Sí."), ("No.", "Nunca."), ("Wait.", "Espera.")}


def test_a_cue_with_no_partner_is_not_lost():
    originals = [(1, 2, "Hi."), (2.2, 3, "Hey."), (10, 12, "Run!")]
    assert paired(originals, [(1, 2, "Hola."), (20, 21, "Adiós.")]) == [
        ("1", "Hi.", "Hola.", "pass"),
        ("source-2", "Hey.", "", "review"),
        ("source-3", "Run!", "", "fail"),
        ("2", "", "Adiós.", "review"),
    ]


def test_sheets_for_different_pictures_are_refused():
    originals = [(4 * n, 4 * n + 3.5, "Hi.") for n in range(8)]
    with pytest.raises(InputError, match="not timed to the same picture"):
        paired(originals, [(start + 2, end + 2, "Hola.") for start, end, _ in originals])


@pytest.mark.parametrize("fps", ["25", "23.976", "29.97df"])
def test_timecode_from_ten_hours_pairs_with_subtitles_from_zero(fps):
    source = sheet("en.csv", ("10:00:04:00", "10:00:06:00", "I can."))
    translation = write("es.srt", "1", "00:00:04,000 --> 00:00:06,000", "No puedo.")
    [line] = check_script(source, translation, fps=fps, **LANGUAGES)
    assert line.findings[0].start_s == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize(
    ("source", "end_s", "next_s", "expected"),
    [
        ("Stop it.", 1.0, 1.0, [("too_long", "major")]),
        ("Stop it.", 1.0, 1.5, [("too_long", "minor")]),
        ("Stop it.", 1.0, 9.0, []),
        ("Stop.", 0.3, 9.0, [("too_long", "major")]),
        ("Stop it.", 2.0, 2.0, []),
        ("Will you please stop doing that right now?", 1.0, 1.0, []),
        ("Stop it.", 0.0, 1.0, []),
    ],
)
def test_a_line_must_fit_its_slot(source, end_s, next_s, expected):
    cues = f'0,{end_s},{source},"{WORDY}"', f"{next_s},12,No.,No."
    lines = check_script(write("c.csv", "Start,End,Original,Translation", *cues), **LANGUAGES)
    assert [each for each in kinds(lines[0]) if each[0] == "too_long"] == expected


def test_one_sheet_needs_both_texts_and_both_languages():
    path = write("es.srt", "1", "00:00:04,000 --> 00:00:06,000", "Hola.")
    with pytest.raises(InputError, match="only one of the two texts"):
        check_script(path, **LANGUAGES)
    with pytest.raises(InputError, match="--source-language and --target-language"):
        check_script(path, path)


@pytest.mark.parametrize("out", ["en.csv", "es.csv", "g.txt", "p.toml"])
def test_no_input_is_written_over(out, tmp_path):
    sheets = sheet("en.csv", (1, 2, "Hi.")), sheet("es.csv", (1, 2, "Hola."))
    others = {"glossary": write("g.txt", "Ana"), "profile": write("p.toml", "[findings]")}
    before = (tmp_path / out).read_bytes()
    with pytest.raises(InputError, match="one of the inputs"):
        check_script(*sheets, out=out, **others, **LANGUAGES)
    assert (tmp_path / out).read_bytes() == before


def test_threads_keep_the_order_and_only_a_broken_model_stops_them(monkeypatch, tmp_path):
    def check(source, target, cache, neighbours=()):
        time.sleep(0.1 * (target.words == "slow"))
        if error := {"odd": ValueError("odd"), "broken": ModelError("broken")}.get(target.words):
            raise error
        return Comparison(())

    monkeypatch.setattr(CHECKS, check)
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    rows = (f"{word},Hi.,{word},en,es" for word in ("slow", "odd", "quick", "broken", "last"))

    assert run(["script", write("m.csv", HEADER, *rows), "--out", "o.jsonl"]) == 2

    lines = map(json.loads, (tmp_path / "o.jsonl").read_bytes().splitlines())
    statuses = [(line["id"], line["status"]) for line in lines]
    assert statuses == [("slow", "pass"), ("odd", "review"), ("quick", "pass")]


def test_threads_do_not_mix_up_japanese_readings():
    texts = ["私は明日東京へ行きます", "猫が四匹います", "扉はまだ閉まっている"] * 500
    expected, interval_s = list(map(japanese_reading, texts)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(japanese_reading, texts)) == expected
    finally:
        sys.setswitchinterval(interval_s)


def test_the_report_has_the_worst_first_and_marks_the_words(capsys):
    rows = (
        "[red]a,I have 8 cats :+1:,Tengo 9 gatos :+1:,en,es",
        "b,Run!,,en,es",
        "c,Hi.,Hola.,en,es",
    )
    unchecked = (f"s{n},Hi.,Habari.,en,sw" for n in range(7))

    assert run(["script", write("m.csv", HEADER, *rows, *unchecked), "--fail-on", "fail"]) == 1

    assert capsys.readouterr().out.splitlines() == [
        "10 lines: 1 pass, 8 review, 1 fail",
        "",
        "Read these first",
        "  FAIL     b",
        "  Source   Run!",
        "           meaning: The line has no translation.",
        "",
        "  REVIEW   [red]a",
        "  Source   I have [8] cats :+1:",
        "  Target   Tengo [9] gatos :+1:",
        '           wrong number: Has "9" where the source has "8".',
        "",
        "Not checked",
        "  REVIEW   s0, s1, s2, s3, s4 and 2 more",
        "           The meaning was not checked: English to Swahili is not covered.",
    ]
