#!/usr/bin/env bash
# Runs a command beside a one-node Slurm cluster, which has a network namespace of its own and is
# gone when the command ends. Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and
# iproute2. The namespace has no network, so build first:
#
#     cargo test --test cli --no-run
#     scripts/with_slurm.sh cargo test --offline --test cli real_slurm -- --ignored
set -euo pipefail

if [[ -z "${FLEETWARP_TEST_SLURM:-}" ]]; then
  FLEETWARP_TEST_SLURM=1 exec unshare --net "$0" "$@"
fi
ip link set lo up
# Slurm resolves no address on a host whose only one is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

home=$(mktemp -d)
daemons=()
stop() {
  local status=$?
  ((status == 0)) || tail -n 20 "$home"/*.log >&2
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$home"
}
trap stop EXIT

wait_for() {
  for _ in $(seq 600); do
    "$@" && return
    sleep 0.1
  done
  echo "gave up waiting for: $*" >&2
  return 1
}
node_is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }

chmod 755 "$home"
mkdir "$home/state" "$home/spool"
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<CONFIG
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$home/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
NodeName=node NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=node Default=YES State=UP
CONFIG

mungekey --create --keyfile "$home/munge.key"
munged --foreground --force --socket "$home/munge.socket" --key-file "$home/munge.key" \
  --pid-file "$home/munged.pid" --seed-file "$home/munged.seed" &>"$home/munged.log" &
daemons+=($!)
wait_for test -S "$home/munge.socket"
slurmctld -D &>"$home/slurmctld.log" &
daemons+=($!)
slurmd -D -N node &>"$home/slurmd.log" &
daemons+=($!)
wait_for node_is_idle

"$@"
