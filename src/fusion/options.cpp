#include "fusion/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gw {

void disable_fusions(FusionOptions& options, std::span<const std::string> names) {
  using Switch = std::pair<std::string_view, bool FusionOptions::*>;
  constexpr std::array<Switch, 11> switches{{
      {"prologue", &FusionOptions::prologue},
      {"epilogue", &FusionOptions::epilogue},
      {"views", &FusionOptions::views},
      {"concat", &FusionOptions::concat},
      {"reduce", &FusionOptions::reduce},
      {"split-reduce", &FusionOptions::split_reduce},
      {"attention", &FusionOptions::attention},
      {"chains", &FusionOptions::chains},
      {"winograd", &FusionOptions::winograd},
      {"mma", &FusionOptions::mma},
      {"fusion", &FusionOptions::pointwise},
  }};
  std::vector<std::string_view> known;
  for (const auto& [name, flag] : switches) known.push_back(name);

  for (const std::string& name : names) {
    if (std::ranges::find(known, name) == known.end()) {
      fail("can't disable '{}': expected one of {}", name, fmt::join(known, ", "));
    }
    for (const auto& [candidate, flag] : switches) {
      if (name == candidate || name == "fusion") options.*flag = false;
    }
  }
}

}  // namespace gw
