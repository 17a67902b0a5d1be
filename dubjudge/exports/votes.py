"""Listeners' votes as the labelled manifest that `bench` and `calibrate` read."""

import io
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from dubjudge.audio.clip import Clip
from dubjudge.core.errors import InputError
from dubjudge.core.files import json_bytes, printable
from dubjudge.core.record import Record
from dubjudge.core.verdict import Verdict, Winner
from dubjudge.formats.labelled import LABEL_NAMES, WINNERS, majority
from dubjudge.store.reviews import ListenerVote
from dubjudge.store.run import LINE_SETTINGS, Run

_LABEL_SOURCE = "listeners"
_AUDIO_SUFFIX = ".audio"
# The first blind page asked which dub has a defect, and saved that one as the winner.
_ONCE_INVERTED = "artifacts"


class VoteCount(Record):
    """The votes on one question about one pair. A is the dub at position `a`."""

    a: int
    b: int
    dimension: str = Field(description="A dimension, or `overall`.")
    votes: dict[str, int] = Field(description="For each of A, tie and B.")
    winner: str | None = Field(description="What more than half chose, if anything.")
    summary: str = Field(description="Such as `B, 3-0`: the votes for it, and all the others.")
    judge: Winner


class _Labels(NamedTuple):
    rows: list[dict[str, Any]]
    clips: dict[str, str]  # the digest behind each file name
    random_share: list[VoteCount]  # the overall question, on the pairs that were drawn at random


def write_votes(
    run: Run, out: Path, save: Callable[[Path, bytes], None], warn: Callable[[str], None]
) -> bytes:
    """Save the audio beside `out`, and return the manifest. An earlier export's audio stays."""
    folder = out.with_name(out.stem + _AUDIO_SUFFIX)
    if folder == out:
        raise InputError(f"--out {printable(out)} is the name that its audio needs; use .jsonl.")
    # The dot keeps a name that starts with a space or a drive letter as it is.
    labels = _gather_labels(run, f"./{folder.name}")
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {printable(folder)}: {error.strerror}.") from None
    for name, digest in labels.clips.items():
        save(folder / name, wav_bytes(run.clip(digest)))
    warn(f"Pairs with votes: {len(labels.rows)}. Their audio is in {printable(folder)}.")
    if doubted := sum("may_be_inverted" in row for row in labels.rows):
        warn(
            f"Pairs whose votes on {_ONCE_INVERTED} may be inverted: {doubted}. The page then "
            "asked which dub has a defect, not which is better. Their rows have `may_be_inverted`; "
            "check or delete that label before you calibrate."
        )
    warn(_agreement(labels.random_share))
    return b"".join(json_bytes(json.dumps(row, ensure_ascii=False)) for row in labels.rows)


def count_votes(votes: Sequence[ListenerVote], verdict: Verdict) -> list[VoteCount]:
    """The votes on one pair, counted for each question that somebody answered."""
    judged: dict[str, Winner] = {name: each.winner for name, each in verdict.dimensions.items()}
    judged["overall"] = verdict.overall.winner
    counted = []
    for question in LABEL_NAMES:
        sides = [side for vote in votes for name, side in vote.winners.items() if name == question]
        if not sides:
            continue
        counts = {side: sum(each == side for each in sides) for side in WINNERS}
        if winner := majority(counts):
            summary = f"{winner}, {counts[winner]}-{len(sides) - counts[winner]}"
        else:
            summary = "split: " + ", ".join(f"{side} {n}" for side, n in counts.items() if n)
        if question == _ONCE_INVERTED and any(vote.may_be_inverted for vote in votes):
            summary += " (may be inverted: the page then asked which has a defect)"
        counted.append(
            VoteCount(
                a=votes[0].a,
                b=votes[0].b,
                dimension=question,
                votes=counts,
                winner=winner,
                summary=summary,
                judge=judged[question],
            )
        )
    return counted


def wav_bytes(clip: Clip) -> bytes:
    """A WAV at the clip's level. A 16-bit source comes back exactly, so its evidence is cached."""
    from scipy.io import wavfile

    scaled = clip.samples.astype(np.float64) * 32768
    whole = np.clip(scaled, -32768, 32767).astype(np.int16)
    file = io.BytesIO()
    wavfile.write(file, clip.rate_hz, whole if np.array_equal(whole, scaled) else clip.samples)
    return file.getvalue()


def _gather_labels(run: Run, audio_folder: str) -> _Labels:
    """A row per pair that has a vote. Its paths start with `audio_folder`."""
    by_pair: dict[tuple[str, int, int], list[ListenerVote]] = defaultdict(list)
    for vote in run.votes():
        by_pair[vote.line_id, vote.a, vote.b].append(vote)
    audits = run.audits()
    lines = [{line.id: line for line in audit.lines} for audit in audits]
    digests = {pair[:3]: pair.digests for pair in run.pairs()}
    own_settings = run.setting(LINE_SETTINGS) or {}
    # An audit judges every line on the tracks' shared clock.
    shared = {name: run.setting(name) for name in ("source_language", "target_language")}
    shared["synced"] = True

    labels = _Labels([], {}, [])
    for line_id, a, b, verdict in run.comparisons() if by_pair else ():
        votes, heard = by_pair.get((line_id, a, b)), digests.get((line_id, a, b))
        if not votes or not heard:
            continue
        one, other = lines[a][line_id], lines[b][line_id]
        names = [f"{digest}.wav" for digest in heard]
        labels.clips.update(zip(names, heard, strict=True))
        counted = count_votes(votes, verdict)
        is_random = any(vote.sampled == "random" for vote in votes)
        if is_random:
            labels.random_share.extend(t for t in counted if t.dimension == "overall")
        settings = own_settings.get(line_id, shared)
        row = {
            "id": line_id if len(audits) == 2 else f"{line_id}:{a + 1}-{b + 1}",
            **{
                k: f"{audio_folder}/{n}"
                for k, n in zip(("reference", "a", "b"), names, strict=True)
            },
            **settings,
            "source_text": one.source_text,
            "target_text": one.text if one.text == other.text else [one.text, other.text],
            "group": settings.get("group") or one.source_text or heard[0],
            "labels": {tally.dimension: tally.votes for tally in counted},
            "may_be_inverted": [_ONCE_INVERTED] if any(v.may_be_inverted for v in votes) else None,
            "label_source": _LABEL_SOURCE,
            "sampled": "random" if is_random else "unsure",
            "dubs": [printable(audits[dub].dub) for dub in (a, b)],
        }
        labels.rows.append({key: value for key, value in row.items() if value is not None})
    if not labels.rows:
        raise InputError(
            f"{printable(run.folder)}: nobody has voted on its pairs as they sound now; "
            "vote in `dubjudge review` first."
        )
    return labels


def _agreement(random_share: Sequence[VoteCount]) -> str:
    """How often the judge agrees on the pairs drawn at random. The others were chosen as hard."""
    from scipy.stats import binomtest

    decided = [tally for tally in random_share if tally.winner in ("A", "B")]
    if not decided:
        return "Agreement is not measured: no pair of the random share has an overall winner yet."
    agreed = sum(tally.judge == tally.winner for tally in decided)
    low, high = binomtest(agreed, len(decided)).proportion_ci(method="wilson")
    others = len(random_share) - len(decided)
    return (
        f"On the random share, the judge names the listeners' overall winner in {agreed} of "
        f"{len(decided)} pairs: {agreed / len(decided):.0%} (95% interval {low:.0%} to {high:.0%})."
        + (f" Tied or split pairs left out: {others}." if others else "")
    )
