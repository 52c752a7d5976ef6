# The Python package. The build folder gets an importable copy, made of links, under python/.

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED NO_DEFAULT_PATH PATHS ${nanobind_ROOT})

set(package ${CMAKE_CURRENT_BINARY_DIR}/graphweld)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# A domain keeps our translation of exceptions away from other extension modules.
nanobind_add_module(graphweld_python NB_DOMAIN graphweld NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(graphweld_python PRIVATE gw_front Python::NumPy)
target_include_directories(graphweld_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(graphweld_python PRIVATE GRAPHWELD_VERSION="${PROJECT_VERSION}")
set_target_properties(graphweld_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
graphweld_warnings(graphweld_python)
add_dependencies(graphweld_python graphweld)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS graphweld/*.py graphweld/*.pyi graphweld/py.typed)
list(APPEND modules ${CMAKE_CURRENT_SOURCE_DIR}/graphweld/onnxruntime
                    ${CMAKE_CURRENT_SOURCE_DIR}/graphweld/_torch)
add_custom_command(TARGET graphweld_python POST_BUILD VERBATIM
  COMMAND ln -sf $<TARGET_FILE:graphweld> $<TARGET_FILE:graphweld_toolchain> ${package})
if(TARGET graphweld_provider)
  add_dependencies(graphweld_python graphweld_provider)
  add_custom_command(TARGET graphweld_python POST_BUILD VERBATIM
    COMMAND ln -sf $<TARGET_FILE:graphweld_provider> ${package})
endif()
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  set_target_properties(graphweld PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS graphweld_python graphweld_toolchain graphweld DESTINATION graphweld)
endif()
