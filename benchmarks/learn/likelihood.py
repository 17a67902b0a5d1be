"""A choice that even an untrained model can make: which of two whole answers is likelier."""

import random
from dataclasses import replace
from pathlib import Path

import torch

from dubjudge.api.rows import prepare_row
from dubjudge.judges.omni.prompt import Prompt, compare_prompt
from dubjudge.judges.profiles import load_profile
from dubjudge.models.omni.thinker import load_encoder
from dubjudge.training.corpus import conversation_of
from dubjudge.training.rows import TrainingRow, mirrored
from dubjudge.training.settings import find_starting_point, load_settings
from dubjudge.training.weights import load_frozen


def prompt_of(row: TrainingRow) -> Prompt:
    job = prepare_row(row.row, load_profile(row.profile))
    return compare_prompt(job.line, *job.dubs, None)


def with_shuffled_audio(rows: list[TrainingRow]) -> list[TrainingRow]:
    """The same rows and answers, each with the three clips of another row."""
    order = random.Random(0).sample(range(len(rows)), len(rows))
    giver = dict(zip(order, order[1:] + order[:1], strict=True))
    return [
        replace(row, row=replace(rows[giver[index]].row, id=row.row.id))
        for index, row in enumerate(rows)
    ]


@torch.no_grad()
def margins(model: Path, rows: list[TrainingRow]) -> list[float]:
    """In nats, by how much each row's answer is likelier than its mirror image."""
    start = find_starting_point(str(model), None)
    encoder = load_encoder(start.model)
    network = load_frozen(start, load_settings("sft", changes=["precision=float32"]))
    found = []
    for row in rows:
        prompt = encoder.encode(conversation_of(prompt_of(row)), opens_answer=True)
        texts = [each.answer.model_dump_json() for each in (row, mirrored(row))]
        right, wrong = encoder.tokenizer(texts, add_special_tokens=False)["input_ids"]
        scores = network.lm_head(network.answer_states([prompt], [[right, wrong]]))
        losses = torch.nn.functional.cross_entropy(
            scores, torch.tensor(right + wrong), reduction="none"
        )
        found.append(float(losses[len(right) :].sum() - losses[: len(right)].sum()))
    return found
