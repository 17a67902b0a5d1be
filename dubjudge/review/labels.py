"""Listeners' votes as the labelled manifest that `bench` and `calibrate` read."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from dubjudge.audio.clip import Clip
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.review.blind import Tally, count_votes
from dubjudge.store.reviews import ListenerVote
from dubjudge.store.run import Run

# A setting of a run that was made from a batch, whose rows each have their own: by line id.
LINE_SETTINGS = "lines"
LABEL_SOURCE = "listeners"


class Labels(NamedTuple):
    rows: list[dict[str, Any]]
    clips: dict[str, str]  # the digest behind each file name
    random_share: list[Tally]  # the overall question, on the pairs that were drawn at random


def gather_labels(run: Run, audio_folder: str) -> Labels:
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

    labels = Labels([], {}, [])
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
            "label_source": LABEL_SOURCE,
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


def agreement(random_share: Sequence[Tally]) -> str:
    """The unsure pairs are left out, since they were chosen for being hard."""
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


def wav_bytes(clip: Clip) -> bytes:
    """At its own level. A 16-bit source comes back exactly, and so is found in the cache."""
    import io

    import numpy as np
    from scipy.io import wavfile

    scaled = clip.samples.astype(np.float64) * 32768
    whole = np.clip(scaled, -32768, 32767).astype(np.int16)
    file = io.BytesIO()
    wavfile.write(file, clip.rate_hz, whole if np.array_equal(whole, scaled) else clip.samples)
    return file.getvalue()
