# The one copy of the compiler, which serves the command, the C API and Python.
graphweld_library(toolchain USES cli front)

# Its interface is private, so its name has the whole version.
graphweld_shared_library(graphweld_toolchain EXPORTS exports.map LINKS gw_toolchain
                         KEEPS graphweld_toolchain graphweld_command_line)
set_target_properties(graphweld_toolchain PROPERTIES OUTPUT_NAME graphweld_toolchain-${PROJECT_VERSION})

add_executable(graphweld main.cpp)
target_include_directories(graphweld PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS
  GRAPHWELD_TOOLCHAIN="$<TARGET_FILE_NAME:graphweld_toolchain>")
target_link_libraries(graphweld PRIVATE ${CMAKE_DL_LIBS})
# A sanitizer calls dlopen in the command's place, and only the old kind of search path reaches it.
target_link_options(graphweld PRIVATE LINKER:--disable-new-dtags)
set_property(TARGET graphweld APPEND PROPERTY BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(graphweld graphweld_toolchain)
