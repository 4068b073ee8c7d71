"""A few seconds of audio together with the acoustic model's analysis of it: the input of every speech encoder."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import FRAME_SECONDS, AcousticModel, NetworkOutput
from phonolid.audio import resample_audio
from phonolid.augmentation.effects import limit_bandwidth
from phonolid.frontend.segmentation import AudioChunk

MIN_SPEECH_SECONDS = 0.15  # a chunk with less speech is discarded
MAX_PHRASE_GAP_FRAMES = 5  # a longer run of non-speech frames ends a phrase
MAX_WINDOW_FRAMES = 50  # a longer phrase is divided into equal windows


@dataclass(frozen=True)
class SpeechChunk:
    """An audio chunk whose network output is computed once, on first use.

    A window is a slice of the network's frames, which are FRAME_SECONDS (30 ms) apart.

    Attributes:
        audio: The samples, and their time spans in the recording.
        acoustic_model: The model that detects speech and phones in them.
    """

    audio: AudioChunk
    acoustic_model: AcousticModel

    @classmethod
    def make_dummy(cls, acoustic_model: AcousticModel, sample_rate: int) -> SpeechChunk:
        """Return 0.25 s of noise, with which encoders load their weights and kernels."""
        samples = np.random.default_rng(0).random(sample_rate // 4, np.float32)
        return cls(AudioChunk(samples, sample_rate, ((0.0, 0.25),)), acoustic_model)

    @cached_property
    def _band_limited_samples(self) -> np.ndarray:
        cutoff_hz = self.acoustic_model.cutoff_hz
        return limit_bandwidth(self.audio.samples, self.audio.rate, cutoff_hz) if cutoff_hz else self.audio.samples

    def get_samples(self, sample_rate: int) -> np.ndarray:
        """Return the mono float32 samples at `sample_rate`, limited to the model's bandwidth."""
        return resample_audio(self._band_limited_samples, self.audio.rate, sample_rate)

    @cached_property
    def network_output(self) -> NetworkOutput:
        """The acoustic model's posteriors and embeddings for every frame."""
        return self.acoustic_model(self.get_samples(self.acoustic_model.front_end.rate))

    @cached_property
    def shared_outputs(self) -> dict[Hashable, Any]:
        """Intermediate results that several encoders need for this chunk, by a key that identifies the computation."""
        return {}

    @property
    def frame_count(self) -> int:
        """The number of network frames."""
        return len(self.network_output.speech_probabilities)

    @cached_property
    def speech_seconds(self) -> float:
        """The duration of speech, excluding pauses."""
        return float(self.network_output.non_silence_posteriors.sum()) * FRAME_SECONDS

    @cached_property
    def phone_confidence(self) -> float:
        """The acoustic model's mean confidence in its phones, from 0 to 1."""
        return self.acoustic_model.compute_phone_confidence(self.network_output)

    @property
    def is_speech(self) -> bool:
        """Whether the chunk contains enough speech to be scored, rather than music, tones or noise."""
        return (
            self.speech_seconds >= MIN_SPEECH_SECONDS
            and self.network_output.mean_speech_probability > self.acoustic_model.min_speech_probability
        )

    @property
    def full_window(self) -> slice:
        """The window that covers all frames."""
        return slice(0, self.frame_count)

    def find_phrase_windows(self) -> list[slice]:
        """Return windows of at most 1.5 s that cover the speech and exclude the pauses. There is at least one."""
        output = self.network_output
        speech_frames = np.flatnonzero((output.non_silence_posteriors > 0.5) & (output.speech_probabilities > 0.5))
        span_end_frames = np.cumsum([end - start for start, end in self.audio.spans]) / FRAME_SECONDS
        follows_pause = np.diff(speech_frames) > MAX_PHRASE_GAP_FRAMES
        starts_span = np.diff(np.searchsorted(span_end_frames, speech_frames)) > 0
        windows: list[slice] = []
        for phrase in np.split(speech_frames, np.flatnonzero(follows_pause | starts_span) + 1):
            if len(phrase) > 1:
                start = phrase[0]
                stop = phrase[-1] + 1
                window_count = -((start - stop) // MAX_WINDOW_FRAMES)
                boundaries = np.linspace(start, stop, window_count + 1).astype(int).tolist()
                windows += [slice(*pair) for pair in pairwise(boundaries)]
        return windows or [self.full_window]

    def rescale_windows(self, windows: Sequence[slice], frame_count: int) -> list[slice]:
        """Convert `windows` to slices of another sequence of `frame_count` frames or samples that spans the chunk."""
        source_count = max(1, self.frame_count)
        return [
            slice(window.start * frame_count // source_count, -(-window.stop * frame_count // source_count))
            for window in windows
        ]

    def extract_window(self, window: slice) -> SpeechChunk:
        """Return `window` as a separate chunk that reuses this chunk's network output."""
        if window == self.full_window:
            return self
        (sample_range,) = self.rescale_windows([window], len(self.audio.samples))
        chunk = self.replace_samples(self.audio.samples[sample_range])
        vars(chunk)["network_output"] = self.network_output.select_frames(window)  # fills the cached property
        return chunk

    def truncate_speech(self, max_speech_seconds: float) -> SpeechChunk:
        """Return the prefix of the chunk that contains `max_speech_seconds` of speech."""
        if max_speech_seconds >= self.speech_seconds:
            return self
        cumulative_frames = np.cumsum(self.network_output.non_silence_posteriors)
        prefix_seconds = (np.searchsorted(cumulative_frames, max_speech_seconds / FRAME_SECONDS) + 1) * FRAME_SECONDS
        end_time = self.audio.get_source_time(prefix_seconds, is_end=True)
        spans = tuple((start, min(end, end_time)) for start, end in self.audio.spans if start < end_time)
        samples = self.audio.samples[: round(prefix_seconds * self.audio.rate)]
        return replace(self, audio=AudioChunk(samples, self.audio.rate, spans))

    def replace_samples(self, samples: np.ndarray) -> SpeechChunk:
        """Return a chunk with other `samples` at the same sample rate, such as an augmented copy."""
        return replace(self, audio=replace(self.audio, samples=samples))
