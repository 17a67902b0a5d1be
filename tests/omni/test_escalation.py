"""`--escalate`: which lines the model is asked about, and what becomes of the others."""

import json
import re

import pytest

import dubjudge
from dubjudge import Finding
from dubjudge.cli.main import run
from dubjudge.core.verdict import judge_named_in
from dubjudge.judges.escalation import need_of, neediest
from dubjudge.judges.profiles import load_profile
from tests.omni.answers import KEYS, always, checked, options_of, span
from tests.omni.fault_server import FaultServer, Reply, error
from tests.programme.episode import CLEAN, EUROS, changed
from tests.programme.test_audit import audit
from tests.results import finding
from tests.test_api import write_manifest

DUB = load_profile("dub")
HEARS_HUM = always(checked([span("hum", "0.0", "1.0")]))


def but(record, **changes):
    return record.model_copy(update=changes)


@pytest.fixture
def doubted(monkeypatch):
    """Makes the measurements sure of every dub, but for the feeling of those that it is given."""
    check = dubjudge.AcousticJudge.check

    def install(emotion_of):
        def doubting(judge, line, dub):
            result = check(judge, line, dub)
            sure = dict.fromkeys(dict(result.scores), 1.0) | {"emotion": emotion_of(line, dub)}
            return but(result, scores=but(result.scores, **sure))

        monkeypatch.setattr(dubjudge.AcousticJudge, "check", doubting)

    return install


def batch(folder, respond, share, *flags):
    row = {"reference": str(KEYS.reference), "a": str(KEYS.b), **options_of(KEYS)}
    manifest, out = write_manifest(folder, *[row] * 10, row | {"a": "lost.wav"}), folder / "o.jsonl"
    with FaultServer(respond) as server:
        omni = ["--judge=omni", f"--url={server.url}", f"--escalate={share}", *flags]
        assert run(["batch", str(manifest), f"--out={out}", *omni]) == 3
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert [row["id"] for row in rows] == [str(n) for n in range(1, 12)]
    return [r["id"] for r in rows[:10] if judge_named_in(r["signature"]) == "omni"], server.calls


def test_a_repeated_batch_asks_the_model_nothing_twice(tmp_path, doubted):
    doubted(lambda line, _: 0.0 if line.id in ("3", "7") else 1.0)
    heard, _ = batch(tmp_path, always(checked()), 0.2)
    again, calls = batch(tmp_path, always(checked()), 0.2)
    assert (heard, again, calls) == (["3", "7"], ["3", "7"], [])
    assert batch(tmp_path, always(checked()), 0.1)[0] == ["3"]
    assert batch(tmp_path, always(checked()), 0.2, "--no-hints")[1]


@pytest.mark.parametrize(("share", "count", "most"), [(0.2, 4, 0), (0.2, 14, 2), (0.29, 100, 29)])
def test_the_share_is_never_exceeded(share, count, most):
    assert neediest(dict.fromkeys(range(count), 0.5), share) == set(range(most))


def test_a_verdict_is_needy_if_it_is_close_or_rests_on_acting():
    sure = dubjudge.compare(KEYS.reference, KEYS.a, KEYS.b, **options_of(KEYS))
    close = but(sure, overall=but(sure.overall, p_a=0.45))
    tied = {name: but(each, winner="tie") for name, each in sure.dimensions.items()}
    acted = but(sure, dimensions=but(sure.dimensions, **tied | {"emotion": sure.dimensions.timing}))
    silent = but(sure.candidates.a, findings=(Finding(**finding("silent", severity="critical")),))
    gated = but(close, candidates=but(sure.candidates, a=silent))
    same = but(close, candidates=but(sure.candidates, a=sure.candidates.b))

    assert need_of(close, DUB) > need_of(acted, DUB) > 0
    assert [need_of(each, DUB) for each in (sure, gated, same)] == [0, 0, 0]


def test_a_narrow_pass_comes_before_what_is_heard_anyway():
    good = dubjudge.check(KEYS.reference, KEYS.b, **options_of(KEYS))
    narrow = but(good, scores=but(good.scores, emotion=0.4))
    flat, clicked = (
        but(narrow, status="review", findings=(Finding(**finding(kind, severity="major")),))
        for kind in ("flat", "click")
    )
    assert need_of(narrow, DUB) > need_of(flat, DUB) > 0
    assert need_of(clicked, DUB) == need_of(but(narrow, status="fail"), DUB) == 0


def test_a_batch_sends_its_neediest_rows_and_counts_the_tokens(tmp_path, doubted, capsys):
    doubted(lambda line, _: {"3": 0.5, "6": 0.1, "9": 0.3}.get(line.id, 1.0))

    def metered(call):
        usage = {"prompt_tokens": 1000, "completion_tokens": 50}
        return Reply(HEARS_HUM(call).body | {"usage": usage})

    by_model, calls = batch(tmp_path, metered, 0.2)
    assert (by_model, len(calls)) == (["6", "9"], 2)
    said = capsys.readouterr().err
    assert "2 of 10 rows" in said and "up to 1 more" in said
    assert re.search(r"used 2,\d00 tokens in", said)  # the warm-up counts too
    assert batch(tmp_path, metered, 1)[0] == ["3", "6", "9"]


def test_a_row_that_the_model_fails_on_keeps_its_measured_result(tmp_path, doubted, capsys):
    doubted(lambda line, _: 0.1 if line.id == "4" else 1.0)
    assert batch(tmp_path, lambda _: error(400, "Too long"), 0.2)[0] == []
    assert "Row 4 keeps its measured result" in capsys.readouterr().err


def test_an_audit_sends_a_share_and_never_asks_twice(tmp_path, doubted):
    doubted(lambda _, dub: 0.1 if dub.text == EUROS.text else 1.0)
    lines, stages = changed(CLEAN, n2=EUROS.but(dub=None)), []
    with FaultServer(HEARS_HUM) as server, dubjudge.OmniJudge(url=server.url) as judge:
        result = audit(tmp_path, lines, judge=judge, escalate=0.2, progress=stages.append)
        assert audit(tmp_path, lines, judge=judge, escalate=0.2).lines == result.lines

    [heard] = [line for line in result.lines if line.decided_by == "omni"]
    assert (heard.text, heard.status, len(server.calls)) == (EUROS.text, "review", 1)
    assert [(f.kind, f.origin) for f in heard.findings] == [("hum", "model")]
    assert {line.decided_by for line in result.lines} == {"acoustic", "omni"}
    assert result.lines[1].status == "fail"
    assert any(f"1 of {len(lines)} lines" in note for note in result.notes)
    assert (stages[-1].stage, stages[-1].done, stages[-1].total) == ("escalating", 1, 1)


@pytest.mark.parametrize("command", [["batch", "{0}"], ["audit", "{0}", "{0}"]])
@pytest.mark.parametrize(
    ("share", "cause"),
    [("0.2", "set --judge to omni"), *((each, "such as 0.2") for each in ("0", "20", "nan"))],
)
def test_a_bad_share_or_judge_is_refused(command, share, cause, tmp_path, capsys):
    manifest = write_manifest(tmp_path, {"reference": str(KEYS.reference), "a": str(KEYS.b)})
    words = [word.format(manifest) for word in command]
    assert run([*words, f"--out={tmp_path / 'out'}", f"--escalate={share}"]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()
