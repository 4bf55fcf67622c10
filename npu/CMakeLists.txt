# The operator package for the card, built with CANN's own CMake functions. build.sh drives it.
cmake_minimum_required(VERSION 3.16)
project(ascend_attention_npu LANGUAGES C CXX)

set(ASCEND_COMPUTE_UNIT ascend910b ascend910_93 ascend950 CACHE STRING "The chips to build for")
set(AA_OPERATORS "" CACHE STRING "Names of files in op_def/, without .cpp. Empty means all")
find_package(ASC REQUIRED HINTS "$ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake")

get_filename_component(root "${PROJECT_SOURCE_DIR}" DIRECTORY)
set(package ascend_attention)

if(NOT AA_OPERATORS)
    file(GLOB AA_OPERATORS RELATIVE "${root}/op_def" "${root}/op_def/*.cpp")
    list(TRANSFORM AA_OPERATORS REPLACE "\\.cpp$" "")
endif()

# Operators share host code, and only an OpDef registers anything. So a subset leaves out OpDefs alone.
file(GLOB host_sources "${root}/op_host/*/*.cpp")
foreach(name IN LISTS AA_OPERATORS)
    list(APPEND host_sources "${root}/op_def/${name}.cpp")
endforeach()

# CANN links this target into each of its libraries. The checks report through error_manager, whose functions
# are declared weak: --as-needed would drop it.
add_library(cust_intf_pub INTERFACE)
target_link_libraries(cust_intf_pub INTERFACE "-Wl,--push-state,--no-as-needed,-lerror_manager,--pop-state")

npu_op_package(${package} TYPE RUN CONFIG INSTALL_PATH "${PROJECT_BINARY_DIR}")

# This compiles the host code and runs the generator at once, so the generated files can be listed next.
npu_op_code_gen(SRC ${host_sources} PACKAGE ${package} OUT_DIR "${ASCEND_AUTOGEN_PATH}")
file(GLOB aclnn_sources "${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp")

npu_op_library(cust_opapi ACLNN ${aclnn_sources})
npu_op_library(cust_optiling TILING ${host_sources})
npu_op_library(cust_op_proto GRAPH ${host_sources} "${ASCEND_AUTOGEN_PATH}/op_proto.cc")
npu_op_package_add(${package} LIBRARY cust_opapi cust_optiling cust_op_proto)

# Only the folders named here are copied into the package, and kernels include headers of other folders.
npu_op_kernel_sources(ascendc_kernels KERNEL_DIR .)
foreach(name IN LISTS AA_OPERATORS)
    file(READ "${root}/op_def/${name}.cpp" definition)
    if(NOT definition MATCHES "OP_ADD\\(([A-Za-z0-9]+)\\)")
        message(FATAL_ERROR "op_def/${name}.cpp registers no operator with OP_ADD")
    endif()
    npu_op_kernel_sources(ascendc_kernels OP_TYPE ${CMAKE_MATCH_1} KERNEL_DIR ${name} KERNEL_FILE ${name}.cpp)
endforeach()

# The simulator checks and times the kernels without the compiler's synchronisation.
npu_op_kernel_options(ascendc_kernels ALL OPTIONS --cce-auto-sync=off)
npu_op_kernel_library(ascendc_kernels SRC_BASE "${root}/op_kernel" TILING_LIBRARY cust_optiling)
npu_op_package_add(${package} LIBRARY ascendc_kernels)
