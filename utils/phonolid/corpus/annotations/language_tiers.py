"""Deciding which tiers of an EAF file or a TextGrid give the spoken language, and which are translations or notes."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from phonolid.common.errors import AnnotationError
from phonolid.common.language_codes import find_language, get_language_code, merge_language_names
from phonolid.corpus.annotations.overlaps import LanguageInterval, are_compatible, resolve_overlaps
from phonolid.corpus.annotations.tiers import Annotations, Interval, Tier, normalise_label

LANGUAGE_TIER_NAMES = frozenset({"language", "languages", "lang"})
NO_LANGUAGE_LABELS = frozenset({"", "unknown", "?"})
# Tier names that describe the tier's contents, and so are not the name of a language that phonolid does not know.
GENERIC_TIER_PATTERN = re.compile(
    r"(default|tier|speech|silence|vad|segment|segmentation|utterance|utt|turn|sentence|chunk|word|phone|syllable"
    r"|pause|noise|music|gesture|text|tx|transcript|transcription)s?[-_ ]?(\d*|cp)",
    re.IGNORECASE,
)
# Tier names and ELAN linguistic types of text that is not what was said.
TRANSLATION_PATTERN = re.compile(r"translat|traduc|übersetz|gloss|subtitle|^ft[a-z]?$", re.IGNORECASE)
METADATA_PATTERN = re.compile(r"note|comment|speaker|^(ref|id)$", re.IGNORECASE)
MAX_LANGUAGE_NAME_LENGTH = 40
MIN_LANGUAGE_LABEL_FRACTION = 0.5  # for a tier's labels to be read as languages
MIN_HINTED_LANGUAGE_LABEL_FRACTION = 0.2  # the same, if the tier's name contains "lang"
MIN_PARALLEL_OVERLAP = 0.8  # intersection over union, for two intervals to annotate the same speech


class _Evidence(IntEnum):
    """Where a tier's language comes from, in ascending order of precedence."""

    TIER_NAME = 0
    USER_MAPPING = 1
    LABELS = 2


class _LanguageTier(NamedTuple):
    tier: Tier
    evidence: _Evidence
    default_language: str  # of all intervals or, with _Evidence.LABELS, of the unlabelled ones; "" for none

    def get_language(self, interval: Interval) -> str:
        """Return the language of `interval`, or "" if it has none."""
        label = interval.label if self.evidence is _Evidence.LABELS else ""
        language = label or self.default_language
        return "" if language.casefold() in NO_LANGUAGE_LABELS else language

    @property
    def is_named_text(self) -> bool:
        """Whether the tier is named after a language and has text, which is a transcript or a translation."""
        has_text = any(interval.label for interval in self.tier.intervals)
        return self.evidence is _Evidence.TIER_NAME and has_text


@dataclass(frozen=True)
class LanguageTierReader:
    """Extracts the spoken language over time from annotation files.

    Attributes:
        known_names: Language names to recognise in addition to those of the pretrained model.
        tier_languages: The language of every annotation in a tier, by the tier's title or name.
    """

    known_names: Sequence[str] = ()
    tier_languages: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _is_language_cache(self) -> dict[str, bool]:
        return dict.fromkeys(self.known_names, True)

    def find_languages(self, annotations: Annotations) -> set[str]:
        """Return the languages that `annotations` names, without checking the intervals."""
        language_tiers = self._select_tiers(annotations)
        return {source.get_language(interval) for source in language_tiers for interval in source.tier.intervals} - {""}

    def read_intervals(self, annotations: Annotations, skipped_counts: Counter[str]) -> list[LanguageInterval]:
        """Return the language intervals of `annotations`, with overlaps resolved; none if no tier gives a language.

        Args:
            annotations: An EAF file or a TextGrid.
            skipped_counts: Receives the number of unused tiers and annotations, by description.

        Raises:
            AnnotationError: A tier may be a translation, or a tier gives languages but no annotation is usable.
        """
        language_tiers = self._select_tiers(annotations)
        _check_no_translation(annotations, language_tiers)
        intervals = []
        errors = []
        used_tiers = set()
        for source in language_tiers:
            tier = source.tier
            rank = (source.evidence, tier.depth)
            for interval in filter(source.get_language, tier.intervals):
                used_tiers.add(tier)
                language = source.get_language(interval)
                if interval.defect:
                    skipped_counts[f'annotations in tier "{tier.name}", each of which {interval.defect}'] += 1
                    errors.append(f'in tier "{tier.title}", "{language}" {interval.defect}. Correct its times.')
                    continue
                intervals.append(LanguageInterval(*interval[:2], language, tier.speaker, tier.channel, rank))

        merged_names = merge_language_names((interval.language for interval in intervals), self.known_names)
        resolved, conflicts = resolve_overlaps(
            [interval._replace(language=merged_names[interval.language]) for interval in intervals]
        )
        for conflict in conflicts:
            skipped_counts["annotations to which two tiers give different languages"] += 1
            errors.append(
                f"two tiers give the speech at {conflict.start:.2f} s different languages. "
                "If one is a translation, rename it."
            )
        if errors and not resolved:
            raise AnnotationError(f"{annotations.path}: {errors[0]}")
        for tier in annotations.tiers:
            if resolved and tier.intervals and tier not in used_tiers:
                skipped_counts[f'tiers "{tier.name}", which do not give the spoken language'] += 1
        return resolved

    def get_mapped_language(self, tier: Tier) -> str | None:
        """Return the language that `tier_languages` assigns to `tier`, or None."""
        return self.tier_languages.get(normalise_label(tier.title)) or self.tier_languages.get(tier.name)

    def _select_tiers(self, annotations: Annotations) -> list[_LanguageTier]:
        tier_names = {tier.name for tier in annotations.tiers}
        candidates = (self._classify_tier(tier, tier_names) for tier in annotations.tiers if tier.intervals)
        language_tiers = [source for source in candidates if source]
        # A tier that states the language overrides guesses from the names of other tiers. A tier whose labels repeat
        # a language name in its title is no such statement: phonolid writes one for each language.
        explicit_speakers = {
            source.tier.speaker
            for source in language_tiers
            if source.evidence is _Evidence.USER_MAPPING
            or (not source.default_language and any(map(source.get_language, source.tier.intervals)))
        }

        def is_overridden(source: _LanguageTier) -> bool:
            if source.evidence is not _Evidence.TIER_NAME:
                return False
            if not self._is_language(source.tier.name):
                return bool(explicit_speakers)
            return source.is_named_text and any(
                are_compatible(speaker, source.tier.speaker) for speaker in explicit_speakers
            )

        return [source for source in language_tiers if not is_overridden(source)]

    def _classify_tier(self, tier: Tier, tier_names: set[str]) -> _LanguageTier | None:
        mapped_language = self.get_mapped_language(tier)
        if mapped_language:
            return _LanguageTier(tier, _Evidence.USER_MAPPING, mapped_language)
        if tier.name.casefold() in LANGUAGE_TIER_NAMES:
            return _LanguageTier(tier, _Evidence.LABELS, "")
        if TRANSLATION_PATTERN.search(tier.name) or TRANSLATION_PATTERN.search(tier.linguistic_type):
            return None
        label_counts = Counter(interval.label for interval in tier.intervals if interval.label)
        default_language = tier.name if self._is_named_after_language(tier, label_counts) else ""
        if self._has_language_labels(tier, label_counts, tier_names):
            return _LanguageTier(tier, _Evidence.LABELS, default_language)
        return _LanguageTier(tier, _Evidence.TIER_NAME, default_language) if default_language else None

    def _is_named_after_language(self, tier: Tier, label_counts: Counter[str]) -> bool:
        if tier.depth:  # a dependent tier that is named after a language is a translation
            return False
        if tier.name in self.known_names:
            return True
        if 2 * label_counts[tier.name] > label_counts.total():  # as in the files that phonolid writes
            return not GENERIC_TIER_PATTERN.fullmatch(tier.name)
        return _may_be_language_name(tier) and (not label_counts or self._is_language(tier.name))

    def _has_language_labels(self, tier: Tier, label_counts: Counter[str], tier_names: set[str]) -> bool:
        is_hinted = "lang" in tier.name.casefold()
        min_fraction = MIN_HINTED_LANGUAGE_LABEL_FRACTION if is_hinted else MIN_LANGUAGE_LABEL_FRACTION
        max_other_count = (1 - min_fraction) * label_counts.total()
        other_count = 0
        for label, count in label_counts.most_common():
            is_tier_name = label in tier_names and not GENERIC_TIER_PATTERN.fullmatch(label)
            if not (is_tier_name or self._is_language(label)):
                other_count += count
                if other_count >= max_other_count:
                    return False
        return bool(label_counts)

    def _is_language(self, name: str) -> bool:
        cache = self._is_language_cache
        if name not in cache:
            if len(name) > MAX_LANGUAGE_NAME_LENGTH:
                return False
            cache[name] = bool(get_language_code(name) or (self.known_names and find_language(name, self.known_names)))
        return cache[name]


def _may_be_language_name(tier: Tier) -> bool:
    """Return False for a tier that is named after its contents or its speaker."""
    is_speaker_code = re.fullmatch("[A-Z]{3}", tier.name)  # CHAT's convention: BEN is not Bengali
    is_generic = GENERIC_TIER_PATTERN.fullmatch(tier.name) or METADATA_PATTERN.search(tier.name)
    return not (is_speaker_code or is_generic or tier.name == tier.speaker)


def _check_no_translation(annotations: Annotations, language_tiers: Sequence[_LanguageTier]) -> None:
    """Raise AnnotationError if a text tier that is named after a language runs parallel to another transcript.

    The file does not say which of the two was spoken. A translation conventionally follows its transcript, so only
    an earlier tier, or another tier that is named after a language, makes a tier ambiguous.
    """
    named_tiers = {source.tier for source in language_tiers if source.is_named_text}
    if not named_tiers:
        return
    text_tiers = [tier for tier in annotations.tiers if tier in named_tiers or _is_possible_transcript(tier)]
    for earlier, later in combinations(text_tiers, 2):
        if later not in named_tiers or find_language(later.name, [earlier.name]):
            continue
        is_same_source = are_compatible(earlier.speaker, later.speaker) and are_compatible(
            earlier.channel, later.channel
        )
        if is_same_source and _is_parallel(later, earlier):
            raise AnnotationError(
                f'{annotations.path}: the tiers "{earlier.title}" and "{later.title}" have text for the same speech, '
                "so the spoken language is ambiguous. If one is a translation, rename it, "
                "or assign the transcript tier its language (tier NAME=LANGUAGE)."
            )


def _is_possible_transcript(tier: Tier) -> bool:
    """Return whether `tier` is independent, and most of its labels are distinct text."""
    if tier.depth or TRANSLATION_PATTERN.search(tier.name) or METADATA_PATTERN.search(tier.name):
        return False
    texts = {interval.label for interval in tier.intervals if any(map(str.isalpha, interval.label))}
    return 2 * len(texts) > len(tier.intervals)


def _is_parallel(tier: Tier, other_tier: Tier) -> bool:
    """Return whether most intervals of `tier` nearly coincide with an interval of `other_tier`."""
    other_intervals = sorted(interval for interval in other_tier.intervals if not interval.defect)
    other_starts = [interval.start for interval in other_intervals]
    intervals = [interval for interval in tier.intervals if not interval.defect]
    parallel_count = 0
    for interval in intervals:
        index = bisect_right(other_starts, (interval.start + interval.end) / 2) - 1
        if index >= 0:
            other = other_intervals[index]
            intersection = min(interval.end, other.end) - max(interval.start, other.start)
            union = max(interval.end, other.end) - min(interval.start, other.start)
            parallel_count += intersection >= MIN_PARALLEL_OVERLAP * union
    return 2 * parallel_count > len(intervals)
