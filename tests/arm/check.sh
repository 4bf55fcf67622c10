#!/usr/bin/env bash
# Cross-compiles the CPU kernels for aarch64 in build/arm, and runs the operators' tests on them under QEMU.
# Arguments go to pytest. It needs the package's environment on PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

readonly folder=$PWD/build/arm compiler=aarch64-linux-gnu-g++
for tool in $compiler qemu-aarch64; do
    command -v "$tool" >/dev/null ||
        { echo "check.sh: $tool was not found: install g++-aarch64-linux-gnu and qemu-user" >&2; exit 1; }
done

cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER=$compiler \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
cmake --build "$folder" --target ascend_attention_ops
python .ci/check_simd_symbols.py "$folder/compile_commands.json" op_cpu
$compiler -O1 -Iruntime/include tests/arm/server.cpp -L"$folder/runtime" -lop_runtime -ldl \
    -Wl,-rpath,"$folder/runtime" -o "$folder/server"

# A Neoverse N1 has the dot-product instructions. A Cortex-A72 lacks them, and QEMU stops at any that it meets there.
libraries=$(dirname "$(dirname "$(realpath "$($compiler -print-file-name=libc.so.6)")")")
for each in ${ARM_CPUS:-neoverse-n1:neon_dotprod cortex-a72:portable}; do
    echo "${each%:*}, at the level ${each#*:}"
    printf -v ARM_SERVER '%q ' qemu-aarch64 -cpu "${each%:*}" -L "$libraries" "$folder"/{server,libascend_attention_ops.so}
    ARM_SERVER=$ARM_SERVER ARM_LEVEL=${each#*:} OMP_WAIT_POLICY=passive PYTHONPATH=tests${PYTHONPATH:+:$PYTHONPATH} \
        python -m pytest -p arm.emulated -o testpaths=tests/ops "$@"
done
