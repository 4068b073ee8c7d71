#!/usr/bin/env python3
"""Write one self-contained HTML page with every table and plot, and the settings and commands that produced them."""

import base64
import json
import platform
import shlex
from argparse import Namespace
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import yaml
from jinja2 import Environment
from markdown_it import MarkdownIt

from phonolid_recipe.stage import STAGE_LOG_FILE, Stage, write_results_atomically

REPORTED_PACKAGES = ("phonolid", "snakemake", "numpy", "numba", "scipy", "av", "soundfile", "soxr", "matplotlib")


def collect_commands(final_log_path: Path) -> list[str]:
    """Return the commands that led to one stage's output, in dependency order.

    A log's first line is the stage's command, whose arguments name the output directories of the preceding stages.
    """
    commands: dict[Path, str] = {}

    def visit_log(log_path: Path) -> None:
        if log_path in commands or not log_path.is_file():
            return
        first_line = log_path.read_text(encoding="utf-8").partition("\n")[0]
        script, *arguments = shlex.split(first_line)
        for argument in arguments[:-1]:  # The last argument is the stage's output.
            if argument.startswith("exp/"):
                for directory in argument.split(","):
                    visit_log(Path(directory, STAGE_LOG_FILE))
        short_script_path = Path(*Path(script).parts[-2:])
        commands[log_path] = shlex.join([short_script_path.as_posix(), *arguments])

    visit_log(final_log_path)
    return list(commands.values())


def format_snakemake_command(target: str, config: Mapping[str, object]) -> str:
    """Return the shell command that builds `target` with these `--config` settings."""
    command = ["snakemake", target]
    if config:
        command.append("--config")
        command += [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in config.items()]
    return shlex.join(command)


def format_yaml(settings: object) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)


def main(args: Namespace, output_directory: Path) -> None:
    metadata = args.about
    results_directory = args.out.parent
    sections = []
    for target, study in metadata["targets"].items():
        markdown = (results_directory / f"{target}.md").read_text(encoding="utf-8")
        plot_path = results_directory / f"{target}.png"
        section = {
            "target": target,
            "table": MarkdownIt("js-default").render(markdown),
            "plot": base64.b64encode(plot_path.read_bytes()).decode() if plot_path.exists() else None,
            "command": format_snakemake_command(target, metadata["config"]),
            "settings": metadata["studies"][study],
            "stage_commands": collect_commands(Path(f"{args.logs}{target}.log")),
        }
        sections.append(section)
    versions = {"Python": platform.python_version()} | {package: version(package) for package in REPORTED_PACKAGES}

    environment = Environment(autoescape=True)
    environment.filters["yaml"] = format_yaml
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    html = template.render(
        corpus_description=args.speech, sections=sections, versions=versions, corpus=metadata["corpus"]
    )
    (output_directory / "table.html").write_text(html, encoding="utf-8")


if __name__ == "__main__":
    stage = Stage(__doc__, "--speech")
    stage.add_argument(
        "--about",
        type=json.loads,
        required=True,
        metavar="JSON",
        help='Describe the run as a JSON object with the keys "targets", "config", "corpus" and "studies".',
    )
    stage.add_argument(
        "--logs", required=True, metavar="PREFIX", help="Read each target's log from PREFIX followed by TARGET.log."
    )
    stage.run(main, write_results_atomically)
