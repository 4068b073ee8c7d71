"""Opening an audio source (a file, an archive entry, bytes or a shell command) with the decoder for its contents."""

import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from phonolid.audio.containers import ByteReader, ContainerSection, find_sections
from phonolid.audio.decoder import DecodeError, Decoder, check_duration, check_track
from phonolid.audio.embedded import ArchiveMember, EncodedAudio, MemoryFile
from phonolid.audio.kaldi_archive import find_archive_entry, split_archive_specifier
from phonolid.audio.pcm import BYTES_PER_SAMPLE, PcmDecoder, open_pcm
from phonolid.audio.surround import MIN_SURROUND_CHANNEL_COUNT
from phonolid.common.errors import AudioError
lazy from phonolid.audio.ffmpeg import FfmpegDecoder  # PyAV is slow to import, and most WAV files do not need it.

# The subtype and sample rate of files without a header, by extension.
HEADERLESS_FORMATS = {".ses": ("PCM_16", 16000), ".ul": ("ULAW", 8000), ".al": ("ALAW", 8000)}

type AudioSource = str | Path | EncodedAudio


def is_command(source: AudioSource) -> bool:
    """Return whether `source` is a shell command that writes audio, as in Kaldi's wav.scp. A Path never is."""
    return isinstance(source, str) and not isinstance(source, ArchiveMember) and source.rstrip().endswith("|")


def get_storage_path(specifier: str) -> Path:
    """Return the file that a path or a Kaldi `ARCHIVE:OFFSET` specifier refers to."""
    return _parse_specifier(specifier)[0]


@contextmanager
def open_decoders(source: AudioSource, track: int | None, allow_commands: bool) -> Iterator[list[Decoder]]:
    """Open a source, and yield a decoder for each of its concatenated files.

    Args:
        source: A path, `ARCHIVE:OFFSET`, embedded audio, or a shell command that ends in "|".
        track: The audio track, from 1. None selects the default track.
        allow_commands: Whether a shell command may be executed.

    Raises:
        AudioError: For any DecodeError or OSError, here or in the `with` block. The one-line message names the source.
    """
    try:
        if isinstance(source, ArchiveMember | EncodedAudio):
            yield _create_embedded_decoders(source, track)
            return
        path_context = _capture_command(str(source), allow_commands) if is_command(source) else nullcontext(source)
        with path_context as specifier:
            path, archive_offset = _parse_specifier(specifier)
            size = _get_file_size(path)
            with path.open("rb", buffering=0) as file:
                reader = ByteReader(file, size)
                if archive_offset is None:
                    sections = list(find_sections(reader))
                else:
                    sections = [find_archive_entry(reader, archive_offset)]
                yield [_create_decoder(path, reader, section, track) for section in sections]
    except DecodeError as error:
        raise AudioError(f"{_format_source(source)}: {error}") from None
    except OSError as error:
        raise AudioError(f"{_format_source(source)}: {error.strerror}. Check the path.") from None


def _create_embedded_decoders(source: ArchiveMember | EncodedAudio, track: int | None) -> list[Decoder]:
    data = source.read_bytes() if isinstance(source, ArchiveMember) else source.data
    if not data:
        raise DecodeError("the audio is empty. Copy or record it again.")
    file = MemoryFile(data, Path(str(source)).suffix)
    reader = ByteReader(file, len(data))
    return [_create_decoder(file, reader, section, track) for section in find_sections(reader)]


def _format_source(source: AudioSource) -> str:
    return str(source) if str(source).isprintable() else repr(str(source))


def _parse_specifier(specifier: str | Path) -> tuple[Path, int | None]:
    """Return the file and the archive offset. An existing file has priority, since a name may end in ":12"."""
    archive, offset = split_archive_specifier(str(specifier))
    if offset is None or Path(specifier).exists():
        return Path(specifier), None
    return Path(archive), offset


def _get_file_size(path: Path) -> int:
    if "\0" in str(path):
        raise DecodeError("the file name contains a null character. Check the path.")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise DecodeError("this is a pipe, a device or a directory without audio. Specify an audio file.")
    if status.st_size == 0:
        raise DecodeError("the file is empty. Copy or record it again.")
    return status.st_size


def _create_decoder(
    file: Path | MemoryFile, reader: ByteReader, section: ContainerSection, track: int | None
) -> Decoder:
    pcm_decoder = open_pcm(reader, section)
    suffix = Path(file.name).suffix.lower()
    if pcm_decoder is None and suffix in HEADERLESS_FORMATS:
        subtype, sample_rate = HEADERLESS_FORMATS[suffix]
        frame_count = (min(section.end, reader.size) - section.start) // BYTES_PER_SAMPLE[subtype]
        pcm_decoder = PcmDecoder(reader, section.start, frame_count, sample_rate, subtype)
    if pcm_decoder is None:
        return FfmpegDecoder(file, section, track)
    check_track(track, 1)
    check_duration(pcm_decoder.get_duration())
    if pcm_decoder.channel_count < MIN_SURROUND_CHANNEL_COUNT:
        return pcm_decoder
    # soundfile does not expose the channel layout.
    return replace(pcm_decoder, layout=FfmpegDecoder(file, section, track).read_layout())


@contextmanager
def _capture_command(command: str, allow_commands: bool) -> Iterator[Path]:
    """Run a command, and yield a temporary file with its standard output, because the decoders need to seek."""
    if not allow_commands:
        raise DecodeError(
            "this is a shell command, and commands are disabled. If you trust it, enable the allow-commands option."
        )
    arguments = ["bash", "-o", "pipefail", "-c", command.rstrip().removesuffix("|")]
    # Windows cannot reopen a temporary file that is still open, so it is closed first and deleted on exit.
    with tempfile.NamedTemporaryFile(prefix="phonolid-", delete_on_close=False) as output_file:
        try:
            process = subprocess.run(
                arguments, stdin=subprocess.DEVNULL, stdout=output_file, stderr=subprocess.PIPE, check=False
            )
        except FileNotFoundError:
            raise DecodeError("this shell command needs bash, which is not on the PATH. Install bash.") from None
        output_file.close()
        if process.returncode:
            error_lines = process.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
            raise DecodeError(
                f"the command failed with status {process.returncode} ({error_lines[-1]}). Test it in a shell."
            )
        yield Path(output_file.name)
