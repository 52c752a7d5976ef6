find_package(Protobuf REQUIRED)

# Generated code is a target of its own, so that our warnings don't apply to it.
protobuf_generate_cpp(schema_source schema_header graph_def.proto)
add_library(gw_tensorflow_schema STATIC ${schema_source} ${schema_header})
target_include_directories(gw_tensorflow_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gw_tensorflow_schema PUBLIC protobuf::libprotobuf-lite)

graphweld_library(import_tensorflow USES import_common LINKS gw_tensorflow_schema)
