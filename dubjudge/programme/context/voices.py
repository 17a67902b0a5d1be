"""A character whose voice changes. Dubs use other actors, so each is compared with herself."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.programme.alignment import robust_spread
from dubjudge.programme.finding import new_finding
from dubjudge.programme.judged import Draft, Measured

Vectors = NDArray[np.float32]

MIN_SPEECH_S = 0.8
MIN_PEERS = 3
# With no character named, a line's peers are the lines whose source voice is most like its own.
NEAREST_PEERS = 10
MIN_PEER_SIMILARITY = 0.72
MAX_PEERS = 200
# One actor's pitch moves this far from line to line.
PITCH_SLACK_SEMITONES = 3.0
DISTANCE_PER_SEMITONE = 0.02
# The voice model strays further on a short line, by about this over its seconds of speech.
BREVITY_DISTANCE = 0.12
# How far past a usual line's distance from its peers a voice has changed.
MIN_EXCESS = 0.13
USUAL_SPREADS = 4.0


def find_voice_changes(drafts: Sequence[Draft]) -> Iterator[tuple[Draft, Finding]]:
    lines = [draft for draft in drafts if _shows_its_voice(draft)]
    compared = [(line, peers) for line, peers in _with_peers(lines) if len(peers) >= MIN_PEERS]
    if not compared:
        return
    dubs = np.array([_departure(line.dub, [p.dub for p in peers]) for line, peers in compared])
    sources = np.array(
        [_departure(line.reference, [p.reference for p in peers]) for line, peers in compared]
    )
    excess, source_excess = (each[:, 0] - np.median(each[:, 0]) for each in (dubs, sources))
    limit = max(MIN_EXCESS, USUAL_SPREADS * robust_spread(excess))
    # Where the source's voice changes too, the scene asks for it: a shout, a telephone.
    unexplained = excess - np.maximum(0, source_excess - limit / 2) * 2
    for (line, _), over, (_, similarity, semitones) in zip(
        compared, unexplained, dubs, strict=True
    ):
        if over > limit:
            confidence = min(0.98, 0.5 + 4 * (over - limit))
            yield line, _finding(line, float(similarity), float(semitones), float(confidence))


def _shows_its_voice(draft: Draft) -> bool:
    is_masked = any(
        kind_of(f.kind).disguises_voice and f.severity != "minor" for f in draft.findings
    )
    return draft.is_typical and draft.dub.speaking_s >= MIN_SPEECH_S and not is_masked


def _with_peers(lines: Sequence[Draft]) -> Iterator[tuple[Draft, list[Draft]]]:
    by_character: dict[str, list[Draft]] = defaultdict(list)
    for line in lines:
        by_character[(line.cue.character or "").casefold()].append(line)
    voices = _voices([line.reference for line in lines])
    for index, line in enumerate(lines):
        if line.cue.character:
            cast = by_character[line.cue.character.casefold()]
            yield line, [p for p in cast[:: 1 + len(cast) // MAX_PEERS] if p is not line]
        else:
            similarity = voices @ voices[index]
            nearest = np.argsort(-similarity, kind="stable")[: NEAREST_PEERS + 1]
            alike = nearest[similarity[nearest] >= MIN_PEER_SIMILARITY]
            yield line, [lines[i] for i in alike if i != index]


def _voices(clips: Sequence[Measured]) -> Vectors:
    return np.array([clip.voice for clip in clips], np.float32)


def _departure(clip: Measured, peers: Sequence[Measured]) -> tuple[float, float, float]:
    """Its distance from the peers' usual voice; and the similarity and pitch that it is made of."""
    voices = _voices(peers)
    usual = voices.mean(axis=0)
    for _ in range(3):  # settles on the larger part of a cast that changed midway
        likeness = voices @ usual
        usual = voices[likeness >= np.percentile(likeness, 35)].mean(axis=0)
    similarity = float(clip.voice @ usual / np.linalg.norm(usual))
    pitches_hz = [peer.facts.pitch_hz for peer in peers if peer.facts.pitch_hz]
    semitones = 0.0
    if clip.facts.pitch_hz and pitches_hz:
        semitones = 12 * math.log2(clip.facts.pitch_hz / np.median(pitches_hz))
    pitch = DISTANCE_PER_SEMITONE * min(6.0, max(0.0, abs(semitones) - PITCH_SLACK_SEMITONES))
    distance = 1 - similarity + pitch - BREVITY_DISTANCE / max(clip.speaking_s, MIN_SPEECH_S)
    return distance, similarity, semitones


def _finding(line: Draft, similarity: float, semitones: float, confidence: float) -> Finding:
    whose = f"{line.cue.character}'s" if line.cue.character else "this speaker's"
    pitch = f", {abs(semitones):.0f} semitones {'higher' if semitones > 0 else 'lower'}"
    message = (
        f"Does not sound like {whose} other lines "
        f"(similarity {similarity:.2f}{pitch if abs(semitones) >= 2 else ''})."
    )
    evidence = {"voice_similarity": round(similarity, 3), "pitch_semitones": round(semitones, 1)}
    return new_finding("voice_change", line.dub.extent, "major", confidence, message, evidence)
