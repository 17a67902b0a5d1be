"""The picture and the scene, in Chromium. `benchmarks/review_picture.py` plays for longer."""

import shutil
from statistics import median

import pytest
from playwright.sync_api import expect

from tests.review.browsing import SMALL_LAPTOP, open_line, press, serve_here
from tests.review.episodes import decisions, publish_film
from tests.review.films import FILM, PAL, PROBE


def frame_becomes(page, number):
    page.wait_for_function(f"() => onScreen() === {number}")


def click_timeline(page, time_s, height=0.95):
    box = page.locator(".strip").bounding_box()
    page.mouse.click(box["x"] + box["width"] * time_s / 12, box["y"] + height * box["height"])


@pytest.mark.parametrize(
    ("fps", "name", "codec"), [(FILM, "film.mov", "prores_ks"), (PAL, "film.mxf", "mpeg2video")]
)
def test_the_frame_and_the_level_hold_on_every_side(tabs, tmp_path, fps, name, codec):
    with serve_here(publish_film(tmp_path, fps, name=name, codec=codec)) as url:
        page = open_line(tabs, url, 1)
        page.evaluate(PROBE)
        press(page, "l", "Space")
        for is_scene in (False, True):
            if is_scene:
                press(page, "y")
                expect(page.locator("#timeline button")).to_contain_text("Pause")
            levels_db = []
            for side in "012":
                if is_scene:
                    click_timeline(page, 3)
                press(page, side)
                expect(page.locator(".lane-name[aria-pressed=true] kbd")).to_have_text(side)
                samples = page.evaluate("watchDraws(7)")
                # A busy machine delays some frames. A fault of sync would move them all.
                assert min(abs(each["ahead"]) for each in samples) <= 1
                levels_db.append(median(each["level_db"] for each in samples))
            assert max(levels_db) - min(levels_db) < 1


def test_frames_step_with_their_timecode_and_a_late_dub_can_be_seen_late(tabs, tmp_path):
    with serve_here(publish_film(tmp_path, PAL)) as url:
        page = open_line(tabs, url, 2)
        page.evaluate(PROBE)
        frame_becomes(page, 92)  # the clip starts at 3.7 s
        press(page, ".", ".", ".", ",")
        frame_becomes(page, 94)
        expect(page.locator(".timecode")).to_have_text("10:00:03:19")
        press(page, "2")
        expect(page.locator(".sync")).to_contain_text("0.40 s late here; shown corrected")
        press(page, "d")
        frame_becomes(page, 104)
        press(page, "d", *",,,,")  # out of the clip
        frame_becomes(page, 90)


def test_the_scene_opens_the_lines_it_passes_and_a_mark_opens_its_finding(tabs, tmp_path):
    run = publish_film(tmp_path, PAL)
    with serve_here(run) as url:
        page = tabs(url)
        page.set_viewport_size(SMALL_LAPTOP)
        click_timeline(page, 2.2)
        expect(page.locator("#line h1")).to_have_text("Line 1")
        press(page, "Space")
        expect(page.locator("#line h1")).to_have_text("Line 2")
        press(page, "w", "Space")  # nothing is selected while lines pass
        expect(page.locator("#timeline button")).to_contain_text("Play on")
        click_timeline(page, 4.5)
        expect(page.locator(".finding[aria-current=true] time")).to_have_text("0:05.0")

        click_timeline(page, 8, height=0.7)  # at 8.4 s in B's own track
        expect(page.locator(".finding[aria-current=true] .mark")).to_have_text("B")
        expect(page.locator("#line h1")).to_have_text("Line 3")
        for part in (".screen", ".finding[aria-current=true]", ".strip"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert decisions(run) == []


def test_with_the_files_gone_the_sound_plays_and_the_page_says_what_to_do(tabs, tmp_path):
    run = publish_film(tmp_path / "job", PAL)
    run = shutil.move(run, tmp_path / "run")
    moved = shutil.move(tmp_path / "job", tmp_path / "elsewhere")
    with serve_here(run) as url:
        page = open_line(tabs, url, 1)
        expect(page.locator("#notices")).to_contain_text("film.mov has moved")
        expect(page.locator("#notices")).to_contain_text("dubjudge review RUN --video FILE")
        page.evaluate(PROBE)
        press(page, "y")
        page.wait_for_function("() => atOutput()?.level_db > -24")
    with serve_here(run, moved / "film.mov") as url:
        page = open_line(tabs, url, 1)
        expect(page.locator(".screen")).to_have_attribute("data-state", "shown")
        expect(page.locator("#notices")).to_be_empty()  # the tracks were found beside it
