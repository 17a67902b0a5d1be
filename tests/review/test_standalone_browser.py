import pytest

from tests.review.test_standalone import MARKUP, export, publish

# Where each clip was as it started and stopped. These events do not bubble, so they are captured.
LISTEN = """() => {
  window.heard = [];
  for (const type of ["seeking", "pause"]) {
    document.addEventListener(type, ({target}) => heard.push(
      [type, target.parentElement.classList[1], target.currentTime]), true);
  }
}"""


@pytest.fixture
def report(browser, tmp_path):
    path = export(publish(tmp_path / "run", MARKUP))
    with browser.new_context() as context:
        page, complaints, requests = context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def wait_until_quiet(page):
    page.locator(".sound.playing").wait_for(state="detached")


def test_a_finding_plays_the_dub_from_just_before_it(report):
    report.evaluate(LISTEN)
    report.locator(".finding.confirmed .kind").click()
    wait_until_quiet(report)
    (_, side, from_s), (last, _, until_s) = report.evaluate("heard")
    assert (side, from_s, last) == ("dub", pytest.approx(0.7, abs=0.01), "pause")
    assert until_s >= 1.6

    # A clip that has played to its end plays again.
    for _ in range(2):
        report.get_by_label("Play or stop the reference").first.click()
        report.locator(".reference.playing").wait_for()
        wait_until_quiet(report)
        assert report.evaluate("document.querySelector('audio').ended")
    assert report.locator("#problem").is_hidden()


def test_markup_stays_text_and_a_character_can_be_picked(report):
    assert report.locator(".script").first.inner_text() == MARKUP
    assert report.locator("blockquote").first.inner_text() == f"{MARKUP}: {MARKUP}"
    assert (report.locator("script").count(), report.locator("img").count()) == (1, 0)
    assert report.title() == "Dub report: dub.wav"

    report.get_by_label("Character").select_option(label=MARKUP)
    assert report.locator("h4:visible bdi").all_inner_texts() == ["2", MARKUP]
    assert report.locator(".count").all_inner_texts() == ["1", "1 of 2", "0 of 1"]


def test_it_is_dark_on_a_dark_screen_and_light_on_paper(report):
    def lightness(**media):
        report.emulate_media(color_scheme="dark", **media)
        colour = report.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert lightness(media="screen") < 40
    assert lightness(media="print") == 255
    assert report.get_by_label("Character").is_hidden()


def test_without_scripts_the_browsers_own_players_show(browser, tmp_path):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(export(publish(tmp_path / "run")).as_uri())
        assert page.locator("audio:visible").count() == 4
