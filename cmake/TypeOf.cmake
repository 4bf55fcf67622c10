# Sets `variable` to the CANN type that a file of op_def/ registers.
function(aa_type_of variable file)
    file(READ "${file}" definition)
    if(NOT definition MATCHES "OP_ADD\\(([A-Za-z0-9]+)\\)")
        message(FATAL_ERROR "${file} registers no operator with OP_ADD")
    endif()
    set(${variable} ${CMAKE_MATCH_1} PARENT_SCOPE)
endfunction()
