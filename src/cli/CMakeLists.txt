find_package(CLI11 REQUIRED)

graphweld_library(cli USES tools LINKS CLI11::CLI11)
target_compile_definitions(gw_cli PRIVATE GRAPHWELD_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 takes long and gains nothing.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
