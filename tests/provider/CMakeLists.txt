# The tests link this example with the library in ONNX Runtime's Python package.
if(TARGET gw_provider)
  add_library(provider_example STATIC ${PROJECT_SOURCE_DIR}/examples/c/run_with_provider.c)
  target_include_directories(provider_example SYSTEM PRIVATE
                             $<TARGET_PROPERTY:gw_provider,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)
  graphweld_warnings(provider_example)
endif()
