"""Every stage script runs as a separate command, and its rule's code digest covers what that process really uses."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fixture_corpora import write_audio, write_fixture_corpus
from phonolid import Identifier
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.tables import read_tsv
from phonolid_recipe.code_tracking import find_dependencies
from phonolid_recipe.paths import RECIPE
from recipe_fixtures import add_basque_spanish_task, read_settings, write_settings

# The scripts that each test runs. local/benchmark/ is not a stage: it installs Kaldi and downloads Whisper.
EXPECTED_SCRIPTS = {
    "demo": {"make_demo_speech.py", "make_demo_text.py"},
    "eleven_languages": {
        *("prepare_data.py", "prepare_phones.py", "01_features.py", "02_train_hmm.py", "02_cluster_phones.py"),
        *("02_adapt_unsupervised.py", "03_decode.py", "04_ngram_from_audio.py", "05_calibrate.py", "05_export.py"),
        *("06_score.py", "present.py", "recognisers.py", "draw_tree.py"),
    },
    "basque_spanish": {
        *("02_tie_covariances.py", "02_train_mmi.py", "02_adapt_hmm.py", "03_decode_constrained.py"),
        *("04_ngram_from_text.py", "04_score_strings.py", "list_sequences.py"),
    },
    "neural": {"01_posteriors.py", "02_map_recogniser.py", "pool_pairs.py"},
    "identifier": {"report.py", "robustness.py"},
    "identify": {"identify_shard.py", "merge_results.py"},
    "public_sample": {"fetch_sample.py", "04_train_vector.py"},
    "pretrained": {"04_embed.py", "05_learn_background.py", "05_enrol_ready.py"},
    "network": {"02_make_distillation_targets.py", "02_make_rir_noise_bank.py", "02_train_network.py"},
}
# test_universal_training.py runs these as separate processes through Snakemake.
UNIVERSAL_SCRIPTS = {"02_encode_transcribed_speech.py", "02_train_phone_heads.py", "universal_phone_error.py"}

# Records the modules that a process imports and the files other than Python code that it opens.
SITECUSTOMIZE = """
import atexit, json, os, sys

opened_files = set()
report_path = os.environ.pop("USED_FILES_REPORT", None)

def record_open(event, arguments):
    if event == "open" and isinstance(arguments[0], str | os.PathLike):
        opened_files.add(os.fspath(arguments[0]))

def write_report():
    data_files = [path for path in opened_files if not path.endswith(".py") and "__pycache__" not in path]
    modules = [module for name, module in sys.modules.copy().items() if isinstance(module, type(sys))]
    module_files = [vars(module)["__file__"] for module in modules if vars(module).get("__file__")]
    with open(report_path, "w") as file:
        json.dump([*data_files, *module_files], file)

if report_path:
    sys.addaudithook(record_open)
    atexit.register(write_report)
"""


@pytest.fixture
def run_stages_separately(plan_commands, run_stage, tmp_path):
    """A function that builds targets. The first job of each expected script is a subprocess, and is audited."""
    site_directory = tmp_path / "site"
    site_directory.mkdir()
    (site_directory / "sitecustomize.py").write_text(SITECUSTOMIZE)
    report_path = site_directory / "used_files.json"
    python_path = os.pathsep.join(filter(None, [str(site_directory), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": python_path, "USED_FILES_REPORT": str(report_path)}
    project_directories = [RECIPE / name for name in ("utils", "steps", "local", "data")]

    def run_targets(test_name, *targets, **config):
        pending_scripts = set(EXPECTED_SCRIPTS[test_name])
        tracked_files_by_output = {}
        for command in plan_commands(*targets, **config):
            script = Path(command[0])
            # An edit to an upstream job's code reruns this job too. That covers the classes of the models it loads.
            tracked_files = find_dependencies(script).files | set(map(Path, command))
            for argument in command[:-1]:
                tracked_files |= tracked_files_by_output.get(argument, set())
            tracked_files_by_output[command[-1]] = tracked_files
            if script.name not in pending_scripts:
                run_stage(command)
                continue

            pending_scripts.remove(script.name)
            subprocess.run([sys.executable, *command], env=environment, check=True)
            assert list(Path(command[-1]).parent.glob(f"{Path(command[-1]).name}*")), script.name
            used_files = {path for path in map(Path, json.loads(report_path.read_text())) if path.is_file()}
            project_files = {path for path in used_files if any(map(path.is_relative_to, project_directories))}
            assert RECIPE / "utils/phonolid_recipe/stage.py" in project_files
            assert project_files - tracked_files == set(), script.name
        assert not pending_scripts

    return run_targets


def test_every_stage_script_is_expected_by_a_test():
    paths = [*RECIPE.glob("steps/*.py"), *RECIPE.glob("local/**/*.py")]
    scripts = [path for path in paths if '__name__ == "__main__"' in path.read_text(encoding="utf-8")]
    stage_names = {path.name for path in scripts if path.parent.name != "benchmark"}
    assert stage_names == UNIVERSAL_SCRIPTS.union(*EXPECTED_SCRIPTS.values())


@pytest.mark.parametrize("script", sorted(RECIPE.glob("steps/0*.py")), ids=lambda path: path.name)
def test_stage_prints_help(script, run_stage, capsys):
    with pytest.raises(SystemExit, match="0"):
        run_stage([str(script), "--help"])
    assert "--log" in capsys.readouterr().out


def test_demo_stages(run_stages_separately):
    run_stages_separately("demo", "exp/demo/data/eu.text", "exp/demo/data/basque_spanish.speech1")
    assert len(read_tsv(Path("exp/demo/data/basque_spanish.speech1/manifest.tsv"))) == 2 * 4 * 20


def test_eleven_language_stages(corpus_config, run_stages_separately):
    rows = {"LI": {"adapted": True}}
    experiment = read_settings(corpus_config["experiment"]) | {"hmm": {"mixtures": 1}, "recognisers": ["fr"]}
    experiment["tables"] = {"adapted": {"rows": rows}}
    experiment["export"] = {"rows": {"PPRLM with bias removal": False, "LD+LI": False}}
    write_settings(corpus_config["experiment"], experiment)
    run_stages_separately("eleven_languages", "adapted", "phone_error", "li_phones", "export", **corpus_config)
    assert read_tsv(Path("exp/mine/results/small/adapted.tsv"))[0]["trials"] == "84"
    assert len(list(Path("exp/mine/results/small/models/eleven_languages").glob("*.phonolid"))) == 2


def test_basque_spanish_stages(corpus_config, clips, run_stages_separately):
    add_basque_spanish_task(clips, corpus_config["root"])
    row = {"condition": "generic/phone"}
    experiment = {"study": "basque_spanish", "start": "adapted", "hmm": {"mixtures": 1}, "decoding": {"beam": 15}}
    # On two speakers' data, the MMI model overfits too much to align other speakers. It is built but not adapted.
    experiment["adaptation"] = {"prior": "plain"}
    mmi_model = "exp/mine/02_hmm/iberian.mmi+dimension=38+mixtures=1"
    experiment["tables"] = {"text": {"rows": {"PD+PhM": row, "PDPhM": row}}}
    write_settings(corpus_config["experiment"], experiment)
    run_stages_separately("basque_spanish", "text", "sequences", mmi_model, **corpus_config)
    assert {row["system"] for row in read_tsv(Path("exp/mine/results/small/text.tsv"))} == {"PD+PhM", "PDPhM"}


def test_neural_stages(corpus_config, clips, run_stages_separately):
    corpus = add_basque_spanish_task(clips, corpus_config["root"])
    write_settings("conf/mine.yaml", corpus | {"neural_rows": ["embedded"]})
    lattice = {"like": "PPRLM, embedded", "condition": "generic/phone", "decoders": ["universal", "LI"]}
    lattice |= {"source": "decoded", "back_end": "lda", "ngram": {"counts": "lattice", "order": 2}}
    rows = {"PD+PhM, embedded": None, "PDPhM, embedded": None, "PDPhM, whisper": None, "lattice": lattice}
    gmm_rows = [
        f"{system}{suffix}" for system in ("PD+PhM", "PDPhM", "PPRLM") for suffix in ("", " without bias removal")
    ]
    comparison = {"worse": ["PD+PhM, embedded", "generic/sequence"], "better": ["lattice", "generic/phone"]}
    pairs = {"rows": dict.fromkeys(gmm_rows, False) | rows, "pairs": {"basque_spanish": [["eu", "es"]]}}
    experiment = {"study": "basque_spanish", "language_pairs": pairs | {"comparisons": {"h": comparison}}}
    experiment["export"] = {"rows": {"PD+PhM": False, "PDPhM": False, "PPRLM": False, "lattice": lattice}}
    write_settings(corpus_config["experiment"], experiment)
    run_stages_separately("neural", "language_pairs", "export", **corpus_config)

    results = Path("exp/mine/results/small")
    error_percents = {
        (row["system"], row["condition"]): float(row["error_percent"])
        for row in read_tsv(results / "language_pairs.tsv")
        if row["duration"] == "utterance"
    }
    assert {system for system, _ in error_percents} == {"PD+PhM, embedded", "PDPhM, embedded", "lattice, embedded"}
    assert error_percents["PDPhM, embedded", "generic/phone"] < 25  # the chance level is 50
    (test_row,) = read_tsv(results / "language_pairs.tests.tsv")
    expected_change = (
        error_percents["lattice, embedded", "generic/phone"] - error_percents["PD+PhM, embedded", "generic/sequence"]
    )
    assert float(test_row["change"]) == pytest.approx(expected_change, abs=0.11)
    (model_path,) = (results / "models/basque_spanish").glob("*.phonolid")
    samples = np.concatenate([clip.samples for clip in clips if clip.language == "eu" and clip.part == "test"])
    assert Identifier.load(model_path).identify(samples, SAMPLE_RATE).language == "eu"


def test_identifier_stages(corpus_config, clips, run_stages_separately):
    # The out-of-set test needs a second task whose languages are not in the first.
    add_basque_spanish_task(clips, corpus_config["root"], rename={"eu": "de", "es": "it"})
    run_stages_separately("identifier", "all", "robustness", corpus="mine", study="identifier")
    assert "run_vector" in Path("exp/mine/results/report.html").read_text()
    assert read_tsv(Path("exp/mine/results/robustness.tsv"))


def test_identify_stages(corpus_config, model_path, run_stages_separately):
    run_stages_separately("identify", "identify", identify=f"{{model: {model_path}, threads: 1}}", **corpus_config)
    (results_path,) = Path("exp/identify").glob("*/results.jsonl")
    assert len(results_path.read_text().splitlines()) == 84


def test_run_sample_fetches_its_pinned_commit(clips, run_stages_separately, tmp_path):
    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path / "origin", text=True).strip()

    write_fixture_corpus("commonvoice", tmp_path / "origin", clips)
    run_git("init", "-q")
    run_git("add", ".")
    run_git("commit", "-qm", "Add clips")
    sample = {"address": str(tmp_path / "origin"), "commit": run_git("rev-parse", "HEAD"), "languages": ["eu", "fr"]}
    run_git("rm", "-rq", "eu")
    run_git("commit", "-qm", "Remove a language")
    experiment = write_settings("x.yaml", {"study": "identifier", "sample": sample})
    run_stages_separately("public_sample", "run_sample", experiment=experiment)
    row = read_tsv(Path("exp/demo/results/x/run_sample.tsv"))[0]
    assert row["trials"] == "84"
    assert float(row["error_percent"]) < 20


def test_pretrained_model_stages(corpus_config, run_stages_separately):
    corpus = read_settings("conf/mine.yaml")
    corpus["more_speech"] = {"tuning": [{"path": "training/manifest.csv", "languages": ["eu", "fr"]}]}
    write_settings("conf/mine.yaml", corpus)
    ready = "{background: [eleven_languages], weights: none}"
    run_stages_separately("pretrained", "ready", corpus="mine", root=corpus_config["root"], ready=ready)
    assert Path("exp/mine/05_ready/enrolled/ready.phonolid").is_file()


@pytest.mark.torch
def test_network_stages(corpus_config, run_stages_separately, tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("pyroomacoustics")
    pytest.importorskip("whisper_reference").write_whisper(tmp_path / "whisper", 0)
    noise = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE)
    write_audio(Path(corpus_config["root"], "noise.wav"), noise)
    write_settings("conf/mine.yaml", read_settings("conf/mine.yaml") | {"noises": "*.wav"})
    network = "{width: 32, epochs: 1, teacher: ./whisper, rooms: 2}"
    run_stages_separately("network", "recognisers", **corpus_config, recognisers="[fr]", network=network)
    assert Path("exp/mine/02_network/small.round0/recognisers.phonolid").is_file()
