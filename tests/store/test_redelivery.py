"""What is fixed, remaining or new, and what becomes of reviewers' work."""

import numpy as np
import pytest

from dubjudge.audio.clip import Clip
from dubjudge.store.redelivery import match_dubs, match_lines
from dubjudge.store.run import DubResult, Run
from tests.store.builders import audit, clip, decision, finding, line, playback, publish
from tests.store.test_reviewing import HUM


def read(folder):
    with Run.open(folder) as run:
        return run.audits()


def waive(folder, name, dub=0):
    with Run.open(folder) as run:
        run.decide(dub, decision(name))


def changes(result):
    listed = result.changes
    return [f.id for f in listed.fixed], list(listed.remaining), list(listed.new)


def clicks(*starts_s, severity="major"):
    return audit([line(1, [finding("click", at_s, severity) for at_s in starts_s])])


@pytest.fixture(params=["same run", "itself as previous", "another run"])
def redeliver(request, tmp_path):
    """Publish over the run in `tmp_path / "old"`, twice, as a repeated command would."""
    old = tmp_path / "old"
    new = tmp_path / "new" if request.param == "another run" else old

    def deliver(*audits, **options):
        before, seen = (old / "run.sqlite").read_bytes(), []
        for _ in range(2):
            with Run.open(old) as opened:
                previous = None if request.param == "same run" else opened
                seen.append(read(publish(new, *audits, previous=previous, **options)))
        assert seen[0] == seen[1]
        assert new == old or (old / "run.sqlite").read_bytes() == before
        return seen[0]

    return deliver


def test_a_first_delivery_has_no_changes_however_often_it_is_published(tmp_path):
    assert read(publish(publish(tmp_path))) == [audit()]


@pytest.mark.parametrize(("waived", "rulings"), [(1, {}), (2, {"1:click:1": "waive"})])
def test_a_waiver_stays_with_its_click_when_ranks_shift(tmp_path, redeliver, waived, rulings):
    waive(publish(tmp_path / "old", clicks(10.2, 11.0)), f"1:click:{waived}")
    (result,) = redeliver(clicks(11.02, 11.8))
    assert changes(result) == (["1:click:1"], ["1:click:1"], ["1:click:2"])
    assert result.changes.fixed[0].start_s == 10.2
    assert result.rulings() == rulings


def test_places_move_with_the_dubs_offset(tmp_path, redeliver):
    waive(publish(tmp_path / "old", clicks(10.6, 11.4), offset_s=0.8), "1:click:2")
    (result,) = redeliver(clicks(10.6))
    assert result.rulings() == {"1:click:1": "waive"}


def test_a_finding_that_moved_in_its_line_is_matched_by_rank(tmp_path, redeliver):
    publish(tmp_path / "old", clicks(10.2))
    assert changes(redeliver(clicks(11.5))[0]) == ([], ["1:click:1"], [])


def test_stray_speech_elsewhere_is_new_but_an_offset_remains(tmp_path, redeliver):
    def programme(at_s):
        return audit([line(1)], [finding("uncued_speech", at_s), finding("offset", at_s)])

    waive(publish(tmp_path / "old", programme(3)), "programme:uncued_speech:1")
    (result,) = redeliver(programme(14))
    stray = ["programme:uncued_speech:1"]
    assert (changes(result), result.rulings()) == ((stray, ["programme:offset:1"], stray), {})


@pytest.mark.parametrize(("severity", "status"), [("minor", "pass"), ("critical", "fail")])
def test_a_waiver_lapses_if_the_finding_gets_worse(tmp_path, redeliver, severity, status):
    waive(publish(tmp_path / "old", clicks(10.2)), "1:click:1")
    (result,) = redeliver(clicks(10.2, severity=severity))
    assert result.status == status
    assert result.decisions[0] == decision("1:click:1")
    assert ("lapsed" in result.decisions[-1].comment) == (status == "fail")


def test_a_lapsed_waiver_can_be_given_again(tmp_path):
    waive(publish(tmp_path, clicks(10.2)), "1:click:1")
    waive(publish(tmp_path, clicks(10.2, severity="critical")), "1:click:1")
    assert read(publish(tmp_path, clicks(10.3, severity="critical")))[0].status == "pass"


def test_an_added_finding_follows_its_line_through_a_retake(tmp_path, redeliver):
    with Run.open(publish(tmp_path / "old", audit([line(1)]))) as run:
        added = run.add_finding(0, "1", **HUM)
        run.decide(0, decision(added.id, "confirm"))
    (result,) = redeliver(audit([line(7, id="1"), line(1, id="2", start_s=90)]), retaken={"2"})
    assert [[(f.id, f.start_s) for f in each.findings] for each in result.lines] == [
        [],
        [(added.id, 90.5)],
    ]
    assert (changes(result), result.rulings()) == (([], [added.id], []), {added.id: "confirm"})


def test_waivers_stay_with_their_vendor(tmp_path, redeliver):
    waive(publish(tmp_path / "old", audit(dub="a/es.wav"), audit(dub="b/es.wav")), "2:click:1")
    after = redeliver(audit(dub="c/es.wav"), audit(dub="v2/b/es.wav"), audit(dub="v2/a/es.wav"))
    assert [result.decisions[:1] for result in after] == [(), (), (decision("2:click:1"),)]
    assert after[0].changes is None


@pytest.mark.parametrize("slip", [audit(dub="x.wav", lines=[]), audit([line(8)])])
def test_reviews_return_after_an_audit_of_the_wrong_files(tmp_path, slip):
    with Run.open(publish(tmp_path)) as run:
        run.decide(0, decision("2:click:1"))
        run.decide(0, decision(run.add_finding(0, "1", **HUM).id))
        (before,) = run.audits()
    assert read(publish(tmp_path, slip))[0].decisions == ()
    (after,) = read(publish(tmp_path))
    assert (after.lines, after.decisions) == (before.lines, before.decisions)


def test_both_runs_reviews_are_kept_and_the_later_holds(tmp_path):
    old, new = publish(tmp_path / "old"), publish(tmp_path / "new")
    waive(old, "2:click:1")
    waive(old, "3:hum:1")
    with Run.open(new) as run, Run.open(old) as previous:
        run.decide(0, decision("2:click:1", "confirm"))
        (result,) = read(publish(new, previous=previous))
        assert result.rulings() == {"2:click:1": "confirm", "3:hum:1": "waive"}
        added = run.add_finding(0, "1", **HUM)
        assert run.audits()[0].changes.new == (added.id,)


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ("a.wav b.wav", "b.wav a.wav", {0: 1, 1: 0}),
        ("v1/a.wav v1/b.wav", "v2\\b.wav v2\\a.wav", {0: 1, 1: 0}),
        ("first.wav", "final.wav", {0: 0}),
        ("north_1.wav east_1.wav", "north_2.wav east_2.wav", {0: 0, 1: 1}),
        ("north_1.wav east_1.wav", "east_2.wav north_2.wav", {}),
        ("north/1/es.wav east/1/es.wav", "east/2/es.wav north/2/es.wav", {0: 1, 1: 0}),
        ("north/1/es.wav east/2/es.wav", "east/3/es.wav north/2/es.wav", {}),
        ("a.wav b.wav", "b.wav c.wav", {1: 0}),
        ("a.wav b.wav", "c.wav", {}),
        ("a.wav a.wav", "a.wav a.wav", {0: 0, 1: 1}),
    ],
)
def test_dubs_are_matched_by_name(old, new, pairs):
    sides = ([DubResult(audit(dub=name), {}) for name in side.split()] for side in (old, new))
    assert match_dubs(*sides) == pairs


def test_renamed_dubs_are_matched_by_their_audio():
    def dub(name, takes):
        return DubResult(audit(dub=name), {t: playback(clip(), clip(t)) for t in takes})

    old, new = [dub("1.wav", "abc"), dub("2.wav", "def")], [dub("3", "dex"), dub("4", "aby")]
    assert match_dubs(old, new) == {0: 1, 1: 0}


@pytest.mark.parametrize(
    ("new", "pairs"),
    [
        ([(5, "Hola."), (10, "Sí."), (20, "Sí."), (30, "Ven aquí.")], {0: 1, 1: 2, 2: 3}),
        ([(20, "Sí."), (30, "Ven ya aquí.")], {1: 0, 2: 1}),
        ([(10, "Claro."), (20, "Vale."), (30, "Acércate.")], {0: 0, 1: 1, 2: 2}),
        ([(110, "Sí."), (120, "Sí."), (130, "Ven aquí.")], {0: 0, 1: 1, 2: 2}),
        ([(50, "Otra."), (60, "Escena.")], {}),
    ],
    ids=["inserted", "removed and reworded", "rewritten", "moved", "unrelated"],
)
def test_lines_are_matched_across_renumbering(new, pairs):
    def cues(rows):
        return audit([line(n, start_s=at_s, text=text) for n, (at_s, text) in enumerate(rows)])

    assert match_lines(cues([(10, "Sí."), (20, "Sí."), (30, "Ven aquí.")]), cues(new)) == pairs


def test_files_in_a_folder_are_not_matched_by_their_length():
    def files(*names):
        lines = [line(id=name, start_s=0, text=None, source_text=None) for name in names]
        return audit(lines, duration_s=None)

    assert match_lines(files("a", "b"), files("b", "c")) == {1: 0}


def test_a_dub_that_is_none_of_the_previous_runs_says_so(tmp_path):
    publish(tmp_path / "old", audit(dub="acme.wav"), audit(dub="zeta.wav"))

    def deliver(name):
        with Run.open(tmp_path / "old") as old:
            return read(publish(tmp_path / "new", audit(dub=name), previous=old))[0]

    stranger, renamed = deliver("final.wav"), deliver("v2/acme.wav")
    assert stranger.changes is None
    assert "any dub of the earlier run (acme.wav, zeta.wav)" in stranger.notes[-1]
    assert renamed.changes is not None
    assert not renamed.notes


def deliver_takes(folder, name, actor, *, is_reworked=False, previous=None):
    """Three lines over one bed. Reworked takes are the same ones, later, quieter and noisier."""

    def noise(seed):
        return np.random.default_rng(seed).normal(0, 0.1, 16_000)

    result, playbacks = audit(dub=name), {}
    with Run.begin(folder) as run:
        for n, each in enumerate(result.lines):
            samples = noise([actor, n]) + noise([0, n])
            if is_reworked:
                samples = 0.5 * np.roll(samples, 123) + 0.1 * noise([99, n])
            clips = clip(each.id), Clip(samples.astype(np.float32), 8000)
            run.save_work(each.id, "{}", clips)
            playbacks[each.id] = playback(*clips, each.start_s)
        results = [DubResult(result, playbacks)]
        run.publish(results, (), keep_work=playbacks, settings={}, previous=previous)
        return run.audits()[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [("acme.wav", "zeta.wav"), ("acme/es.wav", "zeta/es.wav"), ("vendor1.wav", "vendor2.wav")],
)
def test_another_vendors_dub_gets_no_decisions_and_loses_none(tmp_path, first, second):
    deliver_takes(tmp_path, first, actor=1)
    waive(tmp_path, "2:click:1")
    with Run.open(tmp_path) as run:
        run.add_finding(0, "1", **HUM)
    (before,) = read(tmp_path)

    other = deliver_takes(tmp_path, second, actor=2)
    assert (other.decisions, other.changes, other.lines) == ((), None, audit().lines)
    assert "no decisions were carried over" in other.notes[-1]
    assert deliver_takes(tmp_path, second, actor=2) == other

    waive(tmp_path, "3:hum:1")
    back = deliver_takes(tmp_path, first, actor=1)
    assert (back.lines, back.decisions) == (before.lines, before.decisions)
    assert deliver_takes(tmp_path, second, actor=2).rulings() == {"3:hum:1": "waive"}


def test_a_vendor_who_takes_anothers_place_gets_no_decisions(tmp_path):
    waive(publish(tmp_path, audit(dub="a.wav"), audit(dub="b.wav")), "2:click:1", dub=1)
    assert read(publish(tmp_path, audit(dub="a.wav"), audit(dub="c.wav")))[1].decisions == ()


@pytest.mark.parametrize(
    ("name", "actor", "is_reworked"),
    [
        ("acme/ep1_es.wav", 1, True),
        ("monday.wav", 1, False),
        ("monday.m4a", 1, True),
    ],
)
def test_a_redelivery_is_known_by_its_takes(tmp_path, name, actor, is_reworked):
    deliver_takes(tmp_path, "acme/ep1_es.wav", actor=1)
    waive(tmp_path, "2:click:1")
    result = deliver_takes(tmp_path, name, actor, is_reworked=is_reworked)
    assert (result.rulings(), result.notes) == ({"2:click:1": "waive"}, ())


@pytest.mark.parametrize("name", ["acme/ep1_es.wav", "acme/v2/EP1_es_final.flac"])
def test_a_name_alone_carries_no_waiver(tmp_path, name):
    deliver_takes(tmp_path, "acme/ep1_es.wav", actor=1)
    waive(tmp_path, "2:click:1")
    result = deliver_takes(tmp_path, name, actor=2)
    assert (result.rulings(), result.lines) == ({}, audit().lines)
    assert "another recording" in result.decisions[-1].comment
    assert "2:click:1" in result.changes.remaining


@pytest.mark.parametrize(
    ("retaken", "standing"),
    [
        ({"2"}, {"2:click:1", "3:hum:1", "programme:offset:1"}),
        ({"1", "2"}, {"3:hum:1"}),
        ({"1", "2", "3"}, set()),
    ],
)
def test_once_most_lines_are_retaken_a_waiver_needs_its_own_take(tmp_path, retaken, standing):
    late = audit(findings=[finding("offset")])
    publish(tmp_path, late)
    for name in ("2:click:1", "3:hum:1", "programme:offset:1"):
        waive(tmp_path, name)
    assert set(read(publish(tmp_path, late, retaken=retaken))[0].rulings()) == standing


@pytest.mark.parametrize(
    ("out", "name"), [("new", "recast.wav"), ("old", "recast.wav"), ("old", "first.wav")]
)
def test_previous_vouches_for_a_redelivery_of_any_name_and_sound(tmp_path, out, name):
    deliver_takes(tmp_path / "old", "first.wav", actor=1)
    waive(tmp_path / "old", "2:click:1")
    with Run.open(tmp_path / "old") as old:
        result = deliver_takes(tmp_path / out, name, actor=2, previous=old)
    assert result.rulings() == {"2:click:1": "waive"}
