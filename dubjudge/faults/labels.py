"""What follows, by construction, from putting one fault into one of two equal takes."""

from dubjudge.core.kinds import DIMENSION_OF_KIND, DIMENSIONS, kind_of


def labels_for(kind: str, clean_side: str) -> dict[str, str]:
    """A winner or `tie` for each dimension that the construction settles, and for `overall`."""
    labels: dict[str, str] = {
        name: "tie" for name in DIMENSIONS if name not in kind_of(kind).side_effects
    }
    if kind in DIMENSION_OF_KIND:
        labels |= {DIMENSION_OF_KIND[kind]: clean_side, "overall": clean_side}
    return labels
