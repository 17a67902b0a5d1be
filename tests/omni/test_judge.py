"""The judge on real clips and real measurements, with a server that says what each test needs."""

import math
import re

import numpy as np
import pytest

import dubjudge
from dubjudge.core.verdict import Candidate
from dubjudge.judges.base import Line
from dubjudge.judges.omni import judge as judge_module
from dubjudge.judges.omni.claims import checked_candidate
from dubjudge.judges.omni.grammar import FaultSpan, grammar_of
from dubjudge.judges.profiles import load_profile
from tests.omni.answers import (
    KEYS,
    always,
    checked,
    compared,
    listening,
    options_of,
    prompt_of,
    shorter_and_longer,
    span,
)
from tests.omni.fault_server import FaultServer, completion
from tests.omni.tiny import build_tiny_checkpoint
from tests.results import candidate, finding

SILENCE = (np.zeros(32_000, np.float32), 16_000)


def judged(respond, *dubs, profile="dub", **settings):
    dubs = dubs or (KEYS.a, KEYS.b)
    call = dubjudge.compare if len(dubs) == 2 else dubjudge.check
    with FaultServer(respond) as server, dubjudge.OmniJudge(url=server.url, **settings) as judge:
        return call(KEYS.reference, *dubs, judge=judge, profile=profile, **options_of(KEYS))


def winners(verdict):
    return {each.winner for _, each in verdict.dimensions.items()}


def heard(dub):
    return [(f.origin, f.kind, f.start_s, f.end_s) for f in dub.findings if f.origin != "measured"]


def with_odds(text, chosen):
    """The answer, with probability `chosen` on each winner and the rest on a tie."""
    pieces = re.split(r'(?<="winner": ")([AB])', text)
    odds = [{piece: math.log(chosen), "t": math.log(1 - chosen)} for piece in pieces]
    return completion([text], tokens=[list(zip(pieces, odds, strict=True))])


@pytest.fixture(scope="module")
def measured():
    return dubjudge.compare(KEYS.reference, KEYS.a, KEYS.b, **options_of(KEYS))


@pytest.mark.parametrize("votes", [1, 3])
def test_a_server_that_always_answers_b_wins_nothing_by_position(votes, measured):
    hum = span("hum", "0.0", "1.0", candidate="A")
    verdict = judged(always(compared("B", [hum], b="Far better.")), votes=votes)
    assert winners(verdict) == {"unknown"}
    assert (verdict.overall.winner, verdict.overall.p_a) == ("unknown", 0.5)
    assert "orders disagree" in verdict.dimensions.timing.tie_note
    assert "Far better" not in verdict.model_dump_json()
    assert verdict.candidates == measured.candidates


def test_swapping_the_dubs_mirrors_the_verdict():
    def respond(call):
        short, long = shorter_and_longer(call)
        said = {short.lower(): f"A rush mars [{short}].", long.lower(): f"Heard as slot{long}."}
        hum = span("hum", "0.5", "1.0" if long == "A" else "2.0", candidate=long)
        text = compared(long, [hum], rationale=f"[{long}] beats [{short}].", **said)
        return with_odds(text, 0.9 if long == "A" else 0.7)

    one, other = judged(respond), judged(respond, KEYS.b, KEYS.a)
    assert (winners(one), winners(other)) == ({"B"}, {"A"})
    assert (one.overall.rationale, other.overall.rationale) == ("B beats A.", "A beats B.")
    assert (one.overall.p_a, other.overall.p_a) == (0.1, 0.9)
    timing, mirrored = one.dimensions.timing, other.dimensions.timing
    assert (timing.a, mirrored.b) == ("A rush mars A.", "A rush mars B.")
    assert timing.b == mirrored.a
    assert dict(timing.probabilities) == {"A": 0, "tie": 0.2, "B": 0.8}
    assert dict(mirrored.probabilities) == {"A": 0.8, "tie": 0.2, "B": 0}
    assert (one.candidates.a, one.candidates.b) == (other.candidates.b, other.candidates.a)


def test_votes_share_a_request_and_the_prose_is_the_majoritys():
    sizes = []

    def respond(call):
        short, long = shorter_and_longer(call)
        sizes.append(call.body["n"])
        return completion([compared(short, rationale="Few."), *[compared(long)] * 3])

    verdict = judged(respond, votes=4)
    assert sizes == [4, 4]
    assert dict(verdict.dimensions.emotion.probabilities) == {"A": 0.25, "tie": 0, "B": 0.75}
    assert (verdict.overall.winner, verdict.overall.rationale) == ("B", "Because.")


def test_a_winner_in_one_order_alone_is_a_tie():
    verdict = judged(listening(lambda _, long: compared("tie" if long == "A" else long)))
    assert winners(verdict) == {"tie"} == {verdict.overall.winner}
    assert "chose B in one and a tie in the other" in verdict.dimensions.timing.tie_note
    assert verdict.dimensions.timing.probabilities is None


def test_identical_clips_have_no_winner_whatever_the_model_says():
    answers = iter([compared("A"), compared("B")])
    verdict = judged(lambda _: completion([next(answers)]), KEYS.b, KEYS.b)
    assert winners(verdict) == {"tie"}
    assert (verdict.overall.winner, verdict.overall.p_a) == ("tie", 0.5)


def test_blank_sentences_give_way_to_measured_ones(measured):
    verdict = judged(always(compared("tie", a="", b=" \n", rationale="")))
    assert verdict.dimensions.timing.a == f"Measured: {measured.dimensions.timing.a}"
    assert verdict.dimensions.timing.tie_note == "The model gave no reason."


@pytest.mark.parametrize("hints", [True, False])
def test_claims_are_checked_with_or_without_hints(hints, measured):
    def respond(call):
        assert ("Measured in" in prompt_of(call)) == hints
        short, long = shorter_and_longer(call)
        spans = [
            span("click", "1.4", "1.5", candidate=short),
            span("hum", "1.0", "99.0", candidate=long),
            span("noise", "50.0", "60.0", candidate=long),
            span("dropout", "2.0", "1.0", candidate=long),
        ]
        return completion(
            [compared("tie", spans, a='"llaves", "ventana"', b='"llaves", "ventana"')]
        )

    verdict = judged(respond, hints=hints)
    [click] = [f for f in measured.candidates.a.findings if f.kind == "click"]
    assert heard(verdict.candidates.a) == [("both", "click", click.start_s, click.end_s)]
    [hum] = [f for f in verdict.candidates.b.findings if f.origin == "model"]
    assert (hum.id, hum.start_s, verdict.candidates.b.status) == ("line:hum:1", 1.0, "review")
    assert 2 < hum.end_s < 10
    assert verdict.dimensions.timing.a == '"llaves", "ventana" [in no transcript or script]'


def test_a_fault_given_another_name_takes_the_measured_span_but_confirms_nothing():
    line = Line(None, load_profile("dub"))
    dub = Candidate(**candidate("review", [finding("noise", 1.04, 2.0, "major")]))
    claim = FaultSpan(**span("hum", "0.9", "2.2"))
    joined = checked_candidate(line, dub, 3.0, [[claim]], is_disputed=False)
    assert heard(joined) == [("model", "hum", 1.04, 2.0)]


def test_a_confident_disagreement_needs_review(measured):
    def prefers_the_rushed_dub(sureness):
        return lambda call: with_odds(compared(shorter_and_longer(call)[0]), sureness)

    assert measured.candidates.b.status == "pass"
    sure, unsure = judged(prefers_the_rushed_dub(0.95)), judged(prefers_the_rushed_dub(0.55))
    assert (sure.candidates.b.status, unsure.candidates.b.status) == ("review", "pass")
    assert re.search(r"disagree \(.*timing", sure.overall.rationale)


def test_the_model_cannot_pass_a_silent_dub():
    verdict = judged(listening(lambda silent, _: compared(silent)), SILENCE, KEYS.b)
    assert verdict.candidates.a.status == "fail"
    assert (verdict.overall.winner, verdict.dimensions.content.winner) == ("B", "B")
    assert verdict.dimensions.emotion.winner == "unknown"
    assert judged(always(checked()), SILENCE).status == "fail"


def test_a_clip_of_a_few_milliseconds_is_judged_and_one_too_long_refused():
    assert judged(always(checked()), (np.zeros(160, np.float32), 16_000)).status == "fail"
    with pytest.raises(dubjudge.DubjudgeError, match=r"dub: 301\.0 s is too long .* 300 s"):
        judged(always(checked()), (np.zeros(301 * 8_000, np.float32), 8_000))


@pytest.mark.parametrize(
    ("profile", "kinds", "status"), [("dub", ["flat"], "review"), ("voice-over", [], "pass")]
)
def test_the_profile_applies_to_the_models_findings(profile, kinds, status):
    faults = [span("flat", "0.0", "2.0"), span("late_start", "0.0", "0.5")]
    dub = judged(always(checked(faults, emotion="flawed")), KEYS.b, profile=profile)
    assert ([kind for _, kind, *_ in heard(dub)], dub.status) == (kinds, status)


def test_a_check_on_which_the_judges_disagree_says_so():
    assert judged(always(checked()), KEYS.b).status == "pass"
    doubted = judged(always(checked(artifacts="flawed")), KEYS.b)
    assert doubted.status == "review"
    assert "the measurements disagree" in doubted.observations.artifacts
    assert judged(always(checked()), KEYS.a).status == "review"


def test_the_signature_names_the_settings_and_no_key(monkeypatch):
    monkeypatch.setenv("DUBJUDGE_API_KEY", "sesame")
    signature = judged(always(checked()), KEYS.b, votes=2, hints=False).signature
    parts = dict(part.split(":", 1) for part in signature.split("|"))
    settings = {"judge": "omni", "engine": "server:tiny", "votes": "2", "hints": "false"}
    assert settings.items() <= parts.items()
    assert parts["prompt"].startswith("v2-")
    assert {"dubjudge", "calibration", "profile"} <= set(parts)
    assert "sesame" not in signature


def test_the_non_commercial_model_is_noted_once(capsys):
    judge_module._warn_once.cache_clear()
    with FaultServer(always(checked()), models=["Qwen/Qwen2.5-Omni-3B"]) as server:
        for _ in range(2):
            with dubjudge.OmniJudge(url=server.url) as judge:
                dubjudge.check(KEYS.reference, KEYS.b, judge=judge, **options_of(KEYS))
    assert capsys.readouterr().err.count("non-commercial") == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"engine": "ollama"}, "Unknown engine"),
        ({"engine": "server"}, "needs a URL"),
        ({"engine": "vllm", "url": "http://127.0.0.1"}, "for the server engine"),
        ({"engine": "vllm"}, r"dubjudge\[vllm\]"),
        ({}, r"dubjudge\[transformers\]"),
        ({"votes": 0}, "votes"),
        ({"votes": True}, "votes"),
        ({"hints": "no"}, "hints"),
        ({"model": " "}, "model"),
    ],
)
def test_bad_settings_and_missing_extras_are_refused_at_once(settings, cause, monkeypatch):
    monkeypatch.delenv("DUBJUDGE_URL", raising=False)
    monkeypatch.setattr(judge_module, "find_spec", lambda _: None)
    with pytest.raises(dubjudge.DubjudgeError, match=cause):
        dubjudge.OmniJudge(**settings)


def test_a_real_model_writes_a_verdict_and_an_assessment(tmp_path, monkeypatch):
    # Random weights end a string only when the grammar makes them.
    monkeypatch.setattr(judge_module, "grammar_of", lambda answer: grammar_of(answer, 2))
    build_tiny_checkpoint(tmp_path)
    with dubjudge.OmniJudge(engine="transformers", model=tmp_path) as judge:
        verdict = dubjudge.compare(KEYS.reference, KEYS.a, KEYS.b, judge=judge, **options_of(KEYS))
        dub = dubjudge.check(KEYS.reference, KEYS.a, judge=judge, **options_of(KEYS))
    assert "engine:transformers" in verdict.signature
    decided = [each for _, each in verdict.dimensions.items() if each.winner != "unknown"]
    assert all(each.probabilities for each in decided)
    assert "click" in {finding.kind for finding in dub.findings}


def test_an_adapter_from_before_the_second_prompt_is_asked_in_the_first(tmp_path):
    record = '{"kind": "lora", "base": "m", "rubric": null, "hints": true}'
    (tmp_path / "training.json").write_text(record)
    with FaultServer(always(checked()), adapters=[tmp_path.name]) as server:
        for adapter, version in ((tmp_path, "v1"), (None, "v2")):
            with dubjudge.OmniJudge(url=server.url, adapter=adapter) as judge:
                result = dubjudge.check(KEYS.reference, KEYS.a, judge=judge, **options_of(KEYS))
            assert f"|prompt:{version}-" in result.signature
            assert ("miscasting" in prompt_of(server.calls[-1])) == (version == "v2")
