// What a compiled model takes for granted about sizes, beyond what its source demands.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace gw {

// Each in words that can follow "it was assumed that".
struct Assumptions {
  std::vector<std::string> of_names;  // Those that only the inputs' shapes can break.
  // Ranks and what branches take for granted, which any check of a size may show to be wrong.
  std::vector<std::string> of_ranks;

  bool empty() const { return of_names.empty() && of_ranks.empty(); }
};

// By input, the model's name for each axis, which is empty where the model fixes the size.
using AxisNames = std::map<std::string, std::vector<std::string>>;

// What a run found in place of an assumed value.
struct Finding {
  std::string assumption;  // As in a Requirement, or empty.
  int64_t value = 0;       // With no assumption, the fingerprint of the broken requirement, or 0.
};

// The sizes of a run don't suit the graph.
class SizeError : public Error {
 public:
  explicit SizeError(const std::string& message, Finding found = {})
      : Error(message), finding(std::move(found)) {}
  Finding finding;
};

// An input's size that its model leaves open doesn't suit the graph.
class OpenSizeError : public SizeError {
 public:
  using SizeError::SizeError;
};

// The model may run at these sizes if it is compiled again for them.
class BrokenAssumption : public Error {
 public:
  BrokenAssumption(const SizeError& error, const std::vector<std::string>& suspects);
  SizeError cause;
};

// Call this while handling `error`. It goes on as a BrokenAssumption if one may be to blame.
[[noreturn]] void blame(const Assumptions& assumptions, const SizeError& error);

// Runs `work`, with that done for each SizeError.
template <typename Work>
auto assuming(const Assumptions& assumptions, const Work& work) {
  try {
    return work();
  } catch (const SizeError& error) {
    blame(assumptions, error);
  }
}

}  // namespace gw
