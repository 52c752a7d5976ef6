# The one copy of the compiler, which serves the command, the C API and Python.
graphweld_library(toolchain USES cli front)

# Its interface is private, so its name has the whole version.
graphweld_shared_library(graphweld_toolchain EXPORTS exports.map LINKS gw_toolchain
                         KEEPS graphweld_toolchain graphweld_command_line)
set_target_properties(graphweld_toolchain PROPERTIES OUTPUT_NAME graphweld_toolchain-${PROJECT_VERSION})

add_executable(graphweld main.cpp)
target_include_directories(graphweld PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(graphweld PRIVATE graphweld_toolchain)
