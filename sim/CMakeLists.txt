file(GLOB sources CONFIGURE_DEPENDS core/*.cpp instructions/*.cpp timing/*.cpp launch/*.cpp)
add_library(ascendsim SHARED ${sources})
target_include_directories(ascendsim PUBLIC include)
# No fused multiply-add, so that simulated results are the same on every host.
target_compile_options(ascendsim PRIVATE -ffp-contract=off)
target_link_libraries(ascendsim PUBLIC op_runtime PRIVATE ${CMAKE_DL_LIBS})

install(TARGETS ascendsim LIBRARY DESTINATION ${AA_NATIVE_DIR})
install(DIRECTORY include DESTINATION ${AA_NATIVE_DIR})
