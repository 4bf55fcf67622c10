cmake_minimum_required(VERSION 3.22)
include(cmake/FindCompiler.cmake)
project(ascend_attention LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
add_compile_options(-Wall -Wextra "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")

set(AA_NATIVE_DIR ascend_attention/_native)

add_subdirectory(sim)
add_subdirectory(op_cpu)
include(cmake/Operators.cmake)
add_subdirectory(sim/card)

# Each operator, with the dtypes that its kernel is compiled for: one binary for each. A kernel that lists none
# reads its dtypes from its tiling.
aa_operator(lightning_indexer DTYPES_OF query weights
    VARIANTS bfloat16-bfloat16 float16-float16 bfloat16-float32 float16-float32)
aa_operator(int8_lightning_indexer)
aa_operator(int8_flash_attention)
aa_operator(indexed_flash_attention)
aa_operator(w8a8_linear)
aa_operator(row_quantize)
aa_operator(set_rows)
aa_operator(uniform_causal_attention)
