"""The recipe as a user runs it: targets, settings, staleness, locking and the examples of the docs."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from fixture_corpora import write_fixture_corpus
from phonolid import Identifier
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.tables import read_tsv
from phonolid_recipe.paths import RECIPE
from phonolid_recipe.schema import DEFAULT_SETTINGS
from recipe_fixtures import (
    SMALL_EXPERIMENT,
    add_basque_spanish_task,
    parse_planned_rules,
    read_settings,
    write_settings,
)

TABLE_RULES = {"calibrate", "score_trials", "render_table", "run_pprlm"}


def read_cells(path):
    """Map each system and condition of a results table to its first row, which is that of single utterances."""
    return {(row["system"], row["condition"]): row for row in reversed(read_tsv(Path(path)))}


def copy_recipe(destination):
    for name in ("utils", "steps", "local", "conf", "data"):
        shutil.copytree(RECIPE / name, destination / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(RECIPE / "Snakefile", destination)


def append_comment(path):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write("# edited\n")


def wait_until_exists(path, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} was not created within {timeout_seconds} s"
        time.sleep(0.05)


def test_dry_run_writes_nothing_and_prints_runnable_commands(run_snakemake, plan_commands, tmp_path):
    commands = plan_commands("table1")
    assert len({script for script, *_ in commands if Path(script).parent.name == "steps"}) >= 7
    assert not (tmp_path / "exp").exists()
    command = next(command for command in commands if command[0].endswith("make_demo_text.py"))
    subprocess.run([sys.executable, *command], check=True)
    assert len(Path(command[-1], "text.txt").read_text().splitlines()) > 1000
    assert len(re.findall(r'label = "\w+"', run_snakemake("table1", "--rulegraph"))) >= 12


def test_snakemake_without_arguments_lists_every_target(run_snakemake):
    help_text = run_snakemake()
    assert "Also defined" not in help_text
    listed_targets = set(re.findall(r"^  (\w+)  ", help_text, re.MULTILINE))
    assert set(run_snakemake("--list-target-rules").split()) >= listed_targets > {"table1"}


def test_rule_files_define_no_functions():
    """Neither ruff nor mypy checks these files."""
    for path in [RECIPE / "Snakefile", *RECIPE.glob("steps/*.smk"), *RECIPE.glob("local/*.smk")]:
        assert not re.search(r"\b(def|lambda)\b", path.read_text(encoding="utf-8")), path


def test_changes_rerun_exactly_the_affected_rules(corpus_config, run_snakemake, tmp_path, monkeypatch):
    def plan_rules(**settings):
        return parse_planned_rules(run_snakemake("-n", "run_pprlm", **corpus_config, **settings))

    def plan_rules_after_editing(*relative_paths):
        recipe_copy = tmp_path / "copy"
        shutil.rmtree(recipe_copy, ignore_errors=True)
        copy_recipe(recipe_copy)
        for relative_path in relative_paths:
            append_comment(recipe_copy / relative_path)
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(recipe_copy / "utils"))
            return plan_rules()

    assert "| PPRLM (ours)" in run_snakemake("run_pprlm", **corpus_config)
    row = read_tsv(tmp_path / "exp/mine/results/small/run_pprlm.tsv")[0]
    assert (row["system"], row["condition"], row["duration"], row["trials"]) == ("PPRLM", "plain", "utterance", "84")
    assert float(row["ci_low"]) <= float(row["error_percent"]) <= float(row["ci_high"])
    assert float(row["error_percent"]) < 50  # the chance level is 67
    assert "Nothing to be done" in run_snakemake("run_pprlm", **corpus_config)

    assert plan_rules(ngram="{order: 3}") == TABLE_RULES | {"train_ngrams_from_audio"}
    assert plan_rules(durations="[5]") == TABLE_RULES

    library_files = ["cli/identify.py", "exports/clips.py", "service/index.html", "recognisers/ready.phonolid"]
    unrelated_files = [f"utils/phonolid/{name}" for name in library_files]
    assert not plan_rules_after_editing("local/report/report.html", *unrelated_files)
    assert plan_rules_after_editing("local/report/layouts.py") == {"render_table", "run_pprlm"}
    assert plan_rules_after_editing("steps/03_decode.py") == TABLE_RULES | {"decode", "train_ngrams_from_audio"}
    assert "train_hmm" in plan_rules_after_editing("utils/phonolid/kernels/simd.py")
    assert "train_hmm" in plan_rules_after_editing("data/similar_phones.yaml")

    os.utime(next(Path(corpus_config["root"], "task/eu/m3").iterdir()), (1, 1))
    planned_rules = plan_rules()
    assert {"extract_features", "decode", *TABLE_RULES} <= planned_rules
    assert "train_hmm" not in planned_rules

    same_name_experiment = write_settings(tmp_path / "other/small.yaml", SMALL_EXPERIMENT)
    with pytest.raises(SystemExit, match="would overwrite the results of"):
        run_snakemake("run_pprlm", **corpus_config | {"experiment": same_name_experiment})


def test_code_edit_is_detected_after_intermediate_outputs_are_deleted(
    corpus_config, run_snakemake, tmp_path, monkeypatch
):
    target = "exp/mine/02_hmm/fr+mixtures=2"
    run_snakemake(target, **corpus_config)
    shutil.rmtree("exp/mine/01_features")
    copy_recipe(tmp_path / "copy")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "copy/utils"))
    assert not parse_planned_rules(run_snakemake("-n", target, **corpus_config))
    append_comment(tmp_path / "copy/steps/01_features.py")
    assert parse_planned_rules(run_snakemake("-n", target, **corpus_config)) == {"extract_features", "train_hmm"}


def test_lock_excludes_second_run_and_is_released_by_sigkill(run_snakemake, tmp_path):
    with Path("Snakefile").open("a") as file:
        file.write('rule block:\n    output: "never"\n    shell: "touch started; sleep 600"\n')
    target = "exp/demo/data/eu.text"
    first_run = subprocess.Popen([sys.executable, "-m", "snakemake", "block"], start_new_session=True)
    try:
        wait_until_exists(tmp_path / "started")
        partial_output = Path("exp/demo/data/.partial-killed")
        partial_output.mkdir(parents=True)
        with pytest.raises(SystemExit, match="exp/demo is locked"):
            run_snakemake(target)
        assert partial_output.exists()

        first_run.kill()  # its job keeps running, and must not have inherited the lock
        first_run.wait()
        run_snakemake(target)
        assert Path(target).is_dir()
        assert not partial_output.exists()
    finally:
        os.killpg(first_run.pid, signal.SIGKILL)


def test_all_builds_every_table_and_export_builds_working_models(corpus_config, build_target, clips):
    results = build_target("all", **corpus_config)
    assert "not available" in (results / "table2.md").read_text()
    lda_conditions = [row["condition"] for row in read_tsv(results / "lda.tsv")][::2]
    assert lda_conditions == ["plain", "lda", "adapted", "adapted+lda"] * 2
    assert len(read_tsv(results / "decoders.tsv")) == 7 * 2 * 2  # subsets, conditions and durations
    report = (results / "report.html").read_text()
    assert report.count("data:image/png") == 8
    assert "steps/02_train_hmm.py --mixtures 2" in report
    assert "<b>" not in report
    assert "&lt;b&gt;" in report

    model_paths = sorted((build_target("export", **corpus_config) / "models/eleven_languages").glob("*.phonolid"))
    assert len(model_paths) == 7
    for model in map(Identifier.load, model_paths):
        is_correct = [model.identify(clip.samples, SAMPLE_RATE).language == clip.language for clip in clips[2::6]]
        assert sum(is_correct) > 0.5 * len(is_correct)


def test_sharding_gives_identical_trials(corpus_config, build_target):
    expected = (build_target("run_pprlm", **corpus_config) / "run_pprlm.trials.tsv").read_bytes()
    for directory in [*Path("exp/mine").glob("0*"), Path("exp/mine/results")]:
        shutil.rmtree(directory)
    assert (build_target("run_pprlm", **corpus_config, shards=3) / "run_pprlm.trials.tsv").read_bytes() == expected


def test_table_labels_published_rows_and_reports_range_over_seeds(corpus_config, build_target, run_command):
    results = build_target("run_pprlm", **corpus_config, seeds="[0, 1]")
    rows = [row for row in read_tsv(results / "run_pprlm.tsv") if row["duration"] == "utterance"]
    assert [row["method"] for row in rows] == ["ours", "published", "ours"]
    assert all(float(row["seeds_low"]) <= float(row["error_percent"]) <= float(row["seeds_high"]) for row in rows)
    assert any(row["seeds_low"] != row["seeds_high"] for row in rows)
    logs = [path.read_text() for path in Path("exp/mine/04_ngram/fr").glob("*pool_weight*/stage.log")]
    assert len(logs) == 2
    assert all("--pool-weight 0 --speaker-discount 0 " in log for log in logs)
    row_options = ["--first", "PPRLM", "plain", "--second", "PPRLM as published", "plain"]
    assert "| utterance | 84 " in run_command("compare", results / "run_pprlm.tsv", *row_options)[1]


def test_every_setting_changes_a_command_and_its_output_directory(plan_commands, tmp_path):
    """Otherwise the setting would be ignored, or experiments that differ in it would share a directory."""
    pdphm = {"method": "pdphm", "units": "sequence", "start": "adapted"}
    systems = {
        "LI": {"decoders": ["LI"], "adapted": True},
        "bigram": {"loop": "bigram", "units": "sequence"},
        "generic": pdphm | {"source": "generic"},
        "specific": pdphm | {"source": "specific"},
        "vector": {"method": "vector"},
        "lattice": {"decoders": ["LI"], "acoustic_model": "embedded"},
    }
    changed_values = {key: value + 1 for key, value in DEFAULT_SETTINGS.items() if type(value) in (int, float)}
    changed_values |= {
        "features.rate": 8000,
        "features.dimension": 38,
        "adaptation.prior": "plain",
        "adaptation.shared": False,
        "decoding.frame_step": 1,
        "ngram.speaker_discount": 0,
        "speaker_share": 0.5,
        "neural": "tiny",
        "ngram.lattice_scale": 0.5,
    }
    tables = {}
    for index, (key, value) in enumerate(changed_values.items()):
        rows = {name: {"sweep": {key: [DEFAULT_SETTINGS[key], value]}} for name in systems}
        if key == "ngram.lattice_scale":
            rows["lattice"]["ngram"] = {"counts": "lattice"}
        if key == "li.units":  # A network has one set of units.
            del rows["lattice"]
        tables[f"t{index}"] = {"title": key, "rows": rows}
    study = {"study": "eleven_languages", "task": "basque_spanish", "systems": systems, "tables": tables}
    study["adaptation"] = {"relevance": 10, "passes": 2}
    commands = plan_commands(*tables, experiment=write_settings(tmp_path / "x.yaml", study))
    commands_by_output = {command[-1]: command for command in commands}
    assert len(commands_by_output) == len(commands)

    def expand_command(output_directory):
        """Return a directory's command without its log and output, with each input replaced by its own command."""
        arguments = [argument for argument in commands_by_output[output_directory][:-1] if "/log/" not in argument]
        return [expand_command(argument) if argument in commands_by_output else argument for argument in arguments]

    for name, table in tables.items():
        row_commands = []
        for argument in commands_by_output[f"exp/demo/05_calibrate/x.{name}"]:
            if argument == "--row":
                row_commands.append([])
            elif re.match(r"exp/demo/0[34]_", argument):
                row_commands[-1].append(expand_command(argument))
        assert row_commands[::2] != row_commands[1::2], table["title"]


def test_demo_needs_no_network_unless_it_is_selected(plan_commands):
    assert not any("posteriors" in command[0] for command in plan_commands("run_pprlm", "table1"))


def test_all_systems_and_pairs_share_one_network_pass_per_task(plan_commands):
    commands = plan_commands("all", "language_pairs", acoustic_model="whisper")
    scripts = [Path(command[0]).name for command in commands]
    assert scripts.count("01_posteriors.py") == 2
    assert not {"01_features.py", "02_train_hmm.py"}.intersection(scripts)
    score_commands = [shlex.join(command) for command in commands if command[0].endswith("06_score.py")]
    assert all("--published --seeds" in command for command in score_commands)


def test_command_line_languages_need_not_be_in_the_other_studys_task(plan_commands):
    calibrate_command = next(
        command for command in plan_commands("run_pprlm", languages="[en, fr]") if "05_calibrate.py" in command[0]
    )
    assert "--language en fr --data" in shlex.join(calibrate_command)


def test_examples_of_experiments_page(corpus_config, clips, build_target, run_command):
    write_settings("conf/demo.yaml", add_basque_spanish_task(clips, corpus_config["root"]))
    page = (RECIPE / "docs/experiments.md").read_text(encoding="utf-8")
    for syntax, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if syntax != "sh":
            with Path(block.split()[1]).open("a") as file:  # the block starts with a comment that names its file
                file.write(block)
        elif block.startswith("snakemake"):
            _, target, _, assignment = shlex.split(block)
            key, value = assignment.split("=")
            build_target(target, **{key: value}, hmm="{mixtures: 1}", decoding="{beam: 15}")
        else:
            assert "| utterance | 84 " in run_command(*shlex.split(block)[1:])[1]

    results = Path("exp/demo/results")
    sweep_cells = read_cells(results / "orders/sweep.tsv")
    assert set(sweep_cells) == {("PPRLM", f"ngram.order={order}") for order in (1, 2, 3)}
    trigram_cell = read_cells(results / "run_pprlm.tsv")["PPRLM", "plain"]
    assert trigram_cell["cavg"] == sweep_cells["PPRLM", "ngram.order=3"]["cavg"]
    table1_cells = read_cells(results / "fourgrams/table1.tsv")
    assert {("PD+PhM with 4-grams", "generic/phone"), ("PD+PhM", "generic/phone")} <= set(table1_cells)
    assert "ngram 4=" in next(Path("exp/demo/04_ngram").glob("*.text*order=4/*.arpa")).read_text()
    assert set(read_cells(results / "tempo/tempo_table.tsv")) == {("Tempo", "plain"), ("PPRLM", "plain")}


def test_directory_from_version_0_2_0_still_works(corpus_config, run_snakemake, build_target, tmp_path):
    """The stored files are from that version's `phonolid init`, with the stage that its docs/experiments.md adds."""
    shutil.copytree(Path(__file__).parent / "stored/init_0.2.0", tmp_path, dirs_exist_ok=True)
    assert "run_pprlm" in run_snakemake()
    assert "render_report" in parse_planned_rules(run_snakemake("-n", "all", "recognisers"))
    results = build_target("tempo_table", **corpus_config | {"experiment": "conf/tempo.yaml"}, hmm="{mixtures: 1}")
    assert set(read_cells(results / "tempo_table.tsv")) == {("Tempo", "plain"), ("PPRLM", "plain")}


@pytest.mark.parametrize(
    ("config", "experiment", "expected_message"),
    [
        ({"corpos": "demo"}, None, 'unknown key "corpos". Choose from: .*corpus, root, experiment'),
        ({"corpus": "dmeo"}, None, 'corpus is "dmeo". Choose from: commonvoice, demo, fleurs'),
        ({"corpus": "commonvoice"}, None, "needs root=PATH"),
        ({"shards": 0}, None, "shards is 0. .* integer from 1 to 1000"),
        ({}, {"ngram": {"ordr": 3}}, 'unknown key "ngram.ordr". Choose from: order,'),
        ({}, {"ngram": {"order": 3.0}}, "ngram.order is 3.0. .* integer"),
        ({}, {"features": {"rate": 11025}}, "features.rate is 11025. Choose from: 8000, 16000"),
        ({}, {"languages": ["en", "no"]}, 'languages .* "no". Choose from: fr, en,'),
        ({}, {"recognisers": ["ko"]}, 'recognisers .* "ko". Choose from: en, fr, de, es'),
        ({"ngram": "{order: 0}"}, None, "ngram.order is 0. .* integer"),
        ({}, {"sweep": {"ngram.ordr": [1]}}, 'sweep: unknown key "ngram.ordr"'),
        ({}, {"tables": {"run_pprlm": {"rows": {"PRLM": None}}}}, 'no system "PRLM"'),
        ({}, {"systems": {"PPRLM": {"source": "generic"}}}, 'pprlm, source .* "generic". Choose from: decoded'),
        ({}, {"study": "basque_spanish"}, "does not define run_pprlm. Choose from: table1, run_pprlm_eu_es"),
    ],
)
def test_invalid_setting_ends_run_before_any_job(config, experiment, expected_message, build_target, tmp_path):
    if experiment:
        config = {"experiment": write_settings(tmp_path / "x.yaml", {"study": "eleven_languages", **experiment})}
    with pytest.raises(SystemExit, match=expected_message) as error:
        build_target("run_pprlm", **config)
    assert "Traceback" not in str(error.value)
    assert not list(tmp_path.glob("exp/*/data"))


def test_user_files_may_have_braces_in_their_paths_but_must_exist(corpus_config, clips, plan_commands):
    corpus = add_basque_spanish_task(clips, corpus_config["root"])
    write_settings("conf/mine.yaml", corpus | {"text": {"eu": "text.txt"}})
    path = Path(corpus_config["root"], "text.txt")
    experiment = write_settings("x.yaml", {"study": "identifier", "recognisers": [str(path)]})
    targets = ["exp/mine/data/basque_spanish.eu.phones", "run_vector"]
    for target in targets:
        with pytest.raises(SystemExit, match=r'text\.txt", which does not exist'):
            plan_commands(target, corpus="mine", experiment=experiment)
    path.touch()
    commands = plan_commands(*targets, corpus="mine", experiment=experiment)
    scripts = {Path(command[0]).name for command in commands if str(path) in command}
    assert scripts == {"prepare_phones.py", "04_train_vector.py"}


def test_missing_network_setting_affects_only_its_target(plan_commands):
    write_settings("conf/identifier.yaml", {"study": "identifier", "network": {"width": 256, "epochs": 12}})
    assert plan_commands("run_vector")
    with pytest.raises(SystemExit, match=r'"network\.(teacher|rooms)" is missing'):
        plan_commands("recognisers")


def test_speaker_in_both_train_and_test_is_rejected(clips, build_target, tmp_path):
    write_fixture_corpus("kaldi", tmp_path / "data", [replace(clip, speaker="same") for clip in clips[:60]])
    write_settings("conf/bad.yaml", {"title": "bad", "folds": 5, "tasks": {"eleven_languages": [{"path": "data"}]}})
    with pytest.raises(SystemExit):
        build_target("run_vector", corpus="bad", root=".")
    assert re.search(r'"same".* test', next(tmp_path.glob("exp/bad/log/*/*")).read_text())


def test_out_of_vocabulary_words_are_listed_when_they_fail_the_job(corpus_config, build_target):
    Path(corpus_config["root"], "lexicon.txt").write_text("zzz z\n")
    write_settings("conf/mine.yaml", read_settings("conf/mine.yaml") | {"lexicons": {"fr": "lexicon.txt"}})
    with pytest.raises(SystemExit):
        build_target("exp/mine/data/fr.phones", **corpus_config)
    counts = [int(row["count"]) for row in read_tsv(Path("exp/mine/data/fr.phones.missing_words.tsv"))]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] > counts[-1]
