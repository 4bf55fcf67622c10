# Without this, a missing compiler ends in a page of CMake output.
if(NOT DEFINED ENV{CXX} AND NOT CMAKE_CXX_COMPILER)
    find_program(any_compiler NAMES c++ g++ clang++)
    if(NOT any_compiler)
        message(FATAL_ERROR "ascend-attention needs a C++17 compiler: install g++, or set CXX.")
    endif()
endif()
