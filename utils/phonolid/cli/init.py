"""`phonolid init`."""

from argparse import Namespace
from pathlib import Path

from phonolid.common.files import translate_write_errors, write_atomically

SNAKEFILE_TEXT = '''"""phonolid's recipe, with the settings in conf/. A bare `snakemake` lists the targets."""

from phonolid.cli.init import recipe_folder


include: str(recipe_folder() / "Snakefile")
'''
COPIED_FILE_PATTERNS = ("conf/*.yaml", "profiles/*/config.yaml")


def recipe_folder() -> Path:
    """Return the recipe's directory: inside the installed package, or the root of a checkout.

    Every Snakefile that `phonolid init` has written imports this function, so its name and module must not change.
    """
    package_directory = Path(__file__).parents[1]
    installed_directory = package_directory / "recipe"
    return installed_directory if (installed_directory / "Snakefile").exists() else package_directory.parents[1]


def run_command(args: Namespace) -> int:
    recipe_directory = recipe_folder()
    contents = {Path("Snakefile"): SNAKEFILE_TEXT.encode()}
    for pattern in COPIED_FILE_PATTERNS:
        for path in recipe_directory.glob(pattern):
            if path.name != "schema.yaml":
                contents[path.relative_to(recipe_directory)] = path.read_bytes()

    existing_files = []
    for relative_path, content in contents.items():
        output_path = args.directory / relative_path
        if output_path.exists():
            existing_files.append(str(relative_path))
            continue
        with translate_write_errors(output_path), write_atomically(output_path) as temporary_path:
            temporary_path.write_bytes(content)
    if existing_files:
        print(f"Kept as they were: {', '.join(sorted(existing_files))}.")
    print(
        f"In {args.directory}, `snakemake run_pprlm` runs the demo (with espeak-ng), and `snakemake` lists the targets."
    )
    return 0
