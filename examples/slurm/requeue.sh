#!/bin/bash
# Runs a program through as many allocations as it needs:  sbatch -N 4 -t 12:00:00 requeue.sh ./solver input.dat
#SBATCH --requeue --open-mode=append

# SIGTERM means scancel or preemption. Belay checkpoints, and whether the job comes back is then Slurm's decision.
trap 'exit 75' TERM

# Belay stops at a checkpoint before the time limit, and says so with status 75.
belay run --dir "checkpoints-$SLURM_JOB_ID" --resume --every auto "$@"
status=$?
if [ $status -eq 75 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
