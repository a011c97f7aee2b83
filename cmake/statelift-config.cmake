include(${CMAKE_CURRENT_LIST_DIR}/statelift-targets.cmake)
