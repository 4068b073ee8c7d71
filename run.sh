#!/usr/bin/env bash
# Installs missing dependencies, and then runs a target of the recipe or the tests.
set -euo pipefail
cd "$(dirname "$0")"

if [[ ${1:-} == -h || ${1:-} == --help || ${1:-} == help ]]; then
    echo "./run.sh            Install missing dependencies, and then run the target run_pprlm."
    echo "./run.sh TARGET...  Run any of the targets below."
    echo "./run.sh test       Run the tests."
    echo "./run.sh install    Only install. 'source .venv/bin/activate' then puts phonolid and snakemake on PATH."
    echo
    exec cat local/targets.txt
fi

run_as_root() { if [[ $(id -u) == 0 ]]; then "$@"; else sudo "$@"; fi; }

# install_system_packages DESCRIPTION APT_PACKAGES DNF_PACKAGES PACMAN_PACKAGES BREW_PACKAGES
# Each list is separated by spaces. An empty list means that the package manager cannot provide the program.
install_system_packages() {
    local description=$1
    echo "Installing $description with the system's package manager." >&2
    # shellcheck disable=SC2086  # The lists are split into words on purpose.
    if command -v apt-get >/dev/null; then
        run_as_root apt-get update -qq
        run_as_root apt-get install -y -qq $2
    elif command -v dnf >/dev/null; then
        run_as_root dnf install -y $3
    elif command -v pacman >/dev/null; then
        run_as_root pacman -S --needed --noconfirm $4
    elif command -v brew >/dev/null && [[ -n $5 ]]; then
        brew install $5
    else
        echo "No supported package manager provides $description. Install it, and then run this script again." >&2
        exit 1
    fi
}

find_python() {
    local python
    for python in ${PYTHON:-python3 python3.15}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "Python 3.15 is needed. Install it, or set PYTHON to its path." >&2
    return 1
}

# Succeeds if the compiler that pip would use is installed, together with the C library's headers.
has_c_compiler() {
    local compiler=${CC:-$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_config_var("CC") or "cc")')}
    $compiler -x c -fsyntax-only - <<<'#include <stdio.h>' 2>/dev/null
}

install_locked_packages() {
    .venv/bin/python -m pip install --quiet --requirement requirements.lock
}

create_virtual_environment() {
    local python
    python=$(find_python)
    echo "Installing the locked Python packages into .venv." >&2
    if [[ -e .venv/installed && ! -e .venv/adopted ]]; then
        rm -rf .venv  # This script created it.
    elif [[ -e .venv ]] && ! PYTHON=.venv/bin/python find_python >/dev/null 2>&1; then
        echo ".venv exists, but is not a Python 3.15 environment. Move or delete it." >&2
        exit 1
    elif [[ -e .venv ]]; then
        touch .venv/adopted  # The user created it, so packages are added and it is never deleted.
    fi
    if ! "$python" -m venv .venv; then
        echo "Python's venv module is missing. On Debian, install python3-venv." >&2
        exit 1
    fi
    # A compiler is needed only for packages that have no wheel for this Python, such as Snakemake's `immutables`.
    if ! install_locked_packages; then
        if has_c_compiler; then
            exit 1
        fi
        echo "pip failed, and there is no C compiler to build the packages that have no wheel." >&2
        install_system_packages "a C compiler" "gcc libc6-dev" "gcc glibc-devel" gcc ""
        export CC=cc  # Python may have been built with another compiler, such as clang.
        install_locked_packages
    fi
    .venv/bin/python -m pip install --quiet --no-deps --editable .
}

if ! command -v espeak-ng >/dev/null; then
    install_system_packages "espeak-ng (for the demo's speech and for phone transcripts)" \
        espeak-ng espeak-ng espeak-ng espeak-ng
fi
expected_stamp="$(cat requirements.lock pyproject.toml | cksum) $PWD"
if [[ $(cat .venv/installed 2>/dev/null) != "$expected_stamp" ]]; then
    create_virtual_environment
    echo "$expected_stamp" > .venv/installed
fi
if [[ " $* " =~ \ (recognisers|universal)\  ]] && ! .venv/bin/python -m pip show --quiet torch 2>/dev/null; then
    echo "Installing PyTorch, which can take several gigabytes, to train the recognisers." >&2
    .venv/bin/python -m pip install --quiet --constraint requirements.lock pyroomacoustics==0.11.1 torch==2.16.0
fi
export PATH="$PWD/.venv/bin:$PATH"

# In the tests, idle PyTorch threads must not spin while the other test process needs the core.
case ${1:-} in
    install) ;;
    test) OMP_WAIT_POLICY=PASSIVE exec python -m pytest --numprocesses 2 --dist loadfile "${@:2}" ;;
    "" | -*) exec python -m snakemake run_pprlm "$@" ;;
    *) exec python -m snakemake "$@" ;;
esac
