// Type inference, the builder and the verifier.
#include "graph/graph.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/text.h"
#include "graph/verify.h"

namespace gw {
namespace {

using testing::EndsWith;
using testing::StrEq;
using testing::ThrowsMessage;

Graph with_inputs(const std::string& formula) {
  return parse_graph(R"(x = input f32[n, 9, 4]
                        v = input f32[m]
                        w = input f32[3, 2, 6]
                        k = input f32[4, 5]
                        i = input i64[2, 7]
                        y = )" +
                     formula);
}

TEST(Infer, Types) {
  const std::map<std::string, std::string> types{
      {"less x 0", "bool[n, 9, 4]"},
      {"cast x i8", "i8[n, 9, 4]"},
      {"transpose x [2, 0, 1]", "f32[4, n, 9]"},
      {"pad x 0 [1, 0, 0] [n, 0, 2]", "f32[2*n + 1, 9, 6]"},
      {"concat x x x", "f32[3*n, 9, 4]"},
      {"gather x i axis=1", "f32[n, 2, 7, 4]"},
      {"gather x i i axis=1", "f32[n, 2, 7]"},
      {"reduce max x [0, 2]", "f32[1, 9, 1]"},
      {"matmul x k", "f32[n, 9, 5]"},
      {"window max x [2] strides=[3]", "f32[n, 3, 4]"},
      {"conv x w dilations=[2] before=[1] groups=2", "f32[n, 6, 6]"}};
  for (const auto& [formula, type] : types) {
    EXPECT_EQ(to_string(with_inputs(formula).values().back().type()), type) << formula;
  }
}

TEST(Infer, Errors) {
  const std::map<std::string, std::string> errors{
      {"exp i", "exp doesn't take int64 elements"},
      {"add x", "add takes 2 operands, but got 1"},
      {"add x k", "the sizes [n, 9, 4] and [4, 5] don't broadcast together"},
      {"select k k k", "select needs a bool condition, but got f32[4, 5]"},
      {"reshape k [3, 7]", "can't reshape [4, 5] to [3, 7]"},
      {"broadcast k [8, 5]", "can't broadcast [4, 5] to [8, 5]"},
      {"transpose k [0, 0]", "transpose got a repeated or invalid axis 0 for f32[4, 5]"},
      {"slice k [0, 3] [4, 3]", "a slice from 3 to 5 is outside axis 1 of [4, 5]"},
      {"pad k 0 [-1, 0] [0, 0]", "pad can't take the size -1"},
      {"concat k i", "concat needs the same element type, but got f32[4, 5] and i64[2, 7]"},
      {"gather x k", "gather needs integer indices, but got f32[4, 5]"},
      {"matmul k k", "matmul needs the same inner size, but got f32[4, 5] and f32[4, 5]"},
      {"window sum x [10]", "a window that spans 10 doesn't fit a padded size of 9"},
      {"conv x w", "the weights expect 2 input channels, but the input has 4"},
      {"conv x w groups=4", "6 filters don't divide into 4 groups"}};
  for (const auto& error : errors) {
    EXPECT_THAT([&] { with_inputs(error.first); }, ThrowsMessage<Error>(EndsWith(error.second)));
  }
}

TEST(Infer, WhatIsUndecidedBecomesARequirement) {
  EXPECT_TRUE(with_inputs("reshape x [3*n, 12]").requirements().empty());
  const Graph graph = with_inputs("slice v [2] [3]");
  ASSERT_EQ(graph.requirements().size(), 1);
  check(graph.requirements()[0], {{"m", 5}});
  EXPECT_THAT([&] { check(graph.requirements()[0], {{"m", 4}}); },
              ThrowsMessage<Error>(StrEq("node 'y': the size 5 must be at most m = 4")));
}

TEST(Infer, ASliceOfATableBoundsItsLength) {
  const Graph graph = with_inputs("slice k [0, 0] [m, 5]");
  ASSERT_EQ(graph.requirements().size(), 1);
  check(graph.requirements()[0], {{"m", 0}});
  EXPECT_THAT([&] { check(graph.requirements()[0], {{"m", 5}}); },
              ThrowsMessage<Error>(StrEq("node 'y': the size m = 5 must be at most 4")));
}

TEST(Builder, FollowsNumPy) {
  Graph graph;
  const auto input = [&](const Shape& shape) { return graph.add(Input{"x", {DType::F32, shape}}); };
  const Size n = Size::symbol("n");
  const Size m = Size::symbol("m");
  EXPECT_EQ((input({n, 1, 3}) + input({5, 1})).shape(), Shape({n, 5, 3}));
  EXPECT_EQ(evaluate((input({n}) * input({m})).size(0), {{"n", 1}, {"m", 4}}), 4);
  EXPECT_EQ(matmul(input({3}), input({n, 3, 2})).shape(), Shape({n, 2}));
  EXPECT_EQ(matmul(input({4, 1, 2, 3}), input({5, 3, 6})).shape(), Shape({4, 5, 2, 6}));
  EXPECT_EQ(matmul(input({3}), input({3})).rank(), 0);
}

TEST(Builder, AddsNoIdleNodes) {
  Graph graph;
  const Value x = graph.add(Input{"x", {DType::F32, {2, 3}}});
  for (const Value same : {reshape(x, {2, 3}), transpose(x, {0, 1}), broadcast_to(x, {2, 3}),
                           slice(x, 1, 0, 3), concat({x}, 0), cast(x, DType::F32)}) {
    EXPECT_EQ(same, x);
  }
  EXPECT_EQ(splat_of((x * 2).operand(1)), Tensor::from_integers(DType::F32, {}, Dims{2}));
  EXPECT_EQ(splat_of(x), std::nullopt);
}

TEST(Graph, ValuesSurviveAMove) {
  Graph graph = parse_graph("x = input f32[2]\ny = mul x x");
  const Value x = graph.inputs()[0];
  const Graph moved = std::move(graph);
  EXPECT_EQ(&x.graph(), &moved);
  EXPECT_EQ(users_of(moved)[x.id()], std::vector(2, moved.values()[1]));
}

void expect_fault(const Graph& graph, const std::string& message) {
  EXPECT_THAT([&] { verify_graph(graph); }, ThrowsMessage<InternalError>(StrEq(message)));
}

TEST(Verify, SymbolsComeFromPlainInputSizes) {
  verify_graph(with_inputs("size n*m"));
  expect_fault(with_inputs("size s"), "value 5 (size): no input has the size 's'");
  expect_fault(parse_graph("require s <= 2"), "a requirement: no input has the size 's'");
  expect_fault(parse_graph("x = input f32[2*n]"),
               "input 'x': the size 2*n is neither a constant nor a symbol");
}

TEST(Verify, InputNamesDiffer) {
  Graph graph = parse_graph("x = input f32[]");
  graph.add(graph.inputs()[0].op());
  expect_fault(graph, "two inputs are named 'x'");
}

TEST(Verify, FindsAnOperandThatWasTamperedWith) {
  const Graph graph = parse_graph("a = input f32[2]\nb = input f32[3]\nc = neg a\nd = neg c");
  const Graph other = parse_graph("a = input f32[2]");
  Value& operand = const_cast<Value&>(graph.values()[2].operands()[0]);
  for (const Value stranger : {graph.values()[3], other.values()[0]}) {
    operand = stranger;
    expect_fault(graph, "value 2 (neg): an operand is not an earlier value of this graph");
  }
  operand = graph.values()[1];
  expect_fault(graph, "value 2 (neg): its type is f32[2], but its op gives f32[3]");
}

}  // namespace
}  // namespace gw
