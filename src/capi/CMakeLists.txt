graphweld_library(capi USES runtime)
target_include_directories(gw_capi PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_library(graphweld_runtime SHARED $<TARGET_OBJECTS:gw_capi>)
add_library(graphweld::runtime ALIAS graphweld_runtime)
target_include_directories(graphweld_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(graphweld_runtime PRIVATE gw_runtime)

# nodelete: worker threads outlive every program, so their code must stay mapped.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(graphweld_runtime PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(graphweld_runtime PROPERTIES
  LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
