// One suite serves every back end: GRAPHWELD_TEST_ARCH names the one that takes the native CPU's
// place.
#pragma once

#include <dlfcn.h>

#include <cstdlib>

#include "compiler/compiler.h"
#include "target/target.h"

namespace gw {

inline std::string tested_arch() {
  const char* arch = std::getenv("GRAPHWELD_TEST_ARCH");
  // Test programs link our LLVM, to which PoCL's own mustn't bind.
  if (arch) dlopen("libpocl.so.2", RTLD_NOW | RTLD_DEEPBIND);
  return arch ? arch : "native";
}

inline bool is_testing_a_gpu() { return find_target(tested_arch()).gpu.has_value(); }

inline CompileOptions for_tested_arch(CompileOptions options) {
  if (options.arch == "native") options.arch = tested_arch();
  return options;
}

}  // namespace gw
