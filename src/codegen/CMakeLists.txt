find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

foreach(name MLIR lldELF lldCommon LLVM)
  find_library(${name}_LIBRARY ${name} PATHS ${GRAPHWELD_LLVM_ROOT}/lib NO_DEFAULT_PATH REQUIRED)
  list(APPEND llvm_libraries ${${name}_LIBRARY})
endforeach()

graphweld_library(codegen USES schedule LINKS ${llvm_libraries} ZLIB::ZLIB ${ZSTD_LIBRARY} Threads::Threads)
target_include_directories(gw_codegen SYSTEM PRIVATE ${GRAPHWELD_LLVM_ROOT}/include)
