// Graphs that random testing once found to be miscompiled, shrunk.
#include <gtest/gtest.h>

#include "graph/text.h"
#include "tests/random/trial.h"

namespace gw::random {
namespace {

// Runs at each of the sizes with and without extreme values, fused and unfused.
void expect_agreement(const std::string& text, const std::vector<Bindings>& sizes = {{}},
                      const CompileOptions& options = {}) {
  Trial trial{parse_graph(text), {}, {options, {.disable = {"fusion"}}}, 0};
  for (const Bindings& run : sizes) trial.runs.insert(trial.runs.end(), 2, run);
  Tally tally;
  EXPECT_EQ(find_fault(trial, tally).value_or(""), "") << text;
}

TEST(Regression, NoIndicesForAnEmptyAxis) {
  for (const std::string indices : {"[0, 1]", "[-1, 0]"}) {
    expect_agreement("x = input f32[n]\ni = constant i64[1, 2] " + indices + R"(
                      repeated = broadcast i [n, 2]
                      y = gather x repeated
                      return y)",
                     {{{"n", 0}}, {{"n", 2}}});
  }
}

}  // namespace
}  // namespace gw::random
