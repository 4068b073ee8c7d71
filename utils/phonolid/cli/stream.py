"""`phonolid identify --stream`."""

import json
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedReader
from pathlib import Path
from typing import Any

from phonolid.audio.decoder import DecodeError
from phonolid.cli import SIGINT_EXIT_STATUS
from phonolid.cli.arguments import build_parser
from phonolid.cli.models import load_model
from phonolid.common.errors import AudioError, InvalidArgumentError
from phonolid.common.files import STDIN_NAME
from phonolid.common.parallel import is_main_thread
from phonolid.inference.streaming import StreamUpdate
lazy from phonolid.audio.live import decode_live_audio  # PyAV is slow to import, and raw PCM does not need it.

# The destinations of the options of `identify` that a stream accepts. Any other must have its default.
STREAM_OPTION_NAMES = {
    *("files", "stream", "rate", "model", "neural", "weights", "languages", "max_seconds", "min_confidence"),
    *("channel", "track", "jobs", "timeline", "output_format"),
}
CONTAINER_SIGNATURES = (b"RIFF", b"RF64", b"FORM", b"OggS", b"fLaC", b"ID3\x03", b"ID3\x04", b"\x1a\x45\xdf\xa3")
SIGNATURE_BYTE_COUNT = 4
MAX_READ_BYTES = 1 << 16
FORMAT_REMEDY = "Stream WAV, Ogg, WebM, MP3, FLAC, AAC or MPEG-TS, or add --rate for raw 16-bit PCM."


def run_stream(args: Namespace) -> int:
    """Print a stream's updates and segments as JSON Lines, and return the exit status."""
    _check_arguments(args)
    (name,) = args.files
    model = load_model(args.model, neural=args.neural, weights=args.weights)
    stream = model.stream(
        args.rate or model.sample_rate,
        languages=args.languages,
        max_seconds=args.max_seconds,
        min_confidence=args.min_confidence,
    )
    file: Any
    with (
        nullcontext(sys.stdin.buffer) if name == STDIN_NAME else Path(name).open("rb") as file,
        _defer_interrupt() as interrupt,
    ):
        if args.rate:
            blocks: Iterator[Any] = _read_pcm(file, name)
        else:
            blocks = decode_live_audio(file, model.sample_rate, channel=args.channel, track=args.track)
        try:
            for block in blocks:
                for update in stream.accept_samples(block):
                    _print_update(update)
                if stream.latest_update.final:
                    return 0
                if interrupt.is_set():
                    break
        except DecodeError as error:
            if stream.latest_update.time:  # the audio before the error still gets its result
                stream.finalise()
                _print_update(stream.latest_update)
            raise AudioError(f"{name}: {error} {FORMAT_REMEDY}") from None
    stream.finalise()
    _print_update(stream.latest_update)
    return SIGINT_EXIT_STATUS if interrupt.is_set() else 0


def _check_arguments(args: Namespace) -> None:
    if not args.stream:
        raise InvalidArgumentError("--rate describes the raw PCM of a stream. Add --stream, or omit --rate.")
    if len(args.files) != 1:
        raise InvalidArgumentError(f"--stream reads one input, got {len(args.files)}. Use - for standard input.")
    defaults = vars(build_parser().parse_args(["identify", STDIN_NAME]))
    names = [name for name, value in defaults.items() if name not in STREAM_OPTION_NAMES and vars(args)[name] != value]
    if args.output_format == "csv":
        names.append("csv")
    if names:
        options = ", ".join(f"--{name.replace('_', '-')}" for name in names)
        raise InvalidArgumentError(f"--stream only prints JSON Lines, and cannot be combined with {options}.")
    if args.rate and (args.channel or args.track):
        raise InvalidArgumentError("Raw PCM with --rate is mono. Omit --channel and --track, or stream WAV.")
    if args.files == [STDIN_NAME] and sys.stdin.isatty():
        raise InvalidArgumentError("Standard input is a terminal. Pipe audio into the command.")


def _read_pcm(file: BufferedReader, name: str) -> Iterator[bytes]:
    data = file.read(SIGNATURE_BYTE_COUNT)
    if not data:
        raise AudioError(f"{name}: the input is empty. Check the program that writes it.")
    if data in CONTAINER_SIGNATURES:
        raise AudioError(f"{name}: the input starts with the header {data!r}, so it is not raw PCM. Omit --rate.")
    while data:
        yield data
        data = file.read1(MAX_READ_BYTES)


@contextmanager
def _defer_interrupt() -> Iterator[threading.Event]:
    """Make the first Ctrl-C set the yielded event, so that an endless stream gets a result. A second one exits."""
    interrupt = threading.Event()
    if not is_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupt
        return

    def record_interrupt(*_: object) -> None:
        interrupt.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGINT, record_interrupt)
    try:
        yield interrupt
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _print_update(update: StreamUpdate) -> None:
    """Print the segments, and then the update. Every line has the update's keys."""
    record = update.to_dict()
    for segment in update.segments:
        segment_fields = {key: value for key, value in segment.to_dict().items() if key != "channel"}
        print(json.dumps({"type": "segment", **record, "final": False, **segment_fields}))
    print(json.dumps({"type": "update", **record}), flush=True)
