"""Aligning decoded frames with a media player's timeline, across start delays, gaps and corrupt data."""

import re
from collections.abc import Iterator
from typing import Any

import av

from phonolid.audio.containers import ContainerSection
from phonolid.audio.decoder import DecodeReport, check_duration

# These have no timestamps, so the duration of a corrupt region is estimated from its size in bytes.
ELEMENTARY_STREAM_FORMATS = ("mp3", "aac", "ac3", "eac3")
# For other formats, FFmpeg may have estimated the duration.
FORMATS_WITH_DURATION = ("ogg", "flac", "mov", "aiff", "nistsphere", "wv")
# Their demuxers skip corrupt data without an error, so only the count of unread bytes reveals a loss.
SILENTLY_SKIPPING_FORMATS = ("aac", "mpegts", "asf")
TAG_PATTERN = re.compile(rb"ID3[\x02-\x04]\x00|APETAGEX|^.{0,2900}TAG", re.DOTALL)
MAX_JITTER_SECONDS = 0.05
MAX_PADDING_SECONDS = 0.25  # Encoder padding counts in a container's duration, but is not decoded.
MAX_OVERLAP_SECONDS = 1.0  # A larger backward jump is a timestamp reset.
MAX_OVERHEAD_SECONDS = 1.0  # Unread bytes worth this duration, plus the fraction below, are container overhead.
MAX_OVERHEAD_FRACTION = 0.02
MIN_RESYNC_BYTES = 1 << 15  # FFmpeg searches at least this far for the next packet before it raises an error.


class TimestampTracker:
    """Decodes one audio stream, and computes the silence to insert before each frame.

    Args:
        stream: The PyAV audio stream.
        section: The byte range that the stream's container was opened from.
        report: Receives the corrupt regions and gaps.

    Attributes:
        header_duration_seconds: The end time of the audio according to the header, or 0 if it is not declared.

    Raises:
        DecodeError: The declared duration exceeds the limit.
    """

    def __init__(self, stream: Any, section: ContainerSection, report: DecodeReport) -> None:
        container = stream.container
        self._stream = stream
        self._section = section
        self._report = report
        self._section_start_seconds = report.decoded_seconds
        self._format = container.format.name.split(",")[0]
        self._is_elementary_stream = self._format in ELEMENTARY_STREAM_FORMATS
        self._is_only_stream = len(container.streams) == 1
        # A player's time zero is the first video or audio frame.
        self._origin_seconds = (container.start_time or 0) / av.time_base
        self._container_seconds = (container.duration or 0) / av.time_base
        self._output_seconds = 0.0  # Including inserted silence.
        self._frame_seconds = 0.0  # Excluding inserted silence.
        self._decoded_bytes = 0
        self._last_packet_end = 0
        self._skipped_bytes = 0
        self._has_pending_error = False
        self.header_duration_seconds = self._read_header_duration()
        check_duration(self.header_duration_seconds)

    def decode_frames(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Yield the duration in seconds of the silence that precedes a frame, and that frame."""
        time_base = float(self._stream.time_base or 0)
        for packet in self._demux_packets():
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                # Concatenated elementary streams have the tags of the original files between their frames.
                self._has_pending_error |= not (self._is_elementary_stream and TAG_PATTERN.search(bytes(packet)))
                continue
            packet_offset = packet.pos or self._last_packet_end
            if self._decoded_bytes and (self._has_pending_error or not self._is_elementary_stream):
                self._skipped_bytes = max(self._skipped_bytes, packet_offset - self._last_packet_end)
            for frame in frames:
                delay_seconds = 0.0
                if not self._is_elementary_stream and frame.pts is not None:
                    delay_seconds = frame.pts * time_base - self._origin_seconds - self._output_seconds
                gap_seconds = 0.0
                if self._has_pending_error or abs(delay_seconds) > MAX_JITTER_SECONDS:
                    gap_seconds = self._resolve_gap(delay_seconds)
                if gap_seconds >= 0:
                    frame_seconds = frame.samples / (frame.sample_rate or 1)
                    self._output_seconds += gap_seconds + frame_seconds
                    self._frame_seconds += frame_seconds
                    yield gap_seconds, frame
            self._decoded_bytes += packet.size
            self._last_packet_end = packet_offset + packet.size
        self._report_truncation()

    def _read_header_duration(self) -> float:
        stream = self._stream
        has_xing_header = self._format == "mp3" and stream.start_time  # Only that header sets an encoder delay.
        if (self._format in FORMATS_WITH_DURATION or has_xing_header) and stream.duration:
            return float(((stream.start_time or 0) + stream.duration) * stream.time_base) - self._origin_seconds
        if self._format == "matroska" and self._is_only_stream and not stream.codec_context.bit_rate:
            return max(0.0, self._container_seconds - self._origin_seconds)
        return 0.0

    def _demux_packets(self) -> Iterator[av.Packet]:
        """Yield all packets, resuming after demuxer errors."""
        max_attempts = 2 + (self._section.end - self._section.start) // MIN_RESYNC_BYTES
        for _ in range(max_attempts):
            try:
                yield from self._stream.container.demux(self._stream)
                return
            except av.FFmpegError:
                self._has_pending_error = True

    def _resolve_gap(self, delay_seconds: float) -> float:
        """Report and return the gap before a frame that is delayed or follows an error.

        A negative result means that the frame overlaps earlier output and must be dropped.
        """
        gap_start_seconds = self._section_start_seconds + self._output_seconds
        skipped_seconds = self._skipped_bytes * self._frame_seconds / max(1, self._decoded_bytes)
        gap_seconds = delay_seconds
        jumps_past_end = 0 < self._container_seconds < self._output_seconds + delay_seconds - MAX_OVERLAP_SECONDS
        if delay_seconds < -MAX_OVERLAP_SECONDS or jumps_past_end:
            self._origin_seconds += delay_seconds
            gap_seconds = 0.0
        if self._is_elementary_stream:
            gap_seconds = skipped_seconds
        check_duration(gap_start_seconds + gap_seconds)

        matches_skipped_bytes = self._is_only_stream and gap_seconds < 2 * skipped_seconds
        if self._has_pending_error or (gap_seconds > 0 and (self._format == "flac" or matches_skipped_bytes)):
            self._report.add_corrupt_region(gap_start_seconds, max(0.0, gap_seconds))
        elif gap_seconds > MAX_PADDING_SECONDS and self._frame_seconds:
            self._report.notices.append(
                f"the timestamp gap from {gap_start_seconds:.2f} to {gap_start_seconds + gap_seconds:.2f} s "
                "was filled with silence"
            )
        self._has_pending_error = False
        # In Ogg, the timestamp jumps one page after the byte offset does, so the count is kept until then.
        if gap_seconds > MAX_JITTER_SECONDS or self._is_elementary_stream:
            self._skipped_bytes = 0
        return gap_seconds

    def _report_truncation(self) -> None:
        missing_seconds = self.header_duration_seconds - self._output_seconds
        consumed_bytes = max(self._last_packet_end, self._decoded_bytes, 1)
        unread_bytes = max(0, self._section.end - self._section.start - consumed_bytes)
        unread_seconds = self._output_seconds * unread_bytes / consumed_bytes
        has_skipped_data = (
            self._format in SILENTLY_SKIPPING_FORMATS
            and self._is_only_stream
            and unread_seconds > MAX_OVERHEAD_SECONDS + MAX_OVERHEAD_FRACTION * self._output_seconds
        )
        if (
            missing_seconds > MAX_PADDING_SECONDS
            or self._section.is_truncated
            or self._has_pending_error
            or has_skipped_data
        ):
            self._report.add_truncation(
                self._section_start_seconds + self._output_seconds,
                missing_seconds if missing_seconds > MAX_JITTER_SECONDS else unread_seconds,
            )
