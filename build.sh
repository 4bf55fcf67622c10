#!/usr/bin/env bash
# Sets up .venv, builds the package into it, and runs a job. Only what has changed is built again.
set -euo pipefail
readonly caller_folder=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")"

readonly TORCH="torch==2.13.0"
readonly TORCH_NPU=("torch_npu==2.13.0" pyyaml protobuf)
readonly USAGE="usage: ./build.sh COMMAND [arguments for it]

  demo      run the operators on the CPU and on the simulator, and check both
  test      run every test (arguments go to pytest); with --device npu, run the tables of cases on a card
  bench     measure the CPU kernels beside plain PyTorch; with --device npu, a card's beside the vendor's
  profile   model an operator's time on a chip
  generate  answer a prompt with a small Llama on these operators: ./build.sh generate "Hello"
  npu       build the CANN operator package with an installed toolkit
  simulate  run a torch_npu script on a simulated card: ./build.sh simulate -- python script.py
  doctor    report what a card needs, and what is missing
  sanitize  run random calls of every operator under AddressSanitizer and UBSan
  lint      run ruff, mypy, clang-format, clang-tidy and the device-code rules
  install   only set up .venv

PYTHON and CXX choose the interpreter and the compiler."

die() {
    echo "build.sh: $*" >&2
    exit 1
}

check_tools() {
    command -v "$python" >/dev/null || die "$python was not found: install Python 3.10 or later, or set PYTHON"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        die "$("$python" --version 2>&1) is too old: install Python 3.10 or later, or set PYTHON"
    local compiler candidates=(c++ g++ clang++)
    [[ -z ${CXX:-} ]] || candidates=("${CXX%% *}")
    for compiler in "${candidates[@]}"; do
        if command -v "$compiler" >/dev/null; then return; fi
    done
    die "no C++ compiler (${candidates[0]}) was found: install g++, or set CXX"
}

# Runs a step quietly, and shows its output only if it fails.
step() {
    echo "$1" >&2
    "${@:2}" >build/last-step.log 2>&1 || { cat build/last-step.log >&2; die "this step failed: $1"; }
}

# Succeeds if `stamp` does not yet hold `state`.
outdated() { [[ ! -f $1 || $(<"$1") != "$2" ]]; }

install() {
    local extras=$1 state
    check_tools
    mkdir -p build
    [[ -x .venv/bin/pip ]] || step "Making .venv (on Debian and Ubuntu this needs python3-venv)" "$python" -m venv .venv
    export PATH="$PWD/.venv/bin:$PATH"

    state=$(cksum build.sh pyproject.toml)
    if outdated .venv/tools.stamp "$state"; then
        step "Installing torch and the build tools" pip install "$TORCH" scikit-build-core cmake ninja
        echo "$state" >.venv/tools.stamp
    fi
    state=$(find CMakeLists.txt pyproject.toml cmake op_* sim -type f -exec cksum {} + | sort | cksum)$(find python -name '*.py' | sort | cksum)
    if outdated ".venv/package$extras.stamp" "$state"; then
        rm -f .venv/package*.stamp
        step "Building ascend-attention (a few minutes the first time)" pip install --no-build-isolation -e ".$extras"
        echo "$state" | tee .venv/package.stamp >".venv/package$extras.stamp"
    fi
}

# In a folder of its own: without CANN, a torch_npu that Python can see makes `import torch` fail.
install_torch_npu() {
    if outdated .venv/torch_npu/stamp "${TORCH_NPU[*]}"; then
        rm -rf .venv/torch_npu
        step "Installing torch_npu into .venv/torch_npu" pip install --no-deps --target .venv/torch_npu "${TORCH_NPU[@]}"
        echo "${TORCH_NPU[*]}" >.venv/torch_npu/stamp
    fi
}

use_torch_npu() {
    install_torch_npu
    export PYTHONPATH="$PWD/.venv/torch_npu${PYTHONPATH:+:$PYTHONPATH}"
}

asks_for_a_card() { [[ " $* " =~ \ --device[\ =]npu\  ]]; }

python=${PYTHON:-python3}
command=${1:-}
case $command in
demo | bench | profile)
    install ""
    if asks_for_a_card "$@"; then use_torch_npu; fi
    exec ascend-attention "$@"
    ;;
doctor | simulate)
    install ""
    use_torch_npu
    cd "$caller_folder"
    exec ascend-attention "$@"
    ;;
generate | perplexity)
    install "[models]"
    cd "$caller_folder"
    exec ascend-attention "$@"
    ;;
npu) exec bash npu/build.sh "${@:2}" ;;
test)
    install "[dev,models]"
    if asks_for_a_card "$@"; then
        use_torch_npu
        exec python -m pytest "${@:2}"
    fi
    install_torch_npu
    # Idle OpenMP threads would spin on the cores of the other workers.
    OMP_WAIT_POLICY=passive exec python -m pytest -n auto --maxprocesses 4 --dist loadfile "${@:2}"
    ;;
sanitize)
    install "[dev,models]"
    exec bash tests/sanitize.sh "${@:2}"
    ;;
lint)
    install "[dev,models]"
    exec bash .ci/lint
    ;;
install) install "[dev,models]" ;;
-h | --help | help) echo "$USAGE" ;;
*)
    echo "$USAGE" >&2
    exit 2
    ;;
esac
