"""Questions on pairs of dubs, from the rows that `dubjudge label` writes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from dubjudge.formats.labelled import LABEL_NAMES
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.base import Job
from dubjudge.judges.omni.grammar import compare_schema
from dubjudge.judges.omni.prompt import (
    Prompt,
    at_model_rate,
    check_lengths,
    compare_prompt,
    prompt_version,
)
from dubjudge.judges.profiles import Profile, load_profile
from dubjudge.training.examples import Corpus, Question, compact
from dubjudge.training.rewards import dubbing_rewards, label_shares
from dubjudge.training.rows import TrainingRow, answer_text, read_rows
from dubjudge.training.settings import Settings
from dubjudge.training.splits import Place, split_rows


def read_dub_corpus(
    path: Path, settings: Settings, decode: Callable[[ManifestRow, Profile], Job]
) -> Corpus:
    """`decode` is what judging prepares a row with."""
    train, dev, test = split_rows(path, settings, read_rows, lambda r: Place(r.row.id, r.split))
    shares, profile = label_shares([row.labels for row in train]), cache(load_profile)

    def prompt(row: TrainingRow) -> Prompt:
        job = decode(row.row, profile(row.profile))
        check_lengths(job.clips)
        # As the judge does, since the prompt states each clip's length after resampling.
        reference, a, b = map(at_model_rate, (job.line.reference, *job.dubs))
        line = replace(job.line, reference=reference)
        return compare_prompt(line, a, b, row.hints if has_hints else None)

    def question(row: TrainingRow) -> Question:
        labelled = {
            name: {"winner": row.labels[name]} for name in LABEL_NAMES if name in row.labels
        }
        return Question(
            id=row.row.id,
            prompt=partial(prompt, row),
            schema=compare_schema(),
            written=answer_text(row.answer) if row.answer else None,
            scores=compact(labelled),
            rewards=partial(dubbing_rewards, labels=row.labels, spans=row.spans, shares=shares),
        )

    has_hints = settings.hints and any(row.hints for row in train)
    return Corpus(
        train=list(map(question, train)),
        dev=list(map(question, dev)),
        test=test,
        label_sources=Counter(row.label_source for row in train),
        lacks_hints=not has_hints,
        prompt_version=prompt_version(),
    )
