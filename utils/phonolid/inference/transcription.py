"""Timed phone transcription of a recording."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import FRAME_SECONDS, AcousticModel
from phonolid.acoustic.recogniser import SILENCE_NAME, Recogniser, Transitions
from phonolid.common.archive import load_archive
from phonolid.common.arguments import convert_path
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import InvalidArgumentError
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.encoders.phone_bigrams import LIKELIHOOD_FLOOR
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.encoders.universal.networks import UNIVERSAL, UniversalModel
from phonolid.encoders.universal.recogniser import NeuralRecogniser, load_neural_recogniser
from phonolid.inference.audio_input import Audio, AudioInput
from phonolid.inference.chunking import map_speech_chunks

UNIVERSAL_SIZES = {UNIVERSAL: "embedded", f"{UNIVERSAL}-whisper": "whisper"}  # by the name that users give
RECOGNISER_TYPES: tuple[type[Recogniser | AcousticModel | UniversalModel], ...] = (
    Recogniser,
    AcousticModel,
    UniversalModel,
)
NETWORK_INSERTION_PENALTY = 1.0
NETWORK_SELF_LOOP_PROB = 0.5

# The start and end within a chunk, in seconds, and the name of each phone.
type TimedPhones = Iterable[tuple[float, float, str]]


class Phone(NamedTuple):
    """A phone's start and end in the recording, in seconds, and its name."""

    start: float
    end: float
    name: str


def phones(
    audio: Audio,
    rate: int | None = None,
    *,
    recogniser: str | Path = UNIVERSAL,
    channel: int | None = None,
    track: int | None = None,
) -> list[Phone]:
    """Return the phones of a recording in time order, without silences.

    Args:
        audio: A path, or samples of shape (sample_count,) or (sample_count, channel_count).
        rate: The sample rate of an array, in Hz.
        recogniser: "universal"; "universal-whisper", which is more accurate and slower, and requires the `neural`
            extra; the name of one of the embedded network's recognisers; or the path of a recogniser file.
        channel: The only channel to use, counted from 1. By default channels are downmixed.
        track: The audio track of a file, counted from 1.
    """
    recording = AudioInput(audio, rate, channel, track)
    acoustic_model, decode_chunk = _open_decoder(convert_path("recogniser", recogniser))

    def transcribe_chunk(chunk: SpeechChunk) -> list[Phone]:
        return locate_phones(chunk, decode_chunk(chunk))

    blocks = recording.stream_samples(SAMPLE_RATE)
    transcripts = map_speech_chunks(transcribe_chunk, blocks, SAMPLE_RATE, acoustic_model, jobs=None)
    return [phone for transcript in transcripts for phone in transcript]


def locate_phones(chunk: SpeechChunk, timed_phones: TimedPhones) -> list[Phone]:
    """Convert the times of `timed_phones` from offsets in `chunk` to times in the recording, and drop the silences."""
    transcript = []
    for start_offset, end_offset, name in timed_phones:
        start = round(chunk.audio.get_source_time(start_offset), 2)
        end = round(chunk.audio.get_source_time(end_offset, is_end=True), 2)
        if name != SILENCE_NAME and start < end:
            transcript.append(Phone(start, end, name))
    return transcript


def _open_decoder(name_or_path: Path) -> tuple[AcousticModel, Callable[[SpeechChunk], TimedPhones]]:
    """Return the acoustic model that detects speech, and the function that decodes a chunk."""
    shipped_model = AcousticModel.load_shipped()
    if str(name_or_path) in UNIVERSAL_SIZES:
        return shipped_model, partial(_decode_with_hmm, load_neural_recogniser(UNIVERSAL_SIZES[str(name_or_path)]))
    if str(name_or_path) in shipped_model.names:
        return shipped_model, partial(decode_with_network, shipped_model.names.index(str(name_or_path)))
    if not name_or_path.exists():
        names = ", ".join([*UNIVERSAL_SIZES, *shipped_model.names])
        raise InvalidArgumentError(f'There is no recogniser "{name_or_path}". Name a file, or one of: {names}.')
    custom_recogniser = load_archive(name_or_path, RECOGNISER_TYPES)
    if isinstance(custom_recogniser, UniversalModel):
        return shipped_model, partial(_decode_with_hmm, NeuralRecogniser(custom_recogniser.embedded))
    if isinstance(custom_recogniser, Recogniser):
        return shipped_model, partial(_decode_with_hmm, custom_recogniser)
    # The last recogniser has clustered units and no phone names, so the one before it is used.
    return custom_recogniser, partial(decode_with_network, len(custom_recogniser.names) - 2)


def _decode_with_hmm(recogniser: Recogniser | NeuralRecogniser, chunk: SpeechChunk) -> TimedPhones:
    log_likelihoods = recogniser(chunk.get_samples(recogniser.front_end.rate))
    decoding = decode_phone_loop(log_likelihoods, recogniser.transitions, recogniser.insertion_penalty)
    return decoding.get_timed_units(recogniser.phones)


def decode_with_network(recogniser_index: int, chunk: SpeechChunk) -> TimedPhones:
    """Return the best path, with silences, of one recogniser of the chunk's acoustic model."""
    posteriors = chunk.network_output.posteriors[recogniser_index]
    log_posteriors = np.log(posteriors + np.float32(LIKELIHOOD_FLOOR))[:, None]
    transitions = Transitions.from_self_loop_probs(np.full(log_posteriors.shape[1:], NETWORK_SELF_LOOP_PROB))
    decoding = decode_phone_loop(log_posteriors, transitions, NETWORK_INSERTION_PENALTY)
    return decoding.get_timed_units(chunk.acoustic_model.phones[recogniser_index], FRAME_SECONDS)
