"""Take docs/review.png: the review page on an audit of the example clips, set to an animatic.

Run it from the checkout as `python -m scripts.draw_review [FOLDER]`. FOLDER keeps the run.
"""

import csv
import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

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
TRACKS = ("source.wav", "studio-1.wav", "studio-2.wav")
RATE_HZ, FPS = 48_000, 25
WIDTH, HEIGHT = 1280, 720
STARTS_S, DURATION_S = (2, 10, 17, 26), 33
LINES = {
    "101": ("Tenant", KEYS, ("keys.en", "keys.a.es", "keys.b.es")),
    "102": ("Clerk", EUROS, ("euros.en", "euros.es", "euros.es")),
    "103": ("Tenant", KEYS, ("keys.en", "keys.b.es", "keys.accent.es")),
    "104": ("Clerk", EUROS, ("euros.en", "euros.es", "euros.en")),
}


def audit_examples(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tracks = np.zeros((len(TRACKS), DURATION_S * RATE_HZ), np.float32)
    with (folder / "script.csv").open("w", newline="", encoding="utf-8") as file:
        script = csv.writer(file)
        script.writerow(("id", "start", "end", "character", "source_text", "target_text"))
        for start_s, (line, (character, texts, names)) in zip(STARTS_S, LINES.items(), strict=True):
            clips = [read_example(name) for name in names]
            end_s = round(start_s + len(clips[0]) / RATE_HZ, 2)
            script.writerow((line, start_s, end_s, character, *texts))
            for track, clip in zip(tracks, clips, strict=True):
                track[start_s * RATE_HZ :][: len(clip)] = clip
    for name, track in zip(TRACKS, tracks, strict=True):
        soundfile.write(folder / name, track, RATE_HZ)
    write_animatic(folder / "animatic.mov", tracks[0])
    dubjudge.audit(
        *(folder / name for name in TRACKS),
        out=folder / "examples",
        cues=folder / "script.csv",
        video=folder / "animatic.mov",
        source_language="en",
        target_language="es",
    )
    return folder / "examples"


def read_example(name: str) -> np.ndarray:
    samples, rate_hz = soundfile.read(ROOT / "examples/clips" / f"{name}.flac", dtype="float32")
    return soxr.resample(samples, rate_hz, RATE_HZ)


def write_animatic(path: Path, speech: np.ndarray) -> None:
    """A figure at a door, whose mouth opens with the speech."""
    levels = speech.reshape(-1, RATE_HZ // FPS).std(axis=1)
    openings = np.rint(4 * np.sqrt(levels / levels.max())).astype(int)
    frames = [av.VideoFrame.from_ndarray(drawing(n), format="rgb24") for n in range(5)]
    frames = [frame.reformat(format="yuv420p") for frame in frames]
    with av.open(str(path), "w") as container:
        container.metadata["timecode"] = "10:00:00:00"
        stream = container.add_stream("mpeg4", rate=FPS, options={"qmax": "3"})
        stream.width, stream.height = WIDTH, HEIGHT
        for number, opening in enumerate(openings):
            frames[opening].pts = number
            container.mux(stream.encode(frames[opening]))
        container.mux(stream.encode())


def drawing(opening: int) -> np.ndarray:
    y, x = np.ogrid[:HEIGHT, :WIDTH]

    def oval(left: int, top: int, wide: int, tall: int) -> np.ndarray:
        return ((x - left) / wide) ** 2 + ((y - top) / tall) ** 2 < 1

    def box(left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return (left <= x) & (x < right) & (top <= y) & (y < bottom)

    skin, dark = (226, 178, 146), (52, 40, 44)
    pixels = np.full((HEIGHT, WIDTH, 3), (58, 74, 98), np.uint8)
    for shape, colour in (
        (box(810, 50, 1170, 720), (40, 50, 68)),
        (box(830, 70, 1150, 720), (128, 88, 64)),
        (box(880, 130, 1100, 380), (112, 76, 55)),
        (oval(872, 470, 18, 18), (224, 190, 104)),
        (oval(450, 770, 270, 250), (70, 128, 122)),
        (oval(450, 290, 172, 200), dark),
        (oval(450, 500, 56, 70) | oval(455, 335, 136, 165), skin),
        (oval(420, 195, 130, 62), dark),
        (oval(412, 315, 11, 14) | oval(516, 315, 11, 14), dark),
        (box(386, 280, 438, 288) | box(490, 280, 542, 288), dark),
        (oval(464, 420, 40, 4 + 6 * opening), (128, 48, 56)),
    ):
        pixels[shape] = colour
    return pixels


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = audit_examples(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
        with serve(run) as served, chromium() as browser:
            page = browser.new_page(viewport=LAPTOP)
            page.goto(served.url)
            page.locator(".row", has_text="101").click()
            page.locator(".pitch").nth(2).wait_for()
            for _ in range(3):
                page.keyboard.press("ArrowRight")
            page.wait_for_timeout(1000)
            page.screenshot(path=ROOT / "docs" / "review.png")


if __name__ == "__main__":
    main()
