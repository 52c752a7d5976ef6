// One suite serves every back end: GRAPHWELD_TEST_ARCH names the one that takes the native CPU's
// place.
#pragma once

#include <cstdlib>

#include "compiler/compiler.h"
#include "target/target.h"

namespace gw {

inline std::string tested_arch() {
  const char* arch = std::getenv("GRAPHWELD_TEST_ARCH");
  return arch ? arch : "native";
}

inline bool is_testing_a_gpu() { return find_target(tested_arch()).gpu.has_value(); }

inline CompileOptions for_tested_arch(CompileOptions options) {
  if (options.arch == "native") options.arch = tested_arch();
  return options;
}

}  // namespace gw
