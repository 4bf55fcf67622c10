#!/usr/bin/env bash
# Builds the CANN operator package with an installed toolkit. It needs neither a card nor .venv.
set -euo pipefail
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

readonly BUILD=build/npu
readonly ALL_SOCS=(ascend910b ascend910_93 ascend950)
readonly MODULES=compiler/tikcpp/ascendc_kernel_cmake/fwk_modules
readonly NEEDED="the CANN toolkit 9.0 or later (9.1 for ascend950)"
all_operators=(op_def/*.cpp)
all_operators=("${all_operators[@]#op_def/}")
all_operators=("${all_operators[@]%.cpp}")

readonly USAGE="usage: ./build.sh npu [--soc CHIP...] [--ops OPERATOR...] [--jobs N]

  --soc    default: ${ALL_SOCS[*]}
  --ops    default: ${all_operators[*]}
  --jobs   default: one for each core

Separate names with commas or spaces. The installer is written to $BUILD/."

die() {
    echo "build.sh npu: $1" >&2
    exit "${2:-1}"
}

# Prints the family of a chip such as Ascend910B3 or Ascend910_9391.
family_of() {
    local family
    for family in "${ALL_SOCS[@]}"; do
        if [[ ${1,,} =~ ^${family}([0-9][a-z0-9-]*|(pr|dt)(_[a-z0-9]+)?)?$ ]]; then echo "$family" && return; fi
    done
    die "--soc is '$1'; allowed: ${ALL_SOCS[*]}" 2
}

# Prints the name of the file in op_def/, given that or the CANN type.
operator_of() {
    local name wanted=${1,,}
    for name in "${all_operators[@]}"; do
        if [[ ${wanted//_/} == "${name//_/}" ]]; then echo "$name" && return; fi
    done
    die "--ops is '$1'; allowed: ${all_operators[*]}" 2
}

take_values() {
    local value values
    IFS=', ' read -ra values <<<"$1"
    for value in "${values[@]}"; do
        case $option in
        --soc) socs+=("$(family_of "$value")") ;;
        --ops) operators+=("$(operator_of "$value")") ;;
        --jobs) [[ $value =~ ^[1-9][0-9]*$ ]] && jobs=$value || die "--jobs is '$value'; allowed: a positive number" 2 ;;
        *) die "'$value' belongs to no option"$'\n'"$USAGE" 2 ;;
        esac
        lacks_value=
    done
}

require_value() { [[ -z $lacks_value ]] || die "$option needs a value" 2; }

parse() {
    local argument option='' lacks_value=''
    for argument; do
        case ${argument%%=*} in
        -h | --help) echo "$USAGE" && exit ;;
        --soc | --ops | --jobs)
            require_value
            option=${argument%%=*} lacks_value=yes
            if [[ $argument == *=* ]]; then take_values "${argument#*=}"; fi
            ;;
        -*) die "unknown option '$argument'"$'\n'"$USAGE" 2 ;;
        *) take_values "$argument" ;;
        esac
    done
    require_value
}

# CANN 8.5 has the same CMake functions, but older names for some of the kernel API.
check_version() {
    local version
    version=$(sed -n 's/^Version=//p' "$ASCEND_HOME_PATH"/{compiler,share/info/asc-devkit}/version.info 2>/dev/null |
        head -1) || true
    if [[ ! $version =~ ^([0-9]+)\.([0-9]+) ]]; then
        echo "build.sh npu: $ASCEND_HOME_PATH does not say its version; the kernels need $NEEDED" >&2
        return
    fi
    local release=$((10#${BASH_REMATCH[1]} * 100 + 10#${BASH_REMATCH[2]}))
    ((release >= 900)) || die "$ASCEND_HOME_PATH is CANN $version: install $NEEDED, then source its set_env.sh"
    if ((release < 901)) && [[ ${socs[*]:-${ALL_SOCS[*]}} == *ascend950* ]]; then
        die "$ASCEND_HOME_PATH is CANN $version, and ascend950 needs 9.1: upgrade, or pass --soc ascend910b,ascend910_93"
    fi
}

check_toolkit() {
    local script tool
    if [[ -z ${ASCEND_HOME_PATH:-} ]]; then
        for script in {"${HOME:-}",/usr/local}/Ascend/{cann,ascend-toolkit}/set_env.sh; do
            [[ ! -f $script ]] || die "ASCEND_HOME_PATH is not set: run 'source $script' first"
        done
        die "ASCEND_HOME_PATH is not set: install $NEEDED, then run 'source /usr/local/Ascend/cann/set_env.sh'"
    fi
    grep -qs npu_op_package "$ASCEND_HOME_PATH/$MODULES/func.cmake" ||
        die "$ASCEND_HOME_PATH has no npu_op_package in $MODULES: install $NEEDED, then source its set_env.sh"
    check_version
    for tool in cmake make python3; do
        command -v "$tool" >/dev/null || die "$tool was not found: install it"
    done
    # CANN's scripts paste paths into makefiles and shell commands unquoted.
    [[ $PWD =~ ^[[:alnum:]/._+@-]+$ ]] || die "CANN cannot build in '$PWD': use a path without spaces or special characters"
}

as_cmake_list() { printf '%s\n' "$@" | sort -u | paste -sd ';'; }

socs=() operators=() jobs=$(nproc)
parse "$@"
check_toolkit

# CANN's rules do not notice a changed kernel or a removed operator, so every build starts afresh.
rm -rf "$BUILD"
# The kernels' rules call $(MAKE).
cmake -S npu -B "$BUILD" -G "Unix Makefiles" -DCMAKE_BUILD_TYPE=Release \
    -DASCEND_COMPUTE_UNIT="$(as_cmake_list "${socs[@]:-${ALL_SOCS[@]}}")" \
    -DAA_OPERATORS="$(as_cmake_list "${operators[@]:-${all_operators[@]}}")"
# One after the other, because `package` does not depend on `binary`.
cmake --build "$BUILD" --parallel "$jobs" --target binary
cmake --build "$BUILD" --parallel "$jobs" --target package

installers=("$PWD/$BUILD"/*.run)
[[ -f ${installers[0]} ]] || die "CANN's build left no installer in $BUILD"
echo "
Built ${installers[0]}. To install it and turn it on:
    ${installers[0]} --install-path=\$HOME/opp
    source \$HOME/opp/vendors/ascend_attention/bin/set_env.bash"
