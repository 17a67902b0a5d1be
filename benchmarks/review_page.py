"""How quickly the review page opens and scrolls a run of 5,000 lines and two dubs.

Run it from the checkout as `python -m benchmarks.review_page`.
"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.review.browsing import LAPTOP, chromium, serve
from tests.review.episodes import publish
from tests.store.builders import audit, finding, line

LINES, OPENINGS = 5000, 5
# The time between frames while the list moves three rows a frame.
SCROLL = """async (list) => {
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  while (gaps.length < 300) {
    list.scrollTop += 204;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""
# Resolves with the milliseconds from the start of navigation to the frame that has rows.
FIRST_ROWS = """window.opened = new Promise((resolve) => {
  const look = () =>
    document.querySelector(".row") ? resolve(performance.now()) : requestAnimationFrame(look);
  look();
});"""


def main() -> None:
    lines = [
        line(n, [finding("click", 10.0 * n + 5)] if n % 4 == 1 else []) for n in range(1, LINES + 1)
    ]
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        run = publish(Path(scratch), [audit(lines, dub=name) for name in ("a.wav", "b.wav")])
        began_s = time.perf_counter()
        with serve(run) as served:
            print(f"command to address: {time.perf_counter() - began_s:.2f} s")
            page, requests, openings_ms = browser.new_page(viewport=LAPTOP), [], []
            page.add_init_script(FIRST_ROWS)
            page.on("request", lambda request: requests.append(request.url))
            for _ in range(OPENINGS):
                page.goto(served.url)
                openings_ms.append(round(page.evaluate("opened")))
            print(f"address to rows: median {statistics.median(openings_ms)} ms of {openings_ms}")
            gaps_ms = sorted(page.locator("#list").evaluate(SCROLL))
            median, slow = (gaps_ms[int(share * len(gaps_ms))] for share in (0.5, 0.95))
            print(f"frames while scrolling: median {median:.1f} ms, 95% within {slow:.1f} ms")
            print(f"clips fetched so far: {sum('/api/audio' in url for url in requests)}")
            page.keyboard.press("n")
            page.get_by_label("Pause").wait_for()
            print(f"after one finding: {sum('/api/audio' in url for url in requests)}")


if __name__ == "__main__":
    main()
