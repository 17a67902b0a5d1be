"""TTML and its profiles: DFXP, IMSC, EBU-TT, and DAPT for dubbing scripts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from xml.etree.ElementTree import Element

from dubjudge.formats.cues.draft import Draft, DraftCue, SheetError, at, check_count, listed
from dubjudge.formats.cues.languages import Languages, pick_language, pick_target, same_language
from dubjudge.formats.cues.times import TimeReader
from dubjudge.formats.cues.ttml_time import TtmlTimes
from dubjudge.formats.cues.wording import sole
from dubjudge.formats.timecode import FrameRate

_CONTENT = ("body", "div", "p", "span")
_READING_AIDS = ("text", "textContainer", "delimiter")


@dataclass
class _Node:
    """An element with what it inherits. `end_s` is None where nothing ends it."""

    element: Element
    begin_s: Fraction = Fraction(0)
    end_s: Fraction | None = None
    inherited: dict[str, str] = field(default_factory=dict)
    children: list["_Node"] = field(default_factory=list)

    @property
    def language(self) -> str:
        return self.inherited.get("lang", "")

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def tagged(self, tag: str) -> list["_Node"]:
        return [node for node in self.walk() if node.element.tag == tag]


def read_ttml(root: Element, rate: FrameRate | None, languages: Languages) -> Draft:
    if root.tag != "tt":
        raise SheetError(f"XML, but not TTML: it opens with <{root.tag}>, not <tt>")
    check_count(sum(1 for _ in root.iter("div" if "scriptType" in root.attrib else "p")))
    times = TtmlTimes(root.attrib, rate)
    tree = _timed(root, _Node(root), Fraction(0), times)
    draft = Draft(rate=times.rate, is_timecode=times.is_timecode)
    is_dapt = "scriptType" in root.attrib or any("langSrc" in each.attrib for each in root.iter())
    events = (_script_events if is_dapt else _subtitles)(tree, languages, draft.notes)
    names = {agent.get("id"): _agent_name(agent) for agent in root.iter("agent")}
    untimed = []
    for position, (node, text, source_text) in enumerate(events, start=1):
        place = f"cue {node.element.get('id', position)}"
        if node.end_s is None:
            untimed.append(place)
            continue
        agents = [
            names.get(agent) or agent
            for each in node.walk()
            for agent in each.inherited.get("agent", "").split()
        ]
        cue_id, character = node.element.get("id"), sole(agents)
        draft.cues.append(
            DraftCue(place, cue_id, node.begin_s, node.end_s, text, source_text, character)
        )
    if untimed and not draft.cues:
        raise SheetError("its cues have no times, or no end times")
    if untimed:
        raise SheetError("it has no end time", untimed[0])
    _take_stated_start(root, times, draft)
    return draft


def _timed(element: Element, parent: _Node, base_s: Fraction, times: TtmlTimes) -> _Node:
    """Times count from `base_s`: the parent's start, or in a sequence the last child's end."""
    with at(f"<{element.tag}> {element.get('id', '')}".strip()):
        begin, end, duration = (
            times.seconds(element.attrib[name]) if element.get(name) else None
            for name in ("begin", "end", "dur")
        )
    origin_s = Fraction(0) if times.is_timecode else base_s  # timecode is never relative
    begin_s = base_s if begin is None else origin_s + begin
    ends_s = [
        start + span for start, span in ((origin_s, end), (begin_s, duration)) if span is not None
    ]
    if parent.end_s is not None and begin_s > parent.end_s and element.tag != "span":
        raise SheetError("an element begins after its parent ends; times count from the parent's")
    own = {name: element.attrib[name] for name in ("lang", "langSrc", "agent") if element.get(name)}
    end_s = min(ends_s + ([] if parent.end_s is None else [parent.end_s]), default=None)
    node = _Node(element, begin_s, end_s, parent.inherited | own)
    next_s = begin_s
    for child in element:
        if child.tag in _CONTENT:
            node.children.append(timed := _timed(child, node, next_s, times))
            if element.get("timeContainer") == "seq" and timed.end_s is not None:
                next_s = timed.end_s
    ended = [child for child in node.children if child.end_s is not None]
    if ended and not ends_s:
        node.end_s = max(child.end_s for child in ended if child.end_s is not None)
        if begin is None:
            node.begin_s = min(child.begin_s for child in ended)
    return node


def _subtitles(tree: _Node, languages: Languages, notes: list[str]) -> list[tuple[_Node, str, str]]:
    """Each paragraph with its text and source text."""
    paragraphs = tree.tagged("p")
    if not paragraphs and any(node.end_s is not None for node in tree.tagged("div")):
        raise SheetError("its subtitles are pictures or are empty; it has no text")
    # A division for each language. A paragraph with a language of its own is just a foreign line.
    divided = [(div.language, p) for div in tree.tagged("div") for p in _paragraphs(div)]
    tags = list(dict.fromkeys(tag for tag, _ in divided))
    if len(tags) > 1 and all(tags) and (target := pick_target(tags, languages)):
        paragraphs = [p for tag, p in divided if tag == target]
        notes.append(f"Of its languages ({listed(tags)}), only {listed([target])} was read.")
    elif languages.target and _is_source(tree.language, languages) and len(tags) < 2:
        notes.append("It is marked as being in the source's language, so it gave the source text.")
        return [(p, "", _text(p.element)) for p in paragraphs]
    return [(p, _text(p.element), "") for p in paragraphs]


def _script_events(
    tree: _Node, languages: Languages, notes: list[str]
) -> list[tuple[_Node, str, str]]:
    """Each DAPT script event with its text and source text."""
    events = [
        div
        for div in tree.tagged("div")
        if not any(child.element.tag == "div" for child in div.children)
        and ("id" in div.element.attrib or (div.children and div.end_s is not None))
    ]
    paragraphs = [p for event in events for p in _paragraphs(event)]
    tags = [p.language for p in paragraphs]
    target = pick_language(tags, languages.target, "--target-language") or pick_target(
        [p.language for p in paragraphs if not _is_original(p)], languages
    )
    if target is None and paragraphs:
        notes.append("It has no translation, so it gave only the source text.")
    found = []
    for event in events:
        texts = _paragraphs(event)
        # Where the dub was made from a pivot language, that is the source.
        source = [p for p in texts if _is_source(p.language, languages)] or [
            p for p in texts if _is_original(p) and p.language != target
        ]
        found.append((event, _joined([p for p in texts if p.language == target]), _joined(source)))
    return found


def _is_source(tag: str, languages: Languages) -> bool:
    return same_language(tag, languages.source) and not same_language(tag, languages.target)


def _is_original(paragraph: _Node) -> bool:
    origin = paragraph.inherited.get("langSrc", "und")
    return origin in ("und", "zxx") or same_language(origin, paragraph.language)


def _paragraphs(division: _Node) -> list[_Node]:
    return [child for child in division.children if child.element.tag == "p"]


def _joined(paragraphs: Sequence[_Node]) -> str:
    return "\n".join(_text(paragraph.element) for paragraph in paragraphs)


def _text(element: Element) -> str:
    def parts(element: Element) -> Iterator[str]:
        yield re.sub(r"\s+", " ", element.text or "")
        for child in element:
            if child.tag == "br":
                yield "\n"
            elif child.tag == "span" and child.get("ruby") not in _READING_AIDS:
                yield from parts(child)
            yield re.sub(r"\s+", " ", child.tail or "")

    return "\n".join(line.strip() for line in "".join(parts(element)).split("\n"))


def _agent_name(agent: Element) -> str:
    names = {name.get("type"): name.text or "" for name in agent.iter("name")}
    return names.get("alias") or next(iter(names.values()), "")


def _take_stated_start(root: Element, times: TtmlTimes, draft: Draft) -> None:
    origin = (root.findtext(".//daptOriginTimecode") or "").strip()
    draft.start = (root.findtext(".//documentStartOfProgramme") or "").strip() or origin or None
    if origin and times.rate and not times.is_timecode:
        # The timecode that the file's zero stands for.
        with at("daptOriginTimecode"):
            origin_s = TimeReader(times.rate, [origin]).seconds(origin)
        draft.is_timecode = True
        draft.cues = [
            replace(cue, start_s=cue.start_s + origin_s, end_s=cue.end_s + origin_s)
            for cue in draft.cues
        ]
