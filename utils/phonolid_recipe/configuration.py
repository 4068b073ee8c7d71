"""The configuration of a run, read from `--config` and conf/ and validated before any job starts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from phonolid.common.errors import ConfigurationError
from phonolid_recipe.paths import RECIPE
from phonolid_recipe.schema import SCHEMAS, Settings, validate_settings
from phonolid_recipe.yaml_files import parse_yaml, read_yaml

STUDY_NAMES: list[str] = SCHEMAS["study"]["properties"]["study"]["enum"]
DEFAULT_CORPUS = "demo"
STRING_OPTIONS = ("corpus", "root", "experiment")
# An override replaces these keys' values instead of being merged into them.
UNMERGED_KEYS = ("sweep", "conditions", "pairs", "comparisons")
# The task that the recipe downloads, available with every corpus.
PUBLIC_SAMPLE_TASK = "public_sample"
# Values of the `decoders` setting that are not the name of one of the corpus's recognisers.
DECODER_GROUPS = ("LD", "LI", "own")


@dataclass(frozen=True, eq=False)
class Configuration:
    """Everything that `--config` and the files in conf/ specify.

    Attributes:
        command_line_config: Snakemake's `config`, as given.
        corpus_name: The stem of the corpus's file in conf/.
        corpus: That file's contents.
        corpus_root: The absolute directory that the corpus's relative paths start from, if any.
        experiment_file: The file that `experiment=` names, if any.
        selected_study: The one study that the run is restricted to, if any.
        studies: Each study's nested settings, after the overrides of the experiment file and the command line.
        shard_count: The number of jobs that feature extraction, training and decoding are each split into.
        allow_commands: Whether stages may run the shell commands in a wav.scp.
        identify_settings: The input, the model and the options of the target `identify`.
    """

    command_line_config: Settings
    corpus_name: str
    corpus: Settings
    corpus_root: Path | None
    experiment_file: Path | None
    selected_study: str | None
    studies: dict[str, Settings]
    shard_count: int
    allow_commands: bool
    identify_settings: Settings

    @classmethod
    def load(cls, config: Settings) -> Self:
        """Read and validate the files that Snakemake's `config` refers to.

        Raises:
            ConfigurationError: An option or a file is invalid.
        """
        overrides: Settings = {
            key: str(value) if key in STRING_OPTIONS else _parse_scalars(value) for key, value in config.items()
        }
        validate_settings(overrides, "config", "--config")
        shard_count = overrides.pop("shards", 1)
        allow_commands = overrides.pop("allow_commands", False)
        identify_settings = overrides.pop("identify", {})
        corpus_name = overrides.pop("corpus", DEFAULT_CORPUS)
        root = overrides.pop("root", None)
        experiment_file = Path(overrides.pop("experiment")) if "experiment" in overrides else None
        experiment = _read_study_file(experiment_file) if experiment_file else {}
        selected_study = overrides.pop("study", experiment.get("study"))

        studies = {name: _load_study(name, selected_study, experiment, overrides) for name in STUDY_NAMES}
        corpus = _load_corpus(corpus_name)
        return cls(
            command_line_config=config,
            corpus_name=corpus_name,
            corpus=corpus,
            corpus_root=_resolve_corpus_root(root or corpus.get("root"), corpus_name, corpus),
            experiment_file=experiment_file,
            selected_study=selected_study,
            studies=studies,
            shard_count=shard_count,
            allow_commands=allow_commands,
            identify_settings=identify_settings,
        )


def merge_settings(base: Any, overrides: Any) -> Any:
    """Merge nested settings key by key, so that an override can add one row to a table. See also UNMERGED_KEYS."""
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    merged = dict(base)
    for key, value in overrides.items():
        merged[key] = value if key in UNMERGED_KEYS else merge_settings(base.get(key), value)
    return merged


def _parse_scalars(value: Any) -> Any:
    """Parse the numbers and booleans that Snakemake leaves as strings inside a `--config` mapping or list."""
    if isinstance(value, dict):
        return {key: _parse_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_parse_scalars(item) for item in value]
    is_plain_scalar = isinstance(value, str) and (value == "" or value.lstrip("-").replace(".", "").isalnum())
    return parse_yaml(value, "--config") if is_plain_scalar else value


def _find_conf_file(name: str) -> Path:
    """Return conf/NAME.yaml of the working directory if it exists, or else the recipe's."""
    user_file = Path("conf", f"{name}.yaml")
    return user_file if user_file.exists() else RECIPE / user_file


def _read_study_file(path: Path) -> Settings:
    return validate_settings(read_yaml(path), "study", path)


def _load_study(name: str, selected_study: str | None, experiment: Settings, overrides: Settings) -> Settings:
    study_file = _find_conf_file(name)
    study = _read_study_file(study_file)
    # A top-level key that the user's copy omits keeps the recipe's value.
    default_file = RECIPE / f"conf/{name}.yaml"
    if study_file.read_bytes() != default_file.read_bytes():
        study = read_yaml(default_file) | study

    if name == (selected_study or STUDY_NAMES[0]):
        return merge_settings(study, merge_settings(experiment, overrides))
    # Command-line settings apply to every study, but systems, tables and a sweep apply to one study only.
    shared_overrides = {key: value for key, value in overrides.items() if key in SCHEMAS["settings"]["properties"]}
    if selected_study:
        shared_overrides["sweep"] = {}
    return merge_settings(study, shared_overrides)


def _load_corpus(name: str) -> Settings:
    corpus_file = _find_conf_file(name)
    if not corpus_file.is_file() or not _is_corpus_file(corpus_file):
        conf_files = [*Path("conf").glob("*.yaml"), *(RECIPE / "conf").glob("*.yaml")]
        corpus_names = sorted({path.stem for path in conf_files if _is_corpus_file(path)})
        raise ConfigurationError(f'--config: corpus is "{name}". Choose from: {", ".join(corpus_names)}.')
    corpus = validate_settings(read_yaml(corpus_file), "corpus", corpus_file)
    reserved_names = {*corpus["tasks"], PUBLIC_SAMPLE_TASK, *DECODER_GROUPS}
    conflicting_names = sorted(reserved_names.intersection(corpus.get("recognisers", ())))
    if conflicting_names:
        raise ConfigurationError(
            f'{corpus_file}: the recogniser name "{conflicting_names[0]}" is reserved or is also a task. Rename it.'
        )
    return corpus


def _is_corpus_file(path: Path) -> bool:
    settings = read_yaml(path)
    is_study_file = isinstance(settings, dict) and "study" in settings
    return path.stem != "schema" and not is_study_file


def _resolve_corpus_root(root: str | None, corpus_name: str, corpus: Settings) -> Path | None:
    if not root:
        return None
    root_directory = Path(root).expanduser().absolute()
    if not root_directory.is_dir():
        raise ConfigurationError(f'--config: root is "{root}", which is not a directory. Give the corpus directory.')
    if corpus.get("synthetic"):
        raise ConfigurationError(f"--config: root is set, but the corpus {corpus_name} is synthetic. Add corpus=NAME.")
    return root_directory
