# The package's operator library, and its kernels compiled for the simulator.

# CANN compiles host code as C++11.
file(GLOB common_host_sources CONFIGURE_DEPENDS op_host/common/*.cpp)
add_library(aa_host OBJECT ${common_host_sources})
set_target_properties(aa_host PROPERTIES CXX_STANDARD 11)
target_link_libraries(aa_host PRIVATE ascendsim)

add_library(ascend_attention_ops MODULE op_cpu/simd/binding.cpp)
target_link_libraries(ascend_attention_ops PRIVATE aa_host aa_cpu ascendsim)
install(TARGETS ascend_attention_ops LIBRARY DESTINATION ${AA_NATIVE_DIR})

set(device_type_bfloat16 bfloat16_t)
set(device_type_float16 half)
set(device_type_float32 float)
set(device_type_int8 int8_t)

function(aa_kernel name arch tensors variant)
    set(target ${name}-${arch}-${variant})
    add_library(${target} MODULE sim/include/ascendsim/kernel_main.cpp)
    target_link_libraries(${target} PRIVATE ascendsim)
    set_target_properties(${target} PROPERTIES PREFIX "" INSTALL_RPATH "$ORIGIN/..")
    # The simulator does the heavy work, so a kernel's own speed matters less than its build time.
    target_compile_options(${target} PRIVATE -O1 "-include${PROJECT_SOURCE_DIR}/op_kernel/${name}/${name}.cpp")
    target_compile_definitions(${target} PRIVATE __NPU_ARCH__=${arch} ASCENDSIM_KERNEL_ENTRY=${name})
    string(REPLACE "-" ";" dtypes ${variant})
    foreach(tensor dtype IN ZIP_LISTS tensors dtypes)
        string(TOUPPER ${tensor} macro)
        target_compile_definitions(${target} PRIVATE DTYPE_${macro}=${device_type_${dtype}})
    endforeach()
    install(TARGETS ${target} LIBRARY DESTINATION ${AA_NATIVE_DIR}/kernels)
endfunction()

function(aa_operator name)
    cmake_parse_arguments(PARSE_ARGV 1 operator "" "" "DTYPES_OF;VARIANTS")
    file(GLOB host_sources CONFIGURE_DEPENDS op_host/${name}/*.cpp)
    target_sources(aa_host PRIVATE op_def/${name}.cpp ${host_sources})
    target_sources(ascend_attention_ops PRIVATE op_cpu/${name}/binding.cpp)
    foreach(arch 2201 3510)
        foreach(variant ${operator_VARIANTS})
            aa_kernel(${name} ${arch} "${operator_DTYPES_OF}" ${variant})
        endforeach()
    endforeach()
endfunction()
