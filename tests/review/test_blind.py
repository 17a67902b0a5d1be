from collections import Counter

import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.kinds import DIMENSIONS
from dubjudge.review import blind
from dubjudge.store.reviews import DubPair
from dubjudge.store.run import Run
from tests.store import builders


def publish(folder, lines=8, dubs=("one.wav", "two.wav"), **options):
    cues = [builders.line(number) for number in range(1, lines + 1)]
    return builders.publish(folder, *(builders.audit(cues, dub=dub) for dub in dubs), **options)


def side_of(run, pair, dub):
    return "A" if pair.a.digest == run.playback(dub, pair.line_id).dub.digest else "B"


def vote_through(run, listener, dub=1):
    """She always chooses the same dub, on whichever side it is."""
    heard = []
    while pair := blind.next_pair(run, listener):
        heard.append((pair.line_id, side_of(run, pair, dub)))
        blind.record_vote(run, listener, pair.token, {"overall": heard[-1][1], "timing": None})
    return heard


@pytest.fixture
def run(tmp_path):
    with Run.open(publish(tmp_path / "run")) as opened:
        yield opened


def test_listeners_share_an_order_but_not_sides_and_votes_land_on_the_dub_they_heard(run):
    heard = [vote_through(run, name) for name in ("one", "two", "three")]
    assert len({tuple(line for line, _ in each) for each in heard}) == 1
    assert len({tuple(side for _, side in each) for each in heard}) == 3
    assert all({side for _, side in each} == {"A", "B"} for each in heard)
    assert [vote.winners for vote in run.votes()] == [{"overall": "B"}] * 24
    assert [v.sampled for v in run.votes()[:8]] == ["unsure", "unsure", "unsure", "random"] * 2
    (tally,) = blind.tallies(run, "3")
    assert (tally.dimension, tally.summary, tally.judge) == ("overall", "B, 3-0", "B")


def test_a_pair_is_the_same_on_reopening_and_gives_nothing_away(run):
    pair = blind.next_pair(run, "one")
    with Run.open(run.folder) as again:
        assert blind.next_pair(again, " one ") == pair
    shown = pair.model_dump_json()
    assert not any(word in shown for word in (".wav", "start_s", "winner", "unsure", "random"))
    assert pair.a.text == f"Esta es la frase {pair.line_id}."


def test_the_unsure_come_first_and_the_random_share_does_not_depend_on_the_judge():
    def pairs(p_a):
        return [DubPair(str(n), 0, 1, p_a(n), ("r", "a", "b")) for n in range(2000)]

    def drawn(queue):
        return [turn.pair.line_id for turn in queue if turn.sampled == "random"]

    queue = blind._in_order(pairs(lambda n: 0.5 + (-1) ** n * n / 4000))
    unsure = [int(turn.pair.line_id) for turn in queue if turn.sampled == "unsure"]
    assert (unsure, len(unsure)) == (sorted(unsure), 1500)
    assert drawn(queue) == drawn(blind._in_order(pairs(lambda n: 1 - n / 4000)))
    quarters = Counter(int(name) // 500 for name in drawn(queue)[:200])
    assert all(35 <= quarters[each] <= 65 for each in range(4))


def test_a_skip_is_one_listeners_and_lasts_until_the_audio_changes(run):
    pair = blind.next_pair(run, "one")
    blind.skip_pair(run, "one", pair.token)
    assert blind.next_pair(run, "two").line_id == pair.line_id
    assert len(vote_through(run, "one")) == 7
    assert blind.progress(run, "one") == blind.ListenerProgress(voted=7, skipped=1, total=8)
    assert blind.tallies(run, pair.line_id) == []

    publish(run.folder, retaken={pair.line_id})
    assert blind.progress(run, "one") == blind.ListenerProgress(voted=7, skipped=0, total=8)
    assert blind.next_pair(run, "one").line_id == pair.line_id
    with pytest.raises(InputError, match="audio has changed"):
        blind.record_vote(run, "one", pair.token, {"overall": "A"})


def test_a_later_vote_replaces_hers_and_a_split_has_no_winner(run):
    mine, theirs = (blind.next_pair(run, name) for name in ("one", "two"))
    blind.skip_pair(run, "one", mine.token)
    blind.record_vote(run, "one", mine.token, {"speaker": "A"})
    blind.record_vote(run, "one", mine.token, {"speaker": "tie"})
    blind.record_vote(run, "two", theirs.token, {"speaker": side_of(run, theirs, 0)})
    (tally,) = blind.tallies(run, mine.line_id)
    assert (tally.winner, tally.summary, tally.judge) == (None, "split: A 1, tie 1", "unknown")
    assert blind.progress(run, "one") == blind.ListenerProgress(voted=1, skipped=0, total=8)


def test_every_question_asks_for_the_better_dub():
    assert list(blind.QUESTIONS) == [*DIMENSIONS, "overall"]
    assert all(q.startswith("Which ") and " better" in q for q in blind.QUESTIONS.values())


def test_a_skip_withdraws_her_vote_and_no_one_elses(run):
    mine, theirs = (blind.next_pair(run, name) for name in ("one", "two"))
    blind.record_vote(run, "one", mine.token, {"overall": "A"})
    blind.record_vote(run, "two", theirs.token, {"overall": "A"})
    blind.skip_pair(run, "one", mine.token)
    assert [vote.listener for vote in run.votes()] == ["two"]
    assert blind.progress(run, "one") == blind.ListenerProgress(voted=0, skipped=1, total=8)


@pytest.mark.parametrize(
    ("listener", "winners", "cause"),
    [
        ("two", {"overall": "A"}, "not given to this listener"),
        (" ", {"overall": "A"}, "needs a name"),
        ("one", {"overall": None}, "at least one answer"),
        ("one", {"overall": "C"}, "A, B or tie"),
        ("one", {"loudness": "A"}, "not one of"),
    ],
)
def test_a_bad_vote_is_refused(run, listener, winners, cause):
    with pytest.raises(InputError, match=cause):
        blind.record_vote(run, listener, blind.next_pair(run, "one").token, winners)
    assert run.votes() == []


@pytest.mark.parametrize(("dubs", "total"), [("a", 0), ("abc", 6)])
def test_every_two_dubs_make_a_pair(tmp_path, dubs, total):
    with Run.open(publish(tmp_path / "run", 2, dubs)) as run:
        assert len(vote_through(run, "one", dub=0)) == blind.progress(run, "one").total == total
