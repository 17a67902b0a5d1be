"""Start the real command and a real Chromium. Tests, the benchmark and the screenshot share it."""

import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import expect, sync_playwright

from dubjudge.review.server import open_server
from dubjudge.store.run import Run

ROOT = Path(__file__).resolve().parents[2]
LAPTOP = {"width": 1366, "height": 768}
SMALL_LAPTOP = {"width": 1366, "height": 640}

expect.set_options(timeout=20_000)  # a busy machine must not fail a test


class Served(NamedTuple):
    url: str
    port: int
    process: subprocess.Popen


@contextmanager
def serve(path, *options, port=0):
    command = [sys.executable, "-m", "dubjudge", "review", str(path), "--no-browser"]
    command += ["--port", str(port), *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = re.search(r"http://\S+:(\d+)/\S*", process.stdout.readline())
            assert found, "dubjudge review printed no address"
            yield Served(found[0], int(found[1]), process)
        finally:
            process.kill()


@contextmanager
def serve_here(path, video=None):
    """The same server on a thread, which spares starting Python. Yields its address."""
    with Run.open(path) as run, open_server(run, "127.0.0.1", 0, print, video) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.url()
        finally:
            server.shutdown()


def open_line(tabs, url, line_id, more=""):
    page = tabs(f"{url}#row=line/{line_id}{more}")
    expect(page.locator("#deck")).to_have_attribute("data-state", "ready")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@contextmanager
def chromium():
    """The one on PATH, or else Playwright's: scripts/ensure_chromium.sh gets one of them."""
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=next(found, None), args=flags)
        try:
            yield browser
        finally:
            browser.close()
