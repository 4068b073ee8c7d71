"""Manifests, tar shards and Parquet files as inputs. The real lhotse, webdataset and datasets libraries write them."""

import csv
import gzip
import io
import json
import re
import shlex
import shutil
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import phonolid
from fixture_corpora import LAYOUTS, Clip, make_tone, write_audio, write_fixture_corpus
from phonolid.audio import embedded, read_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.language_codes import LANGUAGE_NAMES, get_iso_639_3_code, get_language_name
from phonolid.corpus import open_corpus
from phonolid.corpus.inputs import list_input_files
from phonolid.corpus.readers import lines

DOCS_PATH = Path(__file__).parents[1] / "docs/pipelines.md"
IDS = ["a", "b", "c"]
LABELS = ["eu", "es", "fr"]


@pytest.fixture
def paths(recording_paths, tmp_path, monkeypatch):
    """Copies of the three recordings in the working directory."""
    monkeypatch.chdir(tmp_path)
    return [Path(shutil.copy(path, path.name)) for path in recording_paths]


@pytest.fixture
def identify(run_command, pretrained_model, monkeypatch):
    """A function that runs `identify` with the pretrained model, which is loaded once."""
    monkeypatch.setattr("phonolid.cli.models.ready_model", lambda **_: pretrained_model)
    return lambda *arguments: run_command("identify", "-j", 1, *arguments)


def write_json_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def read_csv(name):
    return list(csv.DictReader(io.StringIO(Path(name).read_text(encoding="utf-8-sig"))))


def write_tar(name, members, mode="w"):
    with tarfile.open(name, mode) as archive:
        for member_name, data in members:
            member = tarfile.TarInfo(member_name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return name


def write_nemo(paths):
    durations = [round(soundfile.info(path).duration, 2) for path in paths]
    records = [
        {"audio_filepath": str(path), "duration": duration, "lang": label}
        for path, duration, label in zip(paths, durations, LABELS, strict=True)
    ]
    return write_json_lines("nemo.json", records)


def write_table(paths):
    Path("table.csv").write_text("Audio\n\nFile Name;note\n" + "".join(f"{path};x\n" for path in paths))
    return "table.csv"


def write_kaldi(paths):
    Path("data").mkdir()
    Path("data/wav.scp").write_text("".join(f"{path.stem} {path}\n" for path in paths))
    return "data"


def write_webdataset(paths, name="shard.tar"):
    webdataset = pytest.importorskip("webdataset")
    with webdataset.TarWriter(name) as writer:
        for path, label in zip(paths, LABELS, strict=True):
            writer.write({"__key__": path.stem, path.suffix[1:]: path.read_bytes(), "json": {"language": label}})
    return name


def write_compressed_webdataset(paths):
    return write_webdataset(paths, "shard.tar.gz")


def make_dataset(paths, *, decode=False):
    datasets = pytest.importorskip("datasets")
    values = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
    dataset = datasets.Dataset.from_dict({"audio": values, "language": LABELS})
    return dataset.cast_column("audio", datasets.Audio(decode=decode))


def write_parquet(paths):
    make_dataset(paths).to_parquet("data.parquet", batch_size=2)
    return "data.parquet"


def make_lhotse_manifests(paths):
    lhotse = pytest.importorskip("lhotse")
    recordings = lhotse.RecordingSet.from_recordings(map(lhotse.Recording.from_file, paths))
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(recording.id, recording.id, 0, recording.duration, language=label)
        for recording, label in zip(recordings, LABELS, strict=True)
    )
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions).modify_ids(lambda cut_id: cut_id[0])
    for name, manifest in (("recordings", recordings), ("supervisions", supervisions), ("cuts", cuts)):
        manifest.to_file(f"{name}.jsonl.gz")
    return cuts


def assert_results_of_files(results, file_results):
    assert list(results) == [replace(result, id=name) for result, name in zip(file_results, IDS, strict=True)]


@pytest.mark.parametrize(
    "write", [write_nemo, write_table, write_kaldi, write_webdataset, write_compressed_webdataset, write_parquet]
)
def test_container_gives_the_results_of_its_files(pretrained_model, paths, file_results, write):
    items = list(phonolid.read_items(write(paths)))
    assert [item.language for item in items] == ([None] * 3 if write in (write_table, write_kaldi) else LABELS)
    assert_results_of_files(pretrained_model.identify_many(iter(items), jobs=2), file_results)


def test_dataset_rows_give_the_results_of_their_files(pretrained_model, paths, file_results):
    dataset = make_dataset(paths).add_column("id", IDS)
    assert_results_of_files(pretrained_model.identify_many(dataset, jobs=1), file_results)


@pytest.mark.torch
def test_decoded_dataset_rows_give_the_results_of_their_files(pretrained_model, paths, file_results):
    pytest.importorskip("torchcodec.decoders")
    dataset = make_dataset(paths, decode=True).add_column("id", IDS)
    assert_results_of_files(pretrained_model.identify_many(dataset, jobs=1), file_results)


@pytest.mark.torch
@pytest.mark.parametrize("name", ["cuts", "recordings", "supervisions"])
def test_lhotse_manifest_gives_the_results_of_its_files(pretrained_model, paths, file_results, name):
    make_lhotse_manifests(paths)
    results = pretrained_model.identify_many(phonolid.read_items(f"{name}.jsonl.gz"), jobs=1)
    assert_results_of_files(results, file_results)


@pytest.mark.torch
def test_lhotse_cut_selects_its_times_and_channel(pretrained_model, paths):
    lhotse = pytest.importorskip("lhotse")
    channels = [read_audio(path, SAMPLE_RATE)[: 2 * SAMPLE_RATE] for path in paths[:2]]
    soundfile.write("stereo.wav", np.stack(channels, axis=1), SAMPLE_RATE)
    cut = lhotse.MonoCut("cut", 0.5, 1.25, 1, recording=lhotse.Recording.from_file("stereo.wav"))
    lhotse.CutSet([cut, cut.perturb_speed(1.1), cut.pad(5)]).to_file("cuts.jsonl")
    result, perturbed, padded = pretrained_model.identify_many(phonolid.read_items("cuts.jsonl"), jobs=1)
    assert result == replace(pretrained_model.identify(cut.load_audio(), SAMPLE_RATE), id="cut")
    assert "Speed" in perturbed.reason
    assert "MixedCut" in padded.reason


@pytest.mark.torch
def test_lhotse_reads_annotated_cuts(identify, paths, file_results):
    cuts = make_lhotse_manifests(paths)
    identify("cuts.jsonl.gz", "--annotate", "out.jsonl.gz")
    annotated_cuts = type(cuts).from_file("out.jsonl.gz").to_eager()
    assert [cut.language for cut in annotated_cuts] == [result.language for result in file_results]
    assert [replace(cut, custom=None) for cut in annotated_cuts] == list(cuts)
    assert "Annotate cuts" in identify("recordings.jsonl.gz", "--annotate", "out.jsonl")[2]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_training_layout_gives_the_ids_that_train_uses(layout, tmp_path):
    clips = [
        Clip("es", f"m{index}", "hola", make_tone(0.1, frequency_hz=300 + index), "train", "spontaneous")
        for index in (1, 2)
    ]
    root = write_fixture_corpus(layout, tmp_path / "corpus", clips)
    items = list(phonolid.read_items(root, "folders" if layout == "folders" else None))
    assert not any(item.error for item in items)
    assert {item.id for item in items if item.id} == {utterance.id for utterance in open_corpus(root)}


def test_segments_give_the_results_of_their_samples_in_the_order_of_the_manifest(pretrained_model, paths):
    samples = read_audio(paths[0], SAMPLE_RATE)
    spans = [(1, 1), (0, 1.5), (900, 1)]
    records = [{"audio_filepath": "a.wav", "offset": start, "duration": duration} for start, duration in spans]
    items = list(phonolid.read_items(write_json_lines("nemo.jsonl", records)))
    second, first, outside = pretrained_model.identify_many(items, jobs=2)
    expected = pretrained_model.identify(samples[SAMPLE_RATE : 2 * SAMPLE_RATE], SAMPLE_RATE)
    assert second == replace(expected, id="a-00001000-00002000")
    assert pretrained_model.identify(items[0]) == expected
    assert first.probabilities == pretrained_model.identify(samples[:24000], SAMPLE_RATE).probabilities
    assert outside.failed
    assert "a-00900000-00901000" in outside.reason


def test_bad_lines_fail_alone_and_by_name(identify, paths):
    text = '\ufeff{"audio_filepath": "a.wav"}\r\n\r\n{"audio\n3\n{"text": "a"}\n'
    text += (
        '{"audio_filepath": "a.wav", "offset": "x", "id": "odd"}\n{"audio_filepath": "gone.wav"}\n{"path": "b.flac"}'
    )
    Path("m.jsonl").write_text(text, encoding="utf-8", newline="")
    status, output, errors = identify("m.jsonl", "--json")
    records = parse_json_lines(output)
    assert [(record.get("id"), "failed" in record) for record in records] == [
        ("a", False),
        *[(None, True)] * 3,
        ("odd", True),
        ("gone", True),
        ("b", False),
    ]
    assert [record["path"] for record in records[1:5]] == [f"m.jsonl, line {number}" for number in (3, 4, 5, 6)]
    assert (status, errors.count("\n")) == (1, 5)


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("m.jsonl.gz", gzip.compress(b"x" * 5000), "line 1 is longer than the limit of 1,000"),
        ("m.csv", b"path\n" + b"x" * 5000, "line 2 is longer than the limit of 1,000"),
        ("m.jsonl.gz", b"plain text", "corrupt gzip"),
        ("m.json", b'[\n {"audio_filepath": "a.wav"}\n]', "not JSON Lines"),
        ("m.json", '{"audio_filepath": "a.wav"}'.encode("utf-16"), "not UTF-8"),
        ("m.jsonl", b"\n", "no recordings"),
        ("m.csv", b"a,b\n1,2\n", 'column "path"'),
        ("supervisions.jsonl", b'{"id": "a", "recording_id": "a", "start": 0, "duration": 1}', '"recordings"'),
        ("m.tar", b"x" * 5000, "not a tar archive"),
        ("m.parquet", b"PAR1", "not a complete Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_input_is_one_failed_item(write_test_file, monkeypatch, name, content, expected_message):
    monkeypatch.setattr(lines, "MAX_LINE_LENGTH", 1000)
    (item,) = phonolid.read_items(write_test_file(content, name))
    assert name in item.error
    assert expected_message in item.error


def test_parquet_without_pyarrow_names_the_extra(write_test_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (item,) = phonolid.read_items(write_test_file(b"", "m.parquet"))
    assert "phonolid[parquet]" in item.error


def test_parquet_row_never_opens_its_path(pretrained_model, paths, file_results):
    parquet = pytest.importorskip("pyarrow.parquet")
    table = pytest.importorskip("pyarrow").table
    samples = read_audio(paths[0], SAMPLE_RATE)
    values = [{"bytes": None, "path": "a.wav"}, {"array": samples.tolist(), "sampling_rate": SAMPLE_RATE}]
    parquet.write_table(table({"audio": values}), "data.parquet")
    referenced, embedded_array = pretrained_model.identify_many(phonolid.read_items("data.parquet"), jobs=1)
    assert "data.parquet#0: the row has no embedded audio" in referenced.reason
    assert embedded_array == replace(file_results[0], id="1")


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_tar_member_names_never_become_paths(identify, paths, mode):
    data = paths[0].read_bytes()
    write_tar("s.tar", [("../up.wav", data), ("/abs/x.wav", data), ("b.flac", b"bad"), ("._x.wav", b"fork")], mode)
    names_before = set(Path().resolve().parent.rglob("*"))
    records = parse_json_lines(identify("s.tar", "--json")[1])
    assert [(record["id"], "failed" in record) for record in records] == [
        ("../up", False),
        ("/abs/x", False),
        ("b", True),
    ]
    assert "needs whole audio files" in identify("s.tar", "--cut", "clips")[2]
    assert set(Path().resolve().parent.rglob("*")) == names_before


@pytest.mark.parametrize("length", [1024, 1100, 1600])
def test_truncated_tar_reports_an_error_after_its_items(paths, length):
    path = Path(write_tar("s.tar", [("a.wav", b"x" * 512), ("b.wav", b"x" * 512)]))
    path.write_bytes(path.read_bytes()[:length])
    first, *_, last = phonolid.read_items(path)
    assert (first.id, first.error) == ("a", None)
    assert "truncated" in last.error


def test_concatenated_tar_is_read_whole_and_large_members_fail_alone(paths, monkeypatch):
    monkeypatch.setattr(embedded, "MAX_EMBEDDED_BYTES", 100)
    archives = [write_tar("1.tar", [("a.wav", b"x" * 101)]), write_tar("2.tar", [("b.wav", b"x")])]
    Path("s.tar").write_bytes(b"".join(Path(name).read_bytes() for name in archives))
    large, small = phonolid.read_items("s.tar")
    assert "s.tar#a.wav: the audio has at least 101 bytes" in large.error
    assert (small.id, small.error) == ("b", None)


def test_kaldi_command_needs_permission(identify, paths, file_results):
    Path("wav.scp").write_text("u1 cat a.wav |\n")
    assert "commands are disabled" in identify("wav.scp")[2]
    (record,) = parse_json_lines(identify("wav.scp", "--allow-commands", "--json")[1])
    assert record["probabilities"] == file_results[0].to_dict()["probabilities"]


@pytest.mark.parametrize("shard_count", [1, 2, 3, 7])
def test_shards_partition_the_items(paths, shard_count):
    Path("shards").mkdir()
    for index in range(3):
        write_tar(f"shards/{index}.tar", [(f"{index}-{member}.wav", b"x") for member in range(4)])
    segments = [{"audio_filepath": f"{index // 2}.wav", "offset": index} for index in range(9)]
    for inputs in (["shards"], [write_json_lines("m.jsonl", segments), *paths]):
        expected = sorted((item.path, item.start) for item in phonolid.read_items(inputs))
        shards = [list(phonolid.read_items(inputs, shard=(index + 1, shard_count))) for index in range(shard_count)]
        assert sorted((item.path, item.start) for shard in shards for item in shard) == expected
        assert all(shards)
        assert sum(len({item.path for item in shard}) for shard in shards) == len(dict(expected))


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "a/b"])
def test_invalid_shard_is_rejected(identify, shard):
    with pytest.raises(SystemExit, match="2"):
        identify("a.wav", "--shard", shard)


def test_input_files_include_the_manifest_and_its_audio(paths):
    assert list_input_files([write_nemo(paths), "s.tar"]) == [Path("nemo.json"), *paths, Path("s.tar")]


@pytest.mark.parametrize("name", ["results.csv", "results.jsonl"])
def test_resume_keeps_one_row_for_each_item(identify, paths, name):
    records = [{"audio_filepath": "a.wav", "offset": offset, "duration": 1, "id": "same"} for offset in (0, 1)]
    archive = write_tar("s.tgz", [("b.flac", paths[1].read_bytes()), ("b.flac", paths[0].read_bytes())], "w:gz")
    arguments = [write_json_lines("m.jsonl", records), archive, "a.wav", "--resume", name]
    assert "5 processed" in identify(*arguments)[2]
    complete_text = Path(name).read_text()
    Path(name).write_text("".join(complete_text.splitlines(keepends=True)[:-2]))
    assert "2 processed" in identify(*arguments)[2]
    assert "0 processed" in identify(Path("m.jsonl").resolve(), f"./{archive}", *arguments[2:])[2]
    assert Path(name).read_text() == complete_text

    write_json_lines("m.jsonl", [records[0] | {"duration": 2}, records[1]])
    assert "1 processed" in identify(*arguments)[2]
    rows = read_csv(name) if name.endswith(".csv") else parse_json_lines(Path(name).read_text())
    assert len(rows) == 5
    assert (rows[-1]["id"], float(rows[-1]["end"])) == ("same", 2)


def test_annotate_keeps_the_text_of_json_lines(identify, paths, file_results):
    original_lines = [
        '{"audio_filepath":"a.wav","x":1.10,"t":"\\u00e9é"}\r\n',
        "\r\n",
        "{bad\r\n",
        '{"path":"gone.wav"}',
    ]
    Path("m.jsonl").write_bytes("".join(original_lines).encode())
    identify("m.jsonl", "--annotate", "out.jsonl")
    language = file_results[0].language
    confidence = round(file_results[0].probabilities[language], 4)
    assert Path("out.jsonl").read_bytes().decode().splitlines(keepends=True) == [
        f'{original_lines[0][:-3]}, "language": "{language}", "confidence": {confidence}}}\r\n',
        *original_lines[1:3],
        '{"path":"gone.wav", "language": null, "confidence": null}',
    ]


def test_annotate_keeps_the_text_and_the_labels_of_a_table(identify, paths, file_results):
    Path("m.csv").write_bytes('\ufeffTitle\r\npath,language,note\r\na.wav,xx,"two\nlines"\r\nb.flac\r\n'.encode())
    identify("m.csv", "--annotate", "out.csv")
    first, second = (
        f"{result.language},{round(result.probabilities[result.language], 4)}" for result in file_results[:2]
    )
    assert Path("out.csv").read_bytes().decode() == (
        "\ufeffTitle\r\npath,language,note,predicted_language,predicted_confidence\r\n"
        f'a.wav,xx,"two\nlines",{first}\r\nb.flac,,,{second}\r\n'
    )


def test_annotate_never_replaces_its_input_or_another_shard(identify, paths):
    name = write_nemo(paths)
    original_text = Path(name).read_text()
    for shard in ("1/2", "2/2", "2/2"):
        identify(name, "--annotate", name, "--shard", shard)
    assert Path(name).read_text() == original_text
    shards = [parse_json_lines(path.read_text()) for path in sorted(Path().glob("nemo-*"))]
    assert [[record["lang"] for record in shard] for shard in shards] == [["eu", "fr"], ["es"]]
    assert "exactly one" in identify("a.wav", "--annotate", "out.jsonl")[2]


def test_resumed_run_writes_complete_outputs(identify, paths):
    name = write_nemo(paths)
    identify(name, "--annotate", "expected.json", "--catalogue", "expected.csv")
    arguments = [name, "--resume", "results.csv", "--annotate", "out.json", "--catalogue", "out.csv"]
    identify(*arguments[:3])
    assert "3 processed" in identify(*arguments)[2]
    paths[1].touch()
    assert "1 processed" in identify(*arguments)[2]
    assert Path("out.json").read_bytes() == Path("expected.json").read_bytes()
    assert Path("out.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert len(read_csv("results.csv")) == 3


def test_catalogue_has_a_row_for_each_recording_and_language(run_command, model_path, held_out_speech, paths):
    samples = np.concatenate([held_out_speech["eu"], held_out_speech["fr"]])
    soundfile.write("=mixed.wav", samples, SAMPLE_RATE)
    soundfile.write("tone.wav", make_tone(2), SAMPLE_RATE)
    arguments = ["=mixed.wav", "tone.wav", "gone.wav", "--catalogue", "c.csv", "--json"]
    record = parse_json_lines(run_command("identify", "-m", model_path, *arguments)[1])[0]
    assert Path("c.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,")
    *mixed_rows, tone, missing = read_csv("c.csv")
    assert {(row["path"], row["language"], row["name"], row["iso_639_3"]) for row in mixed_rows} == {
        ("'=mixed.wav", "eu", "Basque", "eus"),
        ("'=mixed.wav", "fr", "French", "fra"),
    }
    for row in mixed_rows:
        assert float(row["duration_seconds"]) == round(len(samples) / SAMPLE_RATE, 2)
        assert float(row["share"]) == record["shares"][row["language"]]
        assert float(row["speech_seconds"]) == pytest.approx(float(row["share"]) * record["speech_seconds"], abs=0.02)
        assert 0.5 < float(row["confidence"]) <= 1
    assert (tone["duration_seconds"], tone["language"], tone["note"]) == ("2.0", "", "no speech")
    assert "gone.wav" in missing["note"]


@pytest.mark.parametrize(
    ("language", "expected_name", "expected_code"),
    [
        ("de", "German", "deu"),
        ("ger", "German", "deu"),
        ("zh-CN", "Mandarin", "cmn"),
        ("yue", "Cantonese", "yue"),
        ("tl", "Tagalog", "tgl"),
        ("Welsh", "Welsh", "cym"),
        ("iba", "Iban", "iba"),
        ("my village", "my village", None),
    ],
)
def test_language_has_its_name_and_iso_code(language, expected_name, expected_code):
    assert (get_language_name(language), get_iso_639_3_code(language)) == (expected_name, expected_code)


def test_pretrained_languages_have_distinct_iso_codes():
    codes = set(map(get_iso_639_3_code, LANGUAGE_NAMES))
    assert len(codes) == len(LANGUAGE_NAMES)
    assert {len(code) for code in codes} == {3}


def test_top_limits_the_probabilities_in_every_format(identify, paths, file_results):
    expected = list(file_results[0].probabilities)[:2]
    assert list(json.loads(identify("a.wav", "--top", 2, "--json")[1])["probabilities"]) == expected
    (row,) = csv.DictReader(identify("a.wav", "--top", 2, "--csv")[1].splitlines())
    assert [value for column, value in row.items() if column.startswith(("language_", "p("))] == expected
    assert f", {expected[1]} " in identify("a.wav", "--top", 2)[1]


def test_embed_command_writes_the_vectors_of_the_api(identify, run_command, pretrained_model, paths):
    expected = np.array([pretrained_model.embed(path) for path in paths])
    status = run_command("embed", "-j", 1, write_nemo(paths), "gone.wav", "-o", "e.npz")[0]
    with np.load("e.npz") as archive:
        assert (status, list(archive["ids"])) == (1, IDS)
        assert np.array_equal(archive["embeddings"], expected)
    assert json.loads(run_command("embed", "a.wav")[1])["embedding"] == pytest.approx(expected[0], abs=1e-6)


def test_verify_reads_a_corpus(identify, run_command, paths):
    records = parse_json_lines(run_command("verify", "--language", "eu", "--json", "-j", 1, write_kaldi(paths))[1])
    assert [(record["id"], record["probability"] is not None) for record in records] == [(name, True) for name in IDS]


@pytest.mark.parametrize(("name", "has_labels"), [("s.tar.gz", True), ("s.tar", False)])
def test_audit_finds_the_item_in_another_language(
    run_command, model_path, audio_directories, held_out_speech, paths, name, has_labels
):
    audio_paths = sorted(audio_directories["train"].glob("eu/*/*"))[::2]
    audio_paths.append(write_audio(Path("other/french.wav"), held_out_speech["fr"]))
    members = []
    for index, path in enumerate(audio_paths):
        labels = {"speaker": path.parent.name} | ({"lang": "eu"} if has_labels else {})
        members += [(f"{index}{path.suffix}", path.read_bytes()), (f"{index}.json", json.dumps(labels).encode())]
    write_tar(name, members, "w:gz" if name.endswith(".gz") else "w")
    records = parse_json_lines(run_command("audit", "-j", 1, "-m", model_path, "--json", name)[1])
    assert [record["language"] for record in records] == ["eu" if has_labels else "unlabelled"] * len(audio_paths)
    assert (records[0]["id"], records[0]["likelier"]) == (str(len(audio_paths) - 1), "fr")
    assert records[0]["path"].startswith(f"{name}#")
    assert Path("audit.html").read_text(encoding="utf-8").count("base64,/") == len(audio_paths)


def test_examples_of_the_docs_run(identify, run_command, pretrained_model, paths, monkeypatch, capsys):
    for write in (write_nemo, write_table, write_kaldi, write_webdataset, write_parquet):
        write(paths)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("cache").resolve())
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(phonolid, "ready_model", lambda: pretrained_model)
    namespace = {}
    examples = re.findall(r"```(\w+)\n(.*?)```", DOCS_PATH.read_text(encoding="utf-8"), re.DOTALL)
    for language, code in examples:
        if language == "python":
            exec(code, namespace)
            printed_text = capsys.readouterr().out
        else:
            for line in code.splitlines():
                assert run_command(*shlex.split(line)[1:], "-j", 1)[0] == 0
    assert printed_text == "a\n"
    assert list(namespace["dataset"]["predicted"]) == [
        row["language"] for row in parse_json_lines(Path("annotated.json").read_text())
    ]
    assert {row["id"] for row in read_csv("catalogue.csv")} == set(IDS)
    assert [len(Path(f"results-{number}.jsonl").read_text().splitlines()) for number in (1, 2)] == [2, 1]
