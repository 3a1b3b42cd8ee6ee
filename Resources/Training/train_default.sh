#!/usr/bin/env bash
# Usage: train_default.sh [WORK [OPTIONS OF slenderseg train]]
# Trains WORK/run/model.safetensors from WORK/packs, on the GPU if there is one. Run it again to resume.
# It needs torch, Lightning, TensorBoard, safetensors and scipy, and neither SimpleITK nor a network.
set -euo pipefail
work=${1:-build/cartilage}

if ! python -c "import monai" 2>/dev/null; then
    python -m pip install --quiet --no-deps --no-index --target "$work/site" "$work"/packs/monai-*.whl
fi
export PYTHONPATH="$(dirname "$0")/../../Lib:$work/site"
# On a CPU, glibc otherwise hands each large tensor back to the system, and idle threads spin.
export MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=4000000000 OMP_WAIT_POLICY=PASSIVE
python -m slenderseg train cartilage "$work/packs" -o "$work/run" --steps 7000 --refiner-steps 7000 \
    --validate lctsc_c09 cptac_lscc_c3n00247 "${@:2}"
