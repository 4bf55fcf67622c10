# The simulated card: a stand-in for CANN, laid out as the toolkit is, under which the real torch_npu runs.
# Its libraries bear CANN's names, so only `ascend-attention simulate` puts them on a search path.
set(home ascend_attention/_card)

add_library(ascendcl SHARED absent.cpp builtins.cpp card.cpp core_limits.cpp custom_operator.cpp device.cpp
    graph_engine.cpp host_interface.cpp memory.cpp streams.cpp tensor.cpp)
target_link_libraries(ascendcl PRIVATE ascendsim ${CMAKE_DL_LIBS})
set_target_properties(ascendcl PROPERTIES INSTALL_RPATH "$ORIGIN/../../_native")
install(TARGETS ascendcl LIBRARY DESTINATION ${home}/lib64)

add_library(register SHARED absent_for_extensions.cpp)
target_link_libraries(register PRIVATE ascendsim)
set_target_properties(register PROPERTIES INSTALL_RPATH "$ORIGIN/../../_native")
install(TARGETS register LIBRARY DESTINATION ${home}/lib64)

# torch_npu, torchair and vllm-ascend load these too.
# A search for a symbol in one goes on to libascendcl, which has them all.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(card_empty OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
foreach(name acl_op_compiler acl_tdt_channel ascend_protobuf atb fmk_parser ge_runner graph hccl nnopbase opapi
        ascend_dump ascendalog c_sec error_manager ge_common_base mmpa platform profapi runtime unified_dlog)
    add_library(card_${name} SHARED $<TARGET_OBJECTS:card_empty>)
    set_target_properties(card_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_options(card_${name} PRIVATE LINKER:--no-as-needed)
    target_link_libraries(card_${name} PRIVATE ascendcl)
    install(TARGETS card_${name} LIBRARY DESTINATION ${home}/lib64)
endforeach()

# torch_npu looks for these folders, and a wheel holds no empty one.
foreach(folder compiler opp runtime)
    install(FILES README.txt DESTINATION ${home}/${folder})
endforeach()

# torch_npu reads the toolkit's version from this file, and from the runtime.
set(cann_version 9.1.0)
file(CONFIGURE OUTPUT ascend_toolkit_install.info CONTENT "version=${cann_version}\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ascend_toolkit_install.info DESTINATION ${home})
set_property(SOURCE device.cpp PROPERTY COMPILE_DEFINITIONS ASCENDSIM_CANN_VERSION="${cann_version}")

# Our operator package. As in CANN, its aclnn functions are generated from the OpDefs.
add_executable(generate_aclnn generate_aclnn.cpp)
target_link_libraries(generate_aclnn PRIVATE op_runtime)
add_custom_command(OUTPUT aclnn_functions.cpp
    COMMAND generate_aclnn aclnn_functions.cpp $<TARGET_FILE:ascend_attention_ops>
    DEPENDS generate_aclnn ascend_attention_ops
    VERBATIM)
add_library(cust_opapi MODULE ${CMAKE_CURRENT_BINARY_DIR}/aclnn_functions.cpp
    ${PROJECT_SOURCE_DIR}/op_api/lightning_indexer.cpp)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/aclnn_functions.cpp PROPERTY COMPILE_DEFINITIONS
    aclnnLightningIndexerGetWorkspaceSize=aclnnLightningIndexerGetWorkspaceSizeGenerated)
target_include_directories(cust_opapi PRIVATE . include ../include ../../runtime/include)
target_link_libraries(cust_opapi PRIVATE ascendcl)
set_target_properties(cust_opapi PROPERTIES INSTALL_RPATH "$ORIGIN/../../../../lib64")
install(TARGETS cust_opapi LIBRARY DESTINATION ${home}/vendors/ascend_attention/op_api/lib)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/aclnn_functions.cpp DESTINATION ${home}/vendors/ascend_attention/op_api)
