#!/usr/bin/env python3
"""Download some languages of a public Common Voice sample, at a fixed commit of its git repository."""

import os
import shutil
import subprocess
from argparse import Namespace
from pathlib import Path

from phonolid.common.errors import ConfigurationError, DependencyError
from phonolid.common.progress import logger
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    def run_git(*arguments: str) -> None:
        environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"}  # Fail instead of prompting for a password.
        process = subprocess.run(
            ["git", *arguments], cwd=output_directory, env=environment, capture_output=True, text=True, check=False
        )
        if process.returncode:
            first_error_line = process.stderr.strip().partition("\n")[0]
            raise DependencyError(
                f"{args.address}: git {arguments[0]} failed: {first_error_line}. "
                "Check the network connection, and the `sample` setting in conf/identifier.yaml."
            )

    if not shutil.which("git"):
        raise DependencyError("git is not installed. Install it with your system's package manager.")
    # git runs in the output directory, so a local repository needs an absolute path.
    address = str(Path(args.address).absolute()) if Path(args.address).is_dir() else args.address
    logger.info("Fetching %d languages from %s", len(args.languages), address)
    run_git("init", "--quiet")
    run_git("remote", "add", "--", "origin", address)
    run_git("sparse-checkout", "set", "--", *args.languages)
    run_git("fetch", "--depth=1", "--filter=blob:none", "--", "origin", args.commit)
    run_git("checkout", "--quiet", "FETCH_HEAD")
    remove_git_directory(output_directory / ".git")
    missing_languages = [language for language in args.languages if not (output_directory / language).is_dir()]
    if missing_languages:
        raise ConfigurationError(
            f"{args.address} has no directory for these languages: {', '.join(missing_languages)}. "
            "Change the `sample` setting in conf/identifier.yaml."
        )


def remove_git_directory(directory: Path) -> None:
    """Delete a repository's metadata. git makes its objects read-only, which prevents their deletion on Windows."""
    for path in (directory / "objects").rglob("*"):
        path.chmod(0o700)
    shutil.rmtree(directory)


if __name__ == "__main__":
    stage = Stage(__doc__, "--language")
    stage.add_argument("--address", required=True, help="Fetch from the git repository at this URL or local path.")
    stage.add_argument("--commit", required=True, metavar="HASH", help="Check out this commit, given as its full hash.")
    stage.run(main)
