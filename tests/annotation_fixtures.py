"""Builders of EAF, TextGrid and RTTM files, written independently of the product's writers."""

from pathlib import Path

import numpy as np

from fixture_corpora import SAMPLE_RATE, write_audio


def write_noise(path, seed=0, duration_seconds=1):
    """Write a recording whose content depends on `seed`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(seed).normal(0, 0.1, duration_seconds * SAMPLE_RATE)
    return write_audio(Path(path), samples.astype(np.float32))


def write_text(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8", newline="")
    return Path(path)


def format_eaf(tiers, media=()):
    """Return an EAF document. Annotations get the ids a1, a2 and so on, in order.

    Args:
        tiers: (attributes, annotations) pairs. An annotation is (start, end, label), where a time of None is
            unaligned, or (parent_number, label).
        media: The attributes of each MEDIA_DESCRIPTOR.
    """
    slot_times = []
    tier_xml = ""
    annotation_count = 0
    for attributes, annotations in tiers:
        tier_xml += f'<TIER LINGUISTIC_TYPE_REF="t" {attributes}>'
        for *position, label in annotations:
            annotation_count += 1
            if len(position) == 2:
                slot_times += position
                tag = "ALIGNABLE_ANNOTATION"
                references = f'TIME_SLOT_REF1="ts{len(slot_times) - 1}" TIME_SLOT_REF2="ts{len(slot_times)}"'
            else:
                tag = "REF_ANNOTATION"
                references = f'ANNOTATION_REF="a{position[0]}"'
            tier_xml += f'<ANNOTATION><{tag} ANNOTATION_ID="a{annotation_count}" CVE_REF="entry" {references}>'
            tier_xml += f"<ANNOTATION_VALUE>{label}</ANNOTATION_VALUE></{tag}></ANNOTATION>"
        tier_xml += "</TIER>"
    values = ("" if time is None else f'TIME_VALUE="{round(1000 * time)}"' for time in slot_times)
    slot_xml = "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{number}" {value}/>' for number, value in enumerate(values, 1))
    media_xml = "".join(f'<MEDIA_DESCRIPTOR MIME_TYPE="audio/x-wav" {attributes}/>' for attributes in media)
    return (
        '<ANNOTATION_DOCUMENT VERSION="3.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd"><HEADER TIME_UNITS="milliseconds">{media_xml}</HEADER>'
        f'<TIME_ORDER>{slot_xml}</TIME_ORDER>{tier_xml}<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="t"/></ANNOTATION_DOCUMENT>'
    )


def write_eaf(path, tiers, *media):
    return write_text(path, format_eaf(tiers, media))


def quote_praat_string(text):
    return '"' + text.replace('"', '""') + '"'


def format_short_textgrid(tiers, start=0, end=12):
    """Return the short text format for (title, entries) pairs. Entries of (time, label) make a point tier."""
    values = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", start, end, "<exists>", len(tiers)]
    for title, entries in tiers:
        tier_class = "TextTier" if entries and len(entries[0]) == 2 else "IntervalTier"
        values += [f'"{tier_class}"', quote_praat_string(title), start, end, len(entries)]
        for *times, label in entries:
            values += [*times, quote_praat_string(label)]
    return "".join(f"{value}\n" for value in values)


def format_rttm(recording_id, spans, channel=1):
    return "".join(
        f"SPEAKER {recording_id} {channel} {start:.3f} {end - start:.3f} <NA> <NA> speaker <NA> <NA>\n"
        for start, end in spans
    )
