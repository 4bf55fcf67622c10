# What all three backends use: CANN's host API, and the executor of any OpDef.
add_library(op_runtime SHARED c_api.cpp dtype_columns.cpp executor.cpp)
target_include_directories(op_runtime PUBLIC include)
target_link_libraries(op_runtime PRIVATE ${CMAKE_DL_LIBS})

install(TARGETS op_runtime LIBRARY DESTINATION ${AA_NATIVE_DIR})
install(DIRECTORY include DESTINATION ${AA_NATIVE_DIR})

add_executable(generate_index_checks generate_index_checks.cpp)
target_link_libraries(generate_index_checks PRIVATE op_runtime)
