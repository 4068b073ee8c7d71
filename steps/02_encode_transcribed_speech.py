#!/usr/bin/env python3
"""Make the universal recogniser's training set: transcripts in one IPA inventory, and the frames of both encoders.

Utterances that espeak-ng cannot read are skipped. The encoders are frozen, so their frames are computed only once.
"""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from zlib import crc32

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.recogniser import SILENCE_NAME
from phonolid.common.constants import SAMPLE_RATE
from phonolid.corpus import Utterance, read_kaldi
from phonolid.corpus.reading import process_utterances, sort_by_recording
from phonolid.corpus.task import Task
from phonolid.encoders.universal.dataset import EncodedUtterance, encode_speech, write_dataset
from phonolid.encoders.whisper.encoder import WhisperEncoder
from phonolid.lm.g2p import PhoneTranscript, get_espeak_voice
from phonolid.lm.inventory import build_inventory, convert_to_phone_ids, phonemise_utterances
from phonolid_recipe.stage import DIRECTORY_LIST, Stage


def normalise_sentence(text: str | None) -> str:
    """Return `text` without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, (text or "").casefold()))


def subsample_languages(
    utterances: Iterable[Utterance], seconds_by_id: Mapping[str, float], max_seconds: float
) -> list[Utterance]:
    """Select utterances in a fixed pseudo-random order, until their espeak-ng voice has `max_seconds`."""
    seconds_by_voice: Counter[str] = Counter()
    selected = []
    for utterance in sorted(utterances, key=lambda utterance: crc32(utterance.id.encode())):
        voice = get_espeak_voice(utterance.language)
        if seconds_by_voice[voice] < max_seconds:
            seconds_by_voice[voice] += round(seconds_by_id[utterance.id])
            selected.append(utterance)
    return sort_by_recording(selected)


def encode_utterances(
    args: Namespace,
    utterances: Sequence[Utterance],
    transcripts: Mapping[str, PhoneTranscript],
    phones: tuple[str, ...],
    encoder: WhisperEncoder,
) -> Iterator[EncodedUtterance]:
    """Yield the utterances that have speech, with their frames."""
    acoustic_model = AcousticModel.load_shipped()

    def encode_blocks(blocks: Iterator[np.ndarray]) -> dict[str, np.ndarray] | None:
        return encode_speech(np.concatenate([np.zeros(0, np.float32), *blocks]), acoustic_model, encoder)

    for index, frames, _ in process_utterances(utterances, SAMPLE_RATE, encode_blocks, args.allow_commands, args.jobs):
        utterance = utterances[index]
        if frames is not None:
            phone_ids = convert_to_phone_ids(transcripts[utterance.id], phones)
            yield EncodedUtterance(get_espeak_voice(utterance.language), phone_ids, frames)


def main(args: Namespace, output_directory: Path) -> None:
    data = Task.read(args.data)
    test_sentences = {
        normalise_sentence(utterance.text)
        for directory in args.without_sentences_of
        for utterance in read_kaldi(directory)
    }
    transcripts = phonemise_utterances(
        utterance for utterance in data.utterances if normalise_sentence(utterance.text) not in test_sentences
    )
    phones = (SILENCE_NAME, *build_inventory(transcripts.values()))
    seconds_by_id = dict(zip((utterance.id for utterance in data.utterances), data.durations_seconds, strict=True))
    transcribed = (utterance for utterance in data.utterances if utterance.id in transcripts)
    utterances = subsample_languages(transcribed, seconds_by_id, 60 * args.max_minutes)
    encoder = WhisperEncoder.open(args.weights)
    write_dataset(output_directory, phones, encoder, encode_utterances(args, utterances, transcripts, phones, encoder))


if __name__ == "__main__":
    stage = Stage(__doc__, "--allow-commands --jobs data")
    stage.add_argument(
        "--weights",
        default="base",
        help="Use these Whisper weights: tiny, base, small or a directory. The default is %(default)s.",
    )
    stage.add_argument(
        "--max-minutes",
        type=float,
        default=30,
        metavar="N",
        help="Use at most N minutes of recordings in each language. The default is %(default)s.",
    )
    stage.add_argument(
        "--without-sentences-of",
        **DIRECTORY_LIST,
        default=[],
        help="Exclude every utterance whose sentence also occurs in these data directories.",
    )
    stage.run(main)
