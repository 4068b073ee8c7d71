#!/usr/bin/env python3
"""Add phone transcripts to a data directory, using espeak-ng or a pronunciation lexicon.

Rare phones are replaced with similar, more frequent ones. Sentences that cannot be converted are counted and omitted.
Phone transcripts that the corpus already has are kept unchanged.
"""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from phonolid.common.errors import CorpusError
from phonolid.common.files import read_text
from phonolid.common.progress import logger, track_progress
from phonolid.common.tables import write_tsv
from phonolid.corpus.task import Task
from phonolid.corpus.utterance import format_transcript
from phonolid.lm.g2p import (
    PhoneTranscript,
    map_to_inventory,
    phonemise_with_espeak,
    phonemise_with_lexicon,
    select_frequent_phones,
    tokenise_words,
)
from phonolid.lm.lexicon import read_lexicon
from phonolid_recipe.stage import Stage
from phonolid_recipe.yaml_files import read_yaml

MAX_UNCONVERTED_FRACTION = 0.25


@dataclass
class Phonemiser:
    """Converts sentences to phones, and counts the words that a lexicon does not cover.

    Attributes:
        lexicon_paths: The lexicon of each language that has one. All other languages use espeak-ng.
        oov_counts: The number of occurrences of each out-of-vocabulary (word, language).
    """

    lexicon_paths: Mapping[str, str]
    oov_counts: Counter[tuple[str, str]] = field(default_factory=Counter)

    def convert_sentences(self, sentences: Sequence[str], language: str) -> list[PhoneTranscript | None]:
        """Return each sentence's transcript, or None if it cannot be converted."""
        lexicon_path = self.lexicon_paths.get(language)
        if not lexicon_path:
            return phonemise_with_espeak(sentences, language)
        lexicon = read_lexicon(Path(lexicon_path))
        for sentence in sentences:
            words = tokenise_words(sentence, lexicon)
            self.oov_counts.update((word, language) for word in words if word not in lexicon)
        return phonemise_with_lexicon(sentences, lexicon)

    def write_oov_words(self, path: Path) -> None:
        """Write the out-of-vocabulary words, most frequent first. If there are none, delete any earlier list."""
        path.unlink(missing_ok=True)
        if not self.oov_counts:
            return
        ranked = sorted(self.oov_counts.items(), key=lambda item: (-item[1], item[0]))
        write_tsv(path, [{"word": word, "count": count, "language": language} for (word, language), count in ranked])
        logger.warning(
            "%d words are not in the lexicon. They are listed in %s, most frequent first.", len(ranked), path
        )


def convert_utterances(task: Task, phonemiser: Phonemiser) -> dict[str, PhoneTranscript | None]:
    """Convert the utterances that have text but no phone transcript, and return the results by utterance id."""
    transcripts: dict[str, PhoneTranscript | None] = {}
    for language in track_progress(task.languages, "converting text to phones"):
        texts = {
            utterance.id: utterance.text
            for utterance in task.utterances
            if utterance.language == language and utterance.text and not utterance.phones
        }
        if texts:
            transcripts.update(zip(texts, phonemiser.convert_sentences(list(texts.values()), language), strict=True))
    return transcripts


def normalise_sentence(sentence: str) -> str:
    """Return a comparison key that ignores case, spaces and punctuation."""
    return re.sub(r"\W", "", sentence.casefold())


def read_task_text(path: Path, task: Task) -> list[str]:
    """Read one sentence per line from `path` or `path/text.txt`, omitting empty lines and the task's test sentences."""
    test_utterances = [utterance for split in task.splits for utterance in task.select_utterances(split.test)]
    excluded_keys = {"", *(normalise_sentence(utterance.text) for utterance in test_utterances if utterance.text)}
    lines = read_text(path / "text.txt" if path.is_dir() else path).splitlines()
    return [line for line in lines if normalise_sentence(line) not in excluded_keys]


def check_conversion_rate(transcripts: Sequence[PhoneTranscript | None], description: str) -> None:
    """Log the number of unconverted sentences, and raise CorpusError if they exceed MAX_UNCONVERTED_FRACTION."""
    unconverted_count = transcripts.count(None)
    summary = f"{unconverted_count} of {len(transcripts)} {description} cannot be converted to phones"
    if not transcripts or unconverted_count > MAX_UNCONVERTED_FRACTION * len(transcripts):
        raise CorpusError(
            f"{summary}; the maximum is {MAX_UNCONVERTED_FRACTION:.0%}. "
            "Check the transcripts, or provide a lexicon for the language."
        )
    if unconverted_count:
        logger.info("%s, and are omitted.", summary)


def write_lines(path: Path, lines: Iterable[str | None]) -> None:
    """Write the non-empty `lines` as a UTF-8 text file."""
    path.write_text("".join(f"{line}\n" for line in lines if line), encoding="utf-8")


def main(args: Namespace, output_directory: Path) -> None:
    task = Task.read(args.data, args.languages)
    existing_transcripts = {
        utterance.id: utterance.words
        for utterance in task.utterances
        if utterance.phones and utterance.language in task.languages
    }
    phonemiser = Phonemiser(dict(args.lexicon or ()))
    converted_transcripts = convert_utterances(task, phonemiser)
    text_transcripts: list[PhoneTranscript | None] = []
    if args.task_text:
        text_transcripts = phonemiser.convert_sentences(read_task_text(args.task_text, task), task.languages[0])
    # The list is outside the output directory, so that it remains if too many missing words make the stage fail.
    phonemiser.write_oov_words(args.out.with_name(f"{args.out.name}.missing_words.tsv"))

    inventory = select_frequent_phones(filter(None, text_transcripts or converted_transcripts.values()), args.rarest)
    inventory |= {phone for words in existing_transcripts.values() for word in words for phone in word}
    similar_phones = read_yaml(args.similar_phones) if args.similar_phones else {}
    mapped_transcripts = map_to_inventory(list(converted_transcripts.values()), inventory, similar_phones)
    transcripts = dict(zip(converted_transcripts, mapped_transcripts, strict=True)) | existing_transcripts
    check_conversion_rate(list(transcripts.values()), "transcripts")

    utterances = [
        replace(utterance, phones=format_transcript(transcripts.get(utterance.id))) for utterance in task.utterances
    ]
    replace(task, utterances=utterances).write(output_directory)
    write_lines(output_directory / "phones.txt", sorted(inventory))
    if args.task_text:
        text_transcripts = map_to_inventory(text_transcripts, inventory, similar_phones)
        check_conversion_rate(text_transcripts, "sentences of the task text")
        write_lines(output_directory / "task_text", map(format_transcript, text_transcripts))


if __name__ == "__main__":
    stage = Stage(__doc__, "--similar-phones --language data")
    stage.add_argument(
        "--lexicon",
        nargs=2,
        action="append",
        metavar=("LANGUAGE", "FILE"),
        help="Use this lexicon for the language instead of espeak-ng. Repeat the option for each language.",
    )
    stage.add_argument(
        "--rarest",
        type=float,
        default=0.001,
        metavar="FRACTION",
        help="Replace the phones whose relative frequency is below this. The default is %(default)s.",
    )
    stage.add_argument(
        "--task-text",
        type=Path,
        nargs="?",
        metavar="PATH",
        help="Also convert this file of sentences from the test domain, one per line, in the first language. "
        "PATH may be a directory that contains text.txt.",
    )
    stage.run(main)
