add_library(sample_kernels MODULE sample_kernels.c)
set_target_properties(sample_kernels PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
graphweld_warnings(sample_kernels)

# Link with this to use sample_package.h.
add_library(sample_package INTERFACE)
add_dependencies(sample_package sample_kernels)
target_compile_definitions(sample_package INTERFACE SAMPLE_KERNELS="$<TARGET_FILE:sample_kernels>")

graphweld_test(runtime USES runtime LINKS sample_package)
