"""The model archive: a zip of NumPy arrays and one JSON description. Loading executes no code from the file.

In the description, an array is `{"array": entry_name}`, a tuple is a list, and an instance of a registered class is
`{"type": tag, "fields": {key: value}}`.
"""

import importlib
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from phonolid.common.errors import ModelError, OutputError, PhonolidError
from phonolid.common.files import translate_write_errors, write_atomically
from phonolid.common.stored_types import find_stored_type, get_stored_type

FORMAT_VERSION = 4
# For each older format, the module whose BUILDERS make current objects from the nodes that have since changed.
MIGRATION_MODULES = {2: "phonolid.migrations.format2", 3: "phonolid.migrations.format3"}

DESCRIPTION_ENTRY = "phonolid.json"
MAX_ARCHIVE_BYTES = 8 << 30  # uncompressed; it bounds the memory that loading takes
MAX_DESCRIPTION_BYTES = 16 << 20


def save_archive(path: Path, model: object) -> None:
    """Write `model`, a registered dataclass or a tuple of them, atomically. Equal models give equal bytes.

    Raises:
        OutputError: If `path` holds anything but a model of the same type.
    """
    check_replaceable(path, type(model))
    with (
        translate_write_errors(path),
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w") as archive,
    ):

        def encode_value(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                entry_name = f"{len(archive.filelist)}.npy"
                with archive.open(zipfile.ZipInfo(entry_name), "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, value, allow_pickle=False)
                return {"array": entry_name}
            if isinstance(value, np.generic):
                return value.item()
            stored_type = get_stored_type(type(value))
            return {"type": stored_type.tag, "fields": stored_type.get_values(value)}

        description = {"format_version": FORMAT_VERSION, "model": model}
        description_json = json.dumps(description, default=encode_value, ensure_ascii=False)
        archive.writestr(zipfile.ZipInfo(DESCRIPTION_ENTRY), description_json)


def load_archive[Model](path: Path, expected_type: type[Model] | tuple[type[Model], ...]) -> Model:
    """Read a model of any released format.

    Raises:
        ModelError: If the file is missing, corrupt, too large or too new, or does not hold an `expected_type`.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            description = _read_description(archive)
            builders = _get_migration_builders(description["format_version"])
            model = _NodeDecoder(archive, builders).decode_node(description["model"])
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ModelError(f"{path}: {error.strerror}. Name a model file.") from None
    except PhonolidError as error:
        raise ModelError(f"{path}: {error}") from None
    except Exception as error:  # zipfile, json, numpy and the constructors each raise their own types
        raise ModelError(f"{path}: the file is corrupt, or is not a phonolid model. Copy or train it again.") from error
    if not isinstance(model, expected_type):
        expected_types = expected_type if isinstance(expected_type, tuple) else (expected_type,)
        expected_names = " or ".join(option.__name__ for option in expected_types)
        raise ModelError(f"{path}: holds {type(model).__name__}, where {expected_names} is needed. Name another file.")
    return model


def check_replaceable(path: Path, model_type: type) -> None:
    """Raise OutputError if `path` exists and holds anything but a model of `model_type`."""
    if not path.exists():
        return
    expected_tag = None if model_type is tuple else get_stored_type(model_type).tag
    try:
        with zipfile.ZipFile(path) as archive:
            root = _read_description(archive)["model"]
        is_same_type = expected_tag == (root["type"] if isinstance(root, dict) else None)
    except Exception:  # whatever makes the file unreadable, it is not known to be a model
        is_same_type = False
    if not is_same_type:
        raise OutputError(f"{path}: exists and is not such a model, so it will not be replaced. Choose another name.")


def _read_description(archive: zipfile.ZipFile) -> Any:
    archive_bytes = sum(entry.file_size for entry in archive.filelist)
    if archive_bytes > MAX_ARCHIVE_BYTES:
        raise ModelError(f"it holds {archive_bytes} bytes; the limit for a model is {MAX_ARCHIVE_BYTES >> 30} GB.")
    description_bytes = archive.getinfo(DESCRIPTION_ENTRY).file_size
    if description_bytes > MAX_DESCRIPTION_BYTES:
        raise ModelError(
            f"its description has {description_bytes} bytes; the limit is {MAX_DESCRIPTION_BYTES >> 20} MB."
        )
    with archive.open(DESCRIPTION_ENTRY) as entry:
        return json.loads(entry.read(description_bytes))


def _get_migration_builders(version: int) -> Mapping[str, Callable[..., object]]:
    if version == FORMAT_VERSION:
        return {}
    if version > FORMAT_VERSION:
        raise ModelError(f"model format {version} is newer than this phonolid's {FORMAT_VERSION}. Upgrade phonolid.")
    if version not in MIGRATION_MODULES:
        raise ModelError(f"model format {version} predates phonolid's first release. Train the model again.")
    return importlib.import_module(MIGRATION_MODULES[version]).BUILDERS


class _NodeDecoder:
    """Builds the objects of one archive from the nodes of its description."""

    def __init__(self, archive: zipfile.ZipFile, migration_builders: Mapping[str, Callable[..., object]]) -> None:
        self._archive = archive
        self._migration_builders = migration_builders
        # Each entry is read at most once, so the arrays cannot take more memory than the archive's size.
        self._unread_entries = {entry.filename: entry for entry in archive.filelist}

    def decode_node(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(self.decode_node(item) for item in node)
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return self._read_array(self._unread_entries.pop(node["array"]))
        tag = node["type"]
        values = {key: self.decode_node(value) for key, value in node["fields"].items()}
        if tag in self._migration_builders:
            return self._migration_builders[tag](**values)
        stored_type = find_stored_type(tag)
        if stored_type is None:
            raise ModelError(
                f'it contains the unknown type "{tag}". If that is a custom encoder, install or import the module '
                "that registers it. Otherwise the file is not a phonolid model."
            )
        return stored_type.build_instance(values)

    def _read_array(self, entry_info: zipfile.ZipInfo) -> np.ndarray:
        with self._archive.open(entry_info) as entry:
            if np.lib.format.read_magic(entry) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(entry)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(entry)
            if math.prod(shape) * dtype.itemsize != entry_info.file_size - entry.tell():
                raise ValueError(f"{entry_info.filename}: the shape {shape} does not match the entry's size")
        with self._archive.open(entry_info) as entry:
            return np.lib.format.read_array(entry, allow_pickle=False)
