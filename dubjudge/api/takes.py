"""Choose the best of several takes of one line."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real

from dubjudge.api.job import TargetText, prepare_job
from dubjudge.api.judges import resolve_judge
from dubjudge.audio.decode import AudioSource
from dubjudge.core.choice import MAX_TAKES, RatedTake, TakeChoice
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.judges.base import Judge
from dubjudge.judges.profiles import load_profile
from dubjudge.ranking.reward import choose, reward_of


def best_take(
    reference: AudioSource,
    takes: Sequence[AudioSource] | Mapping[str, AudioSource],
    *,
    source_language: str | None = None,
    target_language: str | None = None,
    source_text: str | None = None,
    target_text: TargetText | Mapping[str, str | None] = None,
    judge: str | Judge = "acoustic",
    profile: str | os.PathLike[str] = "dub",
    synced: bool = False,
) -> TakeChoice:
    """Give each take of a line a reward from 0 to 1, and say which is best.

    A reward depends on its take, the reference and the options alone. Give `target_language` and
    `target_text`: without them, another language or another line may go unnoticed.

    Args:
        takes: From 1 to 64 dubs, as a list or by name, each in any form that `compare` takes.
        target_text: One text, a list with one per take, or texts by the takes' names.

    The other arguments and the errors are those of `compare`.
    """
    chosen, rules = resolve_judge(judge), load_profile(profile)
    names, sources = _named(takes)
    job = prepare_job(
        [reference, *sources],
        source_language=source_language,
        target_language=target_language,
        source_text=source_text,
        target_text=_in_order(target_text, names),
        profile=rules,
        synced=synced,
        dub_roles=[f"take {printable(name)}" for name in names],
    )
    line, dubs = job.line, job.dubs
    assessments = [chosen.check(line, dub) for dub in dubs]
    rewards = [reward_of(each.status, each.scores, each.findings, rules) for each in assessments]
    best, tied = choose(rewards, lambda a, b: chosen.compare(line, dubs[a], dubs[b]).overall.winner)
    return TakeChoice(
        index=best,
        name=names[best],
        tied_with=None if tied is None else names[tied],
        takes=tuple(
            RatedTake(name=name, reward=reward, assessment=assessment)
            for name, reward, assessment in zip(names, rewards, assessments, strict=True)
        ),
    )


def _named(takes: object) -> tuple[list[str], list[AudioSource]]:
    if isinstance(takes, Mapping):
        names, sources = list(map(str, takes)), list(takes.values())
    elif isinstance(takes, list | tuple) and not (len(takes) == 2 and isinstance(takes[1], Real)):
        sources = list(takes)
        names = [
            str(source if isinstance(source, str | os.PathLike) else position)
            for position, source in enumerate(sources)
        ]
    else:
        raise InputError("takes must be a list of takes, or takes by name; give one as [take].")
    if not 1 <= len(sources) <= MAX_TAKES:
        raise InputError(f"best_take takes 1 to {MAX_TAKES} takes, not {len(sources)}.")
    return names, sources


def _in_order(target_text: TargetText | Mapping[str, str | None], names: list[str]) -> TargetText:
    if not isinstance(target_text, Mapping):
        return target_text
    by_name = {str(name): text for name, text in target_text.items()}
    if strangers := [name for name in by_name if name not in names]:
        raise InputError(f"target_text names {printable(strangers[0])}, which is not a take.")
    return [by_name.get(name) for name in names]
