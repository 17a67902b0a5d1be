"""Start the real command and a real Chromium. Tests, the benchmark and the screenshot share it."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[2]
LAPTOP = {"width": 1366, "height": 768}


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
