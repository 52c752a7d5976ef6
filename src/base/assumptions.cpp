#include "base/assumptions.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace gw {
namespace {

constexpr size_t most_listed = 3;

std::string explained(const SizeError& error, std::span<const std::string> suspects) {
  std::string text = error.what();
  if (error.finding.assumption.empty()) {
    text += fmt::format(
        ". When compiling, it was assumed that {}{}",
        fmt::join(suspects.first(std::min(suspects.size(), most_listed)), ", and that "),
        suspects.size() > most_listed ? ", among other things" : "");
  }
  return text +
         ". Run the model from its source, which compiles it again as needed. Where the inputs' "
         "shapes decide this, compiling with --shape does too";
}

}  // namespace

BrokenAssumption::BrokenAssumption(const SizeError& error, const std::vector<std::string>& suspects)
    : Error(explained(error, suspects)), cause(error) {}

void blame(const Assumptions& assumptions, const SizeError& error) {
  std::vector<std::string> suspects;
  if (dynamic_cast<const OpenSizeError*>(&error)) suspects = assumptions.of_names;
  std::ranges::copy(assumptions.of_ranks, std::back_inserter(suspects));
  if (suspects.empty() && error.finding.assumption.empty()) throw;
  throw BrokenAssumption(error, suspects);
}

}  // namespace gw
