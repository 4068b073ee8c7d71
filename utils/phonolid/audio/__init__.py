"""Audio decoding: any common format as mono float32 samples at a requested rate, with a media player's timing."""

from phonolid.audio.decoder import DecodeReport
from phonolid.audio.discovery import find_audio_files
from phonolid.audio.reading import get_audio_duration, get_channel_count, read_audio, resample_audio, stream_audio
from phonolid.audio.sources import is_command

__all__ = [
    "DecodeReport",
    "find_audio_files",
    "get_audio_duration",
    "get_channel_count",
    "is_command",
    "read_audio",
    "resample_audio",
    "stream_audio",
]
