"""Work that the judge leaves out, and must not miss."""

import os
import queue
import shutil
import threading

import numpy as np
import pytest

import dubjudge
from dubjudge.audio.clip import Clip
from dubjudge.core.spans import extent_of
from dubjudge.evidence.sound import prepare_sound
from dubjudge.evidence.transcriber import speech_windows
from dubjudge.judges.base import Line, Take
from dubjudge.judges.profiles import load_profile
from dubjudge.models import catalogue, entailment, pitch, quality, sessions
from dubjudge.models.graph import Graph, round_rows
from dubjudge.models.recogniser import RecogniserSettings
from dubjudge.models.whisper.on_cpu import CpuNetwork
from dubjudge.models.whisper.segment import Segment


def test_each_clip_is_encoded_once_and_a_scripted_reference_is_not_transcribed(keys, monkeypatch):
    calls = []

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or real(*given))

    count(CpuNetwork, "encode_early")
    count(Segment, "transcribe")

    result = keys.check(keys.b, judge=dubjudge.AcousticJudge(cache=False, device="cpu"))

    assert result.scores.emotion is not None
    assert sorted(calls) == ["encode_early", "encode_early", "transcribe"]


@pytest.mark.parametrize("is_always_skipped", [False, True])
@pytest.mark.parametrize("heard", ["Dime por qué la puerta sigue cerrada.", "Prometiste de"])
def test_a_phrase_that_whisper_skips_does_not_fail_the_take(
    keys, monkeypatch, heard, is_always_skipped
):
    real = Segment.transcribe

    def transcribe(segment, *given):
        is_skipped = is_always_skipped or segment.pooling_cosine
        return heard if is_skipped else real(segment, *given)

    monkeypatch.setattr(Segment, "transcribe", transcribe)

    result = keys.check(keys.b, judge=dubjudge.AcousticJudge(cache=False, device="cpu"))

    assert result.status != "fail"
    assert ("llaves" in result.transcript) != is_always_skipped


@pytest.mark.parametrize(
    ("take", "is_in_audit", "is_rated"), [("b", True, False), ("a", True, True), ("b", False, True)]
)
def test_an_audit_asks_the_quality_model_only_about_a_defect(
    keys, monkeypatch, take, is_in_audit, is_rated
):
    rated, real = [], quality.predict_mos
    monkeypatch.setattr(quality, "predict_mos", lambda sound: rated.append(sound) or real(sound))
    reference, dub = (Take(Clip(s, keys.rate_hz)) for s in (keys.reference, getattr(keys, take)))
    line = Line(reference, load_profile("dub"), "en", "es", is_in_audit=is_in_audit)

    result = dubjudge.AcousticJudge(cache=False, device="cpu").check(line, dub)

    assert any(finding.kind == "click" for finding in result.findings) == (take == "a")
    assert len(rated) == 2 * is_rated


def test_models_are_loaded_ahead_on_another_thread_but_never_fetched(monkeypatch, tmp_path):
    settings, threads = RecogniserSettings(), queue.SimpleQueue()
    for model in catalogue.models_for(settings):
        model.fetch()
    monkeypatch.setattr(catalogue, "usable_cores", lambda: 2)
    monkeypatch.setattr(entailment, "runtime", lambda: threads.put(threading.current_thread()))

    catalogue.load_ahead.__wrapped__(settings)
    assert threads.get(timeout=120) is not threading.current_thread()

    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    before = set(threading.enumerate())
    catalogue.load_ahead.__wrapped__(settings)
    assert set(threading.enumerate()) <= before
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("aside_db", "is_heard"), [(-27, True), (-200, False)])
def test_room_tone_after_a_line_is_left_out_but_a_soft_aside_is_not(keys, aside_db, is_heard):
    line = prepare_sound(Clip(keys.b, keys.rate_hz))
    spoken = line.samples_16k[: round(line.speech[-1].end_s * 16_000)]
    word = line.samples_16k[round(line.speech[0].start_s * 16_000) :][:6400]
    samples = np.r_[spoken, np.zeros(12_800), word * 10 ** (aside_db / 20), np.zeros(3200)]
    samples += np.random.default_rng(0).normal(0, 10 ** (-68 / 20), len(samples))
    sound = prepare_sound(Clip(samples.astype(np.float32), 16_000))

    [window] = speech_windows(sound)

    after_s = window.end_s + sound.offset_s - len(spoken) / 16_000
    assert after_s > 1.15 if is_heard else after_s < 0.4


def test_pitch_within_the_speech_is_that_of_the_whole_clip(keys):
    sound = prepare_sound(Clip(keys.b, keys.rate_hz))
    part = extent_of(sound.speech).padded(-1, -1)
    inside = slice(*(round(edge_s / pitch.HOP_S) for edge_s in part))

    whole, partial = (pitch.track_pitch_hz(sound.samples_16k, span) for span in (None, part))

    assert np.isfinite(partial).sum() < np.isfinite(whole).sum()
    np.testing.assert_allclose(partial[inside], whole[inside], rtol=1e-4)


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "MIN_TUNED_BYTES", 0)
    graph = Graph({"layer.weight": np.ones((64, 256), np.float32)})
    graph.output(*graph.int8_linears(graph.input("x", np.float32, "rows", 256), "layer"))
    graph.save(path := tmp_path / "model" / "network.onnx")
    return path


def sums_rightly(path):
    (sums,) = sessions.open_session(path).run(None, {"x": np.ones((3, 256), np.float32)})
    return sums == pytest.approx(256, rel=0.01)


def test_int8_products_are_exact_for_the_largest_inputs(tmp_path):
    rng = np.random.default_rng(0)
    weights, x = rng.uniform(-1, 1, (64, 256)), rng.choice([-1, 1, 1], (5, 256))
    graph = Graph({"layer.weight": weights.astype(np.float32)})
    graph.output(*graph.int8_linears(graph.input("x", np.float32, "rows", 256), "layer"))
    graph.save(path := tmp_path / "network.onnx")
    whole, scales = round_rows(graph.weights["layer.weight"])

    (sums,) = sessions.open_session(path).run(None, {"x": x.astype(np.float32)})

    np.testing.assert_allclose(sums, x @ whole.T.astype(int) * scales, atol=1e-3)
    np.testing.assert_allclose(sums, x @ weights.T, atol=0.3)


def test_a_tuned_copy_is_written_once_and_used(network):
    assert sums_rightly(network)
    tuned = sessions.tune(network)
    network.write_bytes(b"no longer needed")

    assert sums_rightly(network)
    assert sessions.tune(network) == tuned


@pytest.mark.parametrize("suffix", [".onnx", ".weights"])
def test_a_damaged_tuned_copy_is_written_again(network, suffix):
    damaged = sessions.tune(network).with_suffix(suffix)
    size = damaged.stat().st_size
    os.truncate(damaged, size // 2)

    assert sums_rightly(network)
    assert sums_rightly(network)
    assert damaged.stat().st_size == size


def test_a_model_opens_where_no_tuned_copy_can_be_written(network):
    shutil.copyfile(network, network.with_name(".tuned"))  # a file where the folder should go

    assert sessions.tune(network) is None
    assert sums_rightly(network)
