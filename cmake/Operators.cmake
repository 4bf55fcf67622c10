# The library of every operator in op_def/, and their kernels compiled for the simulator.

# CANN compiles host code as C++11.
file(GLOB host_sources CONFIGURE_DEPENDS op_def/*.cpp op_host/*/*.cpp)
add_library(aa_host OBJECT ${host_sources})
set_target_properties(aa_host PROPERTIES CXX_STANDARD 11)
target_link_libraries(aa_host PRIVATE op_runtime)

file(GLOB bindings CONFIGURE_DEPENDS op_cpu/*/binding.cpp)
add_library(ascend_attention_ops MODULE ${bindings} ${PROJECT_BINARY_DIR}/registrations.cpp)
target_link_libraries(ascend_attention_ops PRIVATE aa_host aa_cpu op_runtime)
install(TARGETS ascend_attention_ops LIBRARY DESTINATION ${AA_NATIVE_DIR})

add_custom_command(OUTPUT index_checks.cpp
    COMMAND generate_index_checks index_checks.cpp $<TARGET_FILE:ascend_attention_ops>
    DEPENDS generate_index_checks ascend_attention_ops VERBATIM)
add_library(aa_index_checks OBJECT ${PROJECT_BINARY_DIR}/index_checks.cpp)
target_include_directories(aa_index_checks PRIVATE . runtime/include)

file(READ runtime/include/op_runtime/dtypes.h dtype_table)

function(aa_kernel name arch tensors variant)
    string(JOIN "-" target ${name} ${arch} ${variant})
    add_library(${target} MODULE sim/include/ascendsim/kernel_main.cpp)
    target_link_libraries(${target} PRIVATE ascendsim)
    set_target_properties(${target} PROPERTIES PREFIX "" INSTALL_RPATH "$ORIGIN/..")
    # The simulator does the heavy work, so a kernel's own speed matters less than its build time.
    # The timing model counts its basic blocks.
    target_compile_options(${target} PRIVATE -O1 -fsanitize-coverage=trace-pc
        "-include${PROJECT_SOURCE_DIR}/op_kernel/${name}/${name}.cpp")
    target_compile_definitions(${target} PRIVATE __NPU_ARCH__=${arch} ASCENDSIM_KERNEL_ENTRY=${name})
    string(REPLACE "-" ";" dtypes "${variant}")
    foreach(tensor dtype IN ZIP_LISTS tensors dtypes)
        string(TOUPPER ${tensor} macro)
        if(NOT dtype_table MATCHES " ${dtype}, +[0-9]+, ([a-z0-9_]+),")
            message(FATAL_ERROR "op_def/${name}.cmake names the dtype ${dtype}, which dtypes.h lacks")
        endif()
        target_compile_definitions(${target} PRIVATE DTYPE_${macro}=${CMAKE_MATCH_1})
    endforeach()
    install(TARGETS ${target} LIBRARY DESTINATION ${AA_NATIVE_DIR}/kernels)
endfunction()

# op_def/<name>.cmake may set `arches`, `dtypes_of`, and `variants` or `variants_<arch>`. Without it there is one
# binary for each generation of chips, which reads its dtypes from its tiling.
function(aa_operator name)
    set(arches 2201 3510)
    include(op_def/${name}.cmake OPTIONAL)
    foreach(arch ${arches})
        if(NOT dtypes_of)
            aa_kernel(${name} ${arch} "" "")
        endif()
        foreach(variant ${variants} ${variants_${arch}})
            aa_kernel(${name} ${arch} "${dtypes_of}" ${variant})
        endforeach()
    endforeach()

    aa_type_of(type ${PROJECT_SOURCE_DIR}/op_def/${name}.cpp)
    list(TRANSFORM dtypes_of REPLACE ".+" "\"\\0\"")
    list(JOIN dtypes_of ", " tensors)
    string(APPEND registrations "#include \"op_host/${name}/host.h\"\n"
        "[[maybe_unused]] static const bool k${type} = op_runtime::register_operator(\"${type}\", \"${name}\",\n"
        "    {${tensors}}, aa::${name}::check_arguments, aa::${name}::check_values);\n")
    set(registrations "${registrations}" PARENT_SCOPE)
endfunction()

include(cmake/TypeOf.cmake)
set(registrations "#include \"runtime/register.h\"\n")
file(GLOB definitions CONFIGURE_DEPENDS op_def/*.cpp)
file(GLOB settings CONFIGURE_DEPENDS op_def/*.cmake)  # So that a new one is noticed.
foreach(definition ${definitions})
    get_filename_component(name ${definition} NAME_WE)
    aa_operator(${name})
endforeach()
file(CONFIGURE OUTPUT registrations.cpp CONTENT "${registrations}" @ONLY)
