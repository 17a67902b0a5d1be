import json
from fractions import Fraction
from itertools import product

import pytest

from dubjudge.core.errors import InputError
from dubjudge.formats.timecode import (
    Clock,
    FrameRate,
    frame_to_label,
    label_to_frame,
    parse_frame_rate,
    settle_clock,
)

DROP = parse_frame_rate("29.97df")


def clock(fps=None, start=None):
    return settle_clock(Clock(), fps, start)


@pytest.mark.parametrize(
    ("fps", "at_1h", "sample", "at_10h", "after_600_s", "after_3600_s"),
    [
        ("23.976", 86400, "172972800", 864000, "01:09:59:09", "10:59:56:09"),
        ("24", 86400, "172800000", 864000, "01:10:00:00", "11:00:00:00"),
        ("25", 90000, "172800000", 900000, "01:10:00:00", "11:00:00:00"),
        ("29.97ndf", 108000, "172972800", 1080000, "01:09:59:12", "10:59:56:12"),
        ("29.97df", 107892, "172799827.2", 1078920, "01:10:00;00", "11:00:00;00"),
    ],
)
def test_reference_vectors(fps, at_1h, sample, at_10h, after_600_s, after_3600_s):
    rate = parse_frame_rate(fps)
    assert label_to_frame("01:00:00:00", rate) == at_1h
    assert label_to_frame("10:00:00:00", rate) == at_10h
    assert clock(fps, "01:00:00:00").start_s * 48000 == Fraction(sample)
    assert clock(fps, "01:00:00:00").label(600) == after_600_s
    assert clock(fps, "10:00:00:00").label(3600) == after_3600_s
    assert 0 <= 3600 - clock(fps, "10:00:00:00").seconds(after_3600_s) < 1 / rate.fps


@pytest.mark.parametrize(
    ("frame", "label"), [(1799, "00:00:59;29"), (1800, "00:01:00;02"), (17982, "00:10:00;00")]
)
def test_drop_frame_vectors(frame, label):
    assert frame_to_label(frame, DROP) == label
    assert label_to_frame(label, DROP) == label_to_frame(label, parse_frame_rate("29.97")) == frame


@pytest.mark.parametrize(
    ("label", "fps"),
    [
        ("00:01:00;00", "29.97df"),
        ("00:01:00;01", "29.97df"),
        ("00:01:00;03", "59.94df"),
        ("00:00:01:25", "25"),
        ("00:61:00:00", "25"),
        ("00:00:01;00", "30"),
    ],
)
def test_labels_that_do_not_exist_are_refused(label, fps):
    with pytest.raises(InputError, match=label):
        label_to_frame(label, parse_frame_rate(fps))


def test_what_confusing_two_rates_costs():
    assert clock("23.976", "0").seconds("01:00:00:00") - 3600 == pytest.approx(3.6)
    assert round(parse_frame_rate("25").fps / parse_frame_rate("23.976").fps, 4) * 10000 == 10427


@pytest.mark.parametrize(("fps", "skipped"), [("29.97df", 2), ("59.94df", 4)])
def test_drop_frame_agrees_with_counting_labels(fps, skipped):
    rate = parse_frame_rate(fps)
    labels = [
        f"00:{minute:02}:{second:02};{frame:02}"
        for minute, second, frame in product(range(12), range(60), range(rate.nominal_fps))
        if second or minute % 10 == 0 or frame >= skipped
    ]
    assert [frame_to_label(frame, rate) for frame in range(len(labels))] == labels
    assert [label_to_frame(label, rate) for label in labels] == list(range(len(labels)))


@pytest.mark.parametrize(
    ("texts", "rate"),
    [
        (["23.976", "23.98", "23,976", "24000/1001"], FrameRate(Fraction(24000, 1001))),
        (["24", "24.000", "24/1"], FrameRate(Fraction(24))),
        (["25", "25 fps"], FrameRate(Fraction(25))),
        (["29.97", "29.97 NDF", "29.97 non-drop"], FrameRate(Fraction(30000, 1001))),
        (["29.97df", "29.97 fps drop-frame"], FrameRate(Fraction(30000, 1001), True)),
        (["59.94 DF"], FrameRate(Fraction(60000, 1001), True)),
    ],
)
def test_ways_to_write_a_rate(texts, rate):
    assert {parse_frame_rate(text) for text in [*texts, str(rate)]} == {rate}


@pytest.mark.parametrize("text", ["", "0", "23", "29", "25df", "1/0", "nan", "-25"])
def test_what_is_no_rate_is_refused(text):
    with pytest.raises(InputError, match="rame rate"):
        parse_frame_rate(text)


def test_a_marker_at_25():
    pal = clock("25", "10:00:00:00")
    assert (pal.label(12.4), pal.frames(14.0 - 12.4)) == ("10:00:12:10", 40)


def test_a_start_in_whole_samples_keeps_its_label():
    assert Clock(DROP, Fraction(172799827, 48000)).label(0) == "01:00:00;00"


@pytest.mark.parametrize("fps", ["25", "23.976", "29.97df"])
def test_midnight(fps):
    late = clock(fps, "23:59:30:00")
    assert late.seconds("00:00:10:00") == pytest.approx(40, abs=0.05)
    assert late.label(late.seconds("00:00:10:00")).replace(";", ":") == "00:00:10:00"
    assert late.seconds("23:59:29:00") == pytest.approx(-1, abs=0.01)


def test_what_is_unknown_is_asked_for():
    with pytest.raises(InputError, match="--fps"):
        clock(start="10:00:00:00").label(1)
    with pytest.raises(InputError, match="--fps"):
        Clock().frames(1)
    with pytest.raises(InputError, match="--start"):
        clock("25").seconds("10:00:00:00")
    with pytest.raises(InputError, match="--start"):
        clock("25", "ten")


def test_flags_go_over_what_is_known():
    known = Clock(parse_frame_rate("23.976"), Fraction(7))
    assert settle_clock(known, None, None) == known
    assert settle_clock(known, "25", None) == Clock(FrameRate(Fraction(25)), Fraction(7))
    starts = ["10:00:00:00", "10:00:00", "10:00:00.500", "12.5"]
    found = [settle_clock(known, None, start).start_s for start in starts]
    assert found == [36036, 36036, 36000.5, 12.5]
    assert clock("29.97", "01:00:00;00").rate == DROP


def test_a_stored_start_waits_for_its_rate():
    stored = json.dumps(clock(start="01:00:00:00").to_json())
    later = settle_clock(Clock.from_json(json.loads(stored)), "29.97df", None)
    assert later.label(0) == "01:00:00;00"
    assert Clock.from_json(later.to_json()) == later
    assert Clock.from_json(Clock().to_json()) == Clock()
