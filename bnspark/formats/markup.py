"""What the XML formats share: parsing that expands no entities, and writing."""

import re
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from bnspark.errors import InputError
from bnspark.wording import quoted

# Early JavaBayes wrote the declaration in capitals, which XML forbids. Nor may white space come before it.
_BAD_START = re.compile(rb"\A\s*(<\?XML[^>]*>)?")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def parse(data: bytes, *roots: str) -> Element:
    """The root element, which must be one of `roots`. Tags and attributes lose their namespaces and their capitals."""
    try:
        root = fromstring(_BAD_START.sub(b"", data, count=1))
    except DefusedXmlException:
        raise InputError("the file declares XML entities, which are never expanded. Write their text out.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"this is not valid XML: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
        element.attrib = {key.lower(): value for key, value in element.attrib.items()}
    if root.tag not in roots:
        raise InputError(f"the root element is {quoted(root.tag)}, not {quoted(roots[0])}. Is the extension right?")
    return root


def text(parent: Element, path: str) -> str:
    return parent.findtext(path, "").strip()


def texts(parent: Element, path: str) -> list[str]:
    return [(element.text or "").strip() for element in parent.iterfind(path)]


def words(parent: Element, path: str) -> list[str]:
    return " ".join(texts(parent, path)).split()


def add(parent: Element, tag: str, content: str | None = None, **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    element.text = content
    return element


def serialise(root: Element) -> str:
    indent(root, "\t")
    # A parser would read a bare carriage return as a line feed.
    document = tostring(root, encoding="unicode").replace("\r", "&#13;")
    if forbidden := _FORBIDDEN.search(document):
        around = document[document.rfind(">", 0, forbidden.start()) + 1 : forbidden.end()].strip(" \t\n")
        raise InputError(f"XML cannot hold the control character in {quoted(around)}. Remove it, or save as .json.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'
