"""The `folders` format: audio files in `<language>/` or `<language>/<speaker>/` directories."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from phonolid.audio.discovery import find_audio_files, is_hidden
from phonolid.corpus.fields import check_language_names, make_ids_from_paths, match_languages, normalise_nfc
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import Utterance


def scan_utterances(root: Path, report: ValidationReport, languages: Sequence[str] | None) -> Iterator[Utterance]:
    """Yield one utterance per audio file. Only the directories of the requested `languages` are checked for errors."""
    components_by_path = {path: path.relative_to(root).parts for path in find_audio_files(root)}
    names_with_audio = {components[0] for components in components_by_path.values()}
    directories = [path for path in sorted(root.iterdir()) if path.is_dir() and not is_hidden(path.name)]
    requested_names = match_languages((normalise_nfc(directory.name) for directory in directories), languages)
    language_occurrences = []
    for directory in directories:
        language = normalise_nfc(directory.name)
        if language not in requested_names:
            continue
        if directory.name in names_with_audio:
            language_occurrences.append((language, directory, None))
        else:
            report.add_error(directory, None, "this language has no audio. Add recordings, or remove the directory.")
    check_language_names(language_occurrences, report)

    utterance_ids = make_ids_from_paths(list(components_by_path.values()))
    for (path, components), utterance_id in zip(components_by_path.items(), utterance_ids, strict=True):
        if len(components) == 1:
            report.skipped_counts["files outside the language directories"] += 1
        else:
            speaker = normalise_nfc(components[1]) if len(components) > 2 else None
            yield Utterance(utterance_id, str(path), normalise_nfc(components[0]), speaker)
