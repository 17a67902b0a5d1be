import json
from pathlib import Path

import pytest
import soundfile

from dubjudge.api.batch_inputs import BatchRecord
from dubjudge.api.batch_runs import open_reviewable
from dubjudge.cli.main import run as command
from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import read_manifest
from dubjudge.judges.profiles import load_profile
from tests import results
from tests.store import builders

ROWS = [
    {"id": "pair", "reference": "r.wav", "a": "a.wav", "b": "b.wav", "target_text": ["sí", "no"]},
    {"id": "alone", "reference": "r.wav", "a": "b.wav", "character": "Ana"},
    {"id": "lost", "reference": "r.wav", "a": "a.wav", "b": "gone.wav"},
    {"id": "pair", "reference": "r.wav", "a": "a.wav"},
]


def judged(row_id, kind="rushed"):
    found = results.finding(kind, 0.2, 1.0, "major", id=f"{row_id}:{kind}:1")
    return results.verdict(results.candidate("review", [found]), id=row_id)


RESULTS = [
    judged("pair"),
    results.assessment(id="alone"),
    RowError(id="lost", error="gone.wav: no such file."),
    RowError(id="pair", error="The id is already used."),
]


def write_audio(name, sound=None, peak=0.3):
    clip = builders.clip(sound or name, peak=peak)
    soundfile.write(name, clip.samples, clip.rate_hz)


def write_batch(rows=ROWS, outcomes=RESULTS, manifest="lines.jsonl"):
    Path(manifest).write_text("\n".join(map(json.dumps, rows)))
    Path("out.jsonl").write_text("\n".join(each.model_dump_json() for each in outcomes))


def opened(manifest=None, announce=lambda _: None):
    return open_reviewable(Path("out.jsonl"), manifest and Path(manifest), announce)


@pytest.fixture(autouse=True)
def batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, peak in (("r.wav", 0.3), ("a.wav", 0.3), ("b.wav", 0.03)):
        write_audio(name, peak=peak)
    write_batch()


def test_the_pickup_list_names_each_takes_file():
    assert command(["export", "out.jsonl", "--format", "pickups", "--out", "list.txt"]) == 0
    assert "File       a.wav" in Path("list.txt").read_text("utf-8")


def test_every_row_becomes_a_line_with_its_result_unchanged():
    with opened() as run:
        a, b = run.audits()
        assert (a.dub, b.dub, a.duration_s) == ("A", "B", None)
        assert [line.id for line in a.lines] == ["pair", "alone", "lost", "pair (row 4)"]
        assert [line.id for line in b.lines] == ["pair", "lost"]
        assert [each.verdict for each in run.comparisons()] == RESULTS[:1]
        assert a.lines[0].findings == RESULTS[0].candidates.a.findings
        assert (a.lines[0].text, b.lines[0].text, a.lines[1].character) == ("sí", "no", "Ana")
        for line in (*a.lines[2:], b.lines[1]):
            assert (line.status, line.findings[0].kind) == ("review", "unassessed")
        assert run.playback(1, "lost").dub is None
        assert "gone.wav" in b.lines[1].notes[0]

        loud, quiet = (run.playback(dub, "pair").dub for dub in (0, 1))
        assert loud.speech_level_dbfs - quiet.speech_level_dbfs == pytest.approx(20, abs=0.2)
        assert (run.clip(loud.digest).samples == soundfile.read("a.wav")[0]).all()


def test_a_second_opening_needs_neither_manifest_nor_audio():
    opened().close()
    for name in ("lines.jsonl", "a.wav"):
        Path(name).unlink()
    with opened(announce=pytest.fail) as run:
        assert run.clip(run.playback(0, "pair").dub.digest).duration_s == 2


def test_a_file_that_turns_up_is_imported():
    opened().close()
    write_audio("gone.wav")
    with opened() as run:
        assert run.playback(1, "lost").dub


def test_a_rerun_keeps_decisions_and_drops_votes_on_retaken_audio():
    with opened() as run:
        run.decide(0, builders.decision("pair:rushed:1"))
        run.vote("pair", 0, 1, "one", {"overall": "A"}, sampled="random")
    write_audio("b.wav", "retake")
    write_batch(ROWS[:1], [judged("pair")])
    Path("copy.jsonl").write_bytes(Path("lines.jsonl").read_bytes())
    with opened() as run:
        assert run.line(0, "pair").status == "pass"
        assert run.audits()[0].changes.remaining == ("pair:rushed:1",)
        assert run.votes() == []


def test_the_manifest_is_asked_for_unless_exactly_one_fits():
    write_batch(manifest="copy.jsonl")
    with pytest.raises(InputError, match=r"--manifest: copy\.jsonl and lines\.jsonl both"):
        opened()
    Path("copy.jsonl").unlink()
    write_batch(outcomes=RESULTS[:1])
    with pytest.raises(InputError, match="--manifest: none"):
        opened()
    assert not Path("out.jsonl.run").exists()
    with opened("lines.jsonl") as run:
        assert "no result" in run.line(0, "alone").findings[0].message


@pytest.mark.parametrize(
    ("rows", "outcomes", "cause"),
    [
        (ROWS[1:2], RESULTS, "no usable row with id 'pair'"),
        (ROWS[3:], RESULTS[:1], "another number of dubs"),
        (ROWS, RESULTS[2:], "no row was judged"),
        (ROWS, [builders.audit()], "not a result of `dubjudge batch`"),
        ([{"id": "alone", "reference": "x", "a": "y"}], RESULTS[1:2], "none of its audio"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(rows, outcomes, cause):
    write_batch(rows, outcomes)
    with pytest.raises(InputError, match=cause):
        opened("lines.jsonl")


def numbered(folder, **more):
    """Three rows with no ids, as two episodes' manifests would both have."""
    Path(folder).mkdir()
    rows = [{"reference": "r.wav", "a": f"{folder}/{n}.wav", **more} for n in range(3)]
    for row in rows:
        write_audio(row["a"])
    Path(f"{folder}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def write_results(manifest=None, click_s=1.0, **changes):
    """With a manifest, as `batch` writes them; with none, as release 1 did."""
    clicks = {n: results.finding("click", click_s, click_s, id=f"{n}:click:1") for n in "123"}
    outcomes = [results.assessment(id=n, findings=[c], **changes) for n, c in clicks.items()]
    Path("out.jsonl").write_text("\n".join(each.model_dump_json() for each in outcomes))
    if manifest:
        record = BatchRecord(Path("out.jsonl"), load_profile("dub"))
        for row in read_manifest(manifest):
            record.begin(row)
        assert list(record.noting(each for each in outcomes)) == outcomes


def test_another_manifest_with_the_same_ids_is_refused_and_the_right_one_found():
    numbered("ep1")
    numbered("ep2")
    write_results("ep1.jsonl")
    with pytest.raises(InputError, match=r"ep2\.jsonl is not behind out\.jsonl: 3 of 3 rows"):
        opened("ep2.jsonl")
    assert not Path("out.jsonl.run").exists()

    Path("ep1.jsonl").rename("ep1.away")
    with pytest.raises(InputError, match=r"--manifest: ep2\.jsonl has its ids, but .* other audio"):
        opened()

    Path("ep1").rename("moved")
    Path("moved.jsonl").write_text(Path("ep1.away").read_text().replace("ep1/", "moved/"))
    with opened() as run:
        assert run.audits()[0].source == "moved.jsonl"


def test_a_take_that_was_replaced_after_the_batch_does_not_get_its_findings():
    numbered("ep1")
    write_results("ep1.jsonl")
    write_audio("ep1/1.wav", "retake")
    said = []
    with opened(announce=said.append) as run:
        kinds = [line.findings[0].kind for line in run.audits()[0].lines]
    assert kinds == ["click", "unassessed", "click"]
    assert "not what was judged: 1" in said[0]


def test_the_record_of_an_earlier_batch_says_nothing_about_later_results():
    numbered("ep1")
    numbered("ep2")
    write_results("ep1.jsonl")
    write_results(transcript="Otra cosa.")
    with opened("ep2.jsonl") as run:
        assert run.audits()[0].source == "ep2.jsonl"


def test_the_record_is_not_written_over_a_file_of_the_users():
    numbered("ep1")
    Path("out.jsonl.judged").write_text("mine")
    write_results("ep1.jsonl")
    assert Path("out.jsonl.judged").read_text() == "mine"


def test_results_with_no_record_are_checked_by_their_words_and_times():
    numbered("ep1", target_text="¿Dónde están las llaves? Lo prometiste.")
    numbered("ep2", target_text="El tren sale mañana a las ocho y cuarto.")
    write_results()
    with pytest.raises(InputError, match="words that were heard are not its scripts"):
        opened("ep2.jsonl")
    with opened() as run:
        assert run.audits()[0].source == "ep1.jsonl"
    write_results(click_s=5.0)
    with pytest.raises(InputError, match="past the end of its audio"):
        opened("ep1.jsonl")


def test_an_audit_in_the_way_is_left_alone():
    builders.publish(Path("out.jsonl.run"))
    with pytest.raises(InputError, match="holds an audit"):
        opened()


def test_export_reads_a_batch_and_spares_its_inputs(capsys):
    assert command(["export", "out.jsonl", "--format", "csv"]) == 0
    assert "pair:rushed:1" in capsys.readouterr().out
    for name in ("out.jsonl", "lines.jsonl"):
        assert command(["export", "out.jsonl", "--out", name]) == 2
        assert "one of the inputs" in capsys.readouterr().err
    for name in ("report.xlsx", "page.html"):
        assert command(["export", "out.jsonl", "--out", name]) == 0
