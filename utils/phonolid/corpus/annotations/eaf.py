"""A reader of ELAN's annotation format (EAF), after the EAF 3.0 XML schema.

pympi is not used, because it rejects schema-valid files, such as those without a schema location.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element
lazy from xml.etree import ElementTree

from phonolid.common.errors import AnnotationError
from phonolid.corpus.annotations.tiers import (
    Annotations,
    Interval,
    Medium,
    Tier,
    normalise_label,
    read_annotation_bytes,
)

UNALIGNED_TIMES = (math.nan, math.nan)
REMEDY = "Correct it, or restore the file from one of ELAN's backups."


def read_eaf_annotations(path: Path) -> Annotations:
    """Read the tiers and linked media of an EAF file. Times do not include any medium's time origin.

    Raises:
        AnnotationError: The file is unreadable, is not well-formed EAF, or does not count time in milliseconds.
    """
    try:
        root = ElementTree.fromstring(read_annotation_bytes(path))
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two report unsupported encodings
        raise AnnotationError(f"{path}: not an ELAN file: its XML cannot be parsed ({error}). {REMEDY}") from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise AnnotationError(
            f"{path}: not an ELAN file: the root element is <{root.tag}>, not <ANNOTATION_DOCUMENT>. Check the path."
        )
    header = root.find("HEADER")
    if header is None:
        header = Element("HEADER")
    time_units = header.get("TIME_UNITS", "milliseconds")
    if time_units != "milliseconds":
        # ELAN itself ignores the attribute and assumes milliseconds, so neither reading of the times is safe.
        raise AnnotationError(
            f'{path}: TIME_UNITS is "{time_units}", and only "milliseconds" is supported. '
            "Check the alignment in ELAN, and save the file again."
        )
    return Annotations(path, _parse_tiers(path, root), _parse_media(path, header))


def _get_required_attribute(path: Path, element: Element, name: str) -> str:
    if name not in element.attrib:
        raise AnnotationError(f"{path}: a <{element.tag}> element lacks the required attribute {name}. {REMEDY}")
    return element.attrib[name]


def _parse_time_attribute(path: Path, element: Element, name: str, default_seconds: float) -> float:
    """Convert an attribute in milliseconds to seconds."""
    value = element.get(name, "").strip()
    if not value:
        return default_seconds
    if not re.fullmatch(r"[-+]?\d{1,20}(\.\d*)?", value):
        raise AnnotationError(f'{path}: {name} is "{value}", which is not a number of milliseconds. {REMEDY}')
    return float(value) / 1000


def _resolve_annotation_times(path: Path, root: Element) -> dict[str, tuple[float, float]]:
    """Return the start and end in seconds of each annotation, by annotation id."""
    slot_times = {
        slot.get("TIME_SLOT_ID"): _parse_time_attribute(path, slot, "TIME_VALUE", math.nan)
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    times: dict[str, tuple[float, float]] = {}
    parent_ids: dict[str, str] = {}
    for tier in root.iterfind("TIER"):
        annotations = tier.findall("ANNOTATION/*")
        child_counts = Counter(annotation.get("ANNOTATION_REF") for annotation in annotations)
        for annotation in annotations:
            annotation_id = _get_required_attribute(path, annotation, "ANNOTATION_ID")
            parent_id = annotation.get("ANNOTATION_REF")
            if annotation_id in times or annotation_id in parent_ids:
                raise AnnotationError(f'{path}: two annotations have the ANNOTATION_ID "{annotation_id}". {REMEDY}')
            if parent_id is None:
                start = slot_times.get(annotation.get("TIME_SLOT_REF1"), math.nan)
                end = slot_times.get(annotation.get("TIME_SLOT_REF2"), math.nan)
                times[annotation_id] = (start, end)
            elif child_counts[parent_id] > 1:  # a symbolic subdivision orders its parts without timing them
                times[annotation_id] = UNALIGNED_TIMES
            else:
                parent_ids[annotation_id] = parent_id

    for annotation_id in list(parent_ids):
        chain = [annotation_id]
        while chain[-1] in parent_ids:
            chain.append(parent_ids.pop(chain[-1]))  # popping ends a reference cycle
        times.update(dict.fromkeys(chain, times.get(chain[-1], UNALIGNED_TIMES)))
    return times


def _parse_tiers(path: Path, root: Element) -> list[Tier]:
    times = _resolve_annotation_times(path, root)
    tiers: dict[str, Tier] = {}
    elements: dict[str, Element] = {}
    for element in root.iterfind("TIER"):
        title = _get_required_attribute(path, element, "TIER_ID")
        if title in tiers:
            raise AnnotationError(f'{path}: two tiers have the TIER_ID "{title}". {REMEDY}')
        intervals = []
        for annotation in element.iterfind("ANNOTATION/*"):
            annotation_id = annotation.attrib["ANNOTATION_ID"]
            label = normalise_label(annotation.findtext("ANNOTATION_VALUE", ""))
            intervals.append(Interval(*times[annotation_id], label, annotation_id))
        tiers[title] = Tier.from_title(title, intervals)
        elements[title] = element

    resolved_tiers = []
    for title, tier in tiers.items():
        lineage = _get_lineage(title, elements)
        # A dependent tier describes its parent's speech, so it inherits the speaker and the channel.
        speakers = [normalise_label(elements[ancestor].get("PARTICIPANT", "")) for ancestor in lineage]
        speakers += [tiers[ancestor].speaker or "" for ancestor in reversed(lineage)]
        resolved_tiers.append(
            replace(
                tier,
                speaker=next(filter(None, speakers), None),
                channel=next(filter(None, (tiers[ancestor].channel for ancestor in lineage)), None),
                depth=len(lineage) - 1,
                linguistic_type=elements[title].get("LINGUISTIC_TYPE_REF", ""),
            )
        )
    return resolved_tiers


def _get_lineage(title: str, elements: Mapping[str, Element]) -> list[str]:
    """Return `title`, followed by the titles of the tier's parent, grandparent and so on."""
    lineage: dict[str, None] = {}
    ancestor: str | None = title
    while ancestor is not None and ancestor in elements and ancestor not in lineage:
        lineage[ancestor] = None
        ancestor = elements[ancestor].get("PARENT_REF")
    return list(lineage)


def _parse_media(path: Path, header: Element) -> list[Medium]:
    descriptors = header.findall("MEDIA_DESCRIPTOR")
    descriptors.sort(key=lambda descriptor: not descriptor.get("MIME_TYPE", "").startswith("audio"))
    media = [
        Medium(
            list(_generate_locations(descriptor.get("RELATIVE_MEDIA_URL", ""), descriptor.get("MEDIA_URL", ""))),
            _parse_time_attribute(path, descriptor, "TIME_ORIGIN", 0.0),
        )
        for descriptor in descriptors
    ]
    if not media:  # early versions of the format name one medium in the header
        media = [Medium(list(_generate_locations(header.get("MEDIA_FILE", ""))))]
    return [medium for medium in media if medium.locations]


def _generate_locations(*urls: str) -> Iterator[str]:
    """Yield each URL's path as written, which is ELAN's convention, and percent-decoded, which is other tools'."""
    for url in filter(None, urls):
        location = convert_url_to_path(url)
        yield from dict.fromkeys([location, unquote(location)])


def convert_url_to_path(url: str) -> str:
    """Strip the `file:` scheme from a media URL, and use forward slashes. Percent escapes are left as they are."""
    location = re.sub(r"^file:(//(localhost(?=/))?)?", "", url.replace("\\", "/"))
    return re.sub(r"^/(?=[A-Za-z]:/|\.\.?/)", "", location)  # "/C:/talk.wav", "/./talk.wav"
