# The operator package for the card, built with CANN's own CMake functions. build.sh drives it.
cmake_minimum_required(VERSION 3.16)
project(ascend_attention_npu LANGUAGES C CXX)

set(ASCEND_COMPUTE_UNIT ascend910b ascend910_93 ascend950 CACHE STRING "The chips to build for")
set(AA_OPERATORS "" CACHE STRING "Names of files in op_def/, without .cpp. Empty means all")
find_package(ASC REQUIRED HINTS "$ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake")

get_filename_component(root "${PROJECT_SOURCE_DIR}" DIRECTORY)
set(package ascend_attention)
include("${root}/cmake/TypeOf.cmake")

if(NOT AA_OPERATORS)
    file(GLOB AA_OPERATORS RELATIVE "${root}/op_def" "${root}/op_def/*.cpp")
    list(TRANSFORM AA_OPERATORS REPLACE "\\.cpp$" "")
elseif("lightning_indexer" IN_LIST AA_OPERATORS AND NOT "aa_lightning_indexer" IN_LIST AA_OPERATORS)
    list(APPEND AA_OPERATORS aa_lightning_indexer)  # The type that aa.lightning_indexer calls.
endif()

# Operators share host code, and only an OpDef registers anything. So a subset leaves out OpDefs alone.
file(GLOB host_sources "${root}/op_host/*/*.cpp")
foreach(name IN LISTS AA_OPERATORS)
    list(APPEND host_sources "${root}/op_def/${name}.cpp")
    aa_type_of(type_of_${name} "${root}/op_def/${name}.cpp")
endforeach()

# CANN links this target into each of its libraries. The checks report through error_manager, whose functions
# are declared weak: --as-needed would drop it.
add_library(cust_intf_pub INTERFACE)
target_link_libraries(cust_intf_pub INTERFACE "-Wl,--push-state,--no-as-needed,-lerror_manager,--pop-state")

npu_op_package(${package} TYPE RUN CONFIG INSTALL_PATH "${PROJECT_BINARY_DIR}")

# This compiles the host code and runs the generator at once, so the generated files can be listed next.
npu_op_code_gen(SRC ${host_sources} PACKAGE ${package} OUT_DIR "${ASCEND_AUTOGEN_PATH}")
file(GLOB generated_sources "${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp")

# A file in op_api/ stands in front of its operator's generated first step, which gives up its name.
foreach(name IN LISTS AA_OPERATORS)
    if(EXISTS "${root}/op_api/${name}.cpp")
        set(step "aclnn${type_of_${name}}GetWorkspaceSize")
        set_property(SOURCE ${generated_sources} APPEND PROPERTY COMPILE_DEFINITIONS "${step}=${step}Generated")
        list(APPEND written_sources "${root}/op_api/${name}.cpp")
    endif()
endforeach()

npu_op_library(cust_opapi ACLNN ${generated_sources} ${written_sources})
npu_op_library(cust_optiling TILING ${host_sources})
npu_op_library(cust_op_proto GRAPH ${host_sources} "${ASCEND_AUTOGEN_PATH}/op_proto.cc")
npu_op_package_add(${package} LIBRARY cust_opapi cust_optiling cust_op_proto)

# Only the folders named here are copied into the package, and kernels include headers of other folders.
npu_op_kernel_sources(ascendc_kernels KERNEL_DIR .)
foreach(name IN LISTS AA_OPERATORS)
    npu_op_kernel_sources(ascendc_kernels OP_TYPE ${type_of_${name}} KERNEL_DIR ${name} KERNEL_FILE ${name}.cpp)
endforeach()

# The simulator checks and times the kernels without the compiler's synchronisation. The two undocumented options are
# those of vllm-ascend's indexer and attention. By their names they keep each change of the vector mask where it is
# written, and each barrier between the 950's vector functions. Our kernels rely on both.
npu_op_kernel_options(ascendc_kernels ALL OPTIONS --cce-auto-sync=off
    -mllvm -cce-aicore-hoist-movemask=false -mllvm -cce-vf-remove-membar=false)
# Without this a large kernel fails with "out of jump/jumpc imm range". The toolkit adds it itself for the 950.
# A chip stands for its family here, and the family's name would mean the first 910.
npu_op_kernel_options(ascendc_kernels ALL COMPUTE_UNIT Ascend910B1 Ascend910_9391
    OPTIONS -mllvm -cce-aicore-jump-expand=true)
npu_op_kernel_library(ascendc_kernels SRC_BASE "${root}/op_kernel" TILING_LIBRARY cust_optiling)
npu_op_package_add(${package} LIBRARY ascendc_kernels)
