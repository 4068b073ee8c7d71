"""Writing timelines as ELAN (EAF) files, new or as dependent tiers in a copy of the user's file."""

import mimetypes
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from urllib.parse import quote
from xml.dom import minidom
from xml.dom.minidom import Document, Element

from phonolid.common.errors import AnnotationError
from phonolid.common.files import generate_numbered_names
from phonolid.corpus.annotations.eaf import convert_url_to_path, read_eaf_annotations
from phonolid.corpus.annotations.tiers import NUMBER_SUFFIX_FORMAT, read_annotation_bytes
from phonolid.exports.segments import ReferenceSegments
from phonolid.inference.results import Segment

INDEPENDENT_TYPE = "language"
DEPENDENT_TYPE = "language of segment"
ASSOCIATION_STEREOTYPE = "Symbolic_Association"
LAST_ID_PROPERTY = "lastUsedAnnotationId"
# The schema's order of the root's children, up to the last that is added here.
ELEMENT_ORDER = ("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE", "CONSTRAINT")
CONSTRAINT_DESCRIPTIONS = {
    "Time_Subdivision": "Divides the parent annotation's time interval, without gaps",
    "Symbolic_Subdivision": "Divides the parent annotation into ordered parts that have no times",
    ASSOCIATION_STEREOTYPE: "One annotation for each parent annotation",
    "Included_In": "Time-aligned annotations within the parent annotation's interval, with gaps allowed",
}
ROOT_ATTRIBUTES = {
    "AUTHOR": "phonolid",
    "FORMAT": "2.8",
    "VERSION": "2.8",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv2.8.xsd",
}


def write_new_eaf(path: Path, output_directory: Path, recording: Path, tiers: Mapping[str, Sequence[Segment]]) -> None:
    """Write an EAF file that links `recording`.

    Args:
        path: The file to write, which may be temporary.
        output_directory: The file's final directory, where the relative link starts.
        recording: The audio file.
        tiers: The segments of each independent tier, by title, sorted and without overlaps.
    """
    document = Document()
    date = datetime.now().astimezone().isoformat(timespec="seconds")
    root = document.appendChild(_create_element(document, "ANNOTATION_DOCUMENT", DATE=date, **ROOT_ATTRIBUTES))
    header = _append_child(root, "HEADER", TIME_UNITS="milliseconds")
    _append_child(header, "MEDIA_DESCRIPTOR", **_describe_medium(recording, output_directory))
    time_order = _append_child(root, "TIME_ORDER")
    tier_elements = {
        title: _append_child(root, "TIER", TIER_ID=title, LINGUISTIC_TYPE_REF=INDEPENDENT_TYPE) for title in tiers
    }

    titled_segments = [(title, segment) for title, segments in tiers.items() for segment in segments]
    titled_segments.sort(key=lambda pair: pair[1].start)
    slots = []
    for number, (title, segment) in enumerate(titled_segments, 1):
        start_ms = round(1000 * segment.start)
        end_ms = max(start_ms + 1, round(1000 * segment.end))
        start_slot = f"ts{2 * number - 1}"
        end_slot = f"ts{2 * number}"
        slots += [(start_ms, start_slot), (end_ms, end_slot)]
        attributes = {"ANNOTATION_ID": f"a{number}", "TIME_SLOT_REF1": start_slot, "TIME_SLOT_REF2": end_slot}
        _append_annotation(tier_elements[title], "ALIGNABLE_ANNOTATION", attributes, segment.label)
    for time_ms, slot_id in sorted(slots, key=lambda slot: slot[0]):
        _append_child(time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(time_ms))

    _set_text(_append_child(header, "PROPERTY", NAME=LAST_ID_PROPERTY), str(len(titled_segments)))
    _append_child(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=INDEPENDENT_TYPE, TIME_ALIGNABLE="true")
    for stereotype, description in CONSTRAINT_DESCRIPTIONS.items():
        _append_child(root, "CONSTRAINT", STEREOTYPE=stereotype, DESCRIPTION=description)
    _save_xml(path, document.toprettyxml("    ", encoding="UTF-8"))


def write_labelled_eaf(path: Path, output_directory: Path, given: ReferenceSegments, labels: Sequence[str]) -> None:
    """Write a copy of the user's EAF file, with a dependent language tier under each tier that was labelled.

    The file is edited as a DOM, which keeps every element, attribute and comment, known to ELAN's schema or not.

    Args:
        path: The file to write, which may be temporary.
        output_directory: The file's final directory. Relative links are rewritten to start there.
        given: The segments, read from an EAF file.
        labels: The language of each of `given.intervals`.

    Raises:
        AnnotationError: The EAF file has changed since `given` was read, and lacks one of the annotations.
    """
    labels_by_tier: dict[str, dict[str, str]] = defaultdict(dict)
    for (tier, interval), label in zip(given.intervals, labels, strict=True):
        labels_by_tier[tier.title][interval.annotation_id] = label
    _check_annotations_exist(given.path, labels_by_tier)
    document = minidom.parseString(read_annotation_bytes(given.path))
    root = document.documentElement
    assert root is not None

    id_properties = [
        element for element in root.getElementsByTagName("PROPERTY") if element.getAttribute("NAME") == LAST_ID_PROPERTY
    ]
    annotation_numbers = count(_find_last_annotation_number(root, id_properties) + 1)
    dependent_type = _add_dependent_type(root)
    tier_elements = {element.getAttribute("TIER_ID"): element for element in root.getElementsByTagName("TIER")}
    for parent_title, annotation_labels in labels_by_tier.items():
        titles = (f"{name}@{parent_title}" for name in generate_numbered_names("language", NUMBER_SUFFIX_FORMAT))
        title = next(title for title in titles if title not in tier_elements)
        tier_element = _insert_in_schema_order(
            root, "TIER", TIER_ID=title, LINGUISTIC_TYPE_REF=dependent_type, PARENT_REF=parent_title
        )
        tier_elements[title] = tier_element
        participant = tier_elements[parent_title].getAttribute("PARTICIPANT")
        if participant:
            tier_element.setAttribute("PARTICIPANT", participant)
        for parent_id, label in annotation_labels.items():
            attributes = {"ANNOTATION_ID": f"a{next(annotation_numbers)}", "ANNOTATION_REF": parent_id}
            tier_element.appendChild(document.createTextNode("\n        "))
            _append_annotation(tier_element, "REF_ANNOTATION", attributes, label)

    last_number = next(annotation_numbers) - 1
    for element in id_properties:
        _set_text(element, str(last_number))
    _rebase_relative_links(root, given.path.parent, output_directory)
    _save_xml(path, document.toxml(encoding="UTF-8"))


def _check_annotations_exist(path: Path, labels_by_tier: Mapping[str, Mapping[str, str]]) -> None:
    tiers = read_eaf_annotations(path).tiers
    existing_ids = {tier.title: {interval.annotation_id for interval in tier.intervals} for tier in tiers}
    for title, annotation_labels in labels_by_tier.items():
        if not annotation_labels.keys() <= existing_ids.get(title, set()):
            raise AnnotationError(f'{path}: tier "{title}" changed while it was being labelled. Label it again.')


def _find_last_annotation_number(root: Element, id_properties: Sequence[Element]) -> int:
    """Return the highest N of any id `aN`. Ids of all element types share one namespace, and ELAN reuses none."""
    numbers = [0]
    for element in root.getElementsByTagName("*"):
        for name, value in element.attributes.items():
            if name.endswith("_ID") and re.fullmatch(r"a\d{1,18}", value):
                numbers.append(int(value[1:]))
    for element in id_properties:
        text = "".join(node.nodeValue or "" for node in element.childNodes).strip()
        if re.fullmatch(r"\d{1,18}", text):
            numbers.append(int(text))
    return max(numbers)


def _add_dependent_type(root: Element) -> str:
    """Declare the linguistic type of the language tiers and its constraint, unless they exist. Return its id."""
    constraints_by_type = {
        element.getAttribute("LINGUISTIC_TYPE_ID"): element.getAttribute("CONSTRAINTS")
        for element in root.getElementsByTagName("LINGUISTIC_TYPE")
    }
    type_id = next(
        name
        for name in generate_numbered_names(DEPENDENT_TYPE, NUMBER_SUFFIX_FORMAT)
        if constraints_by_type.get(name, ASSOCIATION_STEREOTYPE) == ASSOCIATION_STEREOTYPE
    )
    if type_id not in constraints_by_type:
        _insert_in_schema_order(
            root,
            "LINGUISTIC_TYPE",
            LINGUISTIC_TYPE_ID=type_id,
            CONSTRAINTS=ASSOCIATION_STEREOTYPE,
            TIME_ALIGNABLE="false",
        )
    stereotypes = {element.getAttribute("STEREOTYPE") for element in root.getElementsByTagName("CONSTRAINT")}
    if ASSOCIATION_STEREOTYPE not in stereotypes:
        description = CONSTRAINT_DESCRIPTIONS[ASSOCIATION_STEREOTYPE]
        _insert_in_schema_order(root, "CONSTRAINT", STEREOTYPE=ASSOCIATION_STEREOTYPE, DESCRIPTION=description)
    return type_id


def _describe_medium(recording: Path, output_directory: Path) -> dict[str, str]:
    """Return the attributes of the MEDIA_DESCRIPTOR of `recording`."""
    is_wav = recording.suffix.lower() == ".wav"
    mime_type = "audio/x-wav" if is_wav else mimetypes.guess_file_type(recording.name)[0] or "audio/*"
    relative_url = _make_relative_url(recording, output_directory)
    return {"MEDIA_URL": _make_absolute_url(recording), "RELATIVE_MEDIA_URL": relative_url, "MIME_TYPE": mime_type}


def _rebase_relative_links(root: Element, original_directory: Path, output_directory: Path) -> None:
    if original_directory.resolve() == output_directory.resolve():
        return
    directory_url = _make_relative_url(original_directory, output_directory)
    for element, name in _find_relative_links(root):
        location = convert_url_to_path(element.getAttribute(name))
        if location and not re.match(r"/|\w+:", location):
            url = posixpath.join(directory_url, location)
            element.setAttribute(name, url if url.startswith("file:") else _add_dot_prefix(posixpath.normpath(url)))


def _find_relative_links(root: Element) -> Iterator[tuple[Element, str]]:
    for tag, name in (("MEDIA_DESCRIPTOR", "RELATIVE_MEDIA_URL"), ("LINKED_FILE_DESCRIPTOR", "RELATIVE_LINK_URL")):
        for element in root.getElementsByTagName(tag):
            yield element, name


def _make_absolute_url(path: Path) -> str:
    return _escape_url("file:///" + path.resolve().as_posix().removeprefix("/"))


def _make_relative_url(path: Path, directory: Path) -> str:
    try:
        relative_path = Path(os.path.relpath(path.resolve(), directory.resolve()))
    except ValueError:  # different drives on Windows
        return _make_absolute_url(path)
    return _escape_url(_add_dot_prefix(relative_path.as_posix()))


def _add_dot_prefix(relative_path: str) -> str:
    return relative_path if relative_path.startswith("../") else f"./{relative_path}"


def _escape_url(url: str) -> str:
    """Percent-encode the characters that the schema forbids. ELAN writes spaces and accents unescaped."""
    return re.sub(r"[%#\[\]]", lambda match: quote(match[0]), _replace_illegal_characters(url))


def _replace_illegal_characters(text: str) -> str:
    """Replace the characters that XML 1.0 cannot represent with U+FFFD."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def _get_document(element: Element) -> Document:
    assert element.ownerDocument is not None
    return element.ownerDocument


def _create_element(document: Document, tag: str, **attributes: str) -> Element:
    element = document.createElement(tag)
    for name, value in attributes.items():
        element.setAttribute(name, _replace_illegal_characters(value))
    return element


def _append_child(parent: Element, tag: str, **attributes: str) -> Element:
    return parent.appendChild(_create_element(_get_document(parent), tag, **attributes))


def _insert_in_schema_order(root: Element, tag: str, **attributes: str) -> Element:
    """Insert a child of `root` on a new line, after the last child that the schema places before it."""
    preceding_tags = ELEMENT_ORDER[: ELEMENT_ORDER.index(tag) + 1]
    last_index = max(index for index, node in enumerate(root.childNodes) if node.nodeName in preceding_tags)
    successor = root.childNodes.item(last_index + 1)
    document = _get_document(root)
    element = _create_element(document, tag, **attributes)
    root.insertBefore(document.createTextNode("\n    "), successor)
    root.insertBefore(element, successor)
    return element


def _append_annotation(tier: Element, tag: str, attributes: Mapping[str, str], label: str) -> None:
    annotation = _append_child(_append_child(tier, "ANNOTATION"), tag, **attributes)
    _set_text(_append_child(annotation, "ANNOTATION_VALUE"), label)


def _set_text(element: Element, text: str) -> None:
    for node in list(element.childNodes):
        element.removeChild(node)
    element.appendChild(_get_document(element).createTextNode(_replace_illegal_characters(text)))


def _save_xml(path: Path, content: bytes) -> None:
    # minidom writes a carriage return in text literally, and a parser would read that as a line feed.
    path.write_bytes(content.replace(b"\r", b"&#13;"))
