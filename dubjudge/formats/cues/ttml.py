"""TTML and its profiles: DFXP, IMSC, EBU-TT, and DAPT for dubbing scripts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from xml.etree.ElementTree import Element, ParseError
from xml.parsers import expat

from dubjudge.core.errors import InputError
from dubjudge.core.ruby import Ruby
from dubjudge.formats.cues.languages import Languages, pick_language, pick_target, same_language
from dubjudge.formats.cues.parsed import (
    ParsedCue,
    ParsedSheet,
    SheetError,
    check_count,
    listed,
    located,
    sole_character,
)
from dubjudge.formats.cues.times import TimeReader
from dubjudge.formats.encodings import codec_name, is_unicode
from dubjudge.formats.text import InputFile
from dubjudge.formats.timecode import FrameRate, label_to_frame, parse_frame_rate

_OFFSET = re.compile(r"(\d{1,18}(?:\.\d{1,18})?)(h|ms|m|s|f|t)")
_WITH_FRAMES = re.compile(r"((\d{1,3}:\d\d:\d\d)[:;](\d\d))(?:\.(\d{1,6}))?")
_UNITS_S = {"h": Fraction(3600), "m": Fraction(60), "s": Fraction(1), "ms": Fraction(1, 1000)}

_CONTENT = ("body", "div", "p", "span")
_READING_AIDS = ("text", "textContainer", "delimiter")

MAX_TAGS = 500_000
MAX_DEPTH = 100
MAX_STYLE_CHAIN = 4
_MAX_DECLARATION_BYTES = 200

_OPENING = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)*\s*<(?:\?xml|!|(?:\w+:)?tt[\s>])")


class _TimeExpressions:
    """Reads TTML's times, whose meaning depends on the root element's parameters.

    `known_rate` stands in for a missing frameRate: the standard's default of 30 is a guess.
    """

    def __init__(self, parameters: Mapping[str, str], known_rate: FrameRate | None) -> None:
        self.is_timecode = parameters.get("timeBase") == "smpte"
        self._subframes = _positive_parameter(parameters, "subFrameRate") or Fraction(1)
        self._ticks_per_s = _positive_parameter(parameters, "tickRate")
        self._fps = known_rate.fps if known_rate else None
        self.rate = known_rate
        if fps := _positive_parameter(parameters, "frameRate"):
            self._fps = fps * (_positive_parameter(parameters, "frameRateMultiplier") or 1)
            self.rate = _usual_rate(self._fps)
            self._ticks_per_s = self._ticks_per_s or self._fps * self._subframes
        if self.is_timecode and parameters.get("dropMode", "nonDrop") != "nonDrop":
            if parameters["dropMode"] != "dropNTSC" or (self.rate and not self.rate.can_drop):
                raise SheetError("drop-frame is read only as dropNTSC at 29.97 or 59.94 fps")
            self.rate = self.rate and replace(self.rate, drop=True)

    def seconds(self, text: str) -> Fraction:
        text = text.strip()
        if match := _OFFSET.fullmatch(text):
            if match[2] == "f":
                return Fraction(match[1]) / self._needed_fps(text)
            if match[2] == "t":
                if self._ticks_per_s is None:
                    raise SheetError(f"'{text}' counts ticks, but the file states no tickRate")
                return Fraction(match[1]) / self._ticks_per_s
            return Fraction(match[1]) * _UNITS_S[match[2]]
        if match := _WITH_FRAMES.fullmatch(text):
            fps = self._needed_fps(text)
            subframe_s = int(match[4] or 0) / self._subframes / fps
            if self.is_timecode and self.rate:
                return label_to_frame(match[1], self.rate) / self.rate.fps + subframe_s
            if int(match[3]) >= fps:
                raise SheetError(f"'{text}' has a frame that does not exist at {float(fps):g} fps")
            return TimeReader(None, ()).seconds(match[2]) + int(match[3]) / fps + subframe_s
        if self.is_timecode and self.rate and re.fullmatch(r"\d\d:\d\d:\d\d", text):
            return self.seconds(f"{text}:00")
        return TimeReader(None, ()).seconds(text)

    def _needed_fps(self, text: str) -> Fraction:
        if self._fps is None:
            raise SheetError(f"'{text}' counts frames, but no frame rate is known; give --fps")
        return self._fps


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


def read_ttml(file: InputFile, rate: FrameRate | None, languages: Languages) -> ParsedSheet:
    root = _parse_xml(file)
    if root.tag != "tt":
        raise SheetError(f"XML, but not TTML: it opens with <{root.tag}>, not <tt>")
    check_count(sum(1 for _ in root.iter("div" if "scriptType" in root.attrib else "p")))
    _apply_ruby_styles(root)
    unspoken = set(_erase_unspoken(root, "audio", _unspoken_types(root)))
    times = _TimeExpressions(root.attrib, rate)
    tree = _timed_tree(root, _Node(root), Fraction(0), times)
    sheet = ParsedSheet(rate=times.rate, is_timecode=times.is_timecode)
    is_dapt = "scriptType" in root.attrib or any("langSrc" in each.attrib for each in root.iter())
    events = (_script_events if is_dapt else _subtitles)(tree, languages, sheet.notes)
    names = {agent.get("id"): _agent_name(agent) for agent in root.iter("agent")}
    untimed, left_out = [], []
    for position, (node, text, source_text) in enumerate(events, start=1):
        where = f"cue {node.element.get('id', position)}"
        if not (text + source_text).strip() and any(n.element in unspoken for n in node.walk()):
            left_out.append(where)
            continue
        if node.end_s is None:
            untimed.append(where)
            continue
        agents = [
            names.get(agent) or agent
            for each in node.walk()
            for agent in each.inherited.get("agent", "").split()
        ]
        cue_id, character = node.element.get("id"), sole_character(agents)
        sheet.cues.append(
            ParsedCue(where, cue_id, node.begin_s, node.end_s, text, source_text, character)
        )
    if untimed and not sheet.cues:
        raise SheetError("its cues have no times, or no end times")
    if untimed:
        raise SheetError("it has no end time", untimed[0])
    if left_out and not sheet.cues:
        raise SheetError("it has only sounds and on-screen text, and no dialogue")
    if left_out:
        sheet.notes.append(f"Sounds and what is on screen were left out: {listed(left_out)}.")
    _take_stated_start(root, times, sheet)
    return sheet


def is_xml(data: bytes) -> bool:
    return _OPENING.match(data[:4096].replace(b"\0", b"")) is not None


def _usual_rate(fps: Fraction) -> FrameRate | None:
    try:
        return parse_frame_rate(f"{float(fps):.4f}")
    except InputError:
        return None


def _positive_parameter(parameters: Mapping[str, str], name: str) -> Fraction | None:
    """A number, or a ratio written as "1000 1001"."""
    if name not in parameters:
        return None
    match = re.fullmatch(r"([1-9]\d{0,11}(?:\.\d{1,9})?)(?:\s+([1-9]\d{0,8}))?", parameters[name])
    if match is None:
        raise SheetError(f"{name} '{parameters[name][:40]}' is not a positive number")
    return Fraction(match[1]) / int(match[2] or 1)


def _timed_tree(
    element: Element, parent: _Node, base_s: Fraction, times: _TimeExpressions
) -> _Node:
    """Times count from `base_s`: the parent's start, or in a sequence the last child's end."""
    with located(f"<{element.tag}> {element.get('id', '')}".strip()):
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
            node.children.append(timed := _timed_tree(child, node, next_s, times))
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


def _unspoken_types(root: Element) -> tuple[str, ...]:
    """Of DAPT's `represents`. An audio description has no dialogue, and says what is seen."""
    stated = {f"{each.get('represents')}." for each in root.iter()}
    is_description = any(name.startswith("visual.nonText.") for name in stated) and not any(
        name == "audio." or name.startswith("audio.dialogue.") for name in stated
    )
    return ("audio.nonDialogueSounds.",) + ("visual.",) * (not is_description)


def _erase_unspoken(element: Element, inherited: str, types: tuple[str, ...]) -> Iterator[Element]:
    """Take the words out of each element of those types or their sub-types, and yield it."""
    represents = element.get("represents") or inherited
    if f"{represents}.".startswith(types):
        element.text = None
        for child in element:
            child.tail = None
        yield element
    for child in element:
        if child.tag in _CONTENT:
            yield from _erase_unspoken(child, represents, types)


def _is_source(tag: str, languages: Languages) -> bool:
    return same_language(tag, languages.source) and not same_language(tag, languages.target)


def _is_original(paragraph: _Node) -> bool:
    origin = paragraph.inherited.get("langSrc", "und")
    return origin in ("und", "zxx") or same_language(origin, paragraph.language)


def _paragraphs(division: _Node) -> list[_Node]:
    return [child for child in division.children if child.element.tag == "p"]


def _joined(paragraphs: Sequence[_Node]) -> str:
    return "\n".join(_text(paragraph.element) for paragraph in paragraphs)


def _apply_ruby_styles(root: Element) -> None:
    """A span's part in ruby may be named by a style, or by a style that this one refers to."""
    styles = list(root.iter("style"))
    parts: dict[str, str] = {}
    for element in (*styles * MAX_STYLE_CHAIN, *root.iter("span")):
        for name in reversed(element.get("style", "").split()):
            if name in parts:
                element.attrib.setdefault("ruby", parts[name])
        if element.tag == "style" and "ruby" in element.attrib:
            parts[element.get("id", "")] = element.attrib["ruby"]


def _text(element: Element) -> str:
    def parts(element: Element) -> Iterator[str]:
        yield re.sub(r"\s+", " ", element.text or "")
        for child in element:
            if child.tag == "br":
                yield "\n"
            elif child.get("ruby") == "container":
                readings = ("".join(s.itertext()) for s in child.iter() if s.get("ruby") == "text")
                yield str(Ruby("".join(parts(child)).strip(), next(readings, "").strip()))
            elif child.tag == "span" and child.get("ruby") not in _READING_AIDS:
                yield from parts(child)
            yield re.sub(r"\s+", " ", child.tail or "")

    return "\n".join(line.strip() for line in "".join(parts(element)).split("\n"))


def _agent_name(agent: Element) -> str:
    names = {name.get("type"): name.text or "" for name in agent.iter("name")}
    return names.get("alias") or next(iter(names.values()), "")


def _take_stated_start(root: Element, times: _TimeExpressions, sheet: ParsedSheet) -> None:
    origin = (root.findtext(".//daptOriginTimecode") or "").strip()
    sheet.start = (root.findtext(".//documentStartOfProgramme") or "").strip() or origin or None
    if origin and times.rate and not times.is_timecode:
        # The timecode that the file's zero stands for.
        with located("daptOriginTimecode"):
            origin_s = TimeReader(times.rate, [origin]).seconds(origin)
        sheet.is_timecode = True
        sheet.cues = [
            replace(cue, start_s=cue.start_s + origin_s, end_s=cue.end_s + origin_s)
            for cue in sheet.cues
        ]


def _parse_xml(file: InputFile) -> Element:
    """A user's XML, parsed within limits and with its namespaces dropped."""
    from defusedxml import DefusedXmlException, ElementTree

    declared = _declared_encoding(file.data)
    if declared and not is_unicode(declared):
        # Files that say Latin-1 have Windows' quotes and dashes in them.
        file = replace(file, declared="cp1252" if declared == "iso8859-1" else declared)
    text = file.text
    if text.count("<") > MAX_TAGS:
        raise SheetError(f"over the limit of {MAX_TAGS:,} XML tags; split it")
    # A default attribute is copied to every element, which swells a file as an entity does.
    if "<!ATTLIST" in text:
        raise SheetError("it declares XML attributes, which no subtitle program writes")
    # The parser has no Asian code pages, and editors change the encoding but leave the declaration.
    is_as_declared = declared in ("utf-8", "utf-16") and declared == file.encoding
    try:
        root: Element = ElementTree.fromstring(
            file.data.lstrip() if is_as_declared else text.lstrip("\ufeff \t\r\n")
        )
    except DefusedXmlException as error:
        raise SheetError("it declares XML entities, which no subtitle program writes") from error
    except ParseError as error:
        cause = str(error).partition(": line")[0]
        raise SheetError(f"not well-formed XML ({cause})", f"line {error.position[0]}") from error
    level = [root]
    for _ in range(MAX_DEPTH):
        # TTML has had several namespaces, and its names do not clash.
        for element in level:
            element.tag = _local_name(element.tag)
            element.attrib = {_local_name(name): value.strip() for name, value in element.items()}
        level = [child for element in level for child in element]
    if level:
        raise SheetError(f"its XML is nested over the limit of {MAX_DEPTH} deep")
    return root


def _declared_encoding(data: bytes) -> str | None:
    names: list[str | None] = []
    parser = expat.ParserCreate()
    parser.XmlDeclHandler = lambda _version, name, _standalone: names.append(name)
    with suppress(expat.ExpatError, LookupError, ValueError):  # in an encoding that it lacks
        parser.Parse(data[:_MAX_DECLARATION_BYTES].lstrip())
    with suppress(InputError):
        return codec_name(names[0]) if names and names[0] else None
    return None


def _local_name(name: str) -> str:
    return name.rpartition("}")[2]
