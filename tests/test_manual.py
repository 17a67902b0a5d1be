"""What the manual links to or names exists, and its walkthrough prints what it shows."""

import inspect
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

import dubjudge
from dubjudge.cli.main import build_program, run
from dubjudge.core.kinds import KINDS
from tests.conftest import ROOT

README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
VLLM_FLAGS = {
    "--chat-template-content-format",
    "--dtype",
    "--enable-prefix-caching",
    "--generation-config",
    "--limit-mm-per-prompt",
    "--max-num-batched-tokens",
    "--structured-outputs-config",
}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))


def lines_in_blocks(page, language):
    blocks = [code for name, code in FENCE.findall(text_of(page)) if name == language]
    return [line for code in blocks for line in code.replace("\\\n", "").splitlines()]


def code_of(page):
    """Each shell line, and each span in backticks."""
    return lines_in_blocks(page, "sh") + re.findall(r"`([^`]+)`", prose_of(page))


def links_of(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.fixture(scope="module")
def flags_of_command():
    return {
        name: {
            "--help",
            *(flag for each in command.params for flag in FLAG.findall(str(each.opts))),
        }
        for name, command in build_program().commands.items()
    }


@every_page
def test_links_and_anchors_exist(page):
    for target, anchor in links_of(page):
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (target, anchor)


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links_of(README)} == {README}


def test_the_pages_that_the_code_names_exist():
    folders = ("dubjudge", "scripts", "benchmarks", "examples")
    files = [ROOT / "Makefile", *(f for name in folders for f in (ROOT / name).rglob("*.py"))]
    named = {path for f in files for path in re.findall(r"docs/[\w/-]+\.\w+", text_of(f))}
    assert named and not [path for path in named if not (ROOT / path).exists()]


@every_page
def test_commands_and_flags_exist(page, flags_of_command):
    any_flag = VLLM_FLAGS.union(*flags_of_command.values())
    for code in code_of(page):
        if command := re.match(r"dubjudge ([a-z]+)", code):
            assert set(FLAG.findall(code)) <= flags_of_command[command[1]], code
        elif code.startswith("--"):
            assert set(FLAG.findall(code)) <= any_flag, code


def test_every_command_flag_kind_and_public_name_is_in_the_manual(flags_of_command):
    words = {word for page in PAGES for x in code_of(page) for word in re.findall(r"[\w-]+", x)}
    public = {*flags_of_command, *KINDS, *dubjudge.__all__}.union(*flags_of_command.values())
    assert not public - words


@every_page
def test_scripts_make_targets_and_extras_exist(page):
    code = "\n".join(code_of(page))
    modules = re.findall(r"-m ((?:scripts|benchmarks)[\w.]+)", code)
    paths = re.findall(r"(?<![\w/])(?:scripts|benchmarks|examples|tests|docs)/[\w/.-]+", code)
    for path in paths + [module.replace(".", "/") for module in modules]:
        assert (ROOT / path).exists() or (ROOT / f"{path}.py").exists(), path
    for target in re.findall(r"^make ([\w-]+)", code, re.MULTILINE):
        assert f"\n{target}:" in text_of(ROOT / "Makefile"), target
    extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    assert set(re.findall(r"'\.\[(\w+)\]'", code)) <= set(extras)


def test_the_python_calls_exist_with_their_arguments():
    calls = re.findall(r"^\| (`.*?`) \|", text_of(DOCS / "reference" / "python.md"), re.MULTILINE)
    assert len(calls) > 10
    for name, arguments in re.findall(r"`(\w+)\((.*?)\)`", " ".join(calls)):
        parameters = inspect.signature(getattr(dubjudge, name)).parameters
        named = {re.match(r"\*?(\w+)", each)[1] for each in arguments.split(", ")}
        assert named <= set(parameters), name


def test_the_guide_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    guide = DOCS / "guide.md"
    subprocess.run([sys.executable, DOCS / "sample_delivery.py", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    for program, *arguments in map(shlex.split, lines_in_blocks(guide, "sh")):
        if arguments[0] == "review":  # the reader's two decisions, made without a browser
            dubjudge.decide("ep1", "3:too_short:1", "confirm")
            dubjudge.decide("ep1", "5:accent:1", "waive")
        elif program == "dubjudge":
            assert run(arguments) == 0, arguments

    def stable(line):  # last digits, and so a message's details, depend on the processor
        if line.startswith(" " * 12):  # a finding's message, of which the kind is enough
            return "".join(re.findall(r"^ +([a-z ]+):", line))
        return re.sub(r"\d+", "0", line.rstrip())

    printed = capsys.readouterr().out + text_of(tmp_path / "pickups.txt")
    known = set(map(stable, printed.splitlines()))
    assert not [line for line in lines_in_blocks(guide, "text") if stable(line) not in known]
    assert "2 pass   2 review   2 fail" in printed and "6 pass   0 review   0 fail" in printed
