"""Features on disk, read one utterance at a time so that memory use does not grow with the corpus."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from phonolid.common.errors import CorpusError, InvalidArgumentError, ModelError
from phonolid.frontend.features import Mfcc

DATA_FILE_NAME = "feats.f32"  # all frames, concatenated
INDEX_FILE_NAME = "feats.json"  # the front end's settings, and each utterance's frame count
FEATURE_DTYPE = np.dtype(np.float32)


def write_features(output_directory: Path, front_end: Mfcc, features: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write features in the format that `FeatureStore` reads.

    Args:
        output_directory: An existing directory.
        front_end: The front end that computed the features.
        features: Pairs of an utterance id and its features, shape (frame_count, front_end.dimension).
    """
    _write_store(output_directory, {"rate": front_end.rate, "dimension": front_end.dimension}, features)


def write_network_outputs(output_directory: Path, network_size: str, outputs: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write a network's outputs, which are a neural recogniser's features, in the format that `FeatureStore` reads.

    Args:
        output_directory: An existing directory.
        network_size: The name of the network.
        outputs: Pairs of an utterance id and its outputs, shape (frame_count, output_count).
    """
    _write_store(output_directory, {"network": network_size}, outputs)


def _write_store(directory: Path, front_end: Mapping[str, object], features: Iterable[tuple[str, np.ndarray]]) -> None:
    frame_counts = {}
    dimension = 0
    with (directory / DATA_FILE_NAME).open("wb") as file:
        for utterance_id, matrix in features:
            file.write(np.ascontiguousarray(matrix, FEATURE_DTYPE))
            frame_counts[utterance_id], dimension = matrix.shape
    index = {"front_end": {"dimension": dimension, **front_end}, "frames": frame_counts}
    (directory / INDEX_FILE_NAME).write_text(json.dumps(index), encoding="utf-8")


class FeatureStore(Mapping[str, np.ndarray]):
    """A read-only mapping from utterance id to features, shape (frame_count, dimension).

    Args:
        directories: One or more outputs of `write_features` or `write_network_outputs`, such as a corpus's shards.

    Attributes:
        frame_counts: Each utterance's number of frames.

    Raises:
        CorpusError: An utterance id occurs in two directories, or the directories have different front ends.
        InvalidArgumentError: `directories` is empty.
    """

    def __init__(self, directories: Sequence[Path]) -> None:
        if not directories:
            raise InvalidArgumentError("directories is empty. Give at least one directory of features.")
        self.frame_counts: dict[str, int] = {}
        self._locations: dict[str, tuple[Path, int, int]] = {}  # the data file, the byte offset, and the dimension
        for directory in directories:
            index = json.loads((directory / INDEX_FILE_NAME).read_bytes())
            settings = index["front_end"]
            origin: Mfcc | str = settings.get("network") or Mfcc(settings["rate"], settings["dimension"])
            if directory == directories[0]:
                self._origin = origin
            elif origin != self._origin:
                raise CorpusError(
                    f"{directory}: its features come from {origin}, but those in {directories[0]} come from "
                    f"{self._origin}. Compute both with the same front end."
                )
            self._add_utterances(directory / DATA_FILE_NAME, index["frames"], settings["dimension"])

    @property
    def front_end(self) -> Mfcc:
        """The front end that computed the features. Raises ModelError if they are a network's outputs."""
        if isinstance(self._origin, str):
            raise ModelError(
                f"A GMM needs MFCC, but these features come from the {self._origin} network. Compute MFCC."
            )
        return self._origin

    def _add_utterances(self, data_path: Path, frame_counts: Mapping[str, int], dimension: int) -> None:
        offset = 0
        bytes_per_frame = FEATURE_DTYPE.itemsize * dimension
        for utterance_id, frame_count in frame_counts.items():
            if utterance_id in self._locations:
                other_path, _, _ = self._locations[utterance_id]
                raise CorpusError(
                    f'{data_path.parent}: utterance "{utterance_id}" is also in {other_path.parent}. '
                    "Give every utterance a unique id."
                )
            self.frame_counts[utterance_id] = frame_count
            self._locations[utterance_id] = (data_path, offset, dimension)
            offset += frame_count * bytes_per_frame

    def __getitem__(self, utterance_id: str) -> np.ndarray:
        data_path, offset, dimension = self._locations[utterance_id]
        features = np.empty((self.frame_counts[utterance_id], dimension), FEATURE_DTYPE)
        with data_path.open("rb", buffering=0) as file:  # twice as fast as np.fromfile
            file.seek(offset)
            byte_count = file.readinto(features)
        if byte_count < features.nbytes:
            raise CorpusError(
                f"{data_path}: the file is truncated; it has {byte_count} of the {features.nbytes} bytes of utterance "
                f'"{utterance_id}". Compute the features again.'
            )
        return features

    def __iter__(self) -> Iterator[str]:
        return iter(self.frame_counts)

    def __len__(self) -> int:
        return len(self.frame_counts)

    def check_front_end(self, front_end: Mfcc | str) -> None:
        """Raise ModelError unless the features were computed by `front_end`: an MFCC front end, or a network's name."""
        if front_end != self._origin:
            raise ModelError(
                f"The recogniser needs features from {front_end}, but these come from {self._origin}. "
                "Compute the features again with the recogniser's settings."
            )
