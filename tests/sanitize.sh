#!/usr/bin/env bash
# Builds the package with AddressSanitizer and UBSan in build/sanitize, and starts random_run.py on that build.
# Arguments go to random_run.py. It needs g++, and the package's environment on PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly folder=$PWD/build/sanitize compiler=${CXX:-g++}
asan=$($compiler -print-file-name=libasan.so)
[[ -f $asan ]] || { echo "sanitize.sh: $compiler has no libasan.so: install g++, or set CXX" >&2; exit 1; }

cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER="$compiler" \
    -DCMAKE_PROJECT_INCLUDE="$PWD/cmake/Sanitize.cmake" -DAA_SANITIZE_SIMULATOR="${SANITIZE_SIMULATOR:-OFF}"
# All but the simulated card, which the run does not use.
mapfile -t kernels < <(cmake --build "$folder" --target help | grep -oP '^\w+-\d{4}[\w-]*(?=: phony)')
cmake --build "$folder" --target ascend_attention_ops "${kernels[@]}"

readonly native=$folder/site/ascend_attention/_native
rm -rf "$folder/site"
cp -r python "$folder/site"
mkdir -p "$native/kernels"
ln -s "$folder"/{runtime/libop_runtime,sim/libascendsim,libascend_attention_ops}.so "$native"
for kernel in "${kernels[@]}"; do ln -s "$folder/$kernel.so" "$native/kernels"; done

# -S leaves out the editable install's import hook, which would find the ordinary build first.
PYTHONPATH=$folder/site$(python -c 'import os, sys; print(os.pathsep.join(sys.path))')
# Python is not built with ASan, so its runtime must be loaded first, and what Python never frees is not a leak.
LD_PRELOAD="$asan $($compiler -print-file-name=libstdc++.so)"
export PYTHONPATH LD_PRELOAD ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1
exec python -S tests/random_run.py "$@"
