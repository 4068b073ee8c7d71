"""The names that all rules share. Those that docs/experiments.md shows are public: a user's Snakefile relies on them."""

import shlex
import sys

from phonolid_recipe.code_tracking import ESPEAK_PROGRAM, compute_library_digest, track_code
from phonolid_recipe.paths import DATA, LOCAL, STEPS
from phonolid_recipe.rules.datasets import languages, task_data
from phonolid_recipe.rules.decoding import decoders, decoding_keys, decodings
from phonolid_recipe.rules.jobs import bind_setting, folder, format_shard_option, make_wildcard_constraints
from phonolid_recipe.rules.methods import METHODS
from phonolid_recipe.run import configure_run, prepare_work_directory

RUN = configure_run(config)
EXP = RUN.work_directory
RESULTS = RUN.results_directory
EXPERIMENT = RUN.experiment_prefix
# The report finds the log of each of its targets by appending TARGET.log to this prefix.
RENDER_LOGS = f"{EXP}/log/render/{EXPERIMENT}"
PYTHON = shlex.quote(sys.executable)
ALLOW_COMMANDS = "--allow-commands" if RUN.allow_commands else ""
# Changes after any edit to the library or the stage scripts. `track_code(script)` covers only what one script uses.
LIBRARY_DIGEST = compute_library_digest()


wildcard_constraints:
    **make_wildcard_constraints(),


onstart:
    prepare_work_directory(RUN)
