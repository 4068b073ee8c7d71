"""Locations of the recipe's own files, in a checkout or in an installed package."""

from phonolid.cli.init import recipe_folder

RECIPE = recipe_folder()
STEPS = RECIPE / "steps"
LOCAL = RECIPE / "local"
DATA = RECIPE / "data"
SHARD_RESULTS_FILE = "results.jsonl"  # in an output directory of local/identify_shard.py
