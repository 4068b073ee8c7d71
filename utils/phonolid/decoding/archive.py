"""Reading and writing decodings: NumPy archives for later stages, and CTM files for other tools."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from phonolid.corpus import Utterance
from phonolid.corpus.splits import get_split_path
from phonolid.decoding.result import Decoding


def format_ctm_lines(recording_id: str, timed_units: Iterable[tuple[float, float, str]], channel: int | None) -> str:
    """Format timed units as CTM.

    Args:
        recording_id: The first field of each line.
        timed_units: (start_seconds, end_seconds, unit_name) for each unit.
        channel: The 1-based channel. None is written as 1.

    Returns:
        One newline-terminated line for each unit.
    """
    return "".join(
        f"{recording_id} {channel or 1} {start:.2f} {end - start:.2f} {name}\n" for start, end, name in timed_units
    )


def write_decodings(
    stem: Path, decodings: Mapping[str, Decoding], unit_names: Sequence[str], utterances: Iterable[Utterance] = ()
) -> None:
    """Write `decodings` as a NumPy archive and as a CTM file.

    Args:
        stem: The output path, whose suffix is replaced by `.npz` and `.ctm`.
        decodings: The decoding of each utterance id.
        unit_names: The name of each unit index.
        utterances: The source of the CTM's channel field. It is 1 for an utterance that is not listed.
    """
    channels = {utterance.id: utterance.channel for utterance in utterances}
    # The empty decoding supplies the leading 0 of `bounds`, and the dtypes if there are no other decodings.
    padded_decodings = [Decoding.empty(), *decodings.values()]
    np.savez(
        stem.with_suffix(".npz"),
        ids=np.array(list(decodings), str),
        bounds=np.cumsum([len(decoding.units) for decoding in padded_decodings]),
        units=np.concatenate([decoding.units for decoding in padded_decodings]),
        ends=np.concatenate([decoding.end_frames for decoding in padded_decodings]),
        acoustic=np.array([decoding.acoustic_score for decoding in decodings.values()]),
    )
    with stem.with_suffix(".ctm").open("w", encoding="utf-8") as ctm_file:
        for utterance_id, decoding in decodings.items():
            timed_units = decoding.get_timed_units(unit_names)
            ctm_file.write(format_ctm_lines(utterance_id, timed_units, channels.get(utterance_id)))


def read_decodings(shards: Iterable[Path], split_name: str) -> dict[str, Decoding]:
    """Read the archives that `write_decodings` wrote for one split.

    Args:
        shards: The output directories of the decoding jobs.
        split_name: The name of the split, which selects one archive in each directory.

    Returns:
        The decoding of each utterance id, from all shards.
    """
    decodings = {}
    for shard_directory in shards:
        with np.load(get_split_path(shard_directory, split_name, ".npz")) as archive:
            units = archive["units"]
            end_frames = archive["ends"]
            bounds = archive["bounds"]
            for utterance_id, start, end, acoustic_score in zip(
                archive["ids"].tolist(), bounds[:-1], bounds[1:], archive["acoustic"], strict=True
            ):
                decodings[utterance_id] = Decoding(units[start:end], end_frames[start:end], acoustic_score)
    return decodings
