#!/usr/bin/env bash
# Kills the recipe with SIGKILL at 20 random moments, restarts it each time, and checks that the final scores
# equal those of an uninterrupted run. It uses temporary directories.
set -euo pipefail
cd "$(dirname "$0")/.."
./run.sh install
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT

./run.sh run_pprlm --directory "$work_directory/uninterrupted" --quiet all
for kill_number in $(seq 20); do
    setsid ./run.sh run_pprlm --directory "$work_directory/killed" > "$work_directory/log" 2>&1 &
    sleep "$((1 + RANDOM % 6)).$((RANDOM % 10))"
    kill -KILL -- "-$!" 2> /dev/null || { echo "The run finished before kill $kill_number:"; tail -3 "$work_directory/log"; }
    wait "$!" 2> /dev/null || true
done
./run.sh run_pprlm --directory "$work_directory/killed" --quiet all
cmp {"$work_directory/uninterrupted","$work_directory/killed"}/exp/demo/results/run_pprlm.trials.tsv
echo "The killed run produced the same scores."
