"""The home page, in Chromium."""

import openpyxl
import pytest
from playwright.sync_api import expect

from dubjudge.core.errors import InputError
from dubjudge.store.run import Run
from tests.review.browsing import serve
from tests.review.deliveries import write_episode, write_streams
from tests.review.episodes import decisions, episode, publish
from tests.review.test_home import Client, home

expect.set_options(timeout=20_000)  # a busy machine must not fail a test
AUDIT_TIMEOUT_MS = 300_000


def click(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def pick(page, field, *steps):
    page.get_by_role("button", name=field, exact=True).click()
    for step in steps:
        click(page.get_by_role("dialog"), step)


def kill(served):
    served.process.kill()
    served.process.wait()


def fill_in_answers(path):
    """As a studio would: the first row gets an answer and a comment."""
    book = openpyxl.load_workbook(path)
    sheet = book["Pickups"]
    columns = {cell.value: cell.column for cell in sheet[1]}
    sheet.cell(2, columns["Answer"], "Creative intent")
    sheet.cell(2, columns["Comment"], "She is in a hurry.")
    book.save(path)


def test_from_files_to_a_studios_answers_through_two_killed_servers(tabs, tmp_path):
    folder = tmp_path / "show"
    write_episode(folder / "in")
    run = folder / "ep1.es"
    with serve(folder) as served:
        page = tabs(served.url)
        expect(page.locator("#empty")).to_be_visible()
        click(page, "New audit")
        pick(page, "Source", "in/", "ep1.en.wav")
        expect(page.get_by_label("Dub language")).to_have_value("es")
        expect(page.get_by_label("Text", exact=True)).to_have_text("in/ep1.es.srt")
        click(page, "Start the audit")
        # Asked directly, since the page could sleep through so short an audit.
        Client(served.port).jobs_when(
            lambda jobs: any((j["progress"] or {}).get("track") for j in jobs.values())
        )
        kill(served)
    expect(page.get_by_role("alert")).to_contain_text("carries on when it is started again")
    with pytest.raises(InputError, match="has not finished"):
        Run.open(run)

    with serve(folder, port=served.port) as served:
        expect(page.locator("#runs")).to_contain_text("to decide", timeout=AUDIT_TIMEOUT_MS)
        expect(page.locator("#runs")).to_contain_text("English to Spanish")
        undecided = Client(served.port).json("/api/home")["runs"][0]["dubs"][0]["to_decide"]
        page.get_by_role("link", name="ep1.es").click()
        page.get_by_role("listbox").get_by_role("option").first.click()
        expect(page.locator("#deck")).to_have_attribute("data-state", "ready")
        page.keyboard.press("c")
        expect(page.locator("#saving")).to_have_text("Saved")
        kill(served)
    assert [action for _, action in decisions(run)] == ["confirm"]

    with serve(folder, port=served.port):
        page.get_by_role("link", name="All runs").click()
        expect(page.locator("#runs")).to_contain_text(f"{undecided - 1} finding")
        with page.expect_download() as download:
            page.get_by_role("link", name="Report").click()
        download.value.save_as(sheet := tmp_path / "answers.xlsx")
        fill_in_answers(sheet)
        page.get_by_role("link", name="Review").click()
        expect(page.locator("#run-name")).to_have_text("ep1.es")
        with page.expect_file_chooser() as chooser:
            click(page, "Import answers")
        chooser.value.set_files(sheet)
        expect(page.get_by_role("alert")).to_contain_text("1 Creative intent")
    with Run.open(run) as stored:
        (audit,) = stored.audits()
    assert {answer.words for answer in audit.answers} == {"Creative intent: She is in a hurry."}
    assert (audit.dub, audit.changes) == ("in/ep1.es.wav", None)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["answers.xlsx", "show"]


def test_the_form_keeps_her_choices_and_a_job_can_be_cancelled_changed_and_resumed(tabs, tmp_path):
    name = "<img src=x onerror=alert(1)>.mkv"
    write_streams(tmp_path / name, ("eng", ""), ("spa", "<b>Latin</b>"), ("dut", ""))
    with home(tmp_path) as client:
        page = tabs(f"http://127.0.0.1:{client.port}/")
        click(page, "New audit")
        pick(page, "Source", name)
        stream = page.get_by_role("group", name="Dub", exact=True).get_by_label("Stream")
        expect(stream.locator(":checked")).to_have_text("2: Spanish, <b>Latin</b>")
        page.get_by_label("Name of the run").fill("a/b")
        stream.select_option("3")
        expect(page.get_by_label("Dub language")).to_have_value("nl")
        click(page, "Start the audit")
        expect(page.get_by_role("alert")).to_contain_text("'a/b' cannot name a run")
        page.get_by_label("Name of the run").fill("first")
        click(page, "Start the audit")
        expect(page.locator("#jobs")).to_contain_text(f"{name}Judged 1 of 4 lines.")
        click(page, "Cancel")
        click(page, "Resume")
        click(page, "Cancel")

        click(page, "Change")
        expect(stream).to_have_value("3")
        page.get_by_label("Name of the run").fill("second")
        click(page, "Start the audit")
        order = client.await_states(second="running")["second"]["order"]
    assert (order["source"]["stream"], order["dubs"][0]["stream"]) == ("1", "3")
    assert (order["source_language"], order["target_language"]) == ("en", "nl")


def test_a_decision_that_is_held_for_one_run_is_not_sent_to_another(tabs, tmp_path):
    one, other = (publish(tmp_path / name, episode()) for name in ("one", "other"))
    with home(tmp_path) as client:
        runs = f"http://127.0.0.1:{client.port}/runs"
        page = tabs("about:blank")  # a page that has already loaded may miss a new route
        page.route("**/one/api/decision", lambda route: route.abort())
        page.goto(f"{runs}/one/#row=line/2")
        expect(page.locator("#deck")).to_have_attribute("data-state", "ready")
        page.keyboard.press("w")
        expect(page.locator("#saving")).to_have_text("Not saved")
        page.goto(f"{runs}/other/")
        expect(page.locator("#run-name")).to_have_text("other")
        expect(page.locator("#saving")).to_be_empty()
        page.unroute_all()
        page.goto(f"{runs}/one/")
        expect(page.locator("#saving")).to_have_text("Saved")
    assert (decisions(one), decisions(other)) == ([("2:click:1", "waive")], [])
