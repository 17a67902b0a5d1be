"""A line that is louder or quieter than those around it, where the source's is not."""

from collections.abc import Iterator, Sequence
from statistics import median

from dubjudge.core.findings import Finding
from dubjudge.core.spans import Decibels
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.alignment import robust_spread
from dubjudge.programme.finding import new_finding
from dubjudge.programme.judged import Draft

NEIGHBOURS = 8
MIN_NEIGHBOURS = 3
MIN_SPEECH_S = 0.4
# Any line of the source differs from its neighbours by about this much, which explains nothing.
SOURCE_SLACK_DB = 2.0
USUAL_SPREADS = 3.0


def find_level_jumps(
    drafts: Sequence[Draft], limits: ProgrammeLimits
) -> Iterator[tuple[Draft, Finding]]:
    lines = [d for d in drafts if d.is_typical and d.dub.speaking_s >= MIN_SPEECH_S]
    if len(lines) <= MIN_NEIGHBOURS:
        return
    steps_db = [_steps_db(index, lines) for index in range(len(lines))]
    jumps_db = [_unexplained_db(*steps) for steps in steps_db]
    limit_db = max(limits.max_level_jump_db, USUAL_SPREADS * robust_spread(jumps_db))
    for draft, (step_db, source_db), jump_db in zip(lines, steps_db, jumps_db, strict=True):
        if abs(jump_db) > limit_db:
            source = _step_words(source_db) if round(source_db) else "level with them"
            message = (
                f"Is {_step_words(step_db)} than the lines around it; in the source it is {source}."
            )
            confidence = min(0.98, 0.5 + (abs(jump_db) - limit_db) / 8)
            evidence = {"step_db": round(step_db, 1), "source_step_db": round(source_db, 1)}
            yield (
                draft,
                new_finding("level_jump", draft.dub.extent, "major", confidence, message, evidence),
            )


def _step_words(step_db: float) -> str:
    return f"{abs(step_db):.0f} dB {'louder' if step_db > 0 else 'quieter'}"


def _steps_db(index: int, lines: Sequence[Draft]) -> tuple[Decibels, Decibels]:
    """The dub's and the source's. A character's own lines, if near, are the better guide."""
    line = lines[index]
    around = range(max(0, index - 2 * NEIGHBOURS), min(len(lines), index + 2 * NEIGHBOURS + 1))
    near = [lines[i] for i in sorted(around, key=lambda i: abs(i - index))[1:]]
    own = [other for other in near if other.cue.character == line.cue.character]
    others = (own if len(own) >= MIN_NEIGHBOURS else near)[:NEIGHBOURS]

    def step_db(side: str) -> Decibels:
        levels = [getattr(draft, side).facts.level_dbfs for draft in (line, *others)]
        return levels[0] - median(levels[1:])

    return step_db("dub"), step_db("reference")


def _unexplained_db(step_db: Decibels, source_db: Decibels) -> Decibels:
    sign = 1 if step_db > 0 else -1
    explained_db = sign * source_db - SOURCE_SLACK_DB
    # A source that plainly shouts or whispers leaves it to the actor how far to go.
    return sign * max(0.0, abs(step_db) - 2 * max(0.0, explained_db))
