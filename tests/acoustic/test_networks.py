"""Our conversions and shortcuts against the published models, run as their makers run them."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import torch

import dubjudge
from dubjudge.audio.decode import load_clip
from dubjudge.audio.frames import mel_power
from dubjudge.audio.resample import resample
from dubjudge.evidence.transcriber import ROUGH_COSINE
from dubjudge.models import quality, voice
from dubjudge.models.recogniser import BASE, SMALL, TURBO, open_network
from dubjudge.models.sessions import open_session
from dubjudge.models.whisper.network import pad_to_window
from dubjudge.models.whisper.on_torch import TorchNetwork
from dubjudge.models.whisper.segment import Segment, TextDecoder, _cheapest_entries


@pytest.fixture(scope="module")
def speech(keys):
    return resample(keys.b, keys.rate_hz, 16_000)


@pytest.fixture(scope="module")
def script(keys):
    return keys.options["target_text"]


@pytest.fixture(scope="module")
def checkpoint():
    return BASE.model("cuda").load(lambda folder: folder)


@pytest.fixture(scope="module")
def in_floats(checkpoint):
    """The GPU's code, on the CPU."""
    return TorchNetwork(checkpoint, "cpu", BASE.min_window_s, BASE.pooling_cosine)


@pytest.fixture(scope="module")
def in_int8():
    return open_network(BASE, "cpu")


def test_the_float_network_computes_what_transformers_does(checkpoint, in_floats, speech, script):
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    vocabulary = in_floats.vocabulary
    text = vocabulary.tokenizer.encode(f" {script}", add_special_tokens=False).ids
    features = WhisperFeatureExtractor()(speech, sampling_rate=16_000, return_tensors="pt")
    with torch.inference_mode():
        logits = WhisperForConditionalGeneration.from_pretrained(checkpoint)(
            **features, decoder_input_ids=torch.tensor([vocabulary.prompt("es") + text])
        ).logits[0, 3:-1, : vocabulary.end]
    expected = logits.log_softmax(-1)[range(len(text)), text].numpy()

    window = pad_to_window(speech, 30 * 16_000, 80, is_exact=True)
    fits, _ = TextDecoder.of_window(in_floats, window).fit("es", text)
    assert fits == pytest.approx(expected, abs=0.01)


def test_int8_hears_what_floats_hear(in_floats, in_int8, speech, script):
    exact, rounded = Segment(speech, in_floats), Segment(speech, in_int8)
    assert rounded.languages()["es"] == pytest.approx(exact.languages()["es"], abs=0.03)
    for states in (Segment.states, Segment.early_states):
        assert np.corrcoef(states(exact).mean(0), states(rounded).mean(0))[0, 1] > 0.99
    wanted, given = (each.align(script, "es") for each in (exact, rounded))
    for field, tolerance in (("start_s", 0.04), ("log_probability", 0.2)):
        gaps = [getattr(a, field) - getattr(b, field) for a, b in zip(wanted, given, strict=True)]
        assert np.abs(gaps).mean() < tolerance


def test_thinned_padding_fits_a_script_as_whole_padding_does(in_floats, speech, script):
    whole, thinned = (pad_to_window(speech, 160_000, 80, is_exact=each) for each in (True, False))
    assert np.exp(thinned.log_counts).sum() == pytest.approx(len(whole.places))
    assert len(thinned.places) < 0.75 * len(whole.places)
    text = in_floats.vocabulary.tokenizer.encode(f" {script}", add_special_tokens=False).ids
    wanted, given = (
        TextDecoder.of_window(in_floats, window).fit("es", text)[0] for window in (whole, thinned)
    )
    assert np.abs(np.subtract(wanted, given)).mean() < 0.1


@pytest.mark.parametrize(
    ("cosine", "most_share", "nats"), [(SMALL.pooling_cosine, 0.9, 0.15), (ROUGH_COSINE, 0.5, 0.5)]
)
def test_pooled_frames_fit_and_time_a_script_as_all_the_frames_do(
    speech, script, cosine, most_share, nats
):
    segment = Segment(speech, open_network(SMALL, "cpu"))
    whole, pooled = segment.pooled_at(None), segment.pooled_at(cosine)

    assert len(pooled.encoded.states) < most_share * len(whole.encoded.states)
    assert np.exp(pooled.encoded.log_counts).sum() == pytest.approx(500)
    assert pooled.states().shape == whole.states().shape
    wanted, given = (each.align(script, "es") for each in (whole, pooled))
    for field, tolerance in (("start_s", 0.03), ("log_probability", nats)):
        gaps = [getattr(a, field) - getattr(b, field) for a, b in zip(wanted, given, strict=True)]
        assert np.abs(gaps).mean() < tolerance


@pytest.mark.parametrize("guess", ["{}", "Antes, {} Y luego otra cosa.", "Nada que ver con eso."])
def test_a_guess_changes_nothing_that_is_heard(in_int8, speech, script, guess):
    plain, guessing = Segment(speech, in_int8), Segment(speech, in_int8)
    heard = plain.transcribe("es")
    assert "llaves" in heard
    assert guessing.transcribe("es", guess.format(script)) == heard
    assert guessing.align(heard, "es") == plain.align(heard, "es")


def test_a_right_guess_takes_one_step(in_int8, speech, monkeypatch):
    heard, steps, decode = Segment(speech, in_int8).transcribe("es"), [], in_int8.decode
    monkeypatch.setattr(in_int8, "decode", lambda *given: steps.append(1) or decode(*given))
    Segment(speech, in_int8).transcribe("es", heard)
    assert len(steps) == 1


@pytest.mark.parametrize("seed", range(10))
def test_time_warping_finds_the_cheapest_path(seed):
    cost = np.random.default_rng(seed).normal(size=(4, 7))

    def cheapest_with(entries):
        total = cost[-1, entries[-1] :].sum()
        for row, (first, after) in enumerate(itertools.pairwise(entries)):
            down, diagonal = cost[row, first : after + 1].sum(), cost[row, first:after].sum()
            total += min(down, diagonal) if after > first else down
        return total

    ways = ((0, *later) for later in itertools.combinations_with_replacement(range(7), 3))
    assert tuple(_cheapest_entries(cost)) == min(ways, key=cheapest_with)


@pytest.mark.parametrize("bands", [40, 80, 128])
@pytest.mark.filterwarnings("ignore:At least one mel filterbank")
def test_the_mel_spectrogram_is_torchaudios(speech, bands):
    from torchaudio.transforms import MelSpectrogram

    transform = MelSpectrogram(
        16_000, 400, None, 160, n_mels=bands, norm="slaney", mel_scale="slaney"
    )
    expected = transform(torch.tensor(speech)).T.numpy()
    np.testing.assert_allclose(mel_power(speech, bands), expected, rtol=0.01, atol=1e-7)


@pytest.mark.parametrize("length", [40_000, quality.WINDOW])
@pytest.mark.filterwarnings("ignore")
def test_the_quality_score_is_its_makers(example_clips, length):
    from distillmos import ConvTransformerSQAModel

    samples = np.resize(load_clip(example_clips / "euros.es.flac").samples, length)
    with torch.inference_mode():
        expected = ConvTransformerSQAModel().eval()(torch.tensor(samples)[None]).item()
    assert quality.predict_mos(samples) == pytest.approx(
        expected, abs=0.005 if length == quality.WINDOW else 0.02
    )


def test_the_voice_graph_computes_what_torch_does(tmp_path):
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(voice.BANDS, voice.WIDTH, voice.LAYERS)
    layers = torch.nn.ModuleDict({"lstm": lstm, "linear": torch.nn.Linear(*[voice.WIDTH] * 2)})
    weights = {name: value.numpy() for name, value in layers.state_dict().items()}
    voice._network(weights).save(tmp_path / "voice.onnx")
    parts = torch.randn(20, 3, voice.BANDS)
    (given,) = open_session(tmp_path / "voice.onnx").run(None, {"parts": parts.numpy()})
    expected = layers.linear(lstm(parts)[0][-1]).relu().detach().numpy()
    np.testing.assert_allclose(given, expected, atol=1e-5)


def test_fast_quality_judges_with_its_own_model_and_keeps_it_when_pickled(keys):
    judge = pickle.loads(pickle.dumps(dubjudge.AcousticJudge(quality="fast", device="cpu")))
    fast, standard = keys.compare(keys.a, keys.b, judge=judge), keys.compare(keys.a, keys.b)
    assert fast.overall.winner == "B"
    assert "whisper-base" in fast.signature
    assert "whisper-base" not in standard.signature
    assert fast.candidates.b.scores.pronunciation != standard.candidates.b.scores.pronunciation


@pytest.mark.parametrize("setting", [{"quality": "good"}, {"device": "tpu"}])
def test_an_unknown_setting_is_refused(setting):
    with pytest.raises(dubjudge.DubjudgeError, match="Use one of"):
        dubjudge.AcousticJudge(**setting)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_asking_for_a_missing_gpu_is_an_error(keys):
    with pytest.raises(dubjudge.DubjudgeError, match="no CUDA GPU"):
        keys.check(keys.b, judge=dubjudge.AcousticJudge(device="cuda"))


def test_each_size_gets_the_window_that_it_needs(in_int8, speech):
    like_turbo = copy.copy(in_int8)
    like_turbo.min_window_s = TURBO.min_window_s

    frames = [np.exp(Segment(speech, n).window.log_counts).sum() for n in (in_int8, like_turbo)]

    assert frames == pytest.approx([500, 1500])
