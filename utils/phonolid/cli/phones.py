"""`phonolid phones`."""

import re
import tempfile
from argparse import Namespace
from pathlib import Path

from phonolid.audio import get_audio_duration
from phonolid.cli.pipes import buffer_pipes
from phonolid.decoding.archive import format_ctm_lines
from phonolid.exports.praat import write_textgrid
from phonolid.inference.transcription import phones


def run_command(args: Namespace) -> int:
    with buffer_pipes([args.file]) as (source,):
        timed_phones = phones(source, recogniser=args.recogniser, channel=args.channel, track=args.track)
        if args.format == "ctm":
            recording_id = re.sub(r"\s", "_", Path(args.file).stem)
            text = format_ctm_lines(recording_id, timed_phones, args.channel)
        elif args.format == "textgrid":
            with tempfile.TemporaryDirectory() as temporary_directory:
                textgrid_path = Path(temporary_directory, "phones")
                write_textgrid(textgrid_path, get_audio_duration(source, track=args.track), {"phones": timed_phones})
                text = textgrid_path.read_text(encoding="utf-8")
        else:
            text = "".join(f"{start:8.2f} {end:8.2f}  {phone}\n" for start, end, phone in timed_phones)
    print(text, end="")
    return 0
