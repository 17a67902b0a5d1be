"""The served page, in Chromium."""

import pytest
from playwright.sync_api import expect

from dubjudge.store.run import Run
from tests.review.browsing import open_line, press, serve, serve_here
from tests.review.episodes import MARKUP, decisions, episode, publish
from tests.store.builders import audit, line

# Notes each sound that is started: where from, and how loud it is after its gain.
LISTEN = """() => {
  window.started = [];
  const { connect, start } = AudioBufferSourceNode.prototype;
  Object.assign(AudioBufferSourceNode.prototype, {
    connect(node) { this.volume = node; return connect.call(this, node); },
    start(when, from) {
      const samples = this.buffer.getChannelData(0).filter(Boolean);
      const rms = Math.sqrt(samples.reduce((sum, x) => sum + x * x, 0) / samples.length);
      started.push({ from, gain: this.volume.gain, level: rms * this.volume.gain.value });
      start.call(this, when, from);
    },
  });
}"""


@pytest.fixture
def run(tmp_path):
    return publish(tmp_path / "run", episode())


@pytest.fixture
def served(run):
    with serve(run) as server:
        yield server


@pytest.fixture
def url(run):
    with serve_here(run) as address:
        yield address


def test_lines_are_listed_worst_first_and_filtered(tabs, url):
    page = tabs(url)
    ids = page.locator(".row-head b")
    expect(ids).to_have_text(["3", "2", "Programme", "1", "4"])
    press(page, "Shift+R")
    expect(ids).to_have_text(["2"])
    page.reload()
    expect(ids).to_have_text(["2"])
    press(page, "x")
    page.get_by_label("Dimension").select_option("content")
    expect(ids).to_have_text(["3", "Programme"])
    press(page, "Escape", "x")
    page.get_by_label("Character").select_option("Ana")
    expect(ids).to_have_text(["2", "4"])
    press(page, "Escape", "x", "/", *"que paso")
    expect(ids).to_have_text(["1"])
    assert not [url for url in tabs.requests if "/api/audio" in url]


def test_a_finding_plays_from_its_lead_in_and_sides_switch_in_place(tabs, url):
    page = open_line(tabs, url, 2)
    page.evaluate(LISTEN)
    page.locator(".finding p").first.click()
    expect(page.locator(".position")).to_have_text("0:26.50")
    expect(page.get_by_label("Play", exact=True)).to_be_visible()
    assert page.evaluate("started.map((each) => each.from)") == pytest.approx([1.4] * 3)
    region = page.locator("[part~=region]").bounding_box()
    assert page.locator(".playhead").bounding_box()["x"] == pytest.approx(region["x"], abs=2)

    press(page, "0")
    expect(page.locator(".position")).to_have_text("0:22.00")  # the same 2 s into the clip
    press(page, "l", "r", "s")
    expect(page.locator(".lane-name[aria-pressed=true] b")).to_have_text("A")
    audible = "started.slice(-3).map((each) => each.gain.value > 0.001).join()"
    page.wait_for_function(f"() => {audible} === 'false,true,false'")


def test_loudness_is_matched_until_she_turns_that_off(tabs, url):
    page = open_line(tabs, url, 1)
    page.evaluate(LISTEN)

    def level(side):
        page.evaluate("started.length = 0")
        press(page, side, "r")
        page.wait_for_function("() => started.length > 0")
        return page.evaluate("Math.max(...started.map((each) => each.level))")

    assert level("1") / level("2") == pytest.approx(1, abs=0.25)
    press(page, "m")
    assert level("1") / level("2") == pytest.approx(0.1, abs=0.05)


def test_decisions_from_the_keyboard_survive_a_reload_and_are_exported(tabs, url, run):
    page = tabs(url)
    page.get_by_label("Your name").fill("Ana")
    expect(page.locator(".row")).to_have_count(5)
    press(page, "Escape", "n", "c", "n", "w", "t")
    page.get_by_role("textbox", name="Comment").fill("a door")
    press(page, "Enter")
    expect(page.locator(".history li")).to_have_text(["Ana waived it", "Ana: a door"])
    page.reload()
    expect(page.locator(".ruling")).to_have_text("Waived")
    expect(page.locator("#line-head .pill")).to_have_text("pass")
    assert decisions(run)[:2] == [("3:missing_words:1", "confirm"), ("2:click:1", "waive")]

    press(page, "e")
    with page.expect_download() as download:
        page.get_by_text("Every finding, as CSV").click()
    exported = download.value.path().read_text(encoding="utf-8")
    assert "waived" in exported and "Ana: a door" in exported


def test_a_rate_is_not_shown_as_seconds(tabs, url):
    shown = "async () => (await import('/static/words.js')).measurement('syllables_per_s', 9)"
    assert tabs(url).evaluate(shown) == "syllables per s 9"


def test_a_missed_finding_is_added_in_the_track_s_time(tabs, url, run):
    page = open_line(tabs, url, 1)
    press(page, *["ArrowRight"] * 4, "i", *["ArrowRight"] * 4, "o", "a")
    expect(page.get_by_role("dialog")).to_be_visible()
    press(page, *"hum", "Enter")
    expect(page.locator(".ruling")).to_have_text("Added by a reviewer")
    with Run.open(run) as stored:
        (added,) = stored.line(0, "1").findings
    assert (added.kind, added.start_s, added.end_s) == ("hum", 15.25, 16.5)


def test_markup_stays_text_and_every_layer_draws(tabs, url):
    page = open_line(tabs, url, 3)
    press(page, "g")
    expect(page.locator(".pitch")).to_have_count(3)
    for place in (".script", ".finding", ".verdict", ".words", ".row-text"):
        expect(page.locator(place).first).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None
    assert page.locator("img[src=x]").count() == 0
    page.wait_for_function("() => document.querySelector('.wave').offsetHeight > 120")


def test_eight_dubs_a_programme_finding_and_a_line_without_audio(tabs, tmp_path):
    with serve_here(publish(tmp_path / "run", episode(dubs=8))) as url:
        page = open_line(tabs, url, 2)
        press(page, "8")
        expect(page.locator(".lane-name[aria-pressed=true]")).to_contain_text("vendor-8.wav")
        expect(page.locator(".pairs button")).to_have_count(7)
        press(page, "j", "r")
        expect(page.locator(".position")).to_have_text("0:55.00")
        press(page, "j", "j", "Space")
        expect(page.locator(".absence")).to_have_count(9)
        expect(page.locator(".note").first).to_contain_text("past the track's end")


def test_a_long_list_draws_only_the_rows_in_sight(tabs, tmp_path):
    with serve_here(publish(tmp_path / "run", [audit([line(n) for n in range(1, 5001)])])) as url:
        page = tabs(url)
        expect(page.locator(".chip.pass b")).to_have_text("5,000")
        page.locator("#list").evaluate("(list) => list.scrollTo(0, list.scrollHeight)")
        expect(page.get_by_text("Esta es la frase 5000.")).to_be_in_viewport()
        assert page.locator(".row").count() < 40


def test_two_tabs_see_each_other_s_decisions(tabs, url, run):
    one, other = open_line(tabs, url, 2), open_line(tabs, url, 3)
    press(one, "w")
    press(other, "c")
    for page in (one, other):
        expect(page.locator(".decided")).to_have_count(2)
    assert len(decisions(run)) == 2


def test_a_killed_server_loses_no_decision(tabs, served, run):
    page = open_line(tabs, served.url, 2)
    press(page, "c")
    expect(page.locator("#saving")).to_have_text("Saved")
    served.process.kill()
    served.process.wait()
    press(page, "w")
    expect(page.locator("#notices")).to_contain_text("1 change not saved yet")
    page.close()
    assert decisions(run) == [("2:click:1", "confirm")]
    with serve(run, port=served.port):
        expect(tabs(served.url).locator("#saving")).to_have_text("Saved")
    assert decisions(run) == [("2:click:1", "confirm"), ("2:click:1", "waive")]


def test_a_stale_tab_cannot_waive_a_renumbered_finding(tabs, url, run):
    page = open_line(tabs, url, 2)
    publish(run, episode(clicks_s=(24.5, 26.5)))
    press(page, "w")
    expect(page.locator("#notices")).to_contain_text("Not saved: waive on 2:click:1")
    assert decisions(run) == []
    page.get_by_role("button", name="Reload").click()
    expect(page.locator(".finding")).to_have_count(2)
    expect(page.locator(".finding .tag")).to_have_text(["new"])


def test_blind_votes_give_nothing_away_and_then_show_beside_the_verdict(tabs, url, run):
    page, replies = tabs(f"{url}blind"), []
    page.on("response", replies.append)
    page.get_by_label("Your name").fill("Ana")
    press(page, "Enter")
    for voted in range(3):
        expect(page.locator("#progress")).to_contain_text(f"{voted} of 3")
        expect(page.locator("#deck")).to_have_attribute("data-state", "ready")
        # She always prefers the longer take, which is the second dub's, wherever it is put.
        pair = [reply for reply in replies if "/next" in reply.url][-1].json()["pair"]
        choice = max("ab", key=lambda side: pair[side]["duration_s"])
        press(page, *["j"] * 6, choice, "Enter")
    expect(page.locator("#finished")).to_contain_text("every pair")

    assert all("/api/blind/" in url for url in tabs.requests if "/api/" in url)
    received = " ".join(reply.url + reply.text() for reply in replies if "/next" in reply.url)
    with Run.open(run) as stored:
        digest = stored.playback(0, "1").dub.digest
    for secret in ("vendor", "winner", "p_a", "click", "status", digest):
        assert secret not in received
    assert page.evaluate("window.ran") is None
    expect(open_line(tabs, url, 2).locator(".votes")).to_have_text("Listeners: B, 1-0")
