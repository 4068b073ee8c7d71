"""The audio argument of the public API, as a stream of mono samples."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phonolid.audio import DecodeReport, get_audio_duration, is_command, resample_audio, stream_audio
from phonolid.audio.channels import downmix_to_mono
from phonolid.audio.dc_offset import remove_dc_offset
from phonolid.audio.decoder import AudioBlock
from phonolid.common.arguments import check_positive_integer
from phonolid.common.errors import AudioError, CorpusError, PhonolidError
from phonolid.corpus.items import Item
from phonolid.corpus.samples import extract_segments
from phonolid.corpus.utterance import Utterance
from phonolid.inference.audio_values import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE, Waveform, convert_audio, convert_samples

__all__ = [
    "MAX_SAMPLE_RATE",
    "MIN_SAMPLE_RATE",
    "Audio",
    "AudioInput",
    "convert_samples",
    "load_item_segments",
    "spans_recording",
]

type Audio = Any  # `Identifier.identify` lists the types, most of which belong to libraries that may be absent.

# Manifests round a recording's duration, and decoders disagree about the padding of a compressed file.
MAX_DURATION_ERROR_SECONDS = 0.1


@dataclass(frozen=True)
class AudioInput:
    """A validated recording.

    Attributes:
        audio: Any value that `convert_audio` accepts. It is replaced by the converted value.
        array_rate: The sample rate of an array that does not carry one, in Hz.
        channel: The channel to use, counted from 1. None downmixes them. An item's own channel has priority.
        track: The audio track of a file, counted from 1. None selects the default track.
    """

    audio: Audio
    array_rate: int | None = None
    channel: int | None = None
    track: int | None = None

    def __post_init__(self) -> None:
        check_positive_integer("channel", self.channel)
        check_positive_integer("track", self.track)
        audio = convert_audio(self.audio, self.array_rate)
        if isinstance(audio, Item):
            if audio.error:
                raise CorpusError(audio.error)
            object.__setattr__(self, "channel", audio.channel or self.channel)
            if audio.end is not None and spans_recording(audio, self.track):
                audio = replace(audio, end=None)  # It then gets exactly the result of its file.
        object.__setattr__(self, "audio", audio)

    @property
    def name(self) -> str:
        """The recording's name in messages."""
        if isinstance(self.audio, Item):
            return self.audio.path
        return "the array" if isinstance(self.audio, Waveform) else str(self.audio)

    def stream_samples(
        self, sample_rate: int, report: DecodeReport | None = None, *, suppress_crosstalk: bool = False
    ) -> Iterable[np.ndarray]:
        """Return blocks of mono float32 samples at `sample_rate`.

        Args:
            sample_rate: The output rate in Hz.
            report: Receives the warnings, and the channels that carry independent speech.
            suppress_crosstalk: Whether to mute the selected channel where it only picks up another channel's speech.
        """
        if isinstance(self.audio, Waveform):
            return self._resample_waveform(self.audio, sample_rate, report or DecodeReport(), suppress_crosstalk)
        if isinstance(self.audio, Item) and self.audio.is_segment:
            segment_report = DecodeReport()
            ((_, samples),) = load_item_segments([self.audio], sample_rate, self.channel, self.track, segment_report)
            if isinstance(samples, PhonolidError):
                raise samples
            if report:
                report.notices += segment_report.warnings
            return AudioInput(Waveform(samples[None], sample_rate)).stream_samples(sample_rate)
        return stream_audio(
            self.audio.audio if isinstance(self.audio, Item) else self.audio,
            sample_rate,
            channel=self.channel,
            suppress_crosstalk=suppress_crosstalk,
            track=self.track,
            allow_commands=isinstance(self.audio, Item) and self.audio.is_trusted_command,
            report=report,
        )

    def _resample_waveform(
        self, waveform: Waveform, sample_rate: int, report: DecodeReport, suppress_crosstalk: bool
    ) -> list[np.ndarray]:
        samples = waveform.samples
        if (self.channel or 1) > len(samples):
            raise AudioError(f"The array has no channel {self.channel}. Choose from 1 to {len(samples)}.")
        blocks = list(remove_dc_offset([AudioBlock(samples, waveform.rate)])) if samples.size else []
        mono_blocks = downmix_to_mono(blocks, lambda: blocks, self.channel, report, suppress_crosstalk)
        return [
            resample_audio(np.ascontiguousarray(block.samples[0]), waveform.rate, sample_rate) for block in mono_blocks
        ]


def load_item_segments(
    items: Sequence[Item], sample_rate: int, channel: int | None, track: int | None, report: DecodeReport
) -> Iterator[tuple[Item, np.ndarray | PhonolidError]]:
    """Yield each of `items` with its mono samples or its error, decoding their common recording and channel once.

    Memory use is bounded by the longest segment if `items` are sorted by start time.
    """
    first_item = items[0]
    blocks = stream_audio(
        first_item.audio,
        sample_rate,
        channel=first_item.channel or channel,
        track=track,
        allow_commands=first_item.is_trusted_command,
        report=report,
    )
    utterances = [Utterance(item.id or "", item.path, "", start=item.start, end=item.end) for item in items]
    for item, (_, samples) in zip(items, extract_segments(utterances, blocks, sample_rate), strict=True):
        yield item, samples


def spans_recording(item: Item, track: int | None = None) -> bool:
    """Return whether `item` is its whole recording, even if it has an end time. An unreadable recording counts."""
    if item.start > 0 or item.end is None:
        return item.start == 0
    if is_command(item.audio):
        return False
    try:
        return item.end >= get_audio_duration(item.audio, track=track) - MAX_DURATION_ERROR_SECONDS
    except AudioError:  # It is raised again when the audio is read.
        return True
