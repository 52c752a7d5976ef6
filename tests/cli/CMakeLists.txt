# test_runtime_library.py runs this.
add_executable(run_dense run_dense.c)
target_link_libraries(run_dense PRIVATE graphweld::runtime)
set_target_properties(run_dense PROPERTIES
  C_STANDARD 99 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
graphweld_warnings(run_dense)
