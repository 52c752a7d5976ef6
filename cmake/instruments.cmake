# Flags that instrument a whole build, for the presets that check it. They need Clang.
set(GRAPHWELD_INSTRUMENTS "" CACHE STRING "Flags for both compiling and linking, such as a sanitizer's.")
if(GRAPHWELD_INSTRUMENTS)
  separate_arguments(instruments UNIX_COMMAND "${GRAPHWELD_INSTRUMENTS}")
  add_compile_options(${instruments} -gline-tables-only -Wno-unused-command-line-argument)
  add_link_options(${instruments})
  # A sanitizer's shared library lies outside the loader's usual folders.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir OUTPUT_VARIABLE resources
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND CMAKE_BUILD_RPATH ${resources}/lib/linux)
endif()
