#!/usr/bin/env bash
# Runs the recipe on a real one-node Slurm cluster, and checks that sharding and the cluster change no result.
#
#     sudo tests/slurm.sh [TARGET [KEY=VALUE...]]
#
# The default target is identify: eight shards, one of which is killed and resumed, must equal one process.
# For a table, such as `run_pprlm "recognisers=[en]" "hmm={mixtures: 4}"`, one shard, eight shards and the cluster must
# give identical scores and decisions. Keep it small, since every job on the cluster starts Snakemake twice.
#
# Needs Debian's slurm-wlm, munge, iproute2 and espeak-ng, and `pip install ".[slurm]"` in .venv. The daemons run in private
# mount, network and process namespaces: they can reach only their own loopback interface, and exit with this script.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ ${INSIDE_NAMESPACES:-} ]] || INSIDE_NAMESPACES=1 exec unshare --mount --net --pid --uts --fork --kill-child --mount-proc bash "tests/slurm.sh" "$@"

target=${1:-identify}
state_directory=$(mktemp -d)
# The daemons write here until the namespaces end, so the files cannot be deleted, but a private mount can be detached.
mount -t tmpfs -o mode=755 none "$state_directory"
trap 'umount --lazy "$state_directory" && rmdir "$state_directory"' EXIT
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with only 127.0.0.1, getaddrinfo reports that IPv4 is not configured
mount -t tmpfs -o mode=755 none /etc/slurm

cat > /etc/slurm/slurm.conf <<CONF
ClusterName=phonolid
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state_directory/munge.socket
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=sched_min_interval=0,batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
StateSaveLocation=$state_directory/controller
SlurmdSpoolDir=$state_directory/node
SlurmctldPidFile=$state_directory/controller.pid
SlurmdPidFile=$state_directory/node.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=16000
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
mungekey --create --keyfile "$state_directory/munge.key"
munged --force --key-file "$state_directory/munge.key" --socket "$state_directory/munge.socket" --pid-file "$state_directory/munge.pid" \
    --log-file "$state_directory/munge.log" --seed-file "$state_directory/munge.seed"
slurmctld
slurmd -N localhost
timeout 60 srun true

export PATH="$PWD/.venv/bin:$PATH"
settings=("${@:2}")
cluster_options=(--profile profiles/slurm --slurm-status-command squeue --slurm-init-seconds-before-status-checks 1
    --seconds-between-status-checks 1)

# Usage: run_recipe NAME SHARD_COUNT [SNAKEMAKE_OPTION...]
run_recipe() {
    phonolid init "$state_directory/$1" > /dev/null
    (cd "$state_directory/$1" && snakemake "$target" --quiet all "${@:3}" --config "shards=$2" "${settings[@]}")
}

fail() {
    echo "$1" >&2
    exit 1
}

check_table() {
    run_recipe one 1
    run_recipe eight 8
    run_recipe cluster 2 "${cluster_options[@]}"
    for run_name in eight cluster; do
        cmp "$(find "$state_directory/one/exp" -path "*/results/*" -name "$target.trials.tsv")" \
            "$(find "$state_directory/$run_name/exp" -path "*/results/*" -name "$target.trials.tsv")"
    done
    echo "One shard, eight shards and the cluster gave the same scores and decisions."
}

# Writes 40 recordings. Shard 1 gets those numbered 10, 18, 26 and so on, which are long enough to kill it part-way.
write_corpus() {
    local voices=(en es fr de it)
    mkdir "$1"
    for number in {10..49}; do
        espeak-ng -v "${voices[number % 5]}" -w "$1/$number.wav" "$(seq -s ', ' "$number" $((number + (number % 8 == 2 ? 80 : 3))))"
    done
    echo "not audio" > "$1/49.wav"
}

check_identify() {
    local corpus=$state_directory/corpus results=$state_directory/cluster/exp/identify checkpoint=
    write_corpus "$corpus"
    phonolid identify --json --jobs 1 "$corpus" > "$state_directory/expected.jsonl" || true  # 49.wav fails
    settings=("identify={audio: $corpus, threads: 1}")

    run_recipe cluster 8 "${cluster_options[@]}" --keep-going &
    until [[ $checkpoint ]]; do
        kill -0 $! || fail "The run ended before shard 1 could be killed."
        sleep 0.05
        checkpoint=$(find "$results" -path "*/shard@1of8.checkpoint/*.jsonl" -size +0 2> /dev/null || true)
    done
    scancel --signal=KILL --full "$(squeue --noheader --format="%i %k" | awk '/@1of8/ {print $1}')"
    if wait $!; then fail "The run succeeded although shard 1 was killed."; fi
    local done_count
    done_count=$(wc -l < "$checkpoint")
    ((done_count < 5)) || fail "Shard 1 had finished when it was killed."

    run_recipe cluster 8 "${cluster_options[@]}"
    grep --quiet "^$done_count of the shard" "$results"/*/shard@1of8/stage.log || fail "Shard 1 did not resume."
    (($(squeue --noheader --states=COMPLETED --format=%k | grep -c identify_shard) == 8)) || fail "A finished shard ran again."
    (($(wc -l < "$state_directory/expected.jsonl") == 40)) || fail "One process did not give 40 results."
    cmp "$state_directory/expected.jsonl" "$results"/*/results.jsonl
    echo "Shard 1 was killed after $done_count of 5 recordings and resumed. Eight shards gave the results of one process."
}

if [[ $target == identify ]]; then check_identify; else check_table; fi
