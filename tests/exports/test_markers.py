import csv
import io

import pytest

from dubjudge.core.errors import InputError
from dubjudge.exports import markers, midi
from dubjudge.exports.markers import Marker, MarkerList, marker_list
from dubjudge.formats.timecode import Clock, settle_clock
from tests.exports.audits import audit, audit_saying, decision, finding, line

CLOCK = settle_clock(Clock(), "25", "10:00:00:00")
EXAMPLES = {
    markers.audacity: "12.400000\t14.000000\tLate entry\n",
    markers.reaper: "#,Name,Start,End,Length\nR1,Late entry,0:12.400,0:14.000,0:01.600\n",
    markers.resolve: "TITLE: Episode QC\nFCM: NON-DROP FRAME\n\n"
    "001  001      V     C        10:00:12:10 10:00:12:11 10:00:12:10 10:00:12:11\n"
    " |C:ResolveColorRed |M:Late entry |D:40\n",
    markers.avid: "dubjudge\t10:00:12:10\tV1\tred\tLate entry\t1\n",
    markers.audition: "Name\tStart\tDuration\tTime Format\tType\tDescription\n"
    "Late entry\t0:12.400\t0:01.600\tdecimal\tCue\tCue 7\n",
}


def rows(write, result, clock=CLOCK, **options):
    return write(marker_list(result, clock, **options)).decode().splitlines()


@pytest.mark.parametrize("write", EXAMPLES)
def test_each_editor_gets_its_layout(write):
    listed = MarkerList("Episode QC", [Marker(12.4, 14, "critical", "Late entry", "Cue 7")], CLOCK)
    assert write(listed).decode() == EXAMPLES[write]


def test_pro_tools_gets_midi_markers_in_ascii():
    listed = [Marker(12.4, 14, "major", text) for text in ("Eén “駅”", "b")]
    assert midi.protools(MarkerList("QC", listed, Clock())) == bytes.fromhex(
        "4d546864 00000006 0001 0002 03c0"
        "4d54726b 00000023 00ff03025143 00ff510307a120"
        "81ba00 ff0607 45656e20223f22"  # 23,808 ticks of 1/1920 s
        "01 ff0601 62 00ff2f00"
        "4d54726b 00000012 00ff03025143 00900001 01800000 00ff2f00"
    )
    assert b"10:00:12:10 b" in midi.protools(MarkerList("QC", listed, CLOCK))


def test_no_text_adds_a_row_or_a_field():
    result = audit_saying('="a"\tb |D:9, c\r\nd\u2028e\x85f\x00')
    assert [row.count("\t") for row in rows(markers.audacity, result)] == [2, 2]
    assert [row.count("\t") for row in rows(markers.avid, result)] == [5, 5]
    assert [row.count("|") for row in rows(markers.resolve, result)] == [0, 0, 0, 0, 3, 0, 0, 3]
    for write, delimiter, columns in ((markers.reaper, ",", 5), (markers.audition, "\t", 6)):
        table = list(csv.reader(rows(write, result), delimiter=delimiter))
        assert [len(row) for row in table] == [columns] * 3
        assert any('="a" b |D:9, c d e f' in cell for cell in table[1])
        assert not any(cell.startswith("=") for row in table for cell in row)


def test_markers_on_one_frame_all_survive():
    found = [finding("a", "flat"), finding("a", "click", 12.41), finding("a", "hum", 12.44)]
    result = audit(line("a", *found))
    expected = ["10:00:12:10", "10:00:12:11", "10:00:12:12"]
    assert [row.split()[4] for row in rows(markers.resolve, result)[3::3]] == expected
    assert [row.split("\t")[1] for row in rows(markers.avid, result)] == expected


def test_drop_frame_skips_its_labels():
    result = audit(line("a", finding("a", "click", 60.03, 60.03)))
    written = rows(markers.resolve, result, settle_clock(Clock(), "29.97df", "0"))
    assert written[1] == "FCM: DROP FRAME"
    assert written[3].endswith("00:00:59;29 00:01:00;02")
    assert written[4].endswith("|D:1")


def test_a_whole_track_finding_is_a_point_and_times_carry_into_hours():
    late = line("a", finding("a", start_s=3599.9996, end_s=3601))
    result = audit(late, findings=[finding("programme", "offset", 0, 4000)])
    table = list(csv.reader(io.StringIO("\n".join(rows(markers.reaper, result)))))
    assert [[row[0], *row[2:]] for row in table[1:]] == [
        ["M1", "0:00.000", "", ""],
        ["R1", "1:00:00.000", "1:00:01.000", "0:01.000"],
    ]


def test_reviewers_decide_what_is_marked():
    minor = [finding("a", kind, severity="minor") for kind in ("click", "hum")]
    added = finding("a", "noise", severity="minor", origin="reviewer")
    result = audit(
        line("a", finding("a", "silent"), *minor, added, character="Anna"),
        decisions=[decision("a:silent:1", "waive"), decision("a:hum:1", "confirm", "Loud.", "Bo")],
        changes={"fixed": [finding("a", "flat")], "remaining": [], "new": []},
    )
    assert [row.split("\t")[2] for row in rows(markers.audacity, result)] == [
        "Hum (minor), a Anna: Late entry [confirmed; Bo: Loud.]",
        "Noise (minor), a Anna: Late entry",
    ]
    everything = rows(markers.audacity, result, with_minor=True)
    assert [row.split()[2] for row in everything] == ["Click", "Hum", "Noise"]


@pytest.mark.parametrize("write", [markers.resolve, markers.avid])
def test_video_editors_ask_for_what_is_unknown(write):
    for fps, start, asked in ((None, "0", "--fps"), ("25", None, "--start")):
        with pytest.raises(InputError, match=asked):
            rows(write, audit(), settle_clock(Clock(), fps, start))


def test_a_folder_has_no_timeline():
    with pytest.raises(InputError, match="no timeline"):
        marker_list(audit(duration_s=None), CLOCK)
