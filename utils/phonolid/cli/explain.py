"""`phonolid explain`."""

import json
from argparse import Namespace
from collections.abc import Sequence

from phonolid.cli.models import load_model
from phonolid.cli.pipes import buffer_pipes
from phonolid.common.language_codes import format_language
from phonolid.common.progress import logger
from phonolid.common.tables import format_markdown_table
from phonolid.inference.explanation import Explanation, explain
from phonolid.inference.ngram_evidence import NgramEvidence
from phonolid.inference.transcription import Phone

MAX_DISPLAYED_OCCURRENCE_COUNT = 4
MAX_PHONES_PER_LINE = 32
MIN_LINE_BREAK_PAUSE_SECONDS = 0.3
TERM_DESCRIPTIONS = {
    "embedding": "phone bigrams of the embedding",
    "text": "n-gram models of text",
    "other": "other features, offsets and priors",
}


def run_command(args: Namespace) -> int:
    model = load_model(args.model, neural=args.neural, weights=args.weights)
    with buffer_pipes([args.file]) as (source,):
        explanation = explain(
            source,
            model=model,
            languages=args.languages,
            ngram_count=args.ngrams,
            channel=args.channel,
            track=args.track,
            jobs=args.jobs,
        )
    if args.json:
        print(json.dumps({"path": args.file} | explanation.to_dict()))
        return 0
    for warning in explanation.answer.warnings:
        logger.warning("%s: %s", args.file, warning)
    print(format_explanation(explanation))
    return 0


def format_explanation(explanation: Explanation) -> str:
    """Return the result, the decoded phones, a table of the n-grams, and their fraction of the margin."""
    answer = explanation.answer
    if explanation.best is None or explanation.runner_up is None:
        return f"There is nothing to explain: {answer.reason}."
    best, runner_up = (
        f"{format_language(name)}, {answer.probabilities[name]:.1%}"
        for name in (explanation.best, explanation.runner_up)
    )
    lines = [f"Best: {best}. Runner-up: {runner_up}. Margin: {explanation.margin:.2f} nats."]
    if answer.reason:
        lines.append(f'The result is "{answer.reason}", so these are only the nearest candidates.')
    if answer.mixed:
        lines.append("The recording has several languages. This explains the speech of the main one.")
    lines += ["", "Phones:", *_format_phone_lines(explanation.phones), ""]
    header = ["n-gram", "source", "nats", "times, s"]
    rows = [
        [" ".join(ngram.phones), ngram.source, f"{ngram.contribution:.2f}", _format_occurrences(ngram)]
        for ngram in explanation.ngrams
    ]
    lines += [f"N-grams that most favour {explanation.best} over {explanation.runner_up}:"]
    lines.append(format_markdown_table(header, rows))
    if explanation.explained_fraction is not None:
        lines.append(f"The listed n-grams account for {explanation.explained_fraction:.0%} of the margin.")
    terms = (f"{value:+.2f} from {TERM_DESCRIPTIONS[name]}" for name, value in explanation.margin_terms.items())
    lines.append(f"The whole margin is {'; '.join(terms)}.")
    return "\n".join(lines)


def _format_phone_lines(phones: Sequence[Phone]) -> list[str]:
    phrases: list[list[Phone]] = []
    for phone in phones:
        follows_pause = not phrases or phone.start - phrases[-1][-1].end >= MIN_LINE_BREAK_PAUSE_SECONDS
        if follows_pause or len(phrases[-1]) == MAX_PHONES_PER_LINE:
            phrases.append([])
        phrases[-1].append(phone)
    return [
        f"{phrase[0].start:8.2f} {phrase[-1].end:8.2f}  {' '.join(phone.name for phone in phrase)}"
        for phrase in phrases
    ]


def _format_occurrences(ngram: NgramEvidence) -> str:
    intervals = [f"{start:.2f}–{end:.2f}" for start, end in ngram.occurrences[:MAX_DISPLAYED_OCCURRENCE_COUNT]]
    omitted_count = len(ngram.occurrences) - len(intervals)
    return ", ".join(intervals) + (f" and {omitted_count} more" if omitted_count else "")
