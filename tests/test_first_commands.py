"""The README's first commands on compressed speech. tests/plain_install.sh runs these without the lock file."""

import json
import re
import subprocess
import sys
import tomllib
from itertools import cycle
from pathlib import Path

from audio_fixtures import COMPRESSED_FORMATS, encode_with_ffmpeg

ROOT = Path(__file__).parents[1]


def test_train_and_identify(clips, tmp_path):
    extensions = cycle(["mp3", "opus", "m4a", "flac", "webm"])
    for index, (clip, extension) in enumerate(zip(clips, extensions, strict=False)):
        path = tmp_path / clip.part / clip.language / clip.speaker / f"{index}.{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_with_ffmpeg(*COMPRESSED_FORMATS[extension], clip.samples))
    executable = Path(sys.executable).with_name("phonolid")
    subprocess.run([executable, "train", "train", "-o", "model"], cwd=tmp_path, check=True)
    output = subprocess.check_output([executable, "identify", "-m", "model", "--json", "test"], cwd=tmp_path)
    records = [json.loads(line) for line in output.splitlines()]
    correct_count = sum(
        record["language"] == Path(record["path"]).parts[1] and not record["warnings"] for record in records
    )
    assert len(records) == 21
    assert correct_count >= 19


def read_project_table():
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_every_file_requires_the_same_python_version():
    minor_version = re.fullmatch(r">=3\.(\d+)", read_project_table()["requires-python"])[1]
    assert f"sys.version_info < (3, {minor_version})" in (ROOT / "run.sh").read_text()
    assert (ROOT / ".python-version").read_text() == f"3.{minor_version}\n"
    assert f"tests/plain_install.sh 3.{minor_version}\n" in (ROOT / ".ci/run").read_text()
    for name in ("run.sh", "README.md"):
        assert f"Python 3.{minor_version} " in (ROOT / name).read_text(encoding="utf-8")


def test_every_dependency_has_an_upper_bound():
    project = read_project_table()
    requirements = project["dependencies"] + project["optional-dependencies"]["neural"]
    assert [requirement for requirement in requirements if ",<" not in requirement] == []
