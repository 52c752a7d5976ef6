// The driver, and all rules together on random graphs.
#include "passes/rewrite.h"

#include "graph/builder.h"
#include "tests/passes/expect_rewrite.h"
#include "tests/random/bounds.h"
#include "tests/random/generator.h"
#include "tests/random/sample.h"

namespace gw {
namespace {

using testing::ElementsAre;

TEST(Rewrite, MergesEqualNodesAndKeepsTheInterface) {
  const Graph graph = optimised(R"(metadata "author" "someone"
                                   unused = input i64[m]
                                   x = input f32[n]
                                   require n <= 9 "table"
                                   a = exp x
                                   b = exp x
                                   dead = sin x
                                   y = add a b
                                   return y, b, x as same)");
  EXPECT_EQ(to_text(graph), R"(metadata "author" "someone"
require n <= 9 "table"
unused = input i64[m]
x = input f32[n]
b = exp x
y = add b b
return y, b, x as same
)");
}

TEST(Rewrite, MergesConstantsByAllTheirBits) {
  Graph graph;
  for (const double odd_one : {0.0, -0.0, 0.0}) {
    Tensor tensor(DType::F32, {9000});
    tensor.set_double(2000, odd_one);
    graph.add_output(std::to_string(graph.outputs().size()), constant(graph, tensor));
  }
  const Graph result = optimise(graph);
  EXPECT_NE(result.outputs()[0].value, result.outputs()[1].value);
  EXPECT_EQ(result.outputs()[0].value, result.outputs()[2].value);
}

TEST(Rewrite, IgnoresAReplacementOfAnotherType) {
  const std::vector<passes::Rule> skip_any_node{
      +[](Value value) { return std::optional(value.operand(0)); }};
  const Graph graph =
      parse_graph("x = input f32[4]\na = neg x\nb = cast a f16\ny = reshape b [2, 2]\nreturn y");
  EXPECT_EQ(ops_of(passes::rewrite(graph, skip_any_node)), "cast reshape");
}

TEST(Rewrite, SourceNamesSurvive) {
  const Graph graph = optimised(R"(x = input f32[2, 2]
                                   w = constant f32[2, 2] random 1
                                   s = constant f32[2] random 2
                                   dense = matmul x w
                                   norm = mul dense s
                                   first = tanh norm
                                   second = tanh norm
                                   return first, second)");
  const Value result = graph.outputs()[0].value;
  EXPECT_THAT(result.sources(), ElementsAre("first", "second"));
  EXPECT_THAT(result.operand(0).sources(), ElementsAre("dense", "w", "s", "norm"));
}

TEST(Rewrite, LongChainsNeedNeitherStackNorGrowingLists) {
  constexpr int length = 20000;
  Graph graph;
  Value value = graph.add(Input{"x", {DType::F32, {}}});
  Value count = scalar(graph, DType::F32, 0);
  for (int i = 0; i < length; ++i) {
    graph.set_sources({std::to_string(i)});
    value = pointwise(Fn::Sin, {value * 1});
    count = count + 1;
  }
  graph.add_output("y", value);
  graph.add_output("count", count);
  const Graph result = optimise(graph);
  EXPECT_EQ(result.values().size(), length + 2);
  EXPECT_EQ(result.outputs()[1].value.as<Constant>()->tensor.double_at(0), length);
  size_t names = 0;
  for (const Value node : result.values()) names += node.sources().size();
  EXPECT_LE(names, length + 2);
}

// Nothing is compiled here, so the graphs can be many and long.
TEST(Rewrite, RandomGraphsKeepTheirValue) {
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const auto [graph, runs] = random::random_graph(seed, 14);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, to_text(graph)));
    const Graph result = optimise(graph);
    verify_graph(result);
    EXPECT_EQ(optimise(result).values().size(), result.values().size()) << to_text(result);

    const Bindings& sizes = runs[seed % runs.size()];
    const auto inputs = random::sample_inputs(graph, sizes, seed);
    const std::vector<Tensor> got = interpret(result, inputs);
    const std::vector<random::Bounds> want = random::output_bounds(graph, inputs, sizes);
    for (size_t i = 0; i < want.size(); ++i) {
      EXPECT_EQ(random::disagreement(got[i], want[i]).value_or(""), "") << "output " << i;
    }
  }
}

}  // namespace
}  // namespace gw
