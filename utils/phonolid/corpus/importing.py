"""Detecting the format of a corpus, and importing its utterances."""

import inspect
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from phonolid.audio import is_command
from phonolid.common.errors import CorpusError, InvalidArgumentError
from phonolid.common.language_codes import merge_language_names
from phonolid.corpus import kaldi
from phonolid.corpus.fields import check_languages_present, glob_nested, match_languages, normalise_nfc
from phonolid.corpus.importers import albayzin, annotated, commonvoice, directories, fleurs, manifest, ogi_ts, openslr
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import STANDARD_SUBSETS, Utterance

# An importer is `scan_utterances(root, report, languages, *, its options)`. It adds errors to the report and continues.
# It may use `languages` to save work, but `scan_corpus` applies the filter and merges the names of one language.
FORMATS: dict[str, Callable[..., Iterable[Utterance]]] = {
    "kaldi": kaldi.scan_utterances,
    "manifest": manifest.scan_utterances,
    "folders": directories.scan_utterances,
    "annotated": annotated.scan_utterances,
    "commonvoice": commonvoice.scan_utterances,
    "fleurs": fleurs.scan_utterances,
    "openslr": openslr.scan_utterances,
    "ogi_ts": ogi_ts.scan_utterances,
    "albayzin": albayzin.scan_utterances,
}

# Glob patterns that identify a format, in order of priority. The nested ones may also match in subdirectories.
FORMATS_BY_PATTERN = {
    "wav.scp": "kaldi",
    "calls/*/*/[a-z][a-z][0-9][0-9][0-9]*.wav": "ogi_ts",
    "speech/*/*/??call-*": "ogi_ts",
    "*/[Cc][Ff]/[Ss][Uu][Bb]_*": "albayzin",
}
FORMATS_BY_NESTED_PATTERN = {
    "validated.tsv": "commonvoice",
    "ss-corpus-*.tsv": "commonvoice",
    "*line_index*.tsv": "openslr",
}
MAX_HEADER_BYTES = 1 << 16


def open_corpus(
    path: str | Path,
    format: str | None = None,
    *,
    languages: Sequence[str] | None = None,
    known_languages: Sequence[str] = (),
    tiers: Mapping[str, str] | None = None,
    **options: Any,
) -> list[Utterance]:
    """Import a corpus. All names of one language, such as `es`, `spa` and `Spanish`, are merged into one.

    Args:
        path: The corpus's directory, a manifest, or an annotation file.
        format: A key of `FORMATS`. None detects the format.
        languages: The languages to import, by any code or name. The utterances get these names. None imports all.
        known_languages: Names to use for the languages that they match, such as those of a model. They filter nothing.
        tiers: For ELAN and Praat files, the language of each tier, by tier name.
        **options: The importer's options, which docs/corpora.md lists.

    Returns:
        The utterances, sorted by id. Invalid segments are skipped with a warning.

    Raises:
        CorpusError: The corpus is malformed or lacks a requested language, or the format or an option is invalid.
    """
    report = ValidationReport()
    utterances = scan_corpus(
        Path(path), format, report, languages=languages, known_languages=known_languages, tiers=tiers, options=options
    )
    report.raise_or_log(Path(path), len(utterances))
    return utterances


def import_corpus(
    format: str, root: str | Path, *, languages: Sequence[str] | None = None, **options: Any
) -> list[Utterance]:
    """Import a corpus whose format is known. The arguments, result and errors are those of `open_corpus`."""
    return open_corpus(root, format, languages=languages, **options)


def detect_corpus_format(path: Path, languages: Sequence[str] | None = None) -> str:
    """Return the key in `FORMATS` for a corpus. `languages` helps to recognise annotations of user-defined names."""
    if path.is_file():
        return "annotated" if annotated.is_annotated_corpus(path, languages) else "manifest"
    if published_format := detect_published_format(path):
        return published_format
    return "annotated" if path.is_dir() and annotated.is_annotated_corpus(path, languages) else "folders"


def detect_published_format(directory: Path) -> str | None:
    """Return the key in `FORMATS` for a directory that has the files of Kaldi or of a published corpus, or None."""
    for pattern, format in FORMATS_BY_PATTERN.items():
        if any(directory.glob(pattern)):
            return format
    for pattern, format in FORMATS_BY_NESTED_PATTERN.items():
        if glob_nested(directory, [pattern]):
            return format
    for table in glob_nested(directory, [f"{subset}.tsv" for subset in STANDARD_SUBSETS]):
        if table_format := _detect_table_format(table):
            return table_format
    return None


def scan_corpus(
    root: Path,
    format: str | None,
    report: ValidationReport,
    *,
    languages: Sequence[str] | None,
    known_languages: Sequence[str] = (),
    tiers: Mapping[str, str] | None,
    options: dict[str, Any],
) -> list[Utterance]:
    """Return the valid utterances, sorted by id, and add all errors to `report`. See `open_corpus` for the rest."""
    root = Path(os.path.abspath(root))  # noqa: PTH100 (resolve() would rename a symlinked language directory)
    utterances_by_id: dict[str, Utterance] = {}
    with report.collect_errors():
        languages = _validate_languages(languages)
        if tiers:
            options = options | {"tiers": dict(tiers) if isinstance(tiers, Mapping) else tiers}
        format = format or ("annotated" if tiers else detect_corpus_format(root, languages))
        _check_options(format, options)
        if not root.exists():
            raise CorpusError(f"{root}: no such file or directory. Check the path.")

        utterances = list(FORMATS[format](root, report, languages, **options))
        names = {utterance.language for utterance in utterances}
        merged_names = _merge_corpus_languages(root, names, languages, known_languages)
        for utterance in utterances:
            if utterance.language not in merged_names:
                continue
            if merged_names[utterance.language] != utterance.language:
                utterance = replace(utterance, language=merged_names[utterance.language])
            if format != "kaldi" and is_command(utterance.audio):
                message = f"the path {utterance.audio} would be parsed as a command. Remove the | from its name."
                report.add_error(root, None, message)
            elif utterance.id in utterances_by_id:
                sources = f"{utterances_by_id[utterance.id].audio} and {utterance.audio}"
                report.add_error(root, None, f'duplicate id "{utterance.id}", for {sources}. Rename or remove one.')
            else:
                utterances_by_id[utterance.id] = utterance
        if utterances:
            check_languages_present(root, languages, names)
        if not utterances_by_id and not report.errors:
            report.add_error(
                root, None, f'no utterances in the "{format}" layout. See docs/corpora.md for the layouts.'
            )
    return [utterances_by_id[utterance_id] for utterance_id in sorted(utterances_by_id)]


def _merge_corpus_languages(
    root: Path, names: set[str], languages: Sequence[str] | None, known_languages: Sequence[str]
) -> dict[str, str]:
    """Return the merged name of each requested language in `names`, and log the names that become one language."""
    if languages is None:
        merged_names = merge_language_names(sorted(names), known_languages)
    else:
        merged_names = match_languages(sorted(names), languages)
    synonyms_by_language: dict[str, list[str]] = {}
    for name, merged_name in merged_names.items():
        synonyms_by_language.setdefault(merged_name, []).append(name)
    for language, synonyms in synonyms_by_language.items():
        if len(synonyms) > 1:
            logging.getLogger("phonolid").warning('%s: merged %s into the language "%s"', root, synonyms, language)
    return merged_names


def _detect_table_format(table: Path) -> str | None:
    """Classify a train.tsv, dev.tsv or test.tsv, which many corpora have, by its first line or its audio directory."""
    with table.open("rb") as file:
        first_line = file.readline(MAX_HEADER_BYTES)
    if b"client_id" in first_line:
        return "commonvoice"
    has_fleurs_layout = "_" in table.parent.name and (table.parent / "audio" / table.stem).is_dir()
    return "fleurs" if has_fleurs_layout or re.search(rb"^\W*\d+\W+\w+\.wav", first_line) else None


def _validate_languages(languages: Sequence[str] | None) -> list[str] | None:
    if languages is None:
        return None
    if isinstance(languages, str) or not all(isinstance(language, str) for language in languages):
        raise InvalidArgumentError(
            f'languages must be a list of strings, got {languages!r}. In YAML, quote a code such as "no".'
        )
    return [normalise_nfc(language) for language in languages]


def _check_options(format: str, options: dict[str, Any]) -> None:
    """Check the names and types of `options` against the importer's keyword-only parameters."""
    if format not in FORMATS:
        raise InvalidArgumentError(f'unknown corpus format "{format}". Choose from: {", ".join(FORMATS)}.')
    option_types = {
        parameter.name: parameter.annotation
        for parameter in inspect.signature(FORMATS[format]).parameters.values()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    for name, value in options.items():
        if name not in option_types:
            raise InvalidArgumentError(
                f'the {format} format has no option "{name}". Its options are: {", ".join(option_types) or "none"}.'
            )
        if not _matches_type(value, option_types[name]):
            raise InvalidArgumentError(
                f'the {format} option "{name}" cannot be {value!r}; its type is {option_types[name]}. '
                "See docs/corpora.md for examples."
            )


def _matches_type(value: Any, annotation: Any) -> bool:
    """Return whether a value from YAML has the type in an importer's signature."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is UnionType:
        return any(_matches_type(value, alternative) for alternative in arguments)
    if origin in (list, Sequence):
        return isinstance(value, list) and all(_matches_type(item, arguments[0]) for item in value)
    if origin in (dict, Mapping):
        key_type, value_type = arguments
        return isinstance(value, dict) and all(
            _matches_type(key, key_type) and _matches_type(item, value_type) for key, item in value.items()
        )
    return isinstance(value, annotation)
