"""`phonolid info`."""

import json
from argparse import Namespace
from collections.abc import Collection

from phonolid.cli.models import load_model
from phonolid.common.language_codes import format_language
from phonolid.common.tables import format_markdown_table
from phonolid.inference.summary import Summary, summarise

MAX_DISPLAYED_CONFUSION_COUNT = 5


def run_command(args: Namespace) -> int:
    summary = summarise(load_model(args.model or args.model_option, neural=args.neural))
    if args.json:
        print(json.dumps(summary.to_dict()))
        return 0
    print(format_summary(summary))
    if summary.confused:
        descriptions = (
            f"{reference} identified as {predicted} ({percent:.0f}%)"
            for reference, predicted, percent in summary.confused[:MAX_DISPLAYED_CONFUSION_COUNT]
        )
        print("Predicted confusions:", ", ".join(descriptions))
    return 0


def format_summary(summary: Summary, selected_languages: Collection[str] | None = None) -> str:
    """Return a table of the model's languages (or only `selected_languages`), its expected error, and advice."""
    if summary.error_percent is None:
        names = ", ".join(language.name for language in summary.languages)
        return (
            f"Languages: {names}.\n"
            "This model is a classifier, which stores no training statistics. Retrain it to see its expected error."
        )
    task = " in verifying" if len(summary.languages) == 1 else ""
    return (
        f"{_format_language_table(summary, selected_languages)}\n"
        f"Expected error{task} on new speakers: {summary.error_percent:.1f}% on a sentence, "
        f"{summary.long_error_percent:.1f}% on half a minute.\n{_format_advice(summary)}"
    )


def _format_language_table(summary: Summary, selected_languages: Collection[str] | None) -> str:
    has_text = any(language.letters for language in summary.languages)
    text_titles = ["letters of text"] if has_text else []
    rows = []
    for name, minutes, speaker_count, letter_count, error_percent in summary.languages:
        if selected_languages is None or name in selected_languages:
            text_cells = [letter_count] if has_text else []
            rows.append([format_language(name), f"{minutes:.1f}", speaker_count, *text_cells, f"{error_percent:.0f}"])
    return format_markdown_table(["language", "minutes of speech", "speakers", *text_titles, "expected error, %"], rows)


def _format_advice(summary: Summary) -> str:
    if not any(language.minutes for language in summary.languages):
        return "Any recordings would help."
    return (
        f"On a sentence it would be {summary.with_more_speakers:.1f}% if the same minutes came from twice as many "
        f"speakers, and {summary.with_more_minutes:.1f}% if each speaker spoke twice as long."
    )
