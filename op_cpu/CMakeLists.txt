# The tuned host kernels. Only the files named after a SIMD level are built with that level's instructions.
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "/binding\\.cpp$|^levels/(avx|neon)")
add_library(aa_cpu OBJECT ${sources})
get_filename_component(repository_root "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)
target_include_directories(aa_cpu PUBLIC "${repository_root}")
target_compile_features(aa_cpu PUBLIC cxx_std_17)
set_target_properties(aa_cpu PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
)
# With GCC this is libgomp.so.1, which resolves to the copy that torch has loaded: one pool serves both.
target_link_libraries(aa_cpu PUBLIC OpenMP::OpenMP_CXX)

# The portable level has no intrinsic for a fused multiply-add, so the compiler must be free to form it.
set_source_files_properties(levels/portable.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
# The int8 operators round each operation by itself, unless they ask for a fused one.
set(int8_flags -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC would put interleaved chains of instructions back one after the other.
    list(APPEND int8_flags -fno-tree-ter)
endif()
set_source_files_properties(levels/portable_int8.cpp levels/portable_rows.cpp PROPERTIES COMPILE_OPTIONS "${int8_flags}")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    set(avx2_flags -mavx2 -mfma -mf16c)
    set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
        # GCC 12 warns about the undefined vectors inside its own intrinsics.
        list(APPEND avx512_flags -Wno-maybe-uninitialized -Wno-uninitialized)
    endif()
    target_sources(aa_cpu PRIVATE levels/avx2.cpp levels/avx512.cpp levels/avx512_bf16.cpp)
    target_sources(aa_cpu PRIVATE levels/avx2_int8.cpp levels/avx512_int8.cpp levels/avx512_vnni.cpp)
    target_sources(aa_cpu PRIVATE levels/avx2_rows.cpp levels/avx512_rows.cpp)
    target_compile_definitions(aa_cpu PRIVATE AA_CPU_X86)
    set_source_files_properties(levels/avx2.cpp PROPERTIES COMPILE_OPTIONS "${avx2_flags}")
    set_source_files_properties(levels/avx512.cpp PROPERTIES COMPILE_OPTIONS "${avx512_flags}")
    set_source_files_properties(levels/avx512_bf16.cpp PROPERTIES COMPILE_OPTIONS "${avx512_flags};-mavx512bf16")
    set_source_files_properties(levels/avx2_int8.cpp levels/avx2_rows.cpp PROPERTIES
        COMPILE_OPTIONS "${avx2_flags};${int8_flags}")
    set_source_files_properties(levels/avx512_int8.cpp levels/avx512_rows.cpp PROPERTIES
        COMPILE_OPTIONS "${avx512_flags};${int8_flags}")
    set_source_files_properties(levels/avx512_vnni.cpp PROPERTIES
        COMPILE_OPTIONS "${avx512_flags};-mavx512vnni;${int8_flags}")
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(neon_flags -march=armv8.2-a+dotprod)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
        # Scheduling before registers are allotted hoists a tile's loads, and its sums then spill.
        list(APPEND neon_flags -fno-schedule-insns)
    endif()
    target_sources(aa_cpu PRIVATE levels/neon.cpp levels/neon_int8.cpp levels/neon_rows.cpp)
    target_compile_definitions(aa_cpu PRIVATE AA_CPU_ARM)
    set_source_files_properties(levels/neon.cpp PROPERTIES COMPILE_OPTIONS "${neon_flags}")
    set_source_files_properties(levels/neon_int8.cpp levels/neon_rows.cpp PROPERTIES
        COMPILE_OPTIONS "${neon_flags};${int8_flags}")
endif()
