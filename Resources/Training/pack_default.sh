#!/usr/bin/env bash
# Usage: pack_default.sh SCANS [WORK]
# Regrows the training labels and packs them into WORK/packs (under 50 MB), beside MONAI's wheel.
set -euo pipefail
work=${2:-build/cartilage}

python "$(dirname "$0")/regrow_labels.py" "$1" "$work/labels" --split train
python -m slenderseg train cartilage "$work/labels/train" -o "$work" --phantoms 2 --pack-only
python "$(dirname "$0")/squeeze_packs.py" "$work/packs"
python -m pip download --quiet --no-deps --dest "$work/packs" monai
