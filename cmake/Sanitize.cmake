# Included by tests/sanitize.sh after project(). Once the targets exist, it gives them AddressSanitizer and UBSan.
# The simulator is left out unless asked for: it checks a kernel's accesses itself, and would run several times slower.
option(AA_SANITIZE_SIMULATOR "Sanitise the simulator too" OFF)

function(aa_sanitize)
    get_directory_property(targets BUILDSYSTEM_TARGETS)
    list(APPEND targets aa_cpu)
    if(AA_SANITIZE_SIMULATOR)
        list(APPEND targets ascendsim)
    endif()
    foreach(target ${targets})
        # Only code that does the arithmetic repays the time that optimising it takes.
        set(level -O0)
        if(target MATCHES "^(aa_cpu|ascendsim)$")
            set(level -Og)
        endif()
        target_compile_options(${target} PRIVATE ${level} -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
        target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
        target_link_options(${target} PRIVATE -fsanitize=address,undefined)
    endforeach()
endfunction()

cmake_language(DEFER CALL aa_sanitize)
