// What a model file declares, without compiling or running it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "import/common/summary.h"

namespace gw {

struct Inspection {
  struct Code {
    std::string machine;
    std::vector<std::string> features;
    std::map<std::string, int64_t> kernel_counts;  // By kind.
    std::vector<std::string> architectures;        // The best first.
  };
  ModelSummary summary;
  std::optional<Code> code;  // Of a .weld.
  std::vector<ModelSummary::Port> states;
};

Inspection inspect(const std::filesystem::path& path);

}  // namespace gw
