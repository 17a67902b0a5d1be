"""The blind page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from dubjudge.store.run import Run
from tests.review.browsing import serve
from tests.review.episodes import episode, publish

expect.set_options(timeout=20_000)  # a busy machine must not fail a test


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("blind") / "run", episode())


@pytest.fixture(scope="module")
def served(run):
    """One for all the tests, each of which is another listener."""
    with serve(run) as server:
        yield server


def sign_in(page, name):
    page.get_by_label("Your name").fill(name)
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#deck")).to_have_attribute("data-state", "ready")
    return page


def choice(page, question, side):
    return page.get_by_role("group", name=question).get_by_role("button", name=side, exact=True)


def votes(run, listener):
    with Run.open(run) as stored:
        return [vote.winners for vote in stored.votes() if vote.listener == listener]


def test_the_side_that_is_asked_for_on_artifacts_is_the_one_that_wins(tabs, served, run):
    page = tabs(f"{served.url}blind")
    with page.expect_response("**/next?*") as reply:
        sign_in(page, "Ana")
    expect(page.locator(".question > span")).to_have_text([re.compile("^Which .*better")] * 7)
    expect(page.get_by_role("group", name="artifacts")).to_contain_text("cleaner")
    pair = reply.value.json()["pair"]
    second_dub = max("ab", key=lambda side: pair[side]["duration_s"])
    choice(page, "artifacts", second_dub.upper()).click()
    page.get_by_role("button", name="Save the vote").click()
    expect(page.locator("#saving")).to_have_text("Saved")
    assert votes(run, "Ana") == [{"artifacts": "B"}]


def test_a_double_click_skips_one_pair(tabs, served, run):
    page = sign_in(tabs(f"{served.url}blind"), "Ben")
    page.locator("#skip").hover()
    for count in (1, 2):  # the next pair arrives between the two halves
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#progress")).to_contain_text("1 skipped")
        expect(page.locator("#saving")).to_have_text("Saved")
        page.locator("#skip:enabled").hover()
    with Run.open(run) as stored:
        assert list(stored.answers("Ben").values()) == [False]


def test_an_answer_can_be_cleared_and_a_vote_withdrawn(tabs, served, run):
    page = sign_in(tabs(f"{served.url}blind"), "Cy")
    for _ in range(2):
        choice(page, "content", "A").click()
    page.keyboard.press("b")
    page.keyboard.press("Backspace")
    expect(page.locator("#questions [aria-pressed=true]")).to_have_count(0)
    expect(page.locator("#submit")).to_be_disabled()

    choice(page, "timing", "Tie").click()
    page.locator("#submit").click()
    expect(page.locator("#saving")).to_have_text("Saved")
    assert votes(run, "Cy") == [{"timing": "tie"}]
    page.get_by_role("button", name="Previous pair").click()
    expect(choice(page, "timing", "Tie")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#skip")).to_contain_text("Withdraw the vote")
    page.keyboard.press("x")
    expect(page.locator("#progress")).to_contain_text("0 of 3 voted, 1 skipped")
    assert votes(run, "Cy") == []


def test_a_pair_with_a_side_that_did_not_load_takes_no_vote(tabs, served, run):
    page = tabs("about:blank")  # a page that has already loaded may miss a new route
    page.route(re.compile("side=b"), lambda route: route.abort(), times=1)
    page.goto(f"{served.url}blind")
    sign_in(page, "Di")
    expect(page.get_by_role("alert")).to_contain_text("B could not be loaded")
    expect(choice(page, "overall", "A")).to_be_disabled()
    for key in ("a", "Enter"):
        page.keyboard.press(key)

    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".absence")).to_have_count(0)
    choice(page, "overall", "Tie").click()
    page.locator("#submit").click()
    expect(page.locator("#progress")).to_contain_text("1 of 3 voted")
    assert votes(run, "Di") == [{"overall": "tie"}]


def test_a_listener_has_her_own_address_and_name_and_can_vote_on_a_phone(tabs, served, run):
    review = tabs(served.url)
    expect(review.locator("#blind")).to_be_visible()
    review.locator("#reviewer").fill("Rita")
    address = re.search(r"http://\S+/blind\S*", served.process.stdout.readline())[0]
    page = tabs(address)
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.get_by_label("Your name")).to_have_value("")
    sign_in(page, "Eva " + "de la Cruz " * 5 + "Ruiz")
    expect(page.get_by_role("link")).to_have_count(0)

    controls = page.locator("button:visible, .question > span")
    boxes = controls.evaluate_all("all => all.map((each) => each.getBoundingClientRect())")
    assert all(0 <= box["left"] < box["right"] <= 360 for box in boxes)
    assert page.locator(".question > span").first.bounding_box()["width"] > 300
    assert choice(page, "overall", "A").bounding_box()["height"] >= 44
    page.locator(".lane-name").last.click()
    expect(page.locator(".play")).to_have_attribute("aria-label", "Pause")
    choice(page, "content", "Tie").click()
    expect(page.locator("#submit")).to_be_in_viewport(ratio=1)
    page.locator("#submit").click()
    expect(page.locator("#progress")).to_contain_text("1 of 3 voted")

    assert review.evaluate("localStorage['dubjudge.reviewer']") == '"Rita"'
    review.locator("#blind").click()
    expect(review.get_by_role("link", name="Back to the review")).to_be_visible()
