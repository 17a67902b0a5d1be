import io

import pytest
from rich.cells import cell_len

from dubjudge.report.audit import print_audit
from dubjudge.report.page import open_console
from tests.exports.audits import audit, audit_saying, decision, episode, finding, line


def summary(*audits, width=80, encoding="utf-8", run_folder=None):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    console = open_console(stream)
    console.width = width
    print_audit(console, audits, run_folder)
    stream.flush()
    return stream.buffer.getvalue().decode(encoding)


def words(*audits, **options):
    return " ".join(summary(*audits, **options).split())


def test_a_line_is_listed_under_its_cause_and_not_an_effect():
    faults = (finding("a", kind, 2, 3, "major") for kind in ("missing_words", "dropout"))
    assert "dropout:" in words(audit(line("a", *faults)))


def test_it_counts_and_puts_the_worst_line_first():
    said = words(
        audit(
            line("a", finding("a", "flat", 2, 3, "major"), character="Anna"),
            line("b", finding("b", start_s=62.4, end_s=63), character="Anna", text="Kom\nhier."),
            line("c", character="Joris"),
            findings=[finding("programme", "offset", message="400 ms late.")],
            changes={"fixed": [finding("c")], "remaining": [], "new": ["a:flat:1", "b"]},
            notes=["Read channel 1."],
        ),
        run_folder="my run",
    )
    for expected in (
        "Lines 3 in 1:40 1 pass 1 review 1 fail",
        "1 fixed, 0 remaining, 2 new",
        "critical offset: 400 ms late.",
        "first FAIL 1:02.4 b Anna “Kom hier.” late start: Late entry REVIEW 0:02.0 a",
        "Anna 2 0 1 1 late start (1) Joris 1 1 0 0",
        "Read channel 1.",
        "dubjudge export 'my run' --format pickups",
    ):
        assert expected in said


def test_a_waived_finding_is_not_the_one_shown():
    both = line("a", finding("a", "silent"), finding("a", "flat", severity="major"))
    said = words(audit(both | {"status": "review"}, decisions=[decision("a:silent:1", "waive")]))
    assert "flat: Late entry" in said
    assert "silent" not in said
    assert "0 confirmed, 1 waived" in said


def test_the_strip_shows_the_worst_status_at_its_time_in_ascii():
    lines = [line("a", start_s=0), line("b", finding("b"), start_s=40), line("c", start_s=40)]
    stray = finding("programme", "uncued_speech", 60, 60.1, "major")
    printed = summary(audit(*lines, duration_s=78, findings=[stray]), encoding="ascii")
    strip = printed.split("Timeline")[1].splitlines()[1]
    assert strip == "  __" + " " * 38 + "XX" + " " * 18 + "?"


def test_a_folder_is_drawn_in_order_and_offered_no_markers():
    lines = [line("a", start_s=0), line("b", finding("b"), start_s=0), line("c", start_s=0)]
    printed = summary(audit(*lines, duration_s=None), encoding="ascii", run_folder="run")
    assert printed.split("in order")[1].splitlines()[1] == "  ___XXX___"
    assert "audacity" not in printed


def test_several_dubs_are_set_side_by_side():
    choices = [line("a", preferred="two.wav"), line("b", preferred="two.wav"), line("c")]
    said = words(audit(*choices, dub="one.wav"), audit(*choices, dub="two.wav", status="pass"))
    assert "1 one.wav 3 3 0 0 0 FAIL 2 two.wav 3 3 0 0 2 PASS" in said
    assert "No dub is preferred on 1 line." in said


@pytest.mark.parametrize("width", [200, 80, 40, 12])
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_it_fits(width, encoding):
    audits = episode(), audit_saying("駅まで走って" * 30), audit(duration_s=0)
    printed = summary(*audits, width=width, encoding=encoding)
    assert max(map(cell_len, printed.splitlines())) <= min(width, 120)


def test_markup_and_escape_codes_stay_text():
    text = "[red]a\x1b[2J\u202e"
    printed = summary(audit_saying(text), audit_saying(text), run_folder=text)
    assert "[red]a\\x1b[2J\\u202e" in printed
    assert not {"\x1b", "\u202e"} & set(printed)


def test_it_ends_with_how_to_review_the_run_and_to_rank_several_dubs():
    one = audit(line("a"))
    assert "Next dubjudge review ep1 dubjudge export" in words(one, run_folder="ep1")
    assert "dubjudge review ep1 dubjudge rank ep1" in words(one, one, run_folder="ep1")


def test_of_faults_that_are_equally_common_the_worst_is_named():
    first = line("a", finding("a", "flat", severity="major"), character="Anna")
    second = line("b", finding("b", "silent", severity="critical"), character="Anna")
    assert "silent (1)" in words(audit(first, second))
