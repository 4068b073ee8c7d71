"""From a corpus's settings to Kaldi data directories and features: local/data.smk and steps/01_features.smk.

A dataset is a named list of sources: a task, a recogniser's training data, an entry of `more_speech`, `ready` or
`sentences`.
"""

import json
from functools import cache
from pathlib import Path

from phonolid.common.constants import SAMPLE_RATE
from phonolid_recipe.configuration import PUBLIC_SAMPLE_TASK
from phonolid_recipe.digests import digest_files, digest_values
from phonolid_recipe.paths import DATA
from phonolid_recipe.rules.jobs import (
    Wildcards,
    format_output_directory,
    list_shards,
    repeat_option,
    require_choices,
    require_file,
    resolve_settings,
)
from phonolid_recipe.rules.neural import is_neural
from phonolid_recipe.run import Run, abort_on_error, abort_run, get_run
from phonolid_recipe.schema import Settings
from phonolid_recipe.sources import Source, list_source_languages, load_utterances, suppress_import_log
from phonolid_recipe.stage import STAGE_LOG_FILE

# Top-level keys of a corpus's settings that are datasets. No recogniser is trained on them.
SPECIAL_DATASETS = ("ready", "sentences")
# The top-level key of the universal recogniser's training data, from which the tasks' speakers are excluded.
UNIVERSAL_DATASET = "transcribed_speech"


def get_public_sample() -> Settings:
    """Return the address, commit and languages of the sample that `run_sample` downloads."""
    return get_run().studies["identifier"]["sample"]


def get_tasks() -> dict[str, list[Source]]:
    """Return the sources of the corpus's tasks and of the public sample, by task name."""
    sample_source = {
        "format": "commonvoice",
        "path": get_data_directory(f"{PUBLIC_SAMPLE_TASK}.clips"),
        "languages": get_public_sample()["languages"],
    }
    return get_run().corpus["tasks"] | {PUBLIC_SAMPLE_TASK: [sample_source]}


def get_datasets() -> dict[str, list[Source]]:
    """Return the sources of every dataset as the corpus's settings give them, by dataset name."""
    corpus = get_run().corpus
    special_datasets = {name: corpus[name] for name in (*SPECIAL_DATASETS, UNIVERSAL_DATASET) if name in corpus}
    return corpus.get("more_speech", {}) | corpus.get("recognisers", {}) | get_tasks() | special_datasets


def is_corpus_synthetic() -> bool:
    """Return whether the recipe synthesises the corpus's speech."""
    return get_run().corpus.get("synthetic", False)


def describe_speech(wildcards: Wildcards) -> str:
    """Return the description of the corpus for captions. It always says so if the speech is synthetic."""
    title = get_run().corpus["title"]
    return f"{title}, synthetic speech" if is_corpus_synthetic() and "synthetic speech" not in title else title


def get_data_directory(name: str) -> str:
    """Return the directory of a dataset, or of something derived from it such as "en.phones"."""
    return f"{get_run().work_directory}/data/{name}"


def task_data(wildcards: Wildcards) -> str:
    """Return the data directory of the job's task."""
    return format_output_directory("data/{task}", wildcards)


def get_language_phones(wildcards: Wildcards) -> str:
    """Return the directory with the phone transcripts of the job's language in the job's task."""
    return format_output_directory("data/{task}.{language}.phones", wildcards)


def resolve_corpus_path(path: str) -> str:
    """Return the absolute form of a path in the corpus's settings."""
    run = get_run()
    expanded_path = Path(path).expanduser()
    if run.corpus_root is None and not expanded_path.is_absolute():
        abort_run(f"--config: the corpus {run.corpus_name} needs root=PATH, the directory that contains it.")
    return str((run.corpus_root or Path()) / expanded_path)


def languages(wildcards: Wildcards) -> list[str]:
    """Return the job's `languages` setting or, if that is empty, all of its task's languages in sorted order."""
    settings = resolve_settings(wildcards)
    task_languages = _list_dataset_languages(get_run(), settings["task"])
    require_choices("languages", settings["languages"], task_languages)
    return list(settings["languages"]) or sorted(task_languages)


def get_files_by_language(key: str) -> Settings:
    """Return the corpus's `text` or `lexicons`. A misspelt language ends the run instead of being ignored."""
    run = get_run()
    files_by_language = run.corpus.get(key, {})
    if files_by_language:
        dataset_names = [*run.corpus["tasks"], *run.corpus.get("recognisers", ())]
        corpus_languages = {language for name in dataset_names for language in _list_dataset_languages(run, name)}
        require_choices(key, files_by_language, sorted(corpus_languages))
    return files_by_language


# Rules synthesise_speech and write_demo_text


def format_synthesis_options(wildcards: Wildcards) -> list[str]:
    """Return the options of make_demo_speech.py. Ends the run if a recogniser and a task share a voice."""
    dataset = resolve_settings(wildcards)["dataset"]
    options = _get_synthetic_source(wildcards)["options"]
    if dataset not in get_tasks():
        task_sources = [source for sources in get_run().corpus["tasks"].values() for source in sources]
        test_voices = {voice for source in task_sources for voice in source["options"]["voices"]}
        shared_voices = sorted(test_voices.intersection(options["voices"]))
        if shared_voices:
            abort_run(f'The voice "{shared_voices[0]}" of the recogniser {dataset} is also in a task. Remove one use.')
    return [
        *repeat_option("--grammar", _get_speech_grammars(wildcards).items()),
        *("--voices", *options["voices"]),
        *("--symbols", *options["symbols"]),
        *(f"--{key}={options[key]}" for key in ("sentences", "pool", "snr")),
    ]


def digest_speech_grammars(wildcards: Wildcards) -> str:
    """Return the digest of the grammars that a synthetic source is generated from."""
    return digest_files(_get_speech_grammars(wildcards).values())


def get_demo_text_settings(wildcards: Wildcards) -> Settings:
    """Return the grammar, symbol and sentence count of the generated text of the job's language."""
    return get_run().corpus["text"][resolve_settings(wildcards)["language"]]


def digest_text_grammar(wildcards: Wildcards) -> str:
    """Return the digest of the grammar that the text of the job's language is generated from."""
    return digest_files([DATA / f"demo/{get_demo_text_settings(wildcards)['grammar']}.yaml"])


def _get_synthetic_source(wildcards: Wildcards) -> Source:
    settings = resolve_settings(wildcards)
    return get_datasets()[settings["dataset"]][int(settings["source_index"])]


def _get_speech_grammars(wildcards: Wildcards) -> dict[str, Path]:
    source = _get_synthetic_source(wildcards)
    prefix = source["options"].get("grammar", "")
    return {language: DATA / f"demo/{prefix}{language}.yaml" for language in source["languages"]}


# Rule prepare_data


def get_generated_audio(wildcards: Wildcards) -> list[str]:
    """Return the directories of the dataset's audio if the recipe synthesises or downloads it, or else []."""
    return _list_generated_directories(resolve_settings(wildcards)["dataset"])


def format_sources(wildcards: Wildcards) -> list[str]:
    """Return the dataset's sources as JSON."""
    return [json.dumps(source) for source in _resolve_sources(resolve_settings(wildcards)["dataset"])]


def format_test_sources(wildcards: Wildcards) -> list[str]:
    """Return the sources whose speakers the dataset must exclude, as JSON."""
    return [json.dumps(source) for source in _resolve_test_sources(resolve_settings(wildcards)["dataset"])]


def format_folds_option(wildcards: Wildcards) -> str:
    """Return the `--folds` option for a task, or "" for any other dataset."""
    is_task = resolve_settings(wildcards)["dataset"] in get_tasks()
    return f"--folds {get_run().corpus['folds']}" if is_task else ""


def digest_audio(wildcards: Wildcards) -> str:
    """Return a digest that changes when one of the dataset's utterance lists or audio files does."""
    dataset = resolve_settings(wildcards)["dataset"]
    generated_directories = _list_generated_directories(dataset)
    if generated_directories:
        return digest_values(edit for path in generated_directories for edit in _list_edited_files(Path(path)))
    with abort_on_error(), suppress_import_log():
        utterances = load_utterances(_resolve_sources(dataset), _resolve_test_sources(dataset))
    return digest_values((utterance, _get_mtime_and_size(Path(utterance.audio))) for utterance in utterances)


def _list_generated_directories(dataset: str) -> list[str]:
    run = get_run()
    datasets = get_datasets()
    if dataset not in datasets:
        task_names = ", ".join(run.corpus["tasks"])
        abort_run(
            f'conf/{run.corpus_name}.yaml has no task "{dataset}", which this target needs. It has: {task_names}.'
        )
    if dataset == PUBLIC_SAMPLE_TASK:
        return [source["path"] for source in datasets[dataset]]
    if is_corpus_synthetic():
        return [get_data_directory(f"{dataset}.speech{index}") for index in range(len(datasets[dataset]))]
    return []


def _resolve_sources(dataset: str) -> list[Source]:
    """Return a dataset's sources with the paths and formats that prepare_data.py reads."""
    generated_directories = _list_generated_directories(dataset)
    sources = get_datasets()[dataset]
    if dataset == PUBLIC_SAMPLE_TASK:
        return sources
    if generated_directories:
        return [
            source | {"format": "manifest", "path": f"{directory}/manifest.tsv", "options": {}}
            for source, directory in zip(sources, generated_directories, strict=True)
        ]
    return [source | {"path": resolve_corpus_path(source["path"])} for source in sources]


def _resolve_test_sources(dataset: str) -> list[Source]:
    # `format_synthesis_options` checks the voices of a synthetic corpus before they are generated.
    if dataset in get_tasks() or dataset in SPECIAL_DATASETS or is_corpus_synthetic():
        return []
    return [source for task in get_run().corpus["tasks"] for source in _resolve_sources(task)]


@cache
def _list_dataset_languages(run: Run, dataset: str) -> list[str]:
    """Return a dataset's languages. `run` is part of the cache key."""
    with abort_on_error():
        return list_source_languages(_resolve_sources(dataset))


def _list_edited_files(directory: Path) -> list[tuple[str, tuple[int, ...]]]:
    """List a stage's files that were modified after it finished, so that generating them changes no digest."""
    stage_end = _get_mtime_and_size(directory / STAGE_LOG_FILE)
    states = [(path.name, _get_mtime_and_size(path)) for path in sorted(directory.rglob("[!.]*"))]
    return [(name, state) for name, state in states if state > stage_end]


def _get_mtime_and_size(path: Path) -> tuple[int, ...]:
    """Return () for a missing file, and for a wav.scp command in place of a path."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_size


# Rule prepare_phones


def get_transcript_language(wildcards: Wildcards) -> str:
    """Return the one language to transcribe, or "" for all of the dataset's."""
    return resolve_settings(wildcards)["language_suffix"].removeprefix(".")


def get_generated_text(wildcards: Wildcards) -> list[str]:
    """Return the directory of the language's in-domain text if the recipe generates it from a grammar, or else []."""
    language = get_transcript_language(wildcards)
    has_grammar = isinstance(get_files_by_language("text").get(language), dict)
    return [get_data_directory(f"{language}.text")] if has_grammar else []


def get_task_text(wildcards: Wildcards) -> list[str]:
    """Return the language's in-domain text, generated or the user's, as a list of at most one path."""
    return get_generated_text(wildcards) or _get_user_text(wildcards)


def format_lexicon_options(wildcards: Wildcards) -> list[str]:
    """Return a `--lexicon` option for each of the corpus's lexicons."""
    return repeat_option("--lexicon", _resolve_lexicons().items())


def digest_lexicons_and_text(wildcards: Wildcards) -> str:
    """Return the digest of the user's files that prepare_phones.py reads. Generated text is only an input."""
    return digest_files([*_resolve_lexicons().values(), *_get_user_text(wildcards)])


def _get_user_text(wildcards: Wildcards) -> list[str]:
    text = get_files_by_language("text").get(get_transcript_language(wildcards))
    return [require_file("text", resolve_corpus_path(text))] if text and isinstance(text, str) else []


def _resolve_lexicons() -> dict[str, str]:
    return {language: resolve_corpus_path(path) for language, path in get_files_by_language("lexicons").items()}


# Rule extract_features


def get_features(wildcards: Wildcards) -> list[str]:
    """Return the shards of the features of the job's dataset: MFCC, or a network's outputs."""
    if is_neural(resolve_settings(wildcards)):
        return list_shards(format_output_directory("01_posteriors/{dataset}", wildcards, ["acoustic_model"]))
    return list_shards(format_output_directory("01_features/{dataset}", wildcards, ["features"]))


def get_task_features(wildcards: Wildcards) -> list[str]:
    """Return the shards of the features of the job's task."""
    settings = resolve_settings(wildcards)
    return get_features(settings | {"dataset": settings["task"]})


def get_feature_sample_rate(wildcards: Wildcards) -> int:
    """Return the `features.rate` setting, limited to the corpus's sample rate."""
    return min(resolve_settings(wildcards)["features.rate"], get_run().corpus.get("rate", SAMPLE_RATE))
