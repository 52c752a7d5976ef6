// The long mode of the random-graph test.
#include <fmt/core.h>

#include <charconv>
#include <optional>
#include <string_view>

#include "tests/random/campaign.h"

namespace {

std::optional<uint64_t> number(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

int main(int count, char** arguments) {
  const auto argument = [&](int position) { return number(count == 4 ? arguments[position] : ""); };
  const auto first = argument(1);
  const auto graphs = argument(2);
  const auto jobs = argument(3);
  if (!first || !graphs || !jobs) {
    fmt::print(stderr, "usage: fuzz FIRST_SEED GRAPHS JOBS, all whole numbers\n");
    return 2;
  }
  const auto [passed, tally] = gw::random::run_campaign(*first, *graphs, static_cast<int>(*jobs));
  fmt::print("{} of {} graphs passed, from seed {}.\n", passed, *graphs, *first);
  if (tally.outputs > 0) {
    fmt::print("{:.1f}% of an average output was held to the plain tolerance.\n",
               100 * tally.tight_outputs / tally.outputs);
  }
  return passed == *graphs ? 0 : 1;
}
