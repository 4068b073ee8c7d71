"""The OGI Multi-language Telephone Speech corpus, in its 1994 and 2006 releases."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from phonolid.audio import find_audio_files
from phonolid.common.errors import CorpusError, InvalidArgumentError
from phonolid.corpus.delimited import read_numbered_lines
from phonolid.corpus.report import ValidationReport
from phonolid.corpus.utterance import Utterance

FILE_NAME_PATTERNS = (  # The groups are the language prefix, the call number and the utterance type.
    re.compile(r"([a-z]{2})([0-9]+)([a-z]{3})\.(?:wav|sph)"),  # LDC94S17: en084nlg.wav
    re.compile(r"([a-z]{2})call-([0-9]+)-\w+\.([\w-]+)\.wav"),  # LDC2006S35: KOcall-70-G.nlang.wav
)
LANGUAGES_BY_PREFIX = {
    **{code: code for code in ("en", "fa", "fr", "hi", "ja", "ko", "ta", "vi")},
    "ge": "de",
    "ma": "zh-CN",
    "sp": "es",
}
STYLES_BY_UTTERANCE_TYPE = {
    **dict.fromkeys(["nlg", "clg", "dow", "num", "nlang", "clang"], "fixed"),
    **dict.fromkeys(["htl", "htc", "roo", "mea", "room", "meal"], "short"),
    **dict.fromkeys(["stb", "sta", "story-bt", "story-at"], "spontaneous"),
}
RELEASED_LISTS = {"train": "trn_test/train.lst", "dev": "trn_test/devtest.lst", "test": "trn_test/evaltest.lst"}

CallId = tuple[str, int]  # The corpus's two-letter language prefix, and the call number.


def scan_utterances(
    root: Path,
    report: ValidationReport,
    languages: Sequence[str] | None,
    *,
    lists: dict[str, str | list[str]] | None = None,
    call_field: int = 2,
    unlisted: str | None = None,
    styles: dict[str, str] | None = None,
    codes: dict[str, str] | None = None,
) -> Iterator[Utterance]:
    """Yield the utterances of OGI-TS. Each call counts as one speaker.

    Args:
        root: The corpus directory.
        report: Receives the errors.
        languages: Unused. The caller filters the utterances.
        lists: The files that list the calls of each subset. The default is RELEASED_LISTS, and {} gives no split.
        call_field: The column, from 1, that has the call in those files.
        unlisted: The subset of the calls that are in no list. None skips them.
        styles: Additions to STYLES_BY_UTTERANCE_TYPE.
        codes: Additions to LANGUAGES_BY_PREFIX.

    Raises:
        InvalidArgumentError: `lists` or `unlisted` names an unknown subset.
    """
    styles_by_type = STYLES_BY_UTTERANCE_TYPE | (styles or {})
    languages_by_prefix = LANGUAGES_BY_PREFIX | (codes or {})
    if lists is None:
        lists = {subset: file_name for subset, file_name in RELEASED_LISTS.items() if (root / file_name).exists()}
    unknown_subsets = {*lists, unlisted or "train"} - RELEASED_LISTS.keys()
    if unknown_subsets:
        raise InvalidArgumentError(f'{root}: "{min(unknown_subsets)}" is not a subset. Use train, dev or test.')
    subset_by_call = _read_call_lists(root, lists, call_field, report)

    for path in find_audio_files(root):
        match = next(filter(None, (pattern.fullmatch(path.name.lower()) for pattern in FILE_NAME_PATTERNS)), None)
        if match is None:
            report.skipped_counts["files that are not named like a call"] += 1
            continue
        prefix, call_number, utterance_type = match.groups()
        language = languages_by_prefix.get(prefix)
        style = styles_by_type.get(utterance_type)
        subset = subset_by_call.get((prefix, int(call_number)), unlisted) if lists else None
        if language is None:
            report.skipped_counts[f'files of the unknown language "{prefix}" (see the option codes)'] += 1
        elif style is None:
            report.skipped_counts[f'files of the unknown type "{utterance_type}" (see the option styles)'] += 1
        elif lists and subset is None:
            report.skipped_counts[f"{language} files in no list (see the option unlisted)"] += 1
        else:
            speaker = f"{prefix}{int(call_number):03d}"
            yield Utterance(f"{speaker}-{utterance_type}", str(path), language, speaker, style=style, part=subset)


def _read_call_lists(
    root: Path, lists: dict[str, str | list[str]], call_field: int, report: ValidationReport
) -> dict[CallId, str]:
    subset_by_call: dict[CallId, str] = {}
    for subset, file_names in lists.items():
        for file_name in [file_names] if isinstance(file_names, str) else file_names:
            path = root / file_name
            for line_number, line in read_numbered_lines(path, report):
                with report.collect_errors(path, line_number):
                    first_subset = subset_by_call.setdefault(_parse_call_id(line, call_field), subset)
                    if first_subset != subset:
                        raise CorpusError(f"this call is also listed for {first_subset}. Keep it in one subset.")
    return subset_by_call


def _parse_call_id(line: str, call_field: int) -> CallId:
    """Parse `en084`, alone or in column `call_field`, or a language and a number, as in `english 84`."""
    columns = line.lower().split()
    call = columns[0] if len(columns) == 1 else dict(enumerate(columns, 1)).get(call_field, "")
    if call.isdigit():
        call = columns[0][:2] + call
    match = re.match(r"([a-z]{2})[a-z-]*([0-9]{1,9})", call)
    if match is None:
        raise CorpusError(f"field {call_field} is not a call such as en084. Correct it, or set the option call_field.")
    return match[1], int(match[2])
