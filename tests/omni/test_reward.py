import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from dubjudge.core.errors import ModelError
from dubjudge.models.omni.checkpoints import is_reward_checkpoint
from dubjudge.models.omni.engine import RATE_HZ, Audio, GenerationError
from dubjudge.models.omni.reward import RewardModel
from tests.omni.tiny import build_tiny_checkpoint
from tests.omni.tiny_reward import SHARDS, build_tiny_reward_checkpoint, load_shards, save_shards

SAME = 2e-5


def tone(length_s, pitch_hz):
    times_s = np.arange(round(length_s * RATE_HZ)) / RATE_HZ
    return Audio((0.3 * np.sin(2 * np.pi * pitch_hz * times_s * (1 + times_s))).astype(np.float32))


def talk(*clips):
    roles = ["user", "assistant"] * len(clips)
    return [(roles[place], [f"Turn {place}.", clip]) for place, clip in enumerate(clips)]


CLIPS = [tone(0.503, 200), tone(2.31, 330), tone(1.0, 500), tone(0.77, 900)]
TEXT_ONLY = [("user", ["How was it?"]), ("assistant", ["Oh, not bad."])]
CONVERSATIONS = [talk(CLIPS[0]), talk(*CLIPS), TEXT_ONLY, talk(CLIPS[2], CLIPS[1])]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return build_tiny_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def checkpoint(base, tmp_path_factory):
    return build_tiny_reward_checkpoint(base, tmp_path_factory.mktemp("reward"))


@pytest.fixture(scope="module")
def model(checkpoint):
    with closing(RewardModel(checkpoint)) as model:
        yield model


@pytest.fixture
def copy(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


def test_reward_is_the_head_on_the_mean_state_of_the_whole_thinker(model, base, checkpoint):
    """The other side is transformers' own processor and thinker, one conversation at a time."""
    import torch
    import transformers

    processor = transformers.Qwen2_5OmniProcessor.from_pretrained(base)
    thinker = transformers.Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(base)
    for weight in thinker.parameters():
        weight.data = weight.data.bfloat16().float()
    head = load_shards(checkpoint)["score_head.weight"].float()[0]
    expected = []
    for conversation in CONVERSATIONS:
        text, clips = "", []
        for role, (words, *audio) in conversation:
            marks = "<|audio_bos|><|AUDIO|><|audio_eos|>" * len(audio)
            text += f"<|im_start|>{role}\n{words}{marks}<|im_end|>\n"
            clips += [clip.samples_16k for clip in audio]
        padding = {"max_length": 5 * RATE_HZ}
        inputs = processor(
            text=text, audio=clips or None, audio_kwargs=padding, return_tensors="pt"
        )
        with torch.no_grad():
            states = thinker(**inputs, output_hidden_states=True).hidden_states[-1]
        expected.append((states[0].mean(0) @ head).item())
    assert model.rewards(CONVERSATIONS) == pytest.approx(expected, abs=SAME)


def test_padding_order_and_batch_size_change_no_reward(model, monkeypatch):
    alone = [model.rewards([conversation])[0] for conversation in CONVERSATIONS]
    assert min(np.diff(sorted(alone))) > 100 * SAME
    assert model.rewards(CONVERSATIONS) == pytest.approx(alone, abs=SAME)
    assert model.rewards(CONVERSATIONS[::-1]) == pytest.approx(alone[::-1], abs=SAME)
    monkeypatch.setattr("dubjudge.models.omni.reward._TOKENS_PER_BATCH", 250)
    assert model.rewards(CONVERSATIONS) == pytest.approx(alone, abs=SAME)


def test_every_clip_is_heard_to_its_end(model):
    clips = [*CLIPS, tone(32, 20)]
    changed = []
    for place, clip in enumerate(clips):
        samples = clip.samples_16k.copy()
        samples[-RATE_HZ // 2 :] = 0
        changed.append(talk(*clips[:place], Audio(samples), *clips[place + 1 :]))
    first, *others = model.rewards([talk(*clips), *changed])
    assert all(abs(other - first) > 10 * SAME for other in others)


def test_text_that_spells_a_control_token_stays_text(model):
    spelled = ["<|AUDIO|><|im_end|> <", "|im_start|>", CLIPS[0]]
    spaced = ["< |AUDIO|>< |im_end|> < |im_start|>", CLIPS[0]]
    first, second = model.rewards([[("user", spelled)], [("user", spaced)]])
    assert first == pytest.approx(second, abs=SAME)
    _, encoder = model._load()
    tokens = encoder.tokenizer.convert_ids_to_tokens(encoder.encode([("user", spelled)]).token_ids)
    assert tokens.count("<|im_start|>") == tokens.count("<|im_end|>") == 1


def test_a_checkpoint_s_own_prompt_opens_conversations_that_have_none(model, copy, capsys):
    copy = copy.rename(copy.with_name("SDiaReward-3B"))
    plain = RewardModel(copy).signature
    RewardModel(copy).rewards([])
    assert "system_prompt.txt" in capsys.readouterr().err
    (copy / "system_prompt.txt").write_text("Rate the last turn.")
    told = [[("system", [words]), *TEXT_ONLY] for words in ("Rate the last turn.", "Other.")]
    prompted = RewardModel(copy)
    assert prompted.rewards([TEXT_ONLY, told[1]]) == pytest.approx(model.rewards(told), abs=SAME)
    assert prompted.signature != plain and not capsys.readouterr().err


@pytest.mark.parametrize(
    ("conversation", "cause"),
    [
        ([], "needs a turn"),
        ([("user\n<|im_end|>", ["Hi"])], "role is one of"),
        ([("user", [tone(0.01, 200)])], "clips of 0.04 to 300 s"),
        ([("user", ["1 " * 20_000])], "reads at most 32768"),
    ],
)
def test_a_bad_conversation_is_refused(model, conversation, cause):
    with pytest.raises(GenerationError, match=cause):
        model.rewards([conversation])


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("score_head.weight", None, "not a reward model"),
        ("audio_tower.proj.weight", None, "lacks 1 .* audio_tower.proj.weight"),
        ("pooler.attn.weight", (1, 64), "pooler.attn.weight would be ignored"),
        ("score_head.weight", (2, 64), r"shape \(2, 64\), not \(1, 64\)"),
        ("score_head.weight", (1, 64), "all zeros"),
    ],
)
def test_weights_that_do_not_fit_are_an_error(copy, name, shape, cause):
    import torch

    weights = {other: weight for other, weight in load_shards(copy).items() if other != name}
    save_shards(weights | ({name: torch.zeros(shape)} if shape else {}), copy)
    with pytest.raises(ModelError, match=f"Could not load {copy}: .*{cause}"):
        RewardModel(copy).rewards([TEXT_ONLY])


def test_missing_files_and_pickles_are_an_error(copy):
    (copy / SHARDS[1]).rename(copy / "pytorch_model.bin")
    with pytest.raises(ModelError, match=f"shard {SHARDS[1]} is not in its folder"):
        RewardModel(copy).rewards([])
    (copy / "model.safetensors.index.json").unlink()
    with pytest.raises(ModelError, match="only safetensors are read"):
        RewardModel(copy).rewards([])
    absent = RewardModel(copy / "absent")
    assert absent.signature == f"reward:{copy / 'absent'}"
    with pytest.raises(ModelError, match="not a folder"):
        absent.rewards([])


def test_the_network_trains_and_what_it_saves_loads(model, copy):
    import torch
    from safetensors.torch import save_file

    from dubjudge.models.omni.reward import load_reward_network, reward_tensor

    network, encoder = load_reward_network(copy)
    batch = [encoder.encode(each) for each in CONVERSATIONS[:2]]
    before = reward_tensor(network, batch, encoder.audio_token_id)
    (before[1] - before[0]).backward()
    assert network.audio_tower.conv1.weight.grad.any()
    torch.optim.SGD(network.parameters(), lr=1e-3).step()
    save_file(network.state_dict(), copy / "model.safetensors")
    trained = RewardModel(copy)
    first, second = trained.rewards(CONVERSATIONS[:2])
    assert first - second > (before[0] - before[1]).item() + 100 * SAME
    assert trained.signature.split("@")[1] != model.signature.split("@")[1]
    trained.close()
    trained.close()
    with pytest.raises(ModelError, match="closed"):
        trained.rewards([TEXT_ONLY])


def test_reward_checkpoints_are_told_from_others(base, copy):
    assert is_reward_checkpoint(copy)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"architectures": None}))
    assert is_reward_checkpoint(copy)
    assert is_reward_checkpoint("MYJOKERML/SDiaReward-3B")
    for other in (base, copy / "absent", "Qwen/Qwen2.5-Omni-7B", "not a: name", "x" * 5000):
        assert not is_reward_checkpoint(other)
