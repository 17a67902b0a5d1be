"""What was kept, what was dropped, and why."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from dubjudge.evaluation.tables import heading, table
from dubjudge.formats.labelled import WINNERS
from dubjudge.report.facts import counted
from dubjudge.report.page import INDENT, Page
from dubjudge.training.labelling.run import Omissions
from dubjudge.training.rows import SPLITS, TrainingRow


def describe_labelling(
    page: Page, rows: Sequence[TrainingRow], omitted: Omissions, manifest: Path
) -> None:
    if rows:
        page.line(f"Wrote {counted(len(rows), 'row')} to {manifest}.")
        heading(page, "Kept")
        _describe_kept(page, rows)
    errors = Counter({"in error; see the warnings": omitted.errors})
    unmade = Counter({f"{kind}: no suitable dub": n for kind, n in omitted.unmade.items()})
    for title, reasons in (
        ("Kept for their labels, without an answer", omitted.unanswered),
        ("Dropped", omitted.dropped),
        ("Not made", unmade),
        ("Errors", +errors),
    ):
        if reasons:
            heading(page, title)
            for reason, count in reasons.most_common():
                page.entry(str(count), reason, column=INDENT + len(str(reasons.total())) + 2)


def _describe_kept(page: Page, rows: Sequence[TrainingRow]) -> None:
    sorts: dict[tuple[str, str], list[TrainingRow]] = defaultdict(list)
    splits_of_speaker = defaultdict(set)
    for row in sorted(rows, key=lambda row: (SPLITS.index(row.split), row.label_source)):
        sorts[row.split, row.label_source].append(row)
        if speaker := row.row.extra.get("speaker"):
            splits_of_speaker[speaker].add(row.split)
    lines: list[list[str | int]] = []
    for sort, own in sorts.items():
        winners = Counter(row.labels.get("overall") for row in own)
        source_lines = len({row.group for row in own})
        lines.append([*sort, len(own), source_lines, *(winners[each] for each in WINNERS)])
    table(page, ["split", "labels from", "rows", "source lines", *WINNERS], lines)

    if empty := [split for split in SPLITS if all(row.split != split for row in rows)]:
        page.line(f"No row is in {' or '.join(empty)}.", indent=INDENT)
    if shared := sum(len(splits) > 1 for splits in splits_of_speaker.values()):
        page.line(
            f"Speakers in more than one split: {shared} of {len(splits_of_speaker)}. "
            "Held-out figures will not be those of unseen speakers.",
            indent=INDENT,
        )
