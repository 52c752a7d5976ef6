// What decides the numbers that random operators draw in one run.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace gw {

struct RandomState {
  std::optional<uint64_t> seed;  // The caller's.
  uint64_t run = 0;              // How many runs came before.
};

// A graph that draws random numbers takes this key as its last input, which no caller sees.
inline constexpr std::string_view random_key_name = "graphweld.random_key";
// The seed for nodes that have none of their own, the one for those that do, and the run's number.
using RandomKey = std::array<uint64_t, 3>;

// Where the caller gave no seed, the first is fresh from the system, and the second is 0.
RandomKey random_key(const RandomState& state);

}  // namespace gw
