#!/bin/bash
# Trains a sweep with one worker per task, and resumes whenever the job is requeued:
#   sbatch --ntasks 32 deploy/slurm/setnet.sbatch paper
# The arguments are those of `setnet train`, except --out: set SETNET_OUT. See docs/cluster.md.
#SBATCH --job-name=setnet
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --requeue
#SBATCH --signal=B:USR1@90
#SBATCH --open-mode=append
set -u

for argument; do
  if [[ $argument == --out || $argument == --out=* ]]; then
    echo "error: set SETNET_OUT instead of --out, so that the workers know the directory too." >&2
    exit 2
  fi
done

# The workers read the address and the token from this directory, so every node must see it.
# A requeued job keeps its id.
export SETNET_OUT=${SETNET_OUT:-$PWD/runs/slurm-$SLURM_JOB_ID}
unset SETNET_JOIN
node_address=$(scontrol show node "$SLURMD_NODENAME" | grep -oP 'NodeAddr=\K\S+')
echo "Start $((${SLURM_RESTART_COUNT:-0} + 1)) on $SLURMD_NODENAME, in $SETNET_OUT." >&2

# Environment variables, so that command-line flags can override them.
SETNET_HOST=${SETNET_HOST:-$node_address} SETNET_WORKERS=0 SETNET_NO_LINK=1 setnet train "$@" &
coordinator=$!
# A worker that exits must not terminate the others.
srun --kill-on-bad-exit=0 --wait=0 setnet worker &
workers=$!

signalled=
trap 'signalled=USR1' USR1 # The time limit is near.
trap 'signalled=TERM' TERM # Slurm is cancelling, preempting or requeueing the job.
wait -n

# Stop the workers first, so that they upload their results. SIGTERM to srun would SIGKILL them.
deadline=$((SECONDS + 45))
while ((SECONDS < deadline)) && kill -0 "$workers" 2>/dev/null; do
  [[ $signalled == TERM ]] || scancel --quiet --signal=TERM "$SLURM_JOB_ID"
  sleep 1
done
kill -TERM "$coordinator" 2>/dev/null
trap '' USR1 TERM
wait "$coordinator"
status=$?

if [[ $signalled == USR1 ]] && ((status != 0)); then
  echo "The time limit is near, so the job is requeued." >&2
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
