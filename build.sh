#!/usr/bin/env bash
# Sets up .venv, builds the package into it, and runs a job. Only what has changed is built again.
[ -n "${BASH_VERSION:-}" ] || exec bash "$0" "$@"
set -euo pipefail
readonly caller_folder=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")"

readonly TOOLS=(scikit-build-core cmake ninja tomli)
readonly TORCH_VERSION=2.13.0 SERVING_TORCH=2.10.0
readonly TORCH_NPU=("torch_npu==2.13.0" pyyaml protobuf)
readonly USAGE="usage: ./build.sh COMMAND [arguments for it]

  demo        run the indexer and int8 attention on the CPU and on the simulator, and check both
  test        run every test (arguments go to pytest), or a subset with --quick; with --device npu, check a card;
              with --serving, test a wheel on the versions that vllm-ascend pins
  bench       measure the CPU kernels beside plain PyTorch; with --device npu, a card's beside the vendor's
  profile     model an operator's time on a chip
  generate    answer a prompt with a small Llama on these operators: ./build.sh generate \"Hello\"
  perplexity  measure what int8 and sparse attention cost that Llama on a text
  npu         build the CANN operator package with an installed toolkit
  simulate    run a torch_npu script on a simulated card: ./build.sh simulate -- python script.py
  doctor      report what a card needs, and what is missing
  sanitize    run random calls of every operator under AddressSanitizer and UBSan
  arm         cross-compile the CPU kernels for aarch64, and test them under QEMU (arguments go to pytest)
  lint        run the linters and the project's own rules, and build the manual
  docs        build the manual into build/site
  install     only set up .venv; then: source .venv/bin/activate

PYTHON and CXX choose the interpreter of a new .venv and the compiler. With --device npu, that interpreter's own
torch and torch_npu are used, and its environment is left as it is. So is that of SERVING_PYTHON, which has the torch
for --serving; without it, micromamba makes one."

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

# once NAME STATE MESSAGE COMMAND...: runs the command quietly, unless it has already succeeded in this state.
once() {
    local stamp=$venv/$1.stamp log=build/$1.log
    [[ ! -f $stamp || $(<"$stamp") != "$2" ]] || return 0
    rm -f "$stamp"
    echo "$3" >&2
    "${@:4}" </dev/null >"$log" 2>&1 || { cat "$log" >&2; die "this step failed: $3"; }
    echo "$2" >"$stamp"
}

# What pyproject.toml requires with these extras, a line each.
requirements() {
    python -c 'import sys, tomli
project = tomli.load(open("pyproject.toml", "rb"))["project"]
def lines(extra):
    for line in project["optional-dependencies"][extra]:
        name, _, inner = line.partition("[")
        yield from lines(inner[:-1]) if name == project["name"] else [line]
print(*project["dependencies"], *(line for extra in sys.argv[1:] for line in lines(extra)), sep="\n")' "$@"
}

# In a folder of its own: without CANN, a torch_npu that Python can see makes `import torch` fail.
install_torch_npu() {
    rm -rf .venv/torch_npu
    pip install --no-deps --target .venv/torch_npu "${TORCH_NPU[@]}"
}

# pip takes the first version that it lists, and PyTorch's CPU builds end in +cpu.
warn_of_cuda() {
    local offered
    ! python -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("torch"))' || return 0
    offered=$(pip index versions torch 2>/dev/null | sed -n 's/^Available versions://p' | tr ', ' '\n\n' |
        grep -E "^$TORCH_VERSION(\+.*)?$" | head -1) || true
    [[ -z $offered || $offered == *+cpu ]] || echo "build.sh: pip is about to take torch $offered, a CUDA build of \
several GB that the simulated card cannot use. For the CPU build, press Ctrl-C, set PIP_EXTRA_INDEX_URL to PyTorch's \
index of CPU builds, and run this again." >&2
}

install_packages() {
    local name=torch${1:+-$(IFS=- && echo "$*")}
    requirements "$@" >"$venv/$name.txt"
    once "$name" "$torch $(<"$venv/$name.txt")" "Installing the dependencies${1:+, with the extras: $*}" \
        pip install "$torch" -r "$venv/$name.txt"
    if $needs_torch_npu; then
        once torch_npu "${TORCH_NPU[*]}" "Installing torch_npu into .venv/torch_npu" install_torch_npu
    fi
}

# Any new Python file needs a new editable install, but an edit to one does not.
build_package() {
    local state
    state=$(find CMakeLists.txt pyproject.toml cmake op_* runtime sim -type f -exec cksum {} + | sort | cksum)
    state+=$(find python -name '*.py' | sort | cksum)
    once package "$state" "Building ascend-attention (a few minutes the first time)" \
        nice pip install --no-build-isolation --no-deps "${build_options[@]}" -e .
}

make_environment() {
    mkdir -p build
    [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv" ||
        die "$python cannot make $venv: on Debian and Ubuntu, install python3-venv"
    export PATH="$PWD/$venv/bin:$PATH"
}

# The arguments are extras of pyproject.toml.
fill_environment() {
    once tools "${TOOLS[*]}" "Installing the build tools" pip install "${TOOLS[@]}"
    # The build needs no torch, and pip keeps only one core busy. In a pipeline both run at once and both get Ctrl-C.
    install_packages "$@" | build_package
}

install() {
    check_tools
    make_environment
    warn_of_cuda
    fill_environment "$@"
}

owners_version() { "$python" -c "from importlib.metadata import version; print(version('$1'))" 2>/dev/null; }

# borrow_packages PREFIX: makes an environment that sees the packages of $python, and holds what is added to them.
borrow_packages() {
    local folders
    folders=$("$python" -c 'import sys; print(*filter(None, sys.path), sep="\n")')
    venv=$1-$(cksum <<<"$folders" | cut -d' ' -f1)
    make_environment
    echo "$folders" >"$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/owner.pth"
}

# torch_npu loads only beside the torch that it was built for, so a card's owner keeps the pair that they have.
install_beside_the_owners_torch() {
    check_tools
    owners_version torch_npu >/dev/null && torch=torch==$(owners_version torch) ||
        die "$(command -v "$python") lacks torch or torch_npu: activate the environment that has them, or set PYTHON"
    borrow_packages build/card-env
    build_options=("--config-settings=build-dir=$venv/build")
    fill_environment "$@"
}

make_serving_python() {
    python=$PWD/build/serving-python/bin/python
    [[ ! -x $python ]] || return 0
    command -v micromamba >/dev/null ||
        die "--serving needs micromamba, or SERVING_PYTHON set to a Python with torch $SERVING_TORCH for the CPU"
    once serving-python "$(date +%s%N)" "Making a Python with torch $SERVING_TORCH" micromamba create --yes \
        --prefix "$PWD/build/serving-python" --override-channels -c conda-forge python=3.11 \
        "pytorch=$SERVING_TORCH=cpu*" "torchvision=0.25.0=cpu*"
}

install_serving_wheels() {
    rm -rf "$venv/torch_npu"
    pip install --no-deps --target "$venv/torch_npu" -r tests/serving/without-dependencies.txt
}

# The wheel is built as for any user, beside the usual torch. Installing its extras must leave the pins alone.
install_for_serving() {
    local wheel
    install dev models
    rm -rf build/wheel
    once wheel "$(date +%s%N)" "Building the wheel" pip wheel --no-build-isolation --no-deps --wheel-dir build/wheel .
    wheel=$(echo build/wheel/*.whl)
    if [[ -n ${SERVING_PYTHON:-} ]]; then python=$SERVING_PYTHON; else make_serving_python; fi
    [[ $(owners_version torch) == "$SERVING_TORCH"* ]] || die "$python lacks torch $SERVING_TORCH"
    borrow_packages build/serving-env
    once serving "$(cat tests/serving/*.txt pyproject.toml)" "Installing the pinned packages" \
        pip install "torch==$SERVING_TORCH" -r tests/serving/requirements.txt "$wheel[test,models]"
    once serving-wheels "$(<tests/serving/without-dependencies.txt)" "Installing torch_npu and vLLM" install_serving_wheels
    once wheel "$(cksum "$wheel")" "Installing the wheel" pip install --force-reinstall --no-deps "$wheel"
}

# Idle OpenMP threads would spin on the cores of the other workers. Reordered, the files with a few long tests would
# come last, and one worker would finish alone.
run_tests() {
    OMP_WAIT_POLICY=passive exec python -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@"
}

use_torch_npu() { export PYTHONPATH="$PWD/.venv/torch_npu${PYTHONPATH:+:$PYTHONPATH}"; }

asks_for_a_card() { [[ " $* " =~ \ --device[\ =]npu\  ]]; }

python=${PYTHON:-python3}
command=${1:-}
venv=.venv torch=torch==$TORCH_VERSION needs_torch_npu=false build_options=(--disable-pip-version-check)
if [[ $command == test ]] && asks_for_a_card "$@"; then
    install_beside_the_owners_torch test
    # The owner's pytest plugins are no part of this check.
    PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec python -m pytest "${@:2}"
elif { [[ $command == bench ]] && asks_for_a_card "$@"; } ||
    { [[ $command == doctor ]] && owners_version torch_npu >/dev/null; }; then
    install_beside_the_owners_torch
    cd "$caller_folder"
    exec ascend-attention "$@"
fi
case $command in
demo | bench | profile | generate | perplexity | doctor | simulate)
    if [[ $command == doctor || $command == simulate ]]; then needs_torch_npu=true; fi
    if [[ $command == generate || $command == perplexity || " $* " =~ \ --op[\ =]llama\  ]]; then
        install models
    else
        install
    fi
    if $needs_torch_npu; then use_torch_npu; fi
    cd "$caller_folder"
    exec ascend-attention "$@"
    ;;
npu) exec bash npu/build.sh "${@:2}" ;;
test)
    needs_torch_npu=true
    if [[ " $* " == *" --serving "* ]]; then
        install_for_serving
    else
        install dev models
    fi
    run_tests "${@:2}"
    ;;
sanitize)
    install dev models
    exec bash tests/sanitize.sh "${@:2}"
    ;;
arm)
    install dev models
    exec bash tests/arm/check.sh "${@:2}"
    ;;
lint)
    install dev models
    exec bash .ci/lint
    ;;
docs)
    install dev models
    exec mkdocs build "${@:2}"
    ;;
install) install dev models ;;
-h | --help | help) echo "$USAGE" ;;
*)
    [[ -z $command ]] || echo "build.sh: there is no command '$command'" >&2
    echo "$USAGE" >&2
    exit 2
    ;;
esac
