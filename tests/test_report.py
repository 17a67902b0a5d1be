import io
import re
from html.parser import HTMLParser

import pytest
from rich.cells import cell_len

import dubjudge
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.spans import Span
from dubjudge.report.page import open_console
from dubjudge.report.result import LABEL_WIDTH, print_result
from dubjudge.report.summary import BatchTally, print_summary
from tests.results import assessment, candidate, finding, verdict, verdict_saying

JAPANESE = "最後の電車が出る。荷物は忘れて、駅まで走って！" * 4
# 7.3 s over the 73 cells of an 80-column page: a cell is 0.1 s.
TRACKS = [
    SpeechTimeline(7.3, (Span(0.5, 2.0), Span(3.0, 7.0))),
    SpeechTimeline(3.0, (Span(0.2, 2.6),)),
    SpeechTimeline(4.0, ()),
]


def report(result, tracks=(), width=80, encoding="utf-8", verbose=True):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    console = open_console(stream)
    console.width = width
    print_result(console, result, tracks, verbose=verbose)
    stream.flush()
    return stream.buffer.getvalue().decode(encoding)


def timeline(text):
    return text.split("Timeline")[1].splitlines()[1:]


def test_a_verdict_reads_without_colour():
    words = " ".join(report(verdict(id="keys")).split())
    for expected in (
        "Line keys",
        "Voice Low voice (median 104 Hz)",
        "Timing B (0.91) A Runs through both pauses",
        "Artifacts tie (0.84) Both No defect found. Tie note Both are clean.",
        "Speaker unknown",
        "Why Too short to judge.",
        "Overall B (0.93)",
        "Dub A REVIEW",
        "Heard ¿Dónde están las llaves?",
        "1 major rushed 0.20–2.60 s A click",
        "Fix: Remove it in the edit.",
        "Dub B PASS",
        "judge:test",
    ):
        assert expected in words


def test_minor_findings_and_the_signature_are_left_to_verbose(capsys):
    found = [finding("rushed", severity="major"), *[finding("hum", severity="minor")] * 2]
    result = verdict(candidate("review", found), candidate("pass", found[2:]))

    words = " ".join(report(result, TRACKS, verbose=False).split())

    assert "hum" not in words and "judge:test" not in words and "None." not in words
    assert re.search(
        "anchor.*Content.*Overall.*1 major rushed.*Left out 2 minor findings; --verbose shows them"
        ".*Dub B.*Left out 1 minor finding;",
        words,
    )
    dubjudge.show(result)
    assert "verbose=True shows it" in capsys.readouterr().out
    dubjudge.show(result, verbose=True)
    assert re.search("(?s)3 minor +hum.*judge:test", capsys.readouterr().out)


def test_an_assessment_reads_without_colour():
    words = " ".join(report(assessment(), TRACKS[:2]).split())
    for expected in ("Content score 0.90 An observation", "Speaker unknown", "Dub REVIEW"):
        assert expected in words


@pytest.mark.parametrize("width", [200, 80, 60, 40, 24, 12])
@pytest.mark.parametrize("text", [JAPANESE, "x" * 300, "Words with spaces. " * 9])
def test_it_fits_and_loses_no_text(width, text):
    printed = report(verdict_saying(text), TRACKS, width)
    assert max(map(cell_len, printed.splitlines())) <= min(width, 80)
    # The id, 4 in the anchor, 3 in each of 6 dimensions, the rationale, 3 per dub, the signature.
    assert "".join(printed.split()).count("".join(text.split())) == 31


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437", "cp932"])
def test_a_narrow_encoding_still_gets_a_whole_report(encoding):
    printed = report(verdict_saying(f"“por qué” ±3 {JAPANESE}"), TRACKS, encoding=encoding)
    assert max(map(cell_len, printed.splitlines())) <= 80
    assert re.search("por qu[eé]", printed)
    assert "#####" in printed


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[/bold] [red]x :smile:", "[/bold] [red]x :smile:"),
        ("a\x1b[2Jb\x07", r"a\x1b[2Jb\x07"),
        ("a\r\nb\x9b\x08", r"a\r\nb\x9b\x08"),
        ("a\u202eb\u2066c\u2028", r"a\u202eb\u2066c\u2028"),
        ("می\u200cخواهم", "می\u200cخواهم"),
    ],
)
def test_users_text_prints_as_text(text, shown):
    assert report(verdict_saying(text)).count(shown) == 31


def test_the_timeline_puts_speech_pauses_and_findings_at_their_times():
    rows = [row[LABEL_WIDTH:] for row in timeline(report(verdict(), TRACKS))]
    reference, a, rushed, click, b, axis, times, legend = rows[:8]
    assert reference == "·" * 5 + "▆" * 15 + "▁" * 10 + "▆" * 40 + "·" * 3
    assert a == "·" * 2 + "▆" * 24 + "·" * 4
    assert (rushed.index("1"), len(rushed)) == (2, 26)
    assert click == " " * 10 + "2 click"
    assert b == "·" * 40
    assert (axis[30], times.index("3 s")) == ("┬", 30)
    assert "pause" in legend


def test_findings_that_do_not_fit_the_timeline_are_counted():
    dub = candidate(findings=[finding(start_s=7.3, end_s=7.3)] * 10)
    rows = timeline(report(verdict(dub), TRACKS))
    assert rows[2].endswith("click 1")
    assert rows[8].strip() == "and 4 more, listed above"


def test_show_without_clips_draws_findings_alone(capsys):
    dubjudge.show(verdict())
    drawn = "\n".join(timeline(capsys.readouterr().out))
    assert "rushed" in drawn
    assert "speech" not in drawn

    dubjudge.show(verdict(candidate()))
    assert "Timeline" not in capsys.readouterr().out

    dubjudge.show(dubjudge.RowError(id="7", error="No such file."))
    assert capsys.readouterr().out.split() == ["Line", "7", "Not", "judged", "No", "such", "file."]


def test_the_summary_counts_the_winner_and_lists_the_worst_first():
    silent = candidate("fail", [finding("silent", severity="critical", message="No speech.")])
    tally = BatchTally()
    for number in range(7):
        tally.add(assessment(id=f"slow-{number}"))
    tally.add(verdict(a=silent, winner="B", id="saved"))
    tally.add(verdict(a=silent, winner="tie", id="one-will-do"))
    tally.add(verdict(a=silent, b=silent, winner="A", id="lost"))
    tally.add(dubjudge.RowError(id=None, error="Bad row."))
    stream = io.StringIO()
    print_summary(open_console(stream), tally, "out.jsonl")
    words = " ".join(stream.getvalue().split())
    assert "Wrote 11 rows to out.jsonl Status 2 pass, 7 review, 1 fail, 1 in error" in words
    assert "first FAIL lost, dub A, 1.00–1.01 s No speech. REVIEW slow-0" in words
    assert words.count("REVIEW") == 4


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_the_result_with_users_text_escaped():
    page = Parsed(verdict_saying("<i>keys</i> & \u202e")._repr_html_())
    assert "i" not in page.tags
    assert page.text.count(r"<i>keys</i> & \u202e") == 31
    assert "Overall B\xa0(0.93)" in Parsed(verdict()._repr_html_()).text

    page = Parsed(assessment(transcript="<i>")._repr_html_())
    assert "Dub reviewHeard: <i>" in page.text
    assert "Speakerunknown" in page.text
