// The quick run of random graphs, and tests of the means by which it judges them.
#include <gmock/gmock.h>

#include <cmath>
#include <set>
#include <thread>

#include "graph/text.h"
#include "tests/random/bounds.h"
#include "tests/random/campaign.h"
#include "tests/random/shrink.h"

namespace gw::random {
namespace {

TEST(RandomGraphs, AgreeWithTheReference) {
  constexpr uint64_t count = 300;
  const auto [passed, tally] =
      run_campaign(0, count, static_cast<int>(std::thread::hardware_concurrency()));
  EXPECT_EQ(passed, count);
  EXPECT_GT(tally.tight_outputs, 0.9 * tally.outputs);
}

TEST(RandomGraphs, UseEveryPrimitive) {
  std::set<size_t> kinds;
  std::set<Fn> functions;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const Trial trial = random_trial(seed);
    for (const Value value : trial.graph.values()) {
      kinds.insert(value.op().index());
      if (const auto* pointwise = value.as<Pointwise>()) functions.insert(pointwise->fn);
    }
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<Op>);
  EXPECT_EQ(functions.size(), static_cast<size_t>(Fn::Select) + 1);
}

TEST(RandomGraphs, ShrinkToTheNodeThatFails) {
  Trial trial{parse_graph(R"(x = input f32[n, 3]
                             a = exp x
                             b = transpose a [1, 0]
                             c = erf b
                             d = reduce sum c [0]
                             return d, a)"),
              {{{"n", 1}}, {{"n", 2}}},
              {{}, {.disable = {"fusion"}}},
              0};
  const Trial small = shrink(std::move(trial), [](const Trial& candidate) {
    return std::ranges::any_of(candidate.graph.values(), [](Value v) { return v.is(Fn::Erf); });
  });
  EXPECT_THAT(to_text(small), testing::EndsWith(" = input f32[3, 1]\ny0 = erf x0\nreturn y0\n"));
  EXPECT_EQ(small.runs.size(), 1);
  EXPECT_EQ(small.builds.size(), 1);
}

// Whether `got` passes for `y`, which follows from the f32 scalar `x`.
bool passes(const std::string& lines, double x, double got) {
  const Graph graph = parse_graph("x = input f32[]\n" + lines + "\nreturn y");
  const Bounds want =
      output_bounds(graph, {{"x", Tensor::from_doubles(DType::F32, {}, {&x, 1})}}, {})[0];
  return !disagreement(Tensor::from_doubles(want.dtype, {}, {&got, 1}), want);
}

TEST(Bounds, AreTightWhereRoundingIsHarmless) {
  EXPECT_TRUE(passes("y = exp x", 1, 2.71828));
  EXPECT_FALSE(passes("y = exp x", 1, 2.7185));
  EXPECT_FALSE(passes("y = exp x", 1, NAN));
  EXPECT_FALSE(passes("y = log x", -1, 0));
  EXPECT_FALSE(passes("y = log x", 0, INFINITY));
  EXPECT_FALSE(passes("a = mul x 3\ny = cast a i32", 0.5, 2));
  EXPECT_FALSE(passes("a = cast x f16\ny = cast a f32", 1.0003, 1.0003));
}

TEST(Bounds, WidenWhereRoundingDecides) {
  const std::string cancels = "a = add x 1000\ny = sub a 1000";
  EXPECT_TRUE(passes(cancels, 1e-5, 0));
  EXPECT_FALSE(passes(cancels, 1e-5, 1e-3));
  for (const double either : {6, 7}) EXPECT_TRUE(passes("a = mul x 10\ny = floor a", 0.7, either));
  EXPECT_FALSE(passes("a = mul x 10\ny = floor a", 0.7, 4));
}

}  // namespace
}  // namespace gw::random
