graphweld_library(capi_compiler USES capi front)

# The runtime library comes first, so that its functions aren't linked in a second time.
graphweld_shared_library(graphweld_compiler EXPORTS ../capi/exports.map
                         LINKS graphweld_runtime gw_capi_compiler KEEPS gw_compile)
graphweld_public_library(compiler)
target_link_libraries(graphweld_compiler INTERFACE graphweld_runtime)
add_dependencies(graphweld_compiler graphweld_toolchain)
