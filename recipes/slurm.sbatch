#!/usr/bin/env bash
# Train and benchmark on two nodes of four GPUs: sbatch slurm.sbatch RECIPE DATA OUT
# DATA and OUT must be on a disk that all nodes share. A requeued job resumes both steps.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=12
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail
recipe=$1 data=$2 out=$3

if [ ! -e "$out/weights/card.json" ]; then
  srun forgeryzoo fit --config "$recipe" --data.path "$data" --out "$out/weights" \
    --trainer.num_nodes "$SLURM_NNODES" --trainer.devices "$SLURM_NTASKS_PER_NODE"
fi
srun forgeryzoo benchmark "$data" --models "$out/weights" --out "$out/results" \
  --nodes "$SLURM_NNODES" --devices "$SLURM_NTASKS_PER_NODE"
