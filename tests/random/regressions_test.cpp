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

TEST(Regression, AGuardedRowOfNansBesideExtremeValues) {
  expect_agreement(R"(x3 = input f32[2, 7]
                      x4 = input f32[7, 2]
                      scores = matmul x3 x4
                      largest = reduce max scores [1]
                      shifted = sub scores largest
                      powers = exp shifted
                      total = reduce sum powers [1]
                      weights = div powers total
                      missing = is_nan weights
                      guarded = select missing 0 weights
                      y = matmul guarded x3
                      return y)");
}

}  // namespace
}  // namespace gw::random
