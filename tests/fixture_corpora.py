"""Generated corpora with the layouts of the real ones, and the audio writers that they need."""

import csv
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from phonolid.common.constants import SAMPLE_RATE

TELEPHONE_SAMPLE_RATE = 8000


@dataclass(frozen=True, eq=False)
class Clip:
    """The contents of one utterance of a fixture corpus."""

    language: str  # A code such as "en" or "zh-CN".
    speaker: str
    text: str
    samples: np.ndarray  # float32, at SAMPLE_RATE.
    part: str | None = None
    style: str | None = None


def write_fixture_corpus(layout: str, root: Path, clips: list[Clip]) -> Path:
    """Write `clips` under `root` in one of LAYOUTS, and return the path to import. Unsupported fields are omitted."""
    _, write_layout = LAYOUTS[layout]
    write_layout(root, clips)
    return root / "manifest.csv" if layout == "manifest" else root


def write_kaldi(root: Path, clips: list[Clip]) -> None:
    lines_by_path = defaultdict(list)
    for index, clip in enumerate(clips):
        values = {
            "wav.scp": write_audio(root / "wav" / f"{index:05d}.wav", clip.samples).absolute(),
            "utt2spk": clip.speaker,
            "utt2lang": clip.language,
            "text": clip.text,
            "utt2part": clip.part,
            "utt2style": clip.style,
        }
        for file_name, value in values.items():
            if value is not None:
                lines_by_path[root / file_name].append(f"utt{index:05d} {value}")
    _write_lines(lines_by_path)


def write_manifest(root: Path, clips: list[Clip]) -> None:
    rows = [["path", "language", "speaker", "text", "part", "style"]]
    for index, clip in enumerate(clips):
        relative_path = f"audio/{index:05d}.flac"
        write_audio(root / relative_path, clip.samples)
        rows.append([relative_path, clip.language, clip.speaker, clip.text, clip.part, clip.style])
    with (root / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def write_directories(root: Path, clips: list[Clip]) -> None:
    for index, clip in enumerate(clips):
        write_audio(root / clip.language / clip.speaker / f"{index:05d}.wav", clip.samples)


def write_commonvoice(root: Path, clips: list[Clip]) -> None:
    lines_by_path = defaultdict(lambda: ["client_id\tpath\tsentence\tup_votes\tdown_votes\tlocale\tsegment"])
    for index, clip in enumerate(clips):
        file_name = f"common_voice_{clip.language}_{index:05d}.mp3"
        write_audio(root / clip.language / "clips" / file_name, clip.samples, 32000, subtype="MPEG_LAYER_III")
        for table in filter(None, ["validated", clip.part]):
            row = f"{clip.speaker}\t{file_name}\t{clip.text}\t2\t0\t{clip.language}\t"
            lines_by_path[root / clip.language / f"{table}.tsv"].append(row)
    _write_lines(lines_by_path)


FLEURS_DIRECTORIES = {
    "en": "en_us",
    "es": "es_419",
    "zh-CN": "cmn_hans_cn",
    "ja": "ja_jp",
    "ko": "ko_kr",
    "hi": "hi_in",
}


def write_fleurs(root: Path, clips: list[Clip]) -> None:
    lines_by_path = {}
    for index, clip in enumerate(clips):
        directory = root / FLEURS_DIRECTORIES.get(clip.language, f"{clip.language}_{clip.language}")
        subset = clip.part or "train"
        file_name = f"{10**18 + index}.wav"
        write_audio(directory / "audio" / subset / file_name, clip.samples, subtype="FLOAT")
        for table in ("train", "dev", "test"):
            lines_by_path.setdefault(directory / f"{table}.tsv", [])
        row = [index % 3, file_name, clip.text, clip.text.lower(), " ".join(clip.text), len(clip.samples), "FEMALE"]
        lines_by_path[directory / f"{subset}.tsv"].append("\t".join(map(str, row)))
    _write_lines(lines_by_path)


def write_openslr(root: Path, clips: list[Clip]) -> None:
    """Write Basque and Spanish clips. As in the real index, some rows have two tabs."""
    archives = {"eu": ("eu_es_female", "euf"), "es": ("es_co_female", "cof")}
    lines_by_path = defaultdict(list)
    speaker_indices = {}
    for index, clip in enumerate(clips):
        archive, prefix = archives[clip.language]
        speaker_index = speaker_indices.setdefault(clip.speaker, len(speaker_indices))
        clip_id = f"{prefix}_{speaker_index:05d}_{index:011d}"
        write_audio(root / archive / f"{clip_id}.wav", clip.samples, 48000)
        separator = "\t\t" if index % 2 else "\t"
        lines_by_path[root / archive / "line_index.tsv"].append(clip_id + separator + clip.text)
    _write_lines(lines_by_path)


OGI_DIRECTORIES = {
    **{"en": "english", "fa": "farsi", "fr": "french", "de": "german", "hi": "hindi", "ja": "japanese"},
    **{"ko": "korean", "zh-CN": "mandarin", "es": "spanish", "ta": "tamil", "vi": "vietnam"},
}
OGI_UTTERANCE_TYPES = {  # For each style, the type names of the 1994 and 2006 releases.
    "fixed": [("nlg", "nlang"), ("clg", "clang"), ("dow", "dow"), ("num", "num")],
    "short": [("htl", "htl"), ("htc", "htc"), ("roo", "room"), ("mea", "meal")],
    "spontaneous": [("stb", "story-bt"), ("sta", "story-at")],
}


def write_ogi_ts_1994(root: Path, clips: list[Clip]) -> None:
    """Write LDC94S17. Unlike the real call lists, these include Hindi."""
    list_names = {"train": "train.lst", "dev": "devtest.lst", "test": "evaltest.lst"}
    lines_by_path = defaultdict(set)
    for clip, language, call_number, (utterance_type, _) in _assign_ogi_calls(clips):
        call_id = f"{language[:2]}{call_number:03d}"
        path = root / "calls" / language / f"{call_number // 10:02d}" / f"{call_id}{utterance_type}.wav"
        samples = convert_to_int16(soxr.resample(clip.samples, SAMPLE_RATE, TELEPHONE_SAMPLE_RATE))
        write_sphere(path, samples, TELEPHONE_SAMPLE_RATE, shortened=True)
        if clip.part:
            lines_by_path[root / "trn_test" / list_names[clip.part]].add(f"{language} {call_id}")
    _write_lines({path: sorted(lines) for path, lines in lines_by_path.items()})


def write_ogi_ts_2006(root: Path, clips: list[Clip]) -> None:
    """Write LDC2006S35, which has no split, and a user-defined split in `lists/<subset>.lst`."""
    lines_by_path = defaultdict(set)
    for clip, language, call_number, (_, utterance_type) in _assign_ogi_calls(clips):
        file_name = f"{language[:2].upper()}call-{call_number}-G.{utterance_type}.wav"
        write_audio(
            root / "speech" / language / str(call_number // 10) / file_name, clip.samples, TELEPHONE_SAMPLE_RATE
        )
        if clip.part:
            lines_by_path[root / "lists" / f"{clip.part}.lst"].add(f"{language[:2]}{call_number:03d}")
    _write_lines({path: sorted(lines) for path, lines in lines_by_path.items()})


def _assign_ogi_calls(clips: list[Clip]):
    """Yield each clip with its language directory, call number and type names.

    A call has one file of each type, so a speaker with more clips of one style gets another call.
    """
    clip_counts = Counter()
    call_numbers_by_language = defaultdict(dict)
    for clip in clips:
        style = clip.style or "short"
        utterance_types = OGI_UTTERANCE_TYPES[style]
        repetition, type_index = divmod(clip_counts[clip.language, clip.speaker, style], len(utterance_types))
        clip_counts[clip.language, clip.speaker, style] += 1
        call_numbers = call_numbers_by_language[clip.language]
        call_number = call_numbers.setdefault((clip.speaker, repetition), len(call_numbers) + 1)
        yield clip, OGI_DIRECTORIES[clip.language], call_number, utterance_types[type_index]


def write_albayzin(root: Path, clips: list[Clip]) -> None:
    """Write all clips as Spanish. The second disc is in lower case, as some systems mount it."""
    speaker_indices = {}
    for index, clip in enumerate(clips):
        speaker_index = speaker_indices.setdefault(clip.speaker, len(speaker_indices))
        speaker = chr(ord("A") + speaker_index // 26) + chr(ord("A") + speaker_index % 26)
        is_training = clip.part in ("train", None)
        disc = root / ("Albayzin1" if is_training else "Albayzin2")
        convert_case = str.upper if is_training else str.lower
        stem = f"CF/{'SUB_APRE' if is_training else 'SUB_PRUE'}/{speaker}/{speaker}FA{index:04d}"
        _create_parent(disc / convert_case(f"{stem}.SES")).write_bytes(convert_to_int16(clip.samples).tobytes())
        first_word, _, other_words = "".join(map(_escape_albayzin_letter, clip.text)).partition(" ")
        labels = f"LHD: V4.0\r\nLBR: 0, {len(clip.samples)}, 0, -9, 9, {first_word}\r\nEXT: {other_words}\r\nELF:\r\n"
        (disc / convert_case(f"{stem}.SEO")).write_bytes(labels.encode("latin-1", errors="replace"))


def _escape_albayzin_letter(letter: str) -> str:
    if letter.lower() not in "áéíóúñ":
        return letter
    return ("~" if letter in "ñÑ" else "'") + unicodedata.normalize("NFD", letter)[0]


LAYOUTS = {  # The format that imports each layout, and its writer.
    "kaldi": ("kaldi", write_kaldi),
    "manifest": ("manifest", write_manifest),
    "folders": ("folders", write_directories),
    "commonvoice": ("commonvoice", write_commonvoice),
    "fleurs": ("fleurs", write_fleurs),
    "openslr": ("openslr", write_openslr),
    "ogi_ts_1994": ("ogi_ts", write_ogi_ts_1994),
    "ogi_ts_2006": ("ogi_ts", write_ogi_ts_2006),
    "albayzin": ("albayzin", write_albayzin),
}


def make_tone(duration_seconds: float = 1.0, sample_rate: int = SAMPLE_RATE, frequency_hz: float = 440) -> np.ndarray:
    """Return a float32 sinusoid with an amplitude of 0.4."""
    sample_indices = np.arange(round(duration_seconds * sample_rate))
    return (0.4 * np.sin(2 * np.pi * frequency_hz * sample_indices / sample_rate)).astype(np.float32)


def convert_to_int16(samples: np.ndarray) -> np.ndarray:
    return np.round(samples * 32768).clip(-32768, 32767).astype("<i2")


def write_audio(path: Path, samples: np.ndarray, sample_rate: int = SAMPLE_RATE, *, subtype: str = "PCM_16") -> Path:
    """Resample `samples` from SAMPLE_RATE to `sample_rate`, and write them in the format of the path's extension."""
    if sample_rate != SAMPLE_RATE:
        samples = soxr.resample(samples, SAMPLE_RATE, sample_rate).clip(-1, 1)
    soundfile.write(_create_parent(path), samples, sample_rate, subtype=subtype)
    return path


def write_sphere(
    path: Path, samples: np.ndarray, sample_rate: int, *, shortened: bool = False, coding: str = "pcm"
) -> Path:
    """Write int16 samples as NIST SPHERE, optionally with Shorten compression."""
    if shortened:
        coding += ",embedded-shorten-v2.00"
    fields = [
        f"sample_count -i {len(samples)}",
        f"sample_rate -i {sample_rate}",
        "channel_count -i 1",
        "sample_n_bytes -i 2",
        "sample_byte_format -s2 01",
        f"sample_coding -s{len(coding)} {coding}",
    ]
    header = "\n".join(["NIST_1A", "   1024", *fields, "end_head", ""]).encode().ljust(1024)
    _create_parent(path).write_bytes(header + (_encode_shorten(samples) if shortened else samples.tobytes()))
    return path


def _encode_shorten(samples: np.ndarray, block_size: int = 256) -> bytes:
    """Return the simplest valid Shorten 2 stream: Rice-coded first differences, mono, 16 bits."""
    first_difference_command = 1
    quit_command = 4
    block_size_command = 5
    little_endian_int16_type = 5

    def encode_rice(value: int, low_bit_count: int) -> str:
        return "0" * (value >> low_bit_count) + f"{value & ((1 << low_bit_count) - 1) | 1 << low_bit_count:b}"

    def encode_integer(value: int) -> str:
        return encode_rice(value.bit_length(), 2) + encode_rice(value, value.bit_length())

    codes = [encode_integer(value) for value in (little_endian_int16_type, 1, block_size, 0, 0, 0)]
    differences = np.diff(samples.astype(int), prepend=0)
    zigzag_values = np.where(differences < 0, ~differences << 1 | 1, differences << 1)
    for start in range(0, len(zigzag_values), block_size):
        values = zigzag_values[start : start + block_size].tolist()
        if len(values) < block_size:
            codes += [encode_rice(block_size_command, 2), encode_integer(len(values))]
        width = max(max(values).bit_length() - 3, 0)
        codes += [encode_rice(first_difference_command, 2), encode_rice(width, 3)]
        codes += [encode_rice(value, width + 1) for value in values]
    bits = "".join(codes) + encode_rice(quit_command, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\x02" + int(bits, 2).to_bytes(len(bits) // 8)


def _create_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_lines(lines_by_path: dict[Path, list[str]]) -> None:
    for path, lines in lines_by_path.items():
        _create_parent(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
