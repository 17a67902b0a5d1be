"""Take docs/review.png: the review page on an audit of the example clips.

Run it from the checkout as `python -m scripts.draw_review [FOLDER]`. FOLDER keeps the run.
"""

import csv
import shutil
import sys
import tempfile
from pathlib import Path

import dubjudge
from tests.review.browsing import LAPTOP, ROOT, chromium, serve

KEYS = (
    "You promised to leave me the keys. So tell me why the door is still locked.",
    "Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada.",
)
EUROS = (
    "That's twenty-one euros, please, and here is your receipt.",
    "Son veintiún euros, por favor, y aquí tiene su recibo.",
)
FOLDERS = ("source", "studio-1", "studio-2")
LINES = {
    "101": ("Tenant", KEYS, ("keys.en", "keys.a.es", "keys.b.es")),
    "102": ("Clerk", EUROS, ("euros.en", "euros.es", "euros.es")),
    "103": ("Tenant", KEYS, ("keys.en", "keys.b.es", "keys.accent.es")),
    "104": ("Clerk", EUROS, ("euros.en", "euros.es", "euros.en")),
}


def audit_examples(folder: Path) -> Path:
    for name in FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    with (folder / "script.csv").open("w", newline="", encoding="utf-8") as file:
        script = csv.writer(file)
        script.writerow(("id", "character", "source_text", "target_text"))
        for line, (character, texts, clips) in LINES.items():
            script.writerow((line, character, *texts))
            for name, clip in zip(FOLDERS, clips, strict=True):
                shutil.copy(
                    ROOT / "examples/clips" / f"{clip}.flac", folder / name / f"{line}.flac"
                )
    dubjudge.audit(
        *(folder / name for name in FOLDERS),
        out=folder / "examples",
        cues=folder / "script.csv",
        source_language="en",
        target_language="es",
    )
    return folder / "examples"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = audit_examples(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
        with serve(run) as served, chromium() as browser:
            page = browser.new_page(viewport=LAPTOP)
            page.goto(served.url)
            page.locator(".row", has_text="101").click()
            page.locator(".pitch").nth(2).wait_for()
            page.screenshot(path=ROOT / "docs" / "review.png")


if __name__ == "__main__":
    main()
