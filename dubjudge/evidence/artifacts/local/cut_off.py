"""Cut-offs: the take ends or starts in the middle of a sound.

A complete word dies away, high harmonics first, however tightly it was trimmed. A cut one is as
loud and as bright in its last milliseconds as it was before them.
"""

from itertools import pairwise

import numpy as np

from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import GROSS, NOTICEABLE, PLAIN, Defect, beside_speech
from dubjudge.evidence.artifacts.envelope import PER_MS, Levels, band
from dubjudge.evidence.artifacts.trees import FAINT, Floats, Suspects, confidence, load_trees
from dubjudge.evidence.sound import MODEL_RATE_HZ, WORKING_LEVEL_DBFS, Sound

BANDS_HZ = ((80, 8000), (80, 500), (500, 2000), (2000, 8000))
# The edge of the voice is sought at several levels, since the room's own is not known.
EDGE_LEVELS_DBFS = (-34.0, -42.0, -50.0)
INSIDE_MS = (0, 4, 10, 20, 40, 80, 160, 320)
OUTSIDE_MS = (2, 6, 14, 30, 80, 300)
SPAN_S = 0.05
# After room tone, a sudden start is far more often a hard attack than a late recording.
LEAD_IN_LOG_ODDS = 3.5


def detect(sound: Sound) -> list[Defect]:
    """At most one defect for the start and one for the end."""
    cuts = []
    for name, verb, suspects in (
        ("cut_off_start", "starts", start_suspects(sound)),
        ("cut_off_end", "ends", end_suspects(sound)),
    ):
        if not suspects.spans:
            continue
        trees = load_trees(name)
        odds = trees.log_odds(suspects.features)
        if verb == "starts":
            odds -= LEAD_IN_LOG_ODDS * np.array([s.start_s > SPAN_S for s in suspects.spans])
        best = int(odds.argmax())
        edge_db = float(suspects.features[best, 0]) - WORKING_LEVEL_DBFS
        size = float(np.interp(edge_db, [-25, -21, -17, 3], [0, NOTICEABLE, PLAIN, GROSS]))
        # Steady noise that runs to the end of the file stops abruptly too.
        over_floor = float(np.interp(suspects.features[best, 1], [3, 7, 15], [0, PLAIN, GROSS]))
        strength = trees.strength(odds[best], min(size, over_floor))
        if strength >= FAINT:
            description = f"The take {verb} abruptly, {beside_speech(edge_db)}"
            span, measurements = suspects.spans[best], {"edge_over_speech_db": edge_db}
            sureness = confidence(odds[best])
            cuts.append(Defect("cut_off", span, strength, sureness, description, measurements))
    return cuts


def end_suspects(sound: Sound) -> Suspects:
    """Where the voice may end. The first features are its level there, and over the floor."""
    edges_s, features = _last_edges(sound, backwards=False)
    spans = [Span(max(0.0, edge_s - SPAN_S), min(edge_s, sound.duration_s)) for edge_s in edges_s]
    return Suspects(spans, features)


def start_suspects(sound: Sound) -> Suspects:
    """Where the voice may start. The first features are its level there, and over the floor."""
    edges_s, features = _last_edges(sound, backwards=True)
    starts_s = [max(0.0, sound.duration_s - edge_s) for edge_s in edges_s]
    return Suspects([Span(s, min(s + SPAN_S, sound.duration_s)) for s in starts_s], features)


def _last_edges(sound: Sound, backwards: bool) -> tuple[list[float], Floats]:
    samples = sound.samples_16k[::-1] if backwards else sound.samples_16k
    # Whole milliseconds are counted from the end, so that none is part silence.
    skipped = len(samples) % PER_MS
    bands = [Levels(band(samples[skipped:], *edges_hz)) for edges_hz in BANDS_HZ]
    edge = np.array(sorted(_edges_ms(bands[0])), dtype=np.intp)
    columns: list[Floats] = []
    for levels in bands:
        last = levels.between(edge - 20, edge)
        inside = [levels.between(edge - far, edge - near) for near, far in pairwise(INSIDE_MS)]
        outside = [levels.between(edge + near, edge + far) for near, far in pairwise(OUTSIDE_MS)]
        columns += [last, last - levels.floor_db(), last - bands[0].between(edge - 20, edge)]
        columns += [level - last for level in inside + outside]
        columns += [*inside[:5], inside[1] - np.max(inside, axis=0), inside[2] - inside[4]]
    # Noise or hum that runs to the end of the file is as loud there as anywhere, but never varies.
    recent = np.array([bands[0].between(edge - ms - 20, edge - ms) for ms in range(0, 300, 20)])
    columns += [recent[:5].std(axis=0), recent.std(axis=0), recent.min(axis=0)]
    edges_s = (edge * PER_MS + skipped) / MODEL_RATE_HZ
    return edges_s.tolist(), np.column_stack(columns)


def _edges_ms(levels: Levels) -> set[int]:
    from scipy.ndimage import median_filter

    recent_db = levels.running(-10, 0)
    # A click in the silence after the line is too short to pass for the voice.
    lasting_db = median_filter(recent_db, 51, mode="constant", cval=-120)
    fall_db = levels.running(-8, 0) - levels.running(0, 8)
    edges = set()
    for level_dbfs in EDGE_LEVELS_DBFS:
        sounding = np.flatnonzero(lasting_db > level_dbfs)
        if len(sounding):
            first = max(0, int(sounding[-1]) - 20)
            edges.add(first + int(fall_db[first : first + 36].argmax()))
    return edges
