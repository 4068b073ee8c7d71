"""The import contracts in pyproject.toml."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT_DIRECTORY = Path(__file__).parents[1]
LINT_SCRIPT = (
    "import sys; from importlinter.cli import lint_imports; sys.exit(lint_imports(sys.argv[1], no_cache=True))"
)


def run_import_linter(source_directory):
    command = [sys.executable, "-c", LINT_SCRIPT, PROJECT_DIRECTORY / "pyproject.toml"]
    return subprocess.run(command, cwd=source_directory, capture_output=True, encoding="utf-8")


def test_library_keeps_its_import_contracts():
    process = run_import_linter(PROJECT_DIRECTORY / "utils")
    assert process.returncode == 0, process.stdout


@pytest.mark.parametrize(
    "statement", ["import phonolid.cli", "lazy from phonolid.backend import plda", "import argparse"]
)
def test_forbidden_import_is_detected(tmp_path, statement):
    shutil.copytree(
        PROJECT_DIRECTORY / "utils", tmp_path / "utils", ignore=shutil.ignore_patterns("*.phonolid", "*.pyc")
    )
    (tmp_path / "utils/phonolid/audio/offender.py").write_text(statement + "\n")
    process = run_import_linter(tmp_path / "utils")
    assert process.returncode == 1
    assert "phonolid.audio.offender" in process.stdout
