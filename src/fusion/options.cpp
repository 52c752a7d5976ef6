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
  constexpr std::array<Switch, 12> switches{{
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
      {"flush-weights", &FusionOptions::flush_weights},
      {"fusion", &FusionOptions::pointwise},
  }};
  std::vector<std::string_view> known;
  for (const auto& [name, flag] : switches) known.push_back(name);

  for (const std::string& name : names) {
    if (std::ranges::find(known, name) == known.end()) {
      fail("can't disable '{}': expected one of {}", name, fmt::join(known, ", "));
    }
    for (const auto& [candidate, flag] : switches) {
      // Flushing stays, so that a model with and without fusion multiplies by the same weights.
      const bool is_implied = name == "fusion" && flag != &FusionOptions::flush_weights;
      if (name == candidate || is_implied) options.*flag = false;
    }
  }
}

}  // namespace gw
