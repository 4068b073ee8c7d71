"""Decoding compressed audio and the audio tracks of videos with FFmpeg's libraries."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.stream import Disposition

from phonolid.audio.containers import ContainerSection
from phonolid.audio.decoder import (
    BLOCK_SAMPLE_COUNT,
    AudioBlock,
    DecodeError,
    DecodeReport,
    check_stream_limits,
    check_track,
)
from phonolid.audio.embedded import MemoryFile
from phonolid.audio.timestamps import TimestampTracker

# Only self-contained formats are allowed: a playlist or a concat script would make FFmpeg open other files and URLs.
CONTAINER_OPTIONS = {
    "protocol_whitelist": "subfile,file",
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,gsm,matroska,mov,mp3,mpeg,mpegts,"
    "mxf,nistsphere,ogg,rm,shn,tta,voc,w64,wav,wv",
}


@dataclass(frozen=True, slots=True)
class FfmpegDecoder:
    """A `Decoder` for one audio track of a container section.

    Attributes:
        file: The file, on disk or in memory.
        section: The byte range to decode.
        track: The audio track, from 1. None selects the default track.
    """

    file: Path | MemoryFile
    section: ContainerSection
    track: int | None

    def read_blocks(self, report: DecodeReport) -> Iterator[AudioBlock]:
        with self._open_stream(report) as stream:
            yield from _batch_frames(TimestampTracker(stream, self.section, report).decode_frames())

    def get_duration(self) -> float:
        header_seconds = 0.0
        with self._open_stream(DecodeReport()) as stream:
            if not self.section.is_truncated and not self.section.exceeds_header_length:
                header_seconds = TimestampTracker(stream, self.section, DecodeReport()).header_duration_seconds
        return header_seconds or sum(block.duration_seconds for block in self.read_blocks(DecodeReport()))

    def read_layout(self) -> tuple[str, ...]:
        """Return FFmpeg's channel names, or an empty tuple for mono and stereo."""
        with self._open_stream(DecodeReport()) as stream:
            return _get_channel_names(stream.codec_context.layout)

    @contextmanager
    def _open_stream(self, report: DecodeReport) -> Iterator[AudioStream]:
        options = dict(CONTAINER_OPTIONS)
        if self.section.exceeds_header_length:
            options["ignore_length"] = "1"
        try:
            with av.open(self._get_section_input(), "r", container_options=options) as container:
                stream = select_track(container.streams.audio, self.track, report)
                stream.codec_context.thread_count = 1
                if self.section.exceeds_header_length:
                    report.corruption_warnings.append(
                        "the length in the header is too short, so the file was read to its end"
                    )
                yield stream
        except av.FFmpegError:
            raise DecodeError("the file is not audio, or is corrupt or truncated. Export it as WAV or FLAC.") from None

    def _get_section_input(self) -> str | MemoryFile:
        if isinstance(self.file, MemoryFile):
            data = self.file.getvalue()[self.section.start : self.section.end]
            return MemoryFile(data, Path(self.file.name).suffix)
        end = min(self.section.end, self.file.stat().st_size)
        # The "file:" prefix prevents a name such as "http:x.mp3" from being parsed as a protocol.
        return f"subfile,,start,{self.section.start},end,{end},,:file:{self.file}"


def select_track(streams: tuple[AudioStream, ...], track: int | None, report: DecodeReport) -> AudioStream:
    """Return the stream of `track`, counted from 1, or for None the one that a player would select."""
    if streams:
        check_track(track, len(streams))
    decodable_tracks = [
        number for number, stream in enumerate(streams, 1) if stream.codec_context and track in (None, number)
    ]
    if not decodable_tracks:
        raise DecodeError("the file has no audio track that can be decoded. Use a file that contains audio.")
    selected_track = max(decodable_tracks, key=lambda number: Disposition.default in streams[number - 1].disposition)
    if track is None and len(streams) > 1:
        report.notices.append(
            f"audio track {selected_track} of {len(streams)} was used; the track option selects another"
        )
    return streams[selected_track - 1]


def _get_channel_names(layout: av.AudioLayout) -> tuple[str, ...]:
    return tuple(channel.name for channel in layout.channels) if layout.nb_channels > 2 else ()


def _batch_frames(frames: Iterable[tuple[float, av.AudioFrame]]) -> Iterator[AudioBlock]:
    """Concatenate frames of one format into blocks, and insert the silence that precedes a frame.

    The frames are concatenated inside FFmpeg, because creating an array for each costs more than decoding it.
    """
    fifo = av.AudioFifo()
    fifo_format = None
    for gap_seconds, frame in frames:
        sample_rate = frame.sample_rate
        channel_count = frame.layout.nb_channels
        frame_format = (sample_rate, channel_count, frame.format.name)
        if gap_seconds or frame_format != fifo_format or fifo.samples * channel_count >= BLOCK_SAMPLE_COUNT:
            yield from _drain_fifo(fifo)
            check_stream_limits(sample_rate, channel_count)
            fifo = av.AudioFifo()
            fifo_format = frame_format
            for remaining_frames in range(round(gap_seconds * sample_rate), 0, -BLOCK_SAMPLE_COUNT):
                silence = np.zeros((channel_count, min(remaining_frames, BLOCK_SAMPLE_COUNT)), np.float32)
                yield AudioBlock(silence, sample_rate)
        frame.pts = None  # The FIFO rejects discontinuous timestamps.
        fifo.write(frame)
    yield from _drain_fifo(fifo)


def _drain_fifo(fifo: av.AudioFifo) -> Iterator[AudioBlock]:
    merged_frame = fifo.read() if fifo.samples else None
    if merged_frame is None:
        return
    if merged_frame.format.name in ("flt", "fltp"):
        float_frames = [merged_frame]
    else:
        float_frames = av.AudioResampler("flt").resample(merged_frame)
    for frame in float_frames:
        samples = frame.to_ndarray()
        if not frame.format.is_planar:
            samples = samples.reshape(frame.samples, -1).T
        yield AudioBlock(samples, frame.sample_rate, _get_channel_names(merged_frame.layout))
