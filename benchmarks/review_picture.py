"""Whether the picture keeps with the sound, and the sides are equally loud, in real browsers.

Run it from the checkout as `python -m benchmarks.review_picture [chromium] [firefox]`.
Firefox needs geckodriver on PATH, and a sound device: PulseAudio's null sink will do.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

import requests

import dubjudge
from dubjudge.audio.video import FrameReader
from dubjudge.review.proxy import REEL_FRAMES, WIDTHS
from tests.review.browsing import LAPTOP, chromium, serve
from tests.review.episodes import publish_film
from tests.review.films import FILM, PAL, PROBE, write_film

FILMS = {
    "23.976 ProRes": (FILM, "film.mov", "prores_ks"),
    "25 MXF": (PAL, "film.mxf", "mpeg2video"),
}
DURATION_S = 90
READY = "() => document.querySelector('#deck')?.dataset.state === 'ready'"
IS_PLAYING = "() => [...document.querySelectorAll('audio')].some((each) => each.currentTime > 0.3)"


class Tab(Protocol):
    def open(self, url: str) -> None: ...
    def call(self, function: str) -> Any: ...
    def press(self, key: str) -> None: ...
    def click(self, selector: str) -> None: ...


class ChromiumTab:
    def __init__(self, page: Any) -> None:
        self.open, self.call, self.click = page.goto, page.evaluate, page.click
        self.press = page.keyboard.press


class FirefoxTab:
    """By WebDriver, since Playwright drives only its own build of Firefox."""

    def __init__(self, address: str) -> None:
        self.address = f"{address}/session"
        wanted = {"moz:firefoxOptions": {"args": ["-headless"]}, "timeouts": {"script": 80_000}}
        self.address += "/" + self._ask("", capabilities={"alwaysMatch": wanted})["sessionId"]
        self._ask("/window/rect", **LAPTOP)

    def open(self, url: str) -> None:
        self._ask("/url", url=url)

    def call(self, function: str) -> Any:
        return self._ask("/execute/sync", script=f"return ({function})()", args=[])

    def press(self, key: str) -> None:
        strokes = [{"type": stroke, "value": key} for stroke in ("keyDown", "keyUp")]
        self._ask("/actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def click(self, selector: str) -> None:
        (element,) = self._ask("/element", using="css selector", value=selector).values()
        self._ask(f"/element/{element}/click")

    def _ask(self, path: str, **fields: object) -> Any:
        reply = requests.post(self.address + path, json=fields, timeout=90)
        if not reply.ok:
            raise RuntimeError(reply.text)
        return reply.json()["value"]


@contextmanager
def open_tab(browser: str) -> Iterator[Tab]:
    if browser == "chromium":
        with chromium() as launched:
            yield ChromiumTab(launched.new_page(viewport=LAPTOP))
        return
    command = ["geckodriver", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        try:
            assert driver.stdout
            tab = FirefoxTab(
                "http://" + re.findall(r"127\.0\.0\.1:\d+", driver.stdout.readline())[0]
            )
            # Firefox logs there too, and would stop when the pipe was full.
            threading.Thread(
                target=sys.stderr.writelines, args=(driver.stdout,), daemon=True
            ).start()
            try:
                yield tab
            finally:
                requests.delete(tab.address, timeout=60)
        finally:
            driver.kill()


def wait_until(tab: Tab, condition: str) -> None:
    deadline_s = time.monotonic() + 60
    while not tab.call(condition):
        if time.monotonic() > deadline_s:
            raise TimeoutError(condition)
        time.sleep(0.1)


def watch(tab: Tab, when: str, duration_s: float) -> float:
    """Prints how far the frame on screen is from the sound, and returns the sound's level."""
    wait_until(tab, "() => atOutput() !== null")
    watched, parts = tab.call(f"() => watch({1000 * duration_s})"), []
    for name, samples in sorted(watched.items()):
        errors = [abs(sample["ahead"]) for sample in samples]
        within = sum(error <= 1 for error in errors)
        parts.append(f"{name} {within} of {len(errors)}, worst {max(errors, default=0):.0f}")
    print(f"  {when:<18} within a frame: {'; '.join(parts)}", flush=True)
    return statistics.median(each["level_db"] for own in watched.values() for each in own)


def measure(tab: Tab, url: str) -> None:
    tab.open(f"{url}#row=line/1")
    wait_until(tab, READY)
    tab.call(PROBE)
    for mode, keys in (("line", "l "), ("scene", "]y")):
        for key in keys:
            tab.press(key)
        if mode == "scene":
            wait_until(tab, "() => onScreen() > 150")
            watch(tab, "after a seek", 1)
        levels_db = []
        for side in "012":
            tab.press(side)
            levels_db.append(watch(tab, f"{mode}, side {side}", 1))
        print(f"  {mode}: the sides' levels differ by {max(levels_db) - min(levels_db):.2f} dB")
    watch(tab, "during a minute", 60)
    watch(tab, "after that minute", 2)


def play_studio_file(tab: Tab, run: Path) -> None:
    dubjudge.export(run, "html", run.parent / "report.html", dub=1)
    tab.open((run.parent / "report.html").as_uri())
    tab.click(".sound.dub button.play")
    wait_until(tab, IS_PLAYING)
    print("  the studio's file plays")


def time_proxy(folder: Path) -> None:
    for name, codec in (("hd.mov", "prores_ks"), ("hd.mxf", "mpeg2video")):
        film = write_film(folder / name, PAL, 2, codec, size=(1920, 1080))
        with closing(FrameReader(film)) as reader:
            began_s, count = time.process_time(), 4 * REEL_FRAMES
            reader.jpegs(range(count), WIDTHS[0])
            speed = count / (time.process_time() - began_s)
            print(f"proxy of 1080p {codec}: {speed:.0f} frames per CPU-second")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        time_proxy(Path(scratch))
        runs = {
            title: publish_film(Path(scratch) / codec, fps, DURATION_S, name, codec)
            for title, (fps, name, codec) in FILMS.items()
        }
        for browser in sys.argv[1:] or ("chromium", "firefox"):
            with open_tab(browser) as tab:
                for title, run in runs.items():
                    print(f"{browser}, {title} (load {os.getloadavg()[0]:.1f})")
                    with serve(run) as served:
                        measure(tab, served.url)
                play_studio_file(tab, run)


if __name__ == "__main__":
    main()
