"""`dubjudge label` with a teacher: the real acoustic judge, and a server that has faults."""

import json
from functools import partial

import pytest

from dubjudge.cli.main import run
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.omni.prose import OTHER
from dubjudge.models.omni import server_engine
from tests.omni.answers import KEYS, always, compared, listening, prompt_of
from tests.omni.fault_server import FaultServer, error
from tests.training.labelling import PAIR, better_dub, label, summary

LISTENED = PAIR | {"label_source": "listeners"}
SWAP_CHANGED_IT = "the teacher's choice changed when the dubs were swapped"


def omni(server):
    return "--judge", "omni", "--url", server.url


def prefers_the_longer(**options):
    def write(shorter, longer):
        return compared(longer, rationale=f"[{shorter}] hurries. A pause is lost.", **options)

    return listening(write)


def test_the_acoustic_judge_labels_a_pair_and_sides_are_evened(tmp_path):
    rows = label(tmp_path, [PAIR] * 4)
    assert sorted(row.labels["overall"] for row in rows.values()) == ["A", "A", "B", "B"]
    for row in rows.values():
        winner, loser = row.labels["overall"], OTHER[row.labels["overall"]]
        assert (better_dub(row), row.label_source, row.hints) == (KEYS.b, "model", None)
        assert row.teacher.startswith("judge:acoustic|")
        assert row.answer.overall.rationale.startswith(f"[{winner}] ")
        artifacts = row.answer.dimensions.artifacts
        assert getattr(artifacts, loser.lower()).startswith("A click")
        [click] = artifacts.spans
        assert (click.candidate, click.kind, click.start_s) == (loser, "click", "1.6")
        assert row.spans[0][:2] == (loser.lower(), "click")
        good, bad = row.checks[winner.lower()], row.checks[loser.lower()]
        assert [each.dimensions.artifacts.rating for each in (good, bad)] == ["good", "flawed"]
        assert ("click", "1.6") in [(fault.kind, fault.start_s) for fault in bad.faults]


def test_listeners_keep_their_labels_and_only_an_agreeing_rationale(tmp_path, capsys):
    click = {"candidate": "a", "kind": "click", "start_s": 1.6, "end_s": 1.6}
    given = {
        "agrees": {"labels": {"overall": ["B", "B", "A"]}, "spans": [click]},
        "overall": {"labels": {"overall": "A"}},
        "dimension": {"labels": {"overall": "B", "timing": "tie"}},
        "defects": {"labels": {"overall": "B"}, "spans": []},
        "split votes": {"labels": {"overall": ["A", "B"]}},
    }
    rows = label(tmp_path, [LISTENED | {"id": name} | own for name, own in given.items()])
    assert {name: bool(row.answer) for name, row in rows.items()} == {
        "agrees": True,
        **dict.fromkeys(("overall", "dimension", "defects"), False),
    }
    assert {row.label_source for row in rows.values()} == {"listeners"}
    assert (better_dub(rows["agrees"]), better_dub(rows["overall"])) == (KEYS.b, KEYS.a)
    assert list(rows["agrees"].labels) == ["overall"]
    said = summary(capsys)
    assert "2 the teacher disagreed with the listeners" in said
    assert "1 the listeners had no majority" in said


def test_labels_of_no_stated_source_are_warned_of_and_a_models_are_made_anew(tmp_path, capsys):
    wrong = PAIR | {"labels": {"overall": "A"}}
    rows = label(tmp_path, [wrong, wrong | {"label_source": "model"}])
    assert (rows["1"].label_source, better_dub(rows["1"])) == ("listeners", KEYS.a)
    assert (rows["2"].label_source, better_dub(rows["2"])) == ("model", KEYS.b)
    assert "taken to be listeners': 1." in capsys.readouterr().err


def test_the_teachers_ties_are_held_to_their_share_in_training_alone(tmp_path, capsys):
    tie = PAIR | {"a": KEYS.b, "split": "train"}
    held_out = tie | {"reference": KEYS.a, "source_text": None, "split": "test"}
    given = [*[PAIR | {"split": "train"}] * 6, *[tie] * 5, *[held_out] * 3]
    rows = label(tmp_path, given, "--ties", 0.25).values()
    ties = [row.split for row in rows if row.labels["overall"] == "tie"]
    assert (ties.count("train"), ties.count("test")) == (2, 3)
    assert "3 the teacher's ties were over their share" in summary(capsys)


def test_stored_hints_follow_their_dub(tmp_path):
    for row in label(tmp_path, [PAIR] * 2, "--store-hints").values():
        loser = getattr(row.hints, OTHER[row.labels["overall"]].lower())
        assert "click" in [finding.kind for finding in loser.findings]
        assert getattr(row.hints.probabilities["timing"], row.labels["timing"]) > 0.5


def test_bench_reads_the_test_rows(tmp_path, capsys):
    label(tmp_path, [LISTENED | {"labels": {"overall": "B"}, "split": "test"}] * 2)
    capsys.readouterr()
    assert run(["bench", str(tmp_path / "out" / "test.jsonl"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["label_sources"] == {"listeners": 2}


def test_a_served_teacher_gets_hints_and_its_words_are_kept(tmp_path):
    with FaultServer(prefers_the_longer()) as server:
        rows = label(tmp_path, [PAIR] * 2, *omni(server))
    assert all("Instruments measured the clips" in prompt_of(call) for call in server.calls)
    for row in rows.values():
        loser = OTHER[row.labels["overall"]]
        assert row.answer.overall.rationale == f"[{loser}] hurries. A pause is lost."
        assert (row.answer.dimensions.timing.a, better_dub(row)) == ("On [A].", KEYS.b)
        assert row.teacher.startswith("judge:omni|")


def test_what_the_judge_adds_for_its_user_is_not_taught(tmp_path):
    with FaultServer(listening(lambda shorter, _: compared(shorter, a="", b=""))) as server:
        [row] = label(tmp_path, [PAIR], *omni(server)).values()
    assert (row.answer.overall.rationale, better_dub(row)) == ("Because.", KEYS.a)
    assert "Measured" not in row.answer.model_dump_json()


@pytest.mark.parametrize(
    ("respond", "reason"),
    [
        (always(compared("A")), SWAP_CHANGED_IT),
        (prefers_the_longer(emotion="B"), SWAP_CHANGED_IT),
        (prefers_the_longer(overall="A"), SWAP_CHANGED_IT),
        (listening(lambda _, longer: compared("A" if longer == "A" else "tie")), SWAP_CHANGED_IT),
        (prefers_the_longer(a='It says "elefante".'), "the teacher quoted words that are in no"),
    ],
)
def test_a_flawed_rationale_is_not_kept(respond, reason, tmp_path, capsys):
    with FaultServer(respond) as server:
        rows = label(tmp_path, [PAIR, LISTENED | {"labels": {"overall": "B"}}], *omni(server))
    assert [(name, row.answer, row.teacher) for name, row in rows.items()] == [("2", None, None)]
    assert summary(capsys).count(f"1 {reason}") == 2


def test_a_judge_that_hears_one_order_at_a_time_is_asked_both(tmp_path, monkeypatch, capsys):
    compare = AcousticJudge.compare

    def deaf_to_order(judge, line, *dubs):
        return compare(judge, line, *sorted(dubs, key=lambda dub: dub.clip.name))

    monkeypatch.setattr(AcousticJudge, "compare", deaf_to_order)
    assert label(tmp_path, [PAIR], status=2) == {}
    assert SWAP_CHANGED_IT in summary(capsys)


def test_a_second_run_asks_only_for_what_is_missing(tmp_path, monkeypatch):
    quick = partial(server_engine.ServerEngine, backoff_s=0.001, attempts=1)
    monkeypatch.setattr(server_engine, "ServerEngine", quick)
    given, good = [PAIR, PAIR | {"synced": True}], prefers_the_longer()

    def is_synced(call):
        return "share one clock" in prompt_of(call)

    with FaultServer(
        lambda call: error(500, "Broken") if is_synced(call) else good(call)
    ) as server:
        assert list(label(tmp_path, given, *omni(server), status=3)) == ["1"]
        with (tmp_path / "out" / "journal.jsonl").open("a") as journal:
            journal.write('{"journal_version": 1, "key": "cut sh')
        server.respond, server.calls = good, []
        rows = label(tmp_path, given, *omni(server))
        assert (len(rows), [is_synced(call) for call in server.calls]) == (2, [True, True])
        assert (label(tmp_path, given, *omni(server)), len(server.calls)) == (rows, 2)
        label(tmp_path, given[:1], *omni(server), "--no-hints")
        assert len(server.calls) == 4
