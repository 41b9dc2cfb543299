#!/usr/bin/env bash
# The CUDA tests and timings, from a bare checkout and with no network. The report goes to the file named, or cuda.md.
# Wheels in .whl/ are installed for the run alone. With REHEARSE=1 the CPU stands in, at a tiny size.
set -euo pipefail
report=$(realpath "${1:-cuda.md}")
cd "$(dirname "$0")/../.."
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
ln -s "$PWD" "$scratch/forgeryzoo"
export HF_HUB_OFFLINE=1 PYTHONPATH=$scratch${PYTHONPATH:+:$PYTHONPATH}

if compgen -G ".whl/*.whl" >/dev/null; then
  "$python" -m pip install --quiet --no-index --no-deps --no-compile --target "$scratch" .whl/*.whl
fi
[ -n "${REHEARSE:-}" ] || "$python" -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "no CUDA device")'
status=0
"$python" -m pytest --quiet --disable-warnings -p no:cacheprovider -k "weights_give" tests/zoo/test_cuda.py | tee "$report" || status=$?
"$python" -m forgeryzoo.benchmarks.speed --only cuda | tee -a "$report" || status=$?
exit $status
