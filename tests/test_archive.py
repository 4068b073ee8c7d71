"""Model archives: round trips, the stability of the format, and malformed files."""

import io
import json
import time
import tracemalloc
import zipfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import reference
from phonolid import Identifier, InvalidArgumentError, ModelError, OutputError
from phonolid.acoustic.recogniser import Recogniser
from phonolid.common.archive import DESCRIPTION_ENTRY, FORMAT_VERSION, MAX_DESCRIPTION_BYTES, load_archive, save_archive
from phonolid.common.stored_types import BUILT_IN_MODULES, find_stored_type, register_stored_type
from phonolid.frontend.features import Mfcc

STORED_DIRECTORY = Path(__file__).with_name("stored")
SPEECH_PATH = STORED_DIRECTORY / "speech.flac"
# Its means are large enough that zipfile reads them in several blocks, as it does for any real model.
RECOGNISER = replace(
    reference.make_random_recogniser(("sil", *"abcdeɲʃ"), np.random.default_rng(0), dimension=39),
    insertion_penalty=np.float32(2),
)


@pytest.fixture
def archive_path(tmp_path):
    save_archive(tmp_path / "model", RECOGNISER)
    return tmp_path / "model"


def assert_intact(path):
    np.testing.assert_equal(asdict(load_archive(path, Recogniser)), asdict(RECOGNISER))


def rewrite_entry(path, entry_name, transform):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries[entry_name] = transform(entries[entry_name])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def read_description(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(DESCRIPTION_ENTRY))


def test_round_trip_preserves_values_and_types(archive_path):
    assert_intact(archive_path)
    loaded = load_archive(archive_path, Recogniser)
    assert (loaded.phones, loaded.front_end, loaded.gmms.means.dtype) == (RECOGNISER.phones, Mfcc(), np.float32)


def test_archive_bytes_do_not_depend_on_the_date(archive_path, monkeypatch):
    expected = archive_path.read_bytes()
    monkeypatch.setattr(time, "time", lambda: 2e9)
    save_archive(archive_path, load_archive(archive_path, Recogniser))
    assert archive_path.read_bytes() == expected


def test_tags_and_keys_on_disk_match_the_recorded_format():
    """Changing a recorded key needs a new format version and a migration. New types and keys may be added."""
    expected = json.loads((STORED_DIRECTORY / "keys.json").read_text())
    assert {tag: sorted(find_stored_type(tag).keys.values()) for tag in BUILT_IN_MODULES} == expected


def test_registration_rejects_undeclared_fields_and_duplicate_tags():
    @dataclass
    class Point:
        x: float

    with pytest.raises(InvalidArgumentError, match=r"\['x'\]"):
        register_stored_type("Point")(Point)
    with pytest.raises(InvalidArgumentError, match="Mfcc"):
        register_stored_type("Mfcc", x="x")(Point)


@pytest.mark.parametrize("path", sorted(STORED_DIRECTORY.glob("*.phonolid")), ids=lambda path: path.stem)
def test_stored_model_gives_the_same_answer_after_saving_in_the_current_format(path, tmp_path):
    model = Identifier.load(path)
    model.save(tmp_path / "copy")
    assert read_description(tmp_path / "copy")["format_version"] == FORMAT_VERSION
    assert Identifier.load(tmp_path / "copy").identify(SPEECH_PATH) == model.identify(SPEECH_PATH)


@pytest.mark.parametrize("kept_fraction", [0, 0.01, 0.5, 0.999])
def test_truncated_archive_is_rejected(archive_path, kept_fraction):
    archive_path.write_bytes(archive_path.read_bytes()[: int(kept_fraction * archive_path.stat().st_size)])
    with pytest.raises(ModelError, match="corrupt"):
        load_archive(archive_path, Recogniser)


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "newer .* Upgrade"),
        ({"format_version": "3"}, "not a phonolid model"),
        ({"model": {"type": "Path", "fields": {}}}, 'unknown type "Path"'),
        ({"model": {"type": "Mfcc", "fields": {"colour": 1}}}, "not a phonolid model"),
        ({"model": {"type": "Mfcc", "fields": {"rate": "fast"}}}, "not a phonolid model"),
        ({"model": [{"array": "0.npy"}, {"array": "0.npy"}]}, "not a phonolid model"),
        ({"model": {"type": "Mfcc", "fields": {}}}, "holds Mfcc, where Recogniser is needed"),
        ({"padding": " " * MAX_DESCRIPTION_BYTES}, "the limit is 16 MB"),
    ],
    ids=range(8),
)
def test_malformed_description_is_rejected(archive_path, overrides, expected_message):
    rewrite_entry(archive_path, DESCRIPTION_ENTRY, lambda text: json.dumps(json.loads(text) | overrides))
    with pytest.raises(ModelError, match=expected_message):
        load_archive(archive_path, Recogniser)


def test_pickled_array_is_rejected(archive_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    rewrite_entry(archive_path, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ModelError, match="corrupt"):
        load_archive(archive_path, Recogniser)


def test_array_header_larger_than_its_entry_allocates_nothing(archive_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**8,)})
    rewrite_entry(archive_path, "0.npy", lambda _: header.getvalue())
    tracemalloc.start()
    with pytest.raises(ModelError, match="corrupt"):
        load_archive(archive_path, Recogniser)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 10**7


@pytest.mark.parametrize(
    ("node_path", "value"),
    [
        (("backend", "subsystem_dimensions"), [3]),
        (("backend", "separation_scale"), [1.0]),
        (("backend", "parameters"), []),
        (("backend", "enrolments", "names"), ["eu"]),
        (("backend", "enrolments", "names"), [1, 2]),
        (("extractor", "encoders"), []),
        (("acoustic_model", "front_end", "bands"), 7),
        (("acoustic_model", "front_end", "rate"), 10**11),
        (("acoustic_model", "network"), None),
        (("backend",), None),
    ],
)
def test_inconsistent_identifier_raises_model_error(tmp_path, node_path, value):
    path = tmp_path / "model"
    Identifier.load(STORED_DIRECTORY / "format3.phonolid").save(path)
    description = read_description(path)
    node = description["model"]
    for key in node_path[:-1]:
        node = node["fields"][key]
    node["fields"][node_path[-1]] = value
    rewrite_entry(path, DESCRIPTION_ENTRY, lambda _: json.dumps(description))
    with pytest.raises(ModelError):
        Identifier.load(path).identify(SPEECH_PATH)


@pytest.mark.parametrize("name", ["missing", "."])
def test_path_without_a_file_is_rejected(tmp_path, name):
    with pytest.raises(ModelError, match="Name a model file"):
        load_archive(tmp_path / name, Recogniser)


def test_flipped_bit_is_rejected_or_harmless(archive_path):
    rng = np.random.default_rng(0)
    original = archive_path.read_bytes()
    array_header_offsets = original.rindex(b"NUMPY", 0, 2000) + np.arange(80)
    zip_directory_offsets = len(original) - 1 - np.arange(80)
    rejected_count = 0
    for offset in [*rng.integers(len(original), size=100), *zip_directory_offsets, *array_header_offsets]:
        corrupt = bytearray(original)
        corrupt[offset] ^= 1 << rng.integers(8)
        archive_path.write_bytes(corrupt)
        try:
            assert_intact(archive_path)
        except ModelError:
            rejected_count += 1
    assert rejected_count > 180


def test_array_with_a_corrupt_shape_is_rejected(archive_path):
    archive_path.write_bytes(archive_path.read_bytes().replace(b", 39)", b", 19)", 1))  # one bit differs
    with pytest.raises(ModelError, match="corrupt"):
        load_archive(archive_path, Recogniser)


def test_saving_never_replaces_a_file_that_is_not_a_model(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    np.savez(tmp_path / "arrays.npz", x=[1])
    expected = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for target in [*expected, tmp_path]:
        with pytest.raises(OutputError, match="will not be replaced"):
            save_archive(target, RECOGNISER)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_saving_keeps_an_archive_that_cannot_be_recognised(archive_path):
    corrupt = archive_path.read_bytes().replace(b"PK\x01\x02", b"PK\x01\x00")
    archive_path.write_bytes(corrupt)
    with pytest.raises(OutputError, match="will not be replaced"):
        save_archive(archive_path, RECOGNISER)
    assert archive_path.read_bytes() == corrupt


def test_failed_save_leaves_only_the_intact_old_model(archive_path):
    with pytest.raises(ValueError, match="pickle"):
        save_archive(archive_path, replace(RECOGNISER, self_loop_probs=np.array([{}], object)))
    assert_intact(archive_path)
    assert list(archive_path.parent.iterdir()) == [archive_path]
