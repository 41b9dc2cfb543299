#!/usr/bin/env bash
# The CUDA tests and timings, from a checkout. Nothing is downloaded, and it stops within ten minutes.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-python3}
export HF_HUB_OFFLINE=1

"$python" -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "no CUDA device")'
status=0
timeout 170 "$python" -m pytest --quiet tests/zoo/test_cuda.py tests/zoo/test_contract.py || status=$?
timeout 420 "$python" -m forgeryzoo.benchmarks.speed --only cuda training || status=$?
exit $status
