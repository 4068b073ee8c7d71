"""The dependencies that a rule's code digest covers. test_recipe_stages.py compares them with real processes."""

import re

import pytest

from phonolid_recipe import code_tracking
from phonolid_recipe.code_tracking import LIBRARY_DIRECTORY, compute_code_digest, find_dependencies
from phonolid_recipe.paths import LOCAL, RECIPE, STEPS

HMM_SCRIPTS = [
    *LOCAL.glob("data/make_*.py"),
    *LOCAL.glob("prepare_*.py"),
    *(STEPS / f"{name}.py" for name in ("01_features", "02_train_hmm", "02_cluster_phones", "02_tie_covariances")),
    *(STEPS / f"{name}.py" for name in ("02_train_mmi", "02_adapt_hmm", "03_decode", "02_adapt_unsupervised")),
]


def write_script(directory, source, **modules):
    directory.mkdir(exist_ok=True)
    for name, module_source in modules.items():
        (directory / f"{name}.py").write_text(module_source)
    (directory / "script.py").write_text(source)
    return directory / "script.py"


@pytest.mark.parametrize("script", HMM_SCRIPTS, ids=lambda path: path.name)
def test_hmm_training_depends_on_no_interface_report_or_packaged_model(script):
    unrelated = [LIBRARY_DIRECTORY / name for name in ("cli", "service", "exports", "inference", "recognisers")]
    unrelated.append(LOCAL / "report")
    assert [path for path in find_dependencies(script).files if any(map(path.is_relative_to, unrelated))] == []


def test_every_rule_tracks_the_script_that_it_runs():
    rule_files = [*STEPS.glob("*.smk"), *LOCAL.glob("*.smk")]
    rules = [rule for path in rule_files for rule in re.split(r"\n *rule\b", path.read_text(encoding="utf-8"))[1:]]
    checked_count = 0
    for rule in rules:
        command = re.search(r"\{PYTHON\} \{(\w+):q\}/(\S+)", rule)
        if command and "fetch_sample" not in rule and "code=LIBRARY_DIGEST" not in rule:
            assert f'code=track_code({command[1]} / "{command[2]}"' in rule
            for data_file in re.findall(r"\{DATA:q\}/([\w.]+) ", rule):
                assert f'DATA / "{data_file}"' in rule
            checked_count += 1
    assert checked_count > 25


@pytest.mark.parametrize(
    "source",
    [
        "import helper",
        "import os, helper as other",
        "from helper import value",
        "lazy import helper",
        "import os\n\n\nvalue = 1\n\n\nimport helper\n\n\nvalue = 2",
        "import helper\nvalues = [\n\n\n]",
        "def load():\n    from helper import (\n        value,\n    )",
        "try:\n    pass\nexcept ImportError:\n    import helper",
        "def load(flag):\n    if flag:\n        pass\n    else:\n        import helper",
    ],
)
def test_imports_are_followed_transitively(source, tmp_path):
    script = write_script(tmp_path, source, helper="import indirect, numpy", indirect="import helper", unused="")
    dependencies = find_dependencies(script)
    assert {path.stem for path in dependencies.files} == {"script", "helper", "indirect"}
    assert dependencies.external_modules == {"numpy"}


def test_relative_imports_and_parent_packages_are_followed(tmp_path, monkeypatch):
    package = tmp_path / "package"
    write_script(package, "", __init__="", shared="", unused="")
    write_script(package / "inner", "from . import sibling\nfrom ..shared import value", __init__="", sibling="")
    monkeypatch.setitem(code_tracking.PACKAGE_DIRECTORIES, "package", package)
    files = find_dependencies(write_script(tmp_path, "from package.inner import script")).files
    expected = {"__init__.py", "shared.py", "inner/__init__.py", "inner/script.py", "inner/sibling.py"}
    assert files == {tmp_path / "script.py", *(package / name for name in expected)}


@pytest.mark.parametrize(
    ("source", "is_expected"),
    [
        ("from phonolid import cut_clips", True),
        ("import phonolid", True),
        ("from phonolid import PhonolidError", False),
    ],
)
def test_lazy_export_counts_only_if_it_is_imported(source, is_expected, tmp_path):
    files = find_dependencies(write_script(tmp_path, source)).files
    assert (LIBRARY_DIRECTORY / "exports/clips.py" in files) == is_expected


def test_data_files_that_the_code_names_are_dependencies():
    assert LOCAL / "report/report.html" in find_dependencies(LOCAL / "report/report.py").files
    vector_files = find_dependencies(STEPS / "04_train_vector.py").files
    assert set(RECIPE.glob("utils/phonolid/recognisers/*.phonolid")) <= vector_files


def test_digest_depends_on_contents_and_not_on_location(tmp_path):
    def compute_digest(name, helper="value = 1", data="1"):
        script = write_script(tmp_path / name, "import helper", helper=helper)
        script.with_name("data.txt").write_text(data)
        return compute_code_digest(script, script.with_name("data.txt"))

    original_digest = compute_digest("original")
    assert compute_digest("moved") == original_digest
    assert compute_digest("edited_code", helper="value = 2") != original_digest
    assert compute_digest("edited_data", data="2") != original_digest


@pytest.mark.parametrize("distribution", ["example", "named_differently"])
def test_digest_depends_on_version_of_imported_package(distribution, tmp_path, monkeypatch):
    def compute_digest(version):
        site_directory = tmp_path / version
        metadata_directory = site_directory / f"{distribution}-{version}.dist-info"
        metadata_directory.mkdir(parents=True)
        (metadata_directory / "METADATA").write_text(f"Name: {distribution}\nVersion: {version}\n")
        (metadata_directory / "top_level.txt").write_text("example\n")
        (site_directory / "example.py").touch()
        monkeypatch.syspath_prepend(site_directory)
        code_tracking._get_installed_version.cache_clear()
        return compute_code_digest(write_script(site_directory / "scripts", "import example"))

    assert compute_digest("1.0") != compute_digest("2.0")
