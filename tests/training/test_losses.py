"""What each stage computes, against the engine that judges and against plain arithmetic."""

import math
import re

import pytest
import torch

from dubjudge.models.omni.engine import Request
from dubjudge.models.omni.thinker import load_thinker
from dubjudge.models.omni.transformers_engine import encode
from dubjudge.training.sampling import log_probabilities
from dubjudge.training.stages.base import rollouts_of
from dubjudge.training.stages.distill import jensen_shannon
from dubjudge.training.stages.grpo import clipped_loss, length_penalty
from tests.training.runs import started_on_dubs


def loss_of(work):
    return sum(part() for part in work.parts) / work.weight


def with_gradients(network):
    weights = network.named_parameters()
    return {name: w.grad.clone() for name, w in weights if w.grad is not None and w.grad.any()}


def test_the_loss_is_transformers_own_with_the_judges_prompt_masked(tiny, tiny_adapter, sets):
    stage, examples = started_on_dubs("sft", sets / "dubs.jsonl", tiny, tiny_adapter)
    thinker, processor = load_thinker(str(tiny), tiny_adapter)
    batch, total, count = [examples[0], examples[3], examples[5]], 0.0, 0
    with torch.no_grad():
        for example in batch:
            prompt = example.prompt()
            inputs = encode(processor, Request(prompt.system, prompt.parts, None, 1))
            assert inputs["input_ids"][0].tolist() == stage.encoded(example)[0].token_ids
            answer = processor.tokenizer(example.written + "<|im_end|>", return_tensors="pt")
            ids = torch.cat([inputs["input_ids"], answer["input_ids"]], 1)
            labels = torch.cat([torch.full_like(inputs["input_ids"], -100), answer["input_ids"]], 1)
            inputs |= {"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": labels}
            total += float(thinker(**inputs).loss) * answer["input_ids"].numel()
            count += answer["input_ids"].numel()
        work = stage.prepare(batch, 0)
        assert work.weight == count
        assert float(loss_of(work)) == pytest.approx(total / count, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "weight", "expected"),
    [({"answers": "scores"}, 1, "AA"), ({"choice_weight": 5}, 5, "tie" * 5 + "AA")],
)
def test_choices_are_weighted_apart_from_the_rest(tiny, sets, settings, weight, expected):
    stage, examples = started_on_dubs("sft", sets / "dubs.jsonl", tiny, **settings)
    ids, weights, _ = stage.target(examples[0])
    chosen = [i for i, each in zip(ids, weights, strict=True) if each == weight]
    assert stage.encoder.tokenizer.decode(chosen) == expected
    assert set(weights) == {weight, int(weight > 1)}


LORA = r"model\.layers\.\d\.(self_attn|mlp)\.\w+_proj\.lora_[AB]\.default\.weight"


@pytest.mark.parametrize(
    ("name", "settings", "intended"),
    [
        ("sft", {}, LORA),
        ("sft", {"audio": "projection"}, LORA + r"|audio_tower\.proj\..*"),
        ("sft", {"audio": "encoder"}, LORA + r"|audio_tower\.(conv|layers|ln_post|proj).*"),
        ("sft", {"lora_rank": 0}, r"(model|lm_head)\..*"),
        ("distill", {"max_tokens": 8}, LORA),
    ],
)
def test_gradients_reach_all_the_intended_weights_and_no_others(
    tiny, sets, name, settings, intended
):
    stage, examples = started_on_dubs(name, sets / "dubs.jsonl", tiny, **settings)
    weights = dict(stage.network.named_parameters())
    for own_name, weight in weights.items():
        if "lora_B" in own_name:  # at zero, it would hide A's gradient
            torch.nn.init.normal_(weight, std=0.05)
    with torch.no_grad():
        work = stage.prepare(examples[:2], 0)
    loss_of(work).backward()
    assert with_gradients(stage.network).keys() == {n for n in weights if re.fullmatch(intended, n)}
    if name == "distill":
        assert not with_gradients(stage.teacher)


def test_saving_memory_changes_no_gradient(tiny, tiny_adapter, sets, monkeypatch):
    def gradients(**settings):
        rows = sets / "dubs.jsonl"
        stage, examples = started_on_dubs("sft", rows, tiny, tiny_adapter, **settings)
        loss_of(stage.prepare(examples[:2], 0)).backward()
        return with_gradients(stage.network)

    plain = gradients(audio="encoder")
    monkeypatch.setattr("dubjudge.training.network._SCORES_AT_ONCE", 200_000)
    thrifty = gradients(audio="encoder", micro_batch_size=1, gradient_checkpointing=True)
    torch.testing.assert_close(thrifty, plain, atol=1e-5, rtol=1e-3)


def test_sixteen_bits_point_the_same_way(tiny, tiny_adapter, sets):
    def gradient(precision):
        settings = {"audio": "encoder", "precision": precision}
        stage, examples = started_on_dubs(
            "sft", sets / "dubs.jsonl", tiny, tiny_adapter, **settings
        )
        with stage.network.autocast():
            loss = loss_of(stage.prepare([examples[0], examples[5]], 0))
        loss.backward()
        return torch.cat([each.flatten() for each in with_gradients(stage.network).values()])

    assert torch.cosine_similarity(gradient("bfloat16"), gradient("float32"), 0) > 0.999


def test_rollouts_follow_the_grammar_and_the_scores_that_are_trained(tiny, tiny_adapter, sets):
    settings = {"temperature": 1e-4, "max_tokens": 40, "overlong_tokens": 0}
    stage, examples = started_on_dubs("grpo", sets / "dubs.jsonl", tiny, tiny_adapter, **settings)
    with torch.no_grad():
        groups = stage.sample([examples[0], examples[5]], 2, seed=0)
        scores = stage.network.lm_head(stage.states_of(stage.network, groups))
    rollouts = rollouts_of(groups)
    forbidden = [mask for rollout in rollouts for mask in rollout.forbidden]
    likeliest = log_probabilities(scores, forbidden, 1.0).argmax(-1).tolist()
    assert likeliest == [token for rollout in rollouts for token in rollout.token_ids]
    assert rollouts[0].token_ids != rollouts[2].token_ids
    for rollout in rollouts:
        assert re.match(r'\{ ?"anchor" ?: ?\{ ?"voice"', stage.text_of(rollout))
        assert not rollout.is_whole


def test_only_the_teacher_sees_the_answer_and_it_stays_as_it_began(tiny, tiny_adapter, sets):
    stage, examples = started_on_dubs("distill", sets / "dubs.jsonl", tiny, tiny_adapter)
    prompts = stage.encoded(examples[0])
    student, teacher = (stage.encoder.tokenizer.decode(each.token_ids) for each in prompts)
    assert teacher.index(examples[0].written) < teacher.index("The reference, ")
    assert "Because." not in student
    before = {name: weight.clone() for name, weight in stage.teacher.named_parameters()}
    for weight in stage.network.parameters():
        if weight.requires_grad:
            weight.data += 1
    torch.testing.assert_close(dict(stage.teacher.named_parameters()), before)


def test_the_divergence_runs_from_zero_to_log_two():
    one, other = torch.tensor([[0.0, -1e9], [-1e9, 0.0]])
    assert float(jensen_shannon(one, one)) == pytest.approx(0, abs=1e-7)
    assert float(jensen_shannon(one, other)) == pytest.approx(math.log(2))


def test_clipping_leaves_more_room_upwards_and_never_hides_a_loss():
    ratios = torch.tensor([1.25, 1.3, 0.7, 0.7, 1.3], requires_grad=True)
    clipped_loss(ratios, torch.tensor([1.0, 1.0, -1.0, 1.0, -1.0]), 0.2, 0.28).sum().backward()
    assert ratios.grad.tolist() == [-1, 0, 0, -1, 1]


def test_only_the_last_tokens_before_the_limit_are_penalised():
    assert [length_penalty(n, 100, 20) for n in (10, 80, 90, 100)] == [0, 0, 0.5, 1]
    assert length_penalty(100, 100, 0) == 0
