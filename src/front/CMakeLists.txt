# What links this takes from `tools` only the cache, and must not come to need LLVM's libraries.
graphweld_library(front USES tools LINKS ${CMAKE_DL_LIBS})
target_link_options(gw_front INTERFACE LINKER:--as-needed LINKER:--gc-sections)
target_compile_definitions(gw_front PRIVATE GRAPHWELD_TOOLCHAIN="$<TARGET_FILE_NAME:graphweld_toolchain>")
