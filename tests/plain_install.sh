#!/usr/bin/env bash
# Installs as the README says, with no lock file, on one Python; then runs the tool and the recipe on compressed speech.
set -euo pipefail
version=${1:?Give a Python version, such as 3.15}
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

find_python() {
    for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
        "$python" -c 'import ensurepip' 2>/dev/null && return
    done
    command -v micromamba >/dev/null || { echo "Install Python $version, or micromamba to fetch it." >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge "python=$version"
    python=$work/python/bin/python
}

find_python
"$python" -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --no-compile . pytest hypothesis
"$work/venv/bin/python" -m pytest -q -p no:cacheprovider --basetemp "$work/tests" \
    tests/test_first_commands.py tests/test_audio.py tests/test_audio_timing.py tests/test_audio_channels.py
