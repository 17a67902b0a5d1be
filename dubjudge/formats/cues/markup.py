"""XML from a user, parsed within limits and with its namespaces dropped."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from dubjudge.formats.cues.draft import SheetError
from dubjudge.formats.text import decode_lines, is_unicode

MAX_TAGS = 500_000
MAX_DEPTH = 100

_DECLARATION = re.compile(r"<\?xml[^<>]*\?>")
_ENCODING = re.compile(rb"""\s*<\?xml[^<>]{0,99}encoding=["']((?!utf)[\w-]{1,30})""", re.IGNORECASE)
_OPENING = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)*\s*<(?:\?xml|!|(?:\w+:)?tt[\s>])")


def is_xml(data: bytes) -> bool:
    return _OPENING.match(data[:4096].replace(b"\0", b"")) is not None


def parse_xml(data: bytes, path: Path) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    # Editors change the encoding and leave the declaration, so it is not passed on.
    text = _DECLARATION.sub("", _decode(data, path), count=1)
    if text.count("<") > MAX_TAGS:
        raise SheetError(f"over the limit of {MAX_TAGS:,} XML tags; split it")
    # A default attribute is copied to every element, which swells a file as an entity does.
    if "<!ATTLIST" in text:
        raise SheetError("it declares XML attributes, which no subtitle program writes")
    try:
        root: Element = ElementTree.fromstring(text)
    except DefusedXmlException as error:
        raise SheetError("it declares XML entities, which no subtitle program writes") from error
    except ParseError as error:
        cause = str(error).partition(": line")[0]
        raise SheetError(f"not well-formed XML ({cause})", f"line {error.position[0]}") from error
    level = [root]
    for _ in range(MAX_DEPTH):
        # TTML has had several namespaces, and its names do not clash.
        for element in level:
            element.tag = _local(element.tag)
            element.attrib = {_local(name): value.strip() for name, value in element.items()}
        level = [child for element in level for child in element]
    if level:
        raise SheetError(f"its XML is nested over the limit of {MAX_DEPTH} deep")
    return root


def _decode(data: bytes, path: Path) -> str:
    if (declared := _ENCODING.match(data)) and not is_unicode(data):
        name = declared[1].decode()
        try:
            # Files that say Latin-1 have Windows' quotes and dashes in them.
            return data.decode("cp1252" if name.lower() == "iso-8859-1" else name)
        except (LookupError, ValueError) as error:
            raise SheetError(f"not text in {name}, as it declares; save it as UTF-8") from error
    return "".join(decode_lines(data, path))


def _local(name: str) -> str:
    return name.rpartition("}")[2]
