"""Code digests, which make Snakemake rerun a job after an edit to the code that the job runs.

Snakemake does not track a script that a shell command calls, nor the modules that the script imports. Each rule
therefore has the param `code=track_code(script)`. The dependencies are found without importing anything:

- every import statement of the script, and recursively of the project's modules, including lazy imports and those
  inside functions;
- every data file of the project whose name ends a string literal in one of those files;
- the installed version of every third-party package that those files import.
"""

import ast
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import phonolid
from phonolid_recipe.digests import digest_file, digest_values, list_files
from phonolid_recipe.paths import DATA, LOCAL, STEPS

LIBRARY_DIRECTORY = Path(phonolid.__file__).parent
PACKAGE_DIRECTORIES = {"phonolid": LIBRARY_DIRECTORY, "phonolid_recipe": Path(__file__).parent}
MODEL_SUFFIX = ".phonolid"
# Loading a model imports modules by name at run time: those that contain this decorator, and the format migrations.
STORED_TYPE_DECORATOR = b"@register_stored_type"
MIGRATIONS_DIRECTORY = LIBRARY_DIRECTORY / "migrations"
# Distributions that are not named after their module. Listing them avoids the slow `packages_distributions`.
DISTRIBUTION_NAMES = {"yaml": "PyYAML", "markdown_it": "markdown-it-py", "pympi": "pympi-ling"}
# The third-party modules whose versions the digest of the whole library covers.
NUMERICAL_MODULES = ("av", "librosa", "matplotlib", "numba", "numpy", "scipy", "soundfile", "soxr")
ESPEAK_PROGRAM = Path(shutil.which("espeak-ng") or "espeak-ng")

_digest_code_file = cache(digest_file)


@dataclass
class Dependencies:
    """What a script's behaviour depends on.

    Attributes:
        files: The script, and the project's modules and data files that it uses.
        external_modules: The top-level names of the third-party modules that those files import.
    """

    files: set[Path] = field(default_factory=set)
    external_modules: set[str] = field(default_factory=set)


class _Import(NamedTuple):
    """One imported name: `import module` if `attribute` is None, or else `from module import attribute as alias`."""

    module: str
    attribute: str | None
    alias: str
    is_lazy: bool


def track_code(script: str | Path, *extra_files: str | Path) -> Callable[[object], str]:
    """Make the function for a rule's `code` param. The digest is computed only if a job of the rule is planned.

    Args:
        script: The Python script that the rule runs.
        extra_files: Data files and programs that the script uses but does not name, such as those in its arguments.
    """
    return lambda wildcards: compute_code_digest(Path(script), *map(Path, extra_files))


@cache
def compute_code_digest(script: Path, *extra_files: Path) -> str:
    """Return the digest of a script's dependencies and of `extra_files`. It does not depend on where they are."""
    dependencies = find_dependencies(script)
    files = {*dependencies.files, *extra_files}
    return _digest_dependencies(Dependencies(files, dependencies.external_modules))


@cache
def compute_library_digest() -> str:
    """Return one digest of the whole library, all stage scripts and their data, for a rule that may use any of them."""
    files = {*_list_project_files(), *list_files(DATA), ESPEAK_PROGRAM}
    return _digest_dependencies(Dependencies(files, set(NUMERICAL_MODULES)))


def find_dependencies(script: Path) -> Dependencies:
    """Return the transitive dependencies of a Python script. See the module's docstring."""
    dependencies = Dependencies()
    pending_files = [script]
    while pending_files:
        path = pending_files.pop()
        if path not in dependencies.files:
            direct_dependencies = _find_direct_dependencies(path)
            dependencies.files.add(path)
            dependencies.external_modules |= direct_dependencies.external_modules
            pending_files += direct_dependencies.files
    return dependencies


def _digest_dependencies(dependencies: Dependencies) -> str:
    file_digests = sorted((path.name, _digest_code_file(path)) for path in dependencies.files if path.is_file())
    versions = [(name, _get_installed_version(name)) for name in sorted(dependencies.external_modules)]
    return digest_values([*file_digests, *versions])


@cache
def _find_direct_dependencies(path: Path) -> Dependencies:
    if path.suffix == MODEL_SUFFIX:
        return Dependencies(files=set(_list_model_loading_modules()))
    if path.suffix != ".py":
        return Dependencies()
    dependencies = Dependencies(files=set(_find_named_data_files(path)))
    for imported in _parse_imports(path):
        # A package's lazy imports are re-exports. They count only for the files that import those names.
        if not (imported.is_lazy and path.name == "__init__.py"):
            _add_import(imported, path, dependencies)
    return dependencies


def _add_import(imported: _Import, importer: Path, dependencies: Dependencies) -> None:
    """Add the files that an import statement executes: the module, its parent packages and what it re-exports."""
    top_level_name, *submodule_names = imported.module.split(".")
    if top_level_name in PACKAGE_DIRECTORIES:
        module_path = PACKAGE_DIRECTORIES[top_level_name]
    else:
        module_path = importer.parent / top_level_name
        # Only a script's directory is on `sys.path`; a module of a package cannot import its sibling this way.
        if _find_package_name(importer) or not _find_module_file(module_path):
            if top_level_name not in sys.stdlib_module_names:
                dependencies.external_modules.add(top_level_name)
            return

    module_paths = [module_path.joinpath(*submodule_names[:depth]) for depth in range(len(submodule_names) + 1)]
    module_file = _find_module_file(module_paths[-1])
    if imported.attribute:  # it may be a submodule
        module_paths.append(module_paths[-1] / imported.attribute)
    dependencies.files.update(filter(None, map(_find_module_file, module_paths)))
    if module_file and module_file.name == "__init__.py" and module_file != importer:
        for exported in _parse_imports(module_file):
            if exported.is_lazy and imported.attribute in (None, "*", exported.alias):
                _add_import(exported, module_file, dependencies)


@cache
def _find_module_file(module_path: Path) -> Path | None:
    """Return the source file of the package or module at `module_path`, which has no suffix."""
    candidates = (module_path / "__init__.py", module_path.with_name(f"{module_path.name}.py"))
    return next((path for path in candidates if path.is_file()), None)


@cache
def _find_package_name(path: Path) -> tuple[str, ...]:
    """Return the components of the name of the package that contains a source file. A script has none."""
    has_package = (path.parent / "__init__.py").is_file() and path.parent != path.parent.parent
    return (*_find_package_name(path.parent), path.parent.name) if has_package else ()


@cache
def _parse_imports(path: Path) -> list[_Import]:
    imports = []
    for statement in _walk_statements(_parse_through_last_import(path)):
        if isinstance(statement, ast.Import):
            is_lazy = bool(statement.is_lazy)
            imports += [_Import(name.name, None, name.asname or name.name, is_lazy) for name in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            is_lazy = bool(statement.is_lazy)
            module = _resolve_module_name(statement, path)
            imports += [_Import(module, name.name, name.asname or name.name, is_lazy) for name in statement.names]
    return imports


def _parse_through_last_import(path: Path) -> ast.Module:
    """Parse a source file up to the two blank lines after its last `import`. The rest would slow every dry run."""
    source = path.read_bytes()
    end_offset = source.find(b"\n\n\n", max(0, source.rfind(b"import")))
    if end_offset >= 0:
        with suppress(SyntaxError):  # the blank lines are inside a statement
            return ast.parse(source[:end_offset], path)
    return ast.parse(source, path)


def _resolve_module_name(statement: ast.ImportFrom, importer: Path) -> str:
    """Return the absolute name of the module of a `from` import, which may be relative."""
    components = [statement.module] if statement.module else []
    if statement.level:
        package = _find_package_name(importer)
        components[:0] = package[: len(package) - statement.level + 1]
    return ".".join(components)


def _walk_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the nested statements. Unlike `ast.walk`, this skips expressions, which are most of the nodes."""
    for field_name in ("body", "orelse", "finalbody", "handlers", "cases"):
        for statement in getattr(node, field_name, ()):
            yield statement
            yield from _walk_statements(statement)


def _find_named_data_files(path: Path) -> list[Path]:
    source = path.read_text(encoding="utf-8")
    return [file for file in _list_data_files() if f'{file.name}"' in source or f"{file.name}'" in source]


@cache
def _list_project_files() -> list[Path]:
    """Return the files of both packages and of the stage scripts, without the rules."""
    installed_recipe = LIBRARY_DIRECTORY / "recipe"
    library_entries = [
        path for path in LIBRARY_DIRECTORY.iterdir() if path.name not in ("__pycache__", installed_recipe.name)
    ]
    roots = [*library_entries, PACKAGE_DIRECTORIES["phonolid_recipe"], STEPS, LOCAL]
    return [path for root in roots for path in list_files(root) if path.suffix != ".smk"]


@cache
def _list_data_files() -> list[Path]:
    return [path for path in _list_project_files() if path.suffix != ".py"]


@cache
def _list_model_loading_modules() -> list[Path]:
    modules = (
        path for path in _list_project_files() if path.suffix == ".py" and path.is_relative_to(LIBRARY_DIRECTORY)
    )
    return [
        path
        for path in modules
        if path.is_relative_to(MIGRATIONS_DIRECTORY) or STORED_TYPE_DECORATOR in path.read_bytes()
    ]


@cache
def _get_installed_version(module_name: str) -> str | None:
    """Return the version of the distribution that provides a top-level module, or None if there is none."""
    try:
        return version(DISTRIBUTION_NAMES.get(module_name, module_name))
    except PackageNotFoundError:
        if find_spec(module_name) is None:
            return None
        return ", ".join(map(version, packages_distributions().get(module_name, ()))) or None
