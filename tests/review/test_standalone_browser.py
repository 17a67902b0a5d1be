import base64

import pytest

from dubjudge.programme.media import VIDEO, MediaFile
from tests.review.films import PAL, number_in, write_film
from tests.review.test_batch_run import ROWS, judged, write_audio, write_batch
from tests.review.test_standalone import MARKUP, export, publish
from tests.store import builders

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


def test_a_clip_that_cannot_be_played_is_named_without_its_folder(browser, tmp_path, monkeypatch):
    folder = tmp_path / "secret project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("r.wav", "a.wav", "b.wav"):
        write_audio(name)
    write_batch(ROWS[:1], [judged("pair")])
    (folder / "a.wav").write_text("Not sound.")
    path = export(folder / "out.jsonl", "--all")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(path.as_uri())
        assert page.get_by_text("It cannot be played: a.wav: ").first.is_visible()
    assert "secret" not in path.read_text("utf-8")


def test_a_finding_has_the_still_of_its_moment_in_the_source(browser, tmp_path, capsys):
    film, run = write_film(tmp_path / "film.mov", PAL, 2), tmp_path / "run"
    # The dub is 0.4 s late, so its 1.62 s is frame 30 of the picture.
    found = [builders.finding(kind, 1.62) for kind in ("missing_words", "dropout")]
    audit = builders.audit([builders.line(1, found, start_s=0.5)])
    builders.publish(run, audit, offset_s=0.4, **{VIDEO: MediaFile.of(film, run).to_json()})
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(export(run).as_uri())
        still = page.get_by_alt_text("The picture at 0:01.6")
        assert still.evaluate("image => image.naturalWidth") == 240
        assert number_in(base64.b64decode(still.get_attribute("src").partition(",")[2])) == 30
        assert page.locator(".effect .kind").inner_text() == "missing words"

    film.unlink()
    assert "<img" not in export(run).read_text("utf-8")
    assert "no stills. The video film.mov has moved" in capsys.readouterr().err
