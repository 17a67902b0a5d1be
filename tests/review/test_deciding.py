"""That a decision lands on the finding and the dub that she meant, in Chromium."""

import io

import openpyxl
import pytest
from playwright.sync_api import expect

from dubjudge.store.run import Run
from tests.exports.sheets import answered
from tests.review.browsing import SMALL_LAPTOP, open_line, press, serve, serve_here
from tests.review.episodes import MARKUP, decisions, episode, publish
from tests.store import builders
from tests.store.builders import audit, decision, finding, line

SELECTED = ".finding[aria-current=true]"


@pytest.fixture
def run(tmp_path):
    return publish(tmp_path / "run", episode())


@pytest.fixture
def url(run):
    with serve_here(run) as address:
        yield address


def add_hum(page):
    press(page, "a", *"hum")
    expect(page.get_by_label("From (s)")).to_be_enabled()
    press(page, "Enter")
    expect(page.locator(SELECTED)).to_contain_text("Hum")


def test_an_added_finding_is_selected_on_the_dub_that_is_filtered(tabs, url, run):
    page = open_line(tabs, url, 2, "&dub=1")
    expect(page.locator(".lane-name[aria-pressed=true] b")).to_have_text("B")
    press(page, "0")
    add_hum(page)
    press(page, "x", "t", *"mains", "Enter", "w")
    expect(page.locator(f"{SELECTED} .history")).to_have_text(
        "A reviewer: Added this finding.A reviewer: mainsA reviewer waived it"
    )
    with Run.open(run) as stored:
        first, second = stored.audits()
    (added,) = second.lines[1].findings
    assert (added.start_s, added.end_s) == (24.0, 26.5)  # the whole cue, in the dub's track
    assert (first.decisions, second.rulings()) == ((), {added.id: "waive"})


def test_to_decide_passes_over_the_rest_and_counts_what_is_listed(tabs, tmp_path):
    mixed = [finding("click", 14.5), finding("hum", 15, "minor"), finding("dropout", 15.5)]
    lines = [line(1, mixed), line(2, [finding("click", 24.5, message="A buzz.")])]
    lines += [line(3, [finding("missing_words", 34.5, "critical")]), line(5)]
    run = publish(tmp_path / "run", [audit(lines)])
    with Run.open(run) as stored:
        stored.decide(0, decision("1:dropout:1", "confirm", comment="The fridge."))
    with serve_here(run) as url:
        page = tabs(f"{url}#show=review.undecided")
        expect(page.locator(".row-head b")).to_have_text(["1", "2"])
        expect(page.locator(".chip b")).to_have_text(["1", "2", "0", "2"])
        press(page, "n", "w", "n", "w")
        expect(page.locator(".chip.undecided b")).to_have_text("0")
        assert decisions(run)[1:] == [("1:click:1", "waive"), ("2:click:1", "waive")]

        press(page, "x", "/", *"fridge")
        expect(page.locator(".row-head b")).to_have_text(["1"])
        page.get_by_label("Search").fill("buzz")
        expect(page.locator(".row-head b")).to_have_text(["2"])


def test_words_typed_while_a_line_loads_are_a_comment(tabs, url, run):
    page, held = open_line(tabs, url, 2), []
    page.route("**/api/row?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/row?*"):
        press(page, "k")
    press(page, "t", *"wrong cue", "Enter")
    held[0].continue_()
    expect(page.locator(f"{SELECTED} .history")).to_have_text("A reviewer: wrong cue")
    assert decisions(run) == [("3:missing_words:1", "comment")]


def test_work_done_with_the_server_down_is_shown_and_overrides_nobody(tabs, run):
    with serve(run) as served:
        page = open_line(tabs, served.url, 2)
    press(page, "w")
    add_hum(page)
    expect(page.locator(SELECTED)).to_contain_text("not saved yet")
    press(page, "t", *"mains", "Enter", "k")
    expect(page.locator("#unloaded")).to_be_visible()
    with Run.open(run) as stored:
        stored.decide(0, decision("2:click:1", "confirm", reviewer="Luis"))
    with serve(run, port=served.port):
        expect(page.locator("#line h1")).to_have_text("Line 3")
        expect(page.locator("#notices")).to_contain_text("Luis has since confirmed it")
        press(page, "j")
        expect(page.locator(".finding", has_text="Hum")).to_contain_text("mains")
        expect(page.locator(".ruling")).to_have_text(["Confirmed", "Added by a reviewer"])
        page.get_by_role("button", name="Save mine").click()
        expect(page.locator(".ruling").first).to_have_text("Waived")


def test_on_a_small_screen_what_is_chosen_stays_in_sight(tabs, tmp_path):
    clicks = [finding("click", 14.2 + n / 5) for n in range(6)]
    lines = [line(1, [*clicks, finding("dropout", 16, end_s=17)])]
    run = publish(tmp_path / "run", [audit([line(1)]), audit(lines, dub="b.wav", duration_s=18)])
    with Run.open(run) as stored:
        for number in range(1, 7):
            stored.decide(1, decision(f"1:click:{number}"))
    with serve_here(run) as url:
        page = tabs(url)
        page.set_viewport_size(SMALL_LAPTOP)
        page.locator(".row").click()
        expect(page.locator(SELECTED)).to_contain_text("Dropout")
        expect(page.locator(SELECTED)).to_be_in_viewport(ratio=0.99)

        box = page.locator("[part~=region][part~=selected]").bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + box["height"] - 5)
        page.mouse.down()
        page.mouse.move(box["x"] + 5 * box["width"], box["y"] + box["height"] - 5)
        page.mouse.up()
        assert page.locator(".marker").bounding_box()["x"] == pytest.approx(box["x"] + 5, abs=2)
        press(page, "a")
        expect(page.get_by_label("To (s)")).to_have_value("3.20")  # where the track ends
        press(page, "Escape")

        press(page, "g")
        page.wait_for_function("() => document.querySelector('.wave').offsetHeight > 120")
        expect(page.locator(".lane-name[aria-pressed=true]")).to_be_in_viewport(ratio=0.99)


def download(page, title, dub=None, *, confirmed_only=False):
    press(page, "e")
    if dub:
        page.get_by_role("dialog").get_by_label("Dub").select_option(label=dub)
    if confirmed_only:
        page.get_by_label("Leave out findings").check()
    with page.expect_download() as started:
        page.get_by_text(title).click()
    return started.value.path().read_bytes()


def test_a_studio_gets_the_one_dub_and_the_findings_that_were_chosen(tabs, url):
    page = open_line(tabs, url, 2)
    report = download(page, "Report for a studio")
    assert b"vendor-1" in report and b"vendor-2" not in report
    report = download(page, "Report for a studio", "B: vendor-2.wav")
    assert b"vendor-2" in report and b"vendor-1" not in report
    press(page, "c")
    expect(page.locator("#saving")).to_have_text("Saved")
    markers = download(page, "Pro Tools", confirmed_only=True).lower()
    assert markers.startswith(b"mthd") and b"click" in markers and b"missing" not in markers


def test_answers_are_imported_and_the_next_delivery_shows_what_is_not_fixed(tabs, tmp_path):
    run = builders.publish(tmp_path / "run")
    with serve_here(run) as url:
        page = open_line(tabs, url, 3)
        book = openpyxl.load_workbook(io.BytesIO(download(page, "QC report")))
        sheet = answered(book, {"2": "Fixed", "3": f"Creative intent: {MARKUP}"})
        for data, said in ((b"PK", "back.xlsx: "), (sheet, "Read 2 answers")):
            with page.expect_file_chooser() as chooser:
                page.get_by_role("button", name="Import answers").click()
            chooser.value.set_files({"name": "back.xlsx", "mimeType": "", "buffer": data})
            expect(page.locator("#notices")).to_contain_text(said)
        expect(page.locator(".answer")).to_have_text(f"The studio: Creative intent. {MARKUP}")
        expect(page.locator(".unmet")).to_have_count(0)

        builders.publish(run, retaken=["2"])
        page = tabs(url)
        expect(page.locator(".row", has_text="not fixed").locator("b")).to_have_text("2")
        page.locator("#overview").get_by_role("button", name="Line 2").click()
        expect(page.locator(SELECTED)).to_contain_text("Said to be fixed, still there")
