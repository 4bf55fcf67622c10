# Stands where a toolkit's asc-config.cmake would, and writes each call of a package function to calls.txt.
foreach(name package code_gen library package_add kernel_sources kernel_options kernel_library)
    function(npu_op_${name})
        file(APPEND "${CMAKE_BINARY_DIR}/calls.txt" "${CMAKE_CURRENT_FUNCTION};${ARGN}\n")
    endfunction()
endforeach()
file(APPEND "${CMAKE_BINARY_DIR}/calls.txt" "chips;${ASCEND_COMPUTE_UNIT}\n")

set(ASCEND_AUTOGEN_PATH "${CMAKE_BINARY_DIR}/autogen")
add_custom_target(binary COMMAND "$ENV{KERNEL_COMPILER}" COMMAND touch kernels)
add_custom_target(package COMMAND cp kernels custom_opp.run)
