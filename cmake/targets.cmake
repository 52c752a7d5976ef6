# The kinds of target that the folders declare.

function(graphweld_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
endfunction()

# graphweld_library(<name> USES <folders it may include> LINKS <outside libraries>)
# Builds every source file under the current folder into the static library gw_<name>.
function(graphweld_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(gw_${name} STATIC ${sources})
  target_include_directories(gw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM arg_USES PREPEND gw_)
  target_link_libraries(gw_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  set(headers library_headers)
  foreach(used IN LISTS arg_USES)
    get_target_property(theirs ${used} PRECOMPILE_HEADERS_REUSE_FROM)
    if(used STREQUAL gw_graph OR theirs STREQUAL graph_headers)
      set(headers graph_headers)
    endif()
  endforeach()
  target_precompile_headers(gw_${name} REUSE_FROM ${headers})
  graphweld_warnings(gw_${name})
endfunction()

# graphweld_test(<name> USES <folders> LINKS <outside libraries>)
# Builds every source file under the current folder into the test program <name>_test.
function(graphweld_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR})
  list(TRANSFORM arg_USES PREPEND gw_)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} ${arg_LINKS} GTest::gmock_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  # Optimising test bodies triples their compile time and gains nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  target_precompile_headers(${name}_test REUSE_FROM test_headers)
  graphweld_warnings(${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

# graphweld_shared_library(<name> EXPORTS <version script> LINKS <libraries> KEEPS <symbols>)
# Makes a shared library of what the symbols need from static libraries.
function(graphweld_shared_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORTS" "LINKS;KEEPS")
  # CMake wants a source file.
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
  list(TRANSFORM arg_KEEPS PREPEND LINKER:--undefined=)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS})
  # nodelete: worker threads outlive every program, so their code must stay mapped.
  target_link_options(${name} PRIVATE ${arg_KEEPS} LINKER:--version-script=${exports}
                      LINKER:-z,nodelete LINKER:-z,defs)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

# graphweld_public_library(<name>)
# Offers the shared library graphweld_<name> to other projects as graphweld::<name>.
function(graphweld_public_library name)
  add_library(graphweld::${name} ALIAS graphweld_${name})
  target_include_directories(graphweld_${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(graphweld_${name} PROPERTIES
    EXPORT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()
