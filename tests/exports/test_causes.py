import io
import zipfile

import pytest

from dubjudge import InputError, decide, export, show
from dubjudge.core.kinds import EVERYTHING, KINDS
from dubjudge.exports.pickups import pickups_of
from dubjudge.report.quotes import studio_message, without_folders
from tests import results
from tests.exports.sheets import pickup_rows, sent
from tests.store.builders import audit, decision, finding, line, publish

SCRIPT = 'Zij zei "nee" en ging weg.'
MISTRANSLATED = finding("meaning", message='It has "ging weg" where the source has "stayed".')


def actions(*findings, decisions=()):
    result = audit([line(1, findings, text=SCRIPT)], decisions=decisions)
    return [(p.goes_to, *(group[0].finding.kind for group in p.groups)) for p in pickups_of(result)]


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("missing_words dropout", [("editor", "dropout")]),
        ("too_short missing_words cut_off rushed", [("editor", "cut_off")]),
        ("too_short missing_words", [("actor", "missing_words")]),
        ("too_long repeated_words stutter", [("editor", "stutter")]),
        ("overlapping_lines late_start", [("editor", "late_start")]),
        ("voice_change unclear clipping", [("editor", "clipping")]),
        ("click wrong_language too_long", [("actor", "wrong_language")]),
        ("too_short rushed", [("actor", "rushed")]),
        ("too_long rushed", [("adapter", "too_long")]),
        ("too_short flat", [("actor", "too_short", "flat")]),
        ("flat click", [("actor", "flat"), ("editor", "click")]),
    ],
)
def test_a_cause_takes_its_effects_to_one_person(kinds, expected):
    assert actions(*map(finding, kinds.split())) == expected


def test_a_short_take_that_lacks_its_end_was_cut_and_an_inaudible_one_is_missing():
    def lost(words):
        return finding("missing_words", message=f'Leaves out "{words}".')

    short = finding("too_short")
    assert actions(lost("ging weg"), short) == [("editor", "missing_words")]
    assert actions(lost("en ging"), short) == actions(lost("weg")) == [("actor", "missing_words")]
    for step_db, expected in (
        (-35, [("actor", "level_jump")]),
        (-12, [("actor", "flat"), ("editor", "level_jump")]),
    ):
        assert (
            actions(finding("level_jump", evidence={"step_db": step_db}), finding("flat"))
            == expected
        )


def test_what_a_cause_cannot_explain_stays_apart():
    both = [("actor", "missing_words"), ("editor", "dropout")]
    words, dropout = finding("missing_words"), finding("dropout")
    assert actions(words, finding("dropout", 3.0)) == both
    assert actions(finding("missing_words", origin="reviewer"), dropout) == both
    assert actions(words, finding("dropout", severity="minor")) == both[:1]
    assert actions(words, dropout, decisions=[decision("1:dropout:1")]) == both[:1]
    assert actions(MISTRANSLATED, dropout) == [("adapter", "meaning"), both[1]]


@pytest.mark.parametrize(
    ("kind", "changes", "person"),
    [
        ("meaning", {"evidence": {"letter_error": 1, "script_excess_nats": 90}}, "editor"),
        ("meaning", {"evidence": {"letter_error": 1}}, "listener"),
        ("source_leak", {"evidence": {"under_dub_db": 12}}, "editor"),
        ("source_leak", {"evidence": {"likeness": 1}}, "actor"),
        ("wrong_number", {"evidence": {"surprise_nats": 9}}, "actor"),
        ("wrong_number", {"evidence": {}}, "adapter"),
        ("glossary", {"message": 'Says "a" where the glossary has "b".'}, "actor"),
        ("glossary", {"message": 'The script has "a" where the glossary has "b".'}, "adapter"),
    ],
)
def test_the_evidence_tells_faults_of_one_kind_apart(kind, changes, person):
    assert actions(finding(kind, **changes)) == [(person, kind)]


def test_a_line_with_every_fault_has_each_once_and_one_new_recording():
    remedies = [r for k in KINDS.values() for r in (k.remedy(()), *dict(k.cases).values())]
    named = {name for r in remedies for name in r.explains}
    assert named.union(*(k.explains_nearby for k in KINDS.values())) <= {*KINDS, *EVERYTHING}
    kinds = [name for name, kind in KINDS.items() if kind.scope == "line"]
    for first in range(len(kinds)):
        pickups = pickups_of(audit([line(1, [finding(kind) for kind in kinds[first:]])]))
        assert sorted(e.finding.kind for p in pickups for e in p.entries) == sorted(kinds[first:])
        assert sum(pickup.goes_to in ("actor", "adapter") for pickup in pickups) <= 1


@pytest.mark.parametrize(
    ("kind", "message", "expected"),
    [
        (
            "meaning",
            'Does not say the script: it was heard as "Zei "x" blub.".',
            "Does not say the script.",
        ),
        (
            "missing_words",
            'Has "gink" in place of "ging".',
            'Words are missing or changed: "ging".',
        ),
        ("missing_words", 'Leaves out "zei "nee" en … weg".', 'Leaves out "zei "nee" en … weg".'),
        ("dropout", 'It drops out, on "gink".', "It drops out."),
        (
            "dropout",
            'It drops out, between "Zij" and "zei".',
            'It drops out, between "Zij" and "zei".',
        ),
        ("wrong_language", 'Is in German, not Dutch: "Sie sag".', "Is in German, not Dutch."),
        (
            "uncued_speech",
            'Speech outside every cue. It sounds like "blub".',
            "Speech outside every cue.",
        ),
        (
            "glossary",
            'Does not render "left" as "vertrok".',
            'Does not render "left" as "vertrok".',
        ),
        ("flat", 'Has no stress where "blub" is.', "Has no stress where […] is."),
    ],
)
def test_only_written_words_are_quoted(kind, message, expected):
    assert studio_message(finding(kind, message=message), line(text=SCRIPT)) == expected


@pytest.mark.parametrize("path", ["/home/an a/x", "C:\\Users\\an a\\x", "\\\\nas\\x", "../an a/x"])
def test_a_note_names_the_file_and_not_its_folder(path):
    assert (
        without_folders(f"Not judged: {path}/1.wav: no such file.")
        == "Not judged: 1.wav: no such file."
    )


def text_of(path):
    data = path.read_bytes()
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            data = b"".join(map(archive.read, archive.namelist()))
    return data.decode(errors="replace")


@pytest.mark.parametrize("name", ["pickups", "xlsx", "html", "audition", "protools"])
def test_a_studio_gets_no_transcript_and_may_get_only_what_is_confirmed(tmp_path, name):
    heard = finding("unclear", 10.5, message='Hard to make out: it was heard as "blub".')
    lines = [
        line(1, [heard], transcript="blub"),
        line(2, [finding("dropout", 20.5, message="Drops out."), finding("missing_words", 20.5)]),
        line(3, [finding("added_words", 30.5, message='Adds "blub".')], transcript="blub"),
    ]
    run = publish(tmp_path / "run", audit(lines))
    decide(run, "2:missing_words:1", "confirm")

    whole = text_of(*export(run, name, tmp_path / "whole"))
    assert ("blub" in whole, "Hard to make out." in whole) == (False, True)
    assert "unconfirmed" in whole
    part = text_of(*export(run, name, tmp_path / "part", confirmed_only=True))
    assert ("Hard to make out" in part, "Drops out." in part) == (False, True)
    assert "Retake the whole line" not in whole + part


def test_the_report_on_one_take_gives_one_fix_for_one_cause(capsys):
    found = [
        results.finding(kind, 1.0, 2.0, "major", id=kind, fix=KINDS[kind].fix)
        for kind in ("too_short", "missing_words")
    ]
    show(results.assessment(status="review", findings=found))
    printed = capsys.readouterr().out
    assert ("Lengthen" in printed, "Follows from: missing words" in printed) == (False, True)


def test_the_whole_record_cannot_leave_findings_out(tmp_path):
    with pytest.raises(InputError, match="leave out `confirmed_only`"):
        export(publish(tmp_path / "run"), "jsonl", tmp_path / "out", confirmed_only=True)


def test_one_vendors_workbook_does_not_name_another(tmp_path):
    lines = [line(1, preferred="rival.wav")]
    run = publish(tmp_path / "run", audit(lines, dub="ours.wav"), audit(lines, dub="rival.wav"))
    assert "rival" not in text_of(*export(run, "xlsx", tmp_path / "ours.xlsx", dub=1))


def test_a_batchs_rows_name_their_files(tmp_path):
    rows = {n: {"files": [f"/private/a/{n}/take.wav", f"/private/b/{n}.wav"]} for n in "123"}
    dubs = (audit(dub=name, duration_s=None) for name in "AB")
    run = publish(tmp_path / "run", *dubs, lines=rows)
    files = [row["File"].value for row in pickup_rows(sent(run))]
    assert files == ["3/take.wav", "2/take.wav", "3.wav", "2.wav"]
    for name in ("pickups", "csv", "html"):
        text = text_of(*export(run, name, tmp_path / name, dub="B"))
        assert ("3.wav" in text, "take.wav" in text, "private" in text) == (True, False, False)
