"""SDiaReward's pairs: one dialogue in a better and a worse version."""

from dubjudge.formats.published.labels import Cells, Format, Labels


def _convert(cells: Cells) -> tuple[dict[str, object], Labels]:
    return cells.values, Labels(
        winner="A", is_winner_first=True, subset=cells.text("subset", "category", "source")
    )


SDIAREWARD = Format("SDiaReward", "dialogue", (("chosen", "rejected"),), _convert)
