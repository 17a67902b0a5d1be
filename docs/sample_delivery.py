"""Write the small episode that the guide audits, from the example clips.

Run it as `python docs/sample_delivery.py FOLDER`. The folder gets an English track, a cue sheet,
and two deliveries of the Spanish dub: the first has four bad lines, and the second mends three.
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

CLIPS = Path(__file__).resolve().parent.parent / "examples" / "clips"
RATE_HZ = 24_000

TEXTS = {
    "keys.en": (
        "You promised to leave me the keys. So tell me why the door is still locked.",
        "Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada.",
    ),
    "euros.en": (
        "That's twenty-one euros, please, and here is your receipt.",
        "Son veintiún euros, por favor, y aquí tiene su recibo.",
    ),
}


class Line(NamedTuple):
    """The clip that each track has for one line. None is silence."""

    start_s: int
    character: str
    source: str
    first_delivery: str | None
    second_delivery: str


LINES = (
    Line(2, "TENANT", "keys.en", "keys.b.es", "keys.b.es"),
    Line(11, "CLERK", "euros.en", "euros.es", "euros.es"),
    Line(18, "TENANT", "keys.en", "keys.a.es", "keys.b.es"),
    Line(27, "CLERK", "euros.en", "euros.en", "euros.es"),
    Line(39, "TENANT", "keys.en", "keys.accent.es", "keys.accent.es"),
    Line(48, "CLERK", "euros.en", None, "euros.es"),
)
LENGTH_S = 56
NEXT_SCRIPT = """Cue,Start,End,Character,Original,Translation
1,2.0,3.1,CLERK,"Sign here, please.","Ponga usted su firma aquí, por favor."
2,3.1,5.0,TENANT,I can pay on Monday.,No puedo pagar el lunes.
3,9.0,10.5,CLERK,I will call you tomorrow.,
"""


def write_track(path: Path, clips: list[str | None]) -> None:
    track = np.zeros(LENGTH_S * RATE_HZ)
    for line, clip in zip(LINES, clips, strict=True):
        if clip:
            samples, _ = soundfile.read(CLIPS / f"{clip}.flac")
            track[line.start_s * RATE_HZ :][: len(samples)] = samples
    soundfile.write(path, track, RATE_HZ, "PCM_16")


def write_cues(path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        sheet = csv.writer(file)
        sheet.writerow(["Cue", "Start", "End", "Character", "Original", "Translation"])
        for number, line in enumerate(LINES, 1):
            end_s = line.start_s + soundfile.info(CLIPS / f"{line.source}.flac").duration
            sheet.writerow(
                [number, line.start_s, f"{end_s:.1f}", line.character, *TEXTS[line.source]]
            )


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_track(folder / "ep1.en.wav", [line.source for line in LINES])
    write_track(folder / "ep1.es.wav", [line.first_delivery for line in LINES])
    write_track(folder / "ep1.es.v2.wav", [line.second_delivery for line in LINES])
    write_cues(folder / "ep1.cues.csv")
    (folder / "ep2.cues.csv").write_text(NEXT_SCRIPT, encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
