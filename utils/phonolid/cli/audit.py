"""`phonolid audit`."""

import base64
import io
import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import jinja2
import numpy as np
import soundfile

from phonolid.audio import DecodeReport
from phonolid.cli.models import load_model
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.errors import PhonolidError
from phonolid.common.files import check_writable
from phonolid.common.outputs import write_output_files
from phonolid.common.parallel import map_in_order
from phonolid.common.tables import format_csv_rows, format_markdown_table
from phonolid.corpus import Utterance, stream_utterance
from phonolid.evaluation.label_audit import Finding, audit

SUSPICION_THRESHOLD = 0.5
TABLE_ROW_COUNT = 20
MAX_PAGE_ROW_COUNT = 100
MAX_PREVIEW_SECONDS = 20
PREVIEW_PEAK_AMPLITUDE = 0.8
TEMPLATE_PATH = Path(__file__).with_name("audit.html")


def run_command(args: Namespace) -> int:
    stem = args.output.with_suffix("") if args.output.suffix.lower() in (".csv", ".html") else args.output
    check_writable(stem.parent)
    model = load_model(args.model, neural=args.neural, weights=args.weights)
    findings = audit(
        args.audio, model=model, languages=args.languages, allow_commands=args.allow_commands, jobs=args.jobs
    )
    records = [finding.to_dict() for finding in findings]
    csv_text = format_csv_rows([*(record.keys() for record in records[:1]), *(record.values() for record in records)])
    suspect_count = sum(finding.suspicion > SUSPICION_THRESHOLD for finding in findings)
    if args.output_format == "json":
        print("\n".join(map(json.dumps, records)))
    elif args.output_format == "csv":
        print(csv_text, end="")
    else:
        print(_format_table(findings[:TABLE_ROW_COUNT]))
        print(f"{suspect_count} of {len(findings)} labels are more likely wrong than right.")

    html_text = _render_page(args, findings, suspect_count)
    writers = {
        # Excel needs the byte-order mark to detect UTF-8.
        stem.with_name(f"{stem.name}.csv"): partial(_write_text, text=csv_text, encoding="utf-8-sig"),
        stem.with_name(f"{stem.name}.html"): partial(_write_text, text=html_text, encoding="utf-8"),
    }
    # An earlier report describes the corpus before it was corrected, so it is kept even if it is unedited.
    csv_path, html_path = write_output_files(writers, source=args.audio, replace_unedited=False)
    print(f"Written: {csv_path} and {html_path}", file=sys.stderr)
    return 0


def _write_text(path: Path, text: str, encoding: str) -> None:
    path.write_text(text, encoding=encoding, errors="replace")


def _format_table(findings: Sequence[Finding]) -> str:
    rows = []
    for finding in findings:
        location = _format_location(finding.utterance)
        rows.append([location, finding.utterance.language, f"{finding.suspicion:.0%}", _format_alternative(finding)])
    return format_markdown_table(["file", "label", "suspicion", "best alternative"], rows)


def _format_location(utterance: Utterance) -> str:
    path = Path(utterance.audio)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return f"{path}, from {utterance.start:.1f} s" if utterance.start or utterance.end else str(path)


def _format_alternative(finding: Finding) -> str:
    return finding.reason or finding.likelier or "unknown"


def _render_page(args: Namespace, findings: Sequence[Finding], suspect_count: int) -> str:
    """Return the HTML report. It embeds the audio as MP3, so that any browser plays it and it can be sent alone."""
    row_count = min(MAX_PAGE_ROW_COUNT, max(TABLE_ROW_COUNT, suspect_count, len(findings) // 10))
    displayed_findings = findings[:row_count]
    encode_preview = partial(_encode_preview, allow_commands=args.allow_commands)
    previews = map_in_order(encode_preview, [finding.utterance for finding in displayed_findings], args.jobs, fork=True)
    rows = [
        (finding, _format_location(finding.utterance), _format_alternative(finding), preview)
        for finding, preview in zip(displayed_findings, previews, strict=True)
    ]
    template = jinja2.Template(TEMPLATE_PATH.read_text(encoding="utf-8"), autoescape=True)
    return template.render(
        corpus_name=args.audio.name,
        rows=rows,
        file_count=len(findings),
        suspect_count=suspect_count,
        suspicion_threshold=SUSPICION_THRESHOLD,
    )


def _encode_preview(utterance: Utterance, *, allow_commands: bool) -> str:
    """Return the first MAX_PREVIEW_SECONDS of `utterance` as Base64 MP3, or "" if it cannot be read."""
    max_sample_count = MAX_PREVIEW_SECONDS * SAMPLE_RATE
    blocks = []
    sample_count = 0
    try:
        for block in stream_utterance(utterance, SAMPLE_RATE, allow_commands=allow_commands, report=DecodeReport()):
            blocks.append(block)
            sample_count += len(block)
            if sample_count >= max_sample_count:
                break
    except PhonolidError:
        return ""
    samples = np.concatenate(blocks)[:max_sample_count]
    mp3_file = io.BytesIO()
    normalised_samples = PREVIEW_PEAK_AMPLITUDE * samples / np.abs(samples).max(initial=1e-9)
    soundfile.write(mp3_file, normalised_samples, SAMPLE_RATE, format="MP3")
    return base64.b64encode(mp3_file.getvalue()).decode()
