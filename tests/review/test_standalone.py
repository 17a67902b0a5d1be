import base64
import io
import re

import numpy as np
import pytest
import soundfile

from dubjudge.audio.clip import Clip
from dubjudge.cli.main import run as command
from dubjudge.exports import standalone
from dubjudge.exports.standalone import mp3_url
from dubjudge.store.run import Run
from tests.store import builders
from tests.store.builders import finding, line

MARKUP = '</style></script><script>document.title="ran"</script><img src=x>{{ 7*7 }}'


def publish(folder, text="Hola."):
    lines = [
        line(1, [finding("hum", 10.5, "minor")]),
        line(2, [finding("click", 21.2, message=text, fix=text)], text=text, character=text),
        line(3, [finding("dropout", 31.0, "critical"), finding("stutter", 30.5)]),
        line(4, [finding("clipping", 40.5)]),
    ]
    whole = [finding("offset", 0.0, message="The dub runs late.")]
    builders.publish(folder, builders.audit(lines, whole, dub="/private/dub.wav", notes=[text]))
    with Run.open(folder) as run:
        run.decide(0, builders.decision("2:click:1", "confirm", comment=text, reviewer=text))
        run.decide(0, builders.decision("3:stutter:1"))
        run.decide(0, builders.decision("4:clipping:1", comment="As directed."))
    return folder


def export(folder, *options):
    out = folder.parent / "page.html"
    assert command(["export", str(folder), "--out", str(out), *options]) == 0
    return out


def cards(page):
    found = re.findall(r"<article.*?</article>", page.read_text("utf-8"), re.DOTALL)
    return {m[1] if (m := re.search(r"Line <bdi>(\w+)", card)) else None: card for card in found}


def test_flagged_lines_have_their_audio_and_waived_ones_say_so(tmp_path):
    page = export(publish(tmp_path / "run"), "--fps", "25", "--start", "10:00:00:00")
    shown = cards(page)
    audio = {name: card.count("data:audio/mpeg") for name, card in shown.items()}
    assert audio == {None: 0, "2": 2, "3": 2, "4": 0}
    assert all(words in shown["2"] for words in ("10:00:21:05", "confirmed", "Hola.: Hola."))
    assert all(words in shown["4"] for words in ("badge pass", "waived", "As directed."))
    assert ("waived" in shown["3"], shown["3"].count("<rect")) == (True, 1)
    assert "The dub runs late." in shown[None]
    assert "private" not in page.read_text("utf-8")
    assert "data:audio/mpeg" in cards(export(tmp_path / "run", "--all"))["1"]


def test_past_the_limit_the_worst_line_keeps_its_audio(tmp_path, monkeypatch, capsys):
    whole = cards(export(publish(tmp_path / "run")))
    monkeypatch.setattr(standalone, "MAX_AUDIO_MB", len(whole["3"]) / 1e6)
    shown = cards(export(tmp_path / "run"))
    assert shown["3"] == whole["3"]
    assert ("data:audio" in shown["2"], "left out" in shown["2"]) == (False, True)
    assert "Listed without theirs: 1." in capsys.readouterr().err


def test_text_that_is_not_unicode_is_escaped(tmp_path):
    folder = builders.publish(tmp_path / "run", builders.audit(dub="caf\udce9\x1b.wav"))
    assert r"caf\udce9\x1b.wav" in export(folder).read_text("utf-8")


@pytest.mark.parametrize("rate_hz", [8000, 16000, 47952, 96000])
def test_compression_leaves_a_click_where_it_was(rate_hz):
    samples = np.zeros(rate_hz, np.float32)
    samples[rate_hz // 2] = 2.0
    data = base64.b64decode(mp3_url(Clip(samples, rate_hz)).partition(",")[2])
    decoded, decoded_hz = soundfile.read(io.BytesIO(data))
    assert np.abs(decoded).argmax() / decoded_hz == pytest.approx(0.5, abs=0.002)
