"""`audit` from end to end, on real models."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
import soxr

import dubjudge
from dubjudge import AcousticJudge, Audit, DubjudgeError
from dubjudge.cli.main import run
from dubjudge.core.audit import Decision
from dubjudge.store.run import Run
from tests.omni.answers import always, checked
from tests.omni.fault_server import FaultServer
from tests.programme.episode import (
    CLEAN,
    EUROS,
    KEYS,
    LANGUAGES,
    RATE_HZ,
    STARTS_S,
    changed,
    flagged,
    music,
    samples_of,
    save,
    track,
    write,
)

CLICKED = KEYS.but(dub="keys.a.es")
FAULTY = changed(
    CLEAN,
    n2=EUROS.but(dub=None),
    n4=CLICKED,
    n5=EUROS.but(gain_db=-12),
    n6=KEYS.but(late_s=1.0),
    n8=EUROS.but(is_cued=False),
)


def audit(folder, lines, out="run", **options):
    source, dub, cues = write(folder, lines)
    return dubjudge.audit(source, dub, cues=cues, out=folder / out, **LANGUAGES, **options)[0]


class Counting(AcousticJudge):
    """Counts the lines that it is asked about, and is interrupted after `allowed` of them."""

    def __init__(self, allowed=None):
        super().__init__()
        self.asked, self._allowed = 0, allowed

    def check(self, line, dub):
        if self.asked == self._allowed:
            raise KeyboardInterrupt
        self.asked += 1
        return super().check(line, dub)


def test_a_clean_episode_passes(tmp_path):
    result = audit(tmp_path, CLEAN)

    assert (result.status, result.findings, flagged(result)) == ("pass", (), {})
    assert [line.start_s for line in result.lines] == STARTS_S
    assert {line.character for line in result.lines} == {"ANA"}


def test_each_fault_is_on_its_line_and_in_the_time_of_the_track(tmp_path):
    result = audit(tmp_path, FAULTY)

    found = flagged(result)
    assert found.keys() == {"2", "4", "5", "6"}
    assert (found["2"], found["5"], found["6"]) == ({"silent"}, {"level_jump"}, {"late_start"})
    [click] = [f for f in result.lines[3].findings if f.kind == "click"]
    loudest_s = np.abs(np.diff(samples_of("keys.a.es"))).argmax() / RATE_HZ
    assert click.start_s == pytest.approx(STARTS_S[3] + loudest_s, abs=0.02)
    [uncued] = result.findings
    assert uncued.kind == "uncued_speech" and "euros" in uncued.message
    assert uncued.start_s == pytest.approx(STARTS_S[7], abs=0.1)
    assert result.status == "fail"


@pytest.mark.parametrize(
    ("alter", "kind", "evidence"),
    [
        (lambda x: np.pad(x, (6400, 0)), "offset", ("offset_s", 0.4, 0.04)),
        (lambda x: soxr.resample(x, 25025, 24000), "drift", ("speed_ratio", 25025 / 24000, 1e-4)),
    ],
)
def test_a_fault_of_sync_is_reported_once(tmp_path, alter, kind, evidence):
    source, dub, cues = write(tmp_path, CLEAN)
    save(dub, alter(track(CLEAN, "dub")))

    [result] = dubjudge.audit(source, dub, cues=cues, out=tmp_path / "run", **LANGUAGES)

    [finding] = result.findings
    name, value, tolerance = evidence
    assert (finding.kind, finding.dimension) == (kind, None)
    assert finding.evidence[name] == pytest.approx(value, abs=tolerance)
    assert flagged(result) == {}


def test_music_is_said_once_and_hides_no_missing_line(tmp_path):
    lines = changed(CLEAN, n2=EUROS.but(dub=None))
    source, dub, cues = write(tmp_path, lines)
    for path, side in ((source, "source"), (dub, "dub")):
        save(path, track(lines, side) + music())

    [result] = dubjudge.audit(source, dub, cues=cues, out=tmp_path / "run", **LANGUAGES)

    assert flagged(result) == {"2": {"silent"}}
    assert result.findings == ()
    assert sum("It is a mix" in note for note in result.notes) == 1


def test_music_in_the_source_alone_makes_no_line_slow(tmp_path):
    source, dub, cues = write(tmp_path, CLEAN)
    save(source, track(CLEAN, "source") + music())

    [result] = dubjudge.audit(source, dub, cues=cues, out=tmp_path / "run", **LANGUAGES)

    assert result.status == "pass"


def test_dubs_heard_as_different_languages_say_that_they_were_not_compared(tmp_path):
    source, dub, cues = write(tmp_path, CLEAN)
    empty = save(tmp_path / "empty.wav", np.zeros(10))

    results = dubjudge.audit(source, dub, empty, cues=cues, out=tmp_path / "run")

    assert all(any("not compared with 1" in note for note in each.notes) for each in results)


def test_with_no_cues_the_lines_are_found_and_the_languages_heard(tmp_path):
    source, dub, _ = write(tmp_path, changed(CLEAN, n2=EUROS.but(dub=None)))

    [result] = dubjudge.audit(source, dub, out=tmp_path / "run")

    assert [line.start_s for line in result.lines] == pytest.approx(STARTS_S, abs=0.1)
    assert list(flagged(result).values()) == [{"silent"}]
    assert any("heard as Spanish" in note for note in result.notes)


def test_progress_names_each_track_and_counts_each_cued_line_once(tmp_path):
    seen = []

    audit(tmp_path, FAULTY, progress=seen.append)

    assert [(each.stage, each.done, each.total) for each in seen] == [
        *(("surveying", done, 2) for done in range(2)),
        *(("judging", done, 7) for done in range(8)),
    ]
    assert seen[0].track.endswith("source.wav") and seen[1].track.endswith("dub.wav")


def test_what_progress_raises_stops_an_audit_that_then_resumes(tmp_path):
    def stop(progress):
        if (progress.stage, progress.done) == ("judging", 1):
            raise TimeoutError

    unbroken = audit(tmp_path, FAULTY, "unbroken", judge=(counted := Counting()))
    with pytest.raises(TimeoutError):
        audit(tmp_path, FAULTY, progress=stop)

    assert audit(tmp_path, FAULTY, judge=(rest := Counting())) == unbroken
    assert rest.asked == counted.asked - 1


def test_an_interruption_keeps_the_dubs_of_its_line_that_were_judged(tmp_path):
    source, first, cues = write(tmp_path, changed(CLEAN, n1=CLICKED), "first.wav")
    second = save(tmp_path / "second.wav", track(CLEAN, "dub"))

    def both(out, judge):
        options = {"cues": cues, "out": tmp_path / out, "judge": judge, **LANGUAGES}
        return dubjudge.audit(source, first, second, **options)

    unbroken = both("unbroken", counted := Counting())
    with pytest.raises(KeyboardInterrupt):
        both("run", Counting(allowed=1))

    assert both("run", rest := Counting()) == unbroken
    assert rest.asked == counted.asked - 1


def test_an_interrupted_audit_resumes_and_ends_as_an_unbroken_one(tmp_path):
    unbroken = audit(tmp_path, FAULTY, "unbroken", judge=(counted := Counting()))
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            audit(tmp_path, FAULTY, judge=Counting(allowed=2))

    resumed = audit(tmp_path, FAULTY, judge=(rest := Counting()))

    assert resumed == unbroken
    assert rest.asked == counted.asked - 4


@pytest.mark.parametrize("out", ["run", "next"])
def test_a_redelivery_analyses_what_changed_and_keeps_waivers(tmp_path, out):
    audit(tmp_path, changed(CLEAN, n2=EUROS.but(dub=None), n6=KEYS.but(late_s=1.0)))
    with Run.open(tmp_path / "run") as stored:
        waiver = Decision(finding_id="6:late_start:1", action="waive", at=datetime.now(UTC))
        stored.decide(0, waiver)

    lines = changed(CLEAN, n4=CLICKED, n6=KEYS.but(late_s=1.0))
    result = audit(tmp_path, lines, out, previous=tmp_path / "run", judge=(judge := Counting()))

    assert judge.asked == 1  # the mended line is a take that the run already holds
    assert [finding.id for finding in result.changes.fixed] == ["2:silent:1"]
    assert "6:late_start:1" in result.changes.remaining and "4:click:1" in result.changes.new
    assert flagged(result).keys() == {"4"}


def test_several_dubs_are_compared_and_printed_a_line_each(tmp_path, capsys):
    source, first, cues = write(tmp_path, changed(CLEAN, n4=CLICKED), "first.wav")
    second = save(tmp_path / "second.wav", track(changed(CLEAN, n2=EUROS.but(dub=None)), "dub"))
    command = ["audit", source, first, second, "--cues", cues, "--out", tmp_path / "run"]
    command += ["--source-language", "en", "--target-language", "es"]

    status = run([*map(str, command), "--json", "--fail-on", "fail"])

    printed = capsys.readouterr().out.splitlines()
    one, other = map(Audit.model_validate_json, printed)
    assert status == 1
    assert (one.dub, other.dub) == (str(first), str(second))
    assert [line.preferred for line in one.lines[:4]] == [None, str(first), None, str(second)]
    assert {"id", "start_s", "end_s", "character", "status", "findings"} <= json.loads(printed[0])[
        "lines"
    ][0].keys()
    assert run(list(map(str, command))) == 0
    assert "ANA" in capsys.readouterr().out


def test_cues_that_are_empty_are_noted_and_one_past_the_end_is_silent(tmp_path):
    source, dub, cues = write(tmp_path, CLEAN)
    with cues.open("a", encoding="utf-8") as file:
        file.write("late,200,202,ANA,Hello.,Hola.\nempty,35,36,,,\nsign,2.5,4,,,\n")

    [result] = dubjudge.audit(source, dub, cues=cues, out=tmp_path / "run", **LANGUAGES)

    assert len(result.lines) == 9
    assert flagged(result) == {"late": {"silent"}}
    assert "ends at 78.0 s" in result.lines[-1].findings[0].message
    assert {note.split("left out: ")[-1] for note in result.notes} >= {"sign.", "empty."}


def test_a_glossary_flags_the_lines_that_depart_from_it(tmp_path):
    (glossary := tmp_path / "terms.csv").write_text("source,target\nreceipt,tique\nkey,llave\n")

    result = audit(tmp_path, CLEAN, glossary=glossary)

    assert flagged(result) == {id_: {"glossary"} for id_ in "2358"}


def test_folders_are_paired_by_name(tmp_path, example_clips):
    files = {
        "en/act1/keys.en.flac": "keys.en",
        "en/act1/euros.en.flac": "euros.en",
        "en/act2/lost.en.flac": "euros.en",
        "en/act2/broken.en.flac": "euros.en",
        "es/Act1/KEYS_es.flac": "keys.a.es",
        "es/Act1/euros_es.flac": "euros.es",
        "es/extra_es.flac": "euros.es",
        "es/act2/broken_es.wav": None,
        "es/._keys_es.flac": None,
    }
    for name, clip in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if clip:
            shutil.copy(example_clips / f"{clip}.flac", tmp_path / name)
        else:
            (tmp_path / name).write_text("not audio")
    (cues := tmp_path / "script.csv").write_text(f'file,role,text\neuros.wav,ANA,"{EUROS.text}"\n')

    [result] = dubjudge.audit(
        tmp_path / "en", tmp_path / "es", cues=cues, out=tmp_path / "run", **LANGUAGES
    )

    found = flagged(result)
    assert "click" in found.pop("act1/keys")
    assert found == {"act2/lost": {"silent"}, "act2/broken": {"unassessed"}}
    assert (result.lines[0].id, result.lines[0].character) == ("act1/euros", "ANA")
    assert [finding.kind for finding in result.findings] == ["uncued_speech"]


@pytest.mark.parametrize("option", [{"fps": 25}, {"start": "10:00:00:00"}])
def test_folders_take_no_timecode(tmp_path, option):
    folders = [tmp_path / "en", tmp_path / "es"]
    for folder in folders:
        folder.mkdir()

    with pytest.raises(DubjudgeError, match=f"--{next(iter(option))} is for whole tracks"):
        dubjudge.audit(*folders, out=tmp_path / "run", **option)


def test_the_language_is_heard_again_by_other_models(tmp_path):
    def hearing(language, quality):
        def refuse(take, language, *, is_reference):
            raise ValueError("no line need be judged")

        judge = AcousticJudge(quality=quality)
        judge.measurer.languages = lambda clip: {language: 1.0}
        judge.measurer.take_facts = refuse
        return judge

    def notes(judge):
        return " ".join(dubjudge.audit(source, dub, cues=cues, out=out, judge=judge)[0].notes)

    (source, dub, cues), out = write(tmp_path, CLEAN), tmp_path / "run"

    assert "heard as Italian" in notes(hearing("it", "fast"))
    assert "heard as Italian" in notes(hearing("es", "fast"))
    assert "heard as Spanish" in notes(hearing("es", "best"))


def test_the_omni_judge_audits_too(tmp_path):
    with FaultServer(always(checked())) as server, dubjudge.OmniJudge(url=server.url) as judge:
        result = audit(tmp_path, changed(CLEAN, n2=EUROS.but(dub=None)), judge=judge)

    assert result.signature.startswith("judge:omni")
    assert flagged(result) == {"2": {"silent"}}


def test_a_line_that_trips_the_judge_is_kept_for_listening_and_tried_again(tmp_path):
    class Tripping(AcousticJudge):
        def check(self, line, dub):
            if dub.text == KEYS.text:
                raise ZeroDivisionError("tripped")
            return super().check(line, dub)

    result = audit(tmp_path, CLEAN, judge=Tripping())

    assert flagged(result) == {id_: {"unassessed"} for id_ in "1467"}
    with Run.open(tmp_path / "run") as stored:
        assert stored.clip(stored.playback(0, "1").dub.digest).duration_s > 3
    assert audit(tmp_path, CLEAN).status == "pass"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cues": "none.srt"}, "none.srt: no such file"),
        ({"loudness": "loud"}, "Unknown loudness spec"),
        ({"dub_channel": [1, 1]}, "once per dub"),
        ({"previous": "nowhere"}, "nowhere"),
        ({"fps": "fast"}, "fast"),
        ({"progress": True}, "progress must be a function"),
    ],
)
def test_bad_input_is_refused_before_a_run_is_made(tmp_path, options, cause):
    source, dub, _ = write(tmp_path, CLEAN)

    with pytest.raises(DubjudgeError, match=cause):
        dubjudge.audit(source, dub, out=tmp_path / "run", **options)

    assert not (tmp_path / "run").exists()


def test_subtitles_and_tracks_in_each_others_places_are_told_apart(tmp_path):
    source, dub, _ = write(tmp_path, CLEAN)
    subtitles = tmp_path / "dub.srt"
    subtitles.write_text("1\n00:00:01,000 --> 00:00:02,000\nHola.\n")

    with pytest.raises(DubjudgeError, match="Subtitles go after --cues"):
        dubjudge.audit(source, dub, subtitles, out=tmp_path / "run")
    with pytest.raises(DubjudgeError, match="this is audio"):
        dubjudge.audit(source, dub, cues=dub, out=tmp_path / "run")
