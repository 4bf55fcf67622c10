include(${CMAKE_CURRENT_LIST_DIR}/lightning_indexer.cmake)
