// The rules that fold constants and per-channel scales.
#include "base/error.h"
#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

size_t stored_bytes(const Graph& graph) {
  size_t bytes = 0;
  for (const Value value : graph.values()) {
    if (const auto* stored = value.as<Constant>()) bytes += stored->tensor.byte_size();
  }
  return bytes;
}

// The addresses of the constants that are too large to copy.
std::vector<const std::byte*> large_data(const Graph& graph) {
  std::vector<const std::byte*> addresses;
  for (const Value value : graph.values()) {
    const auto* stored = value.as<Constant>();
    if (stored && stored->tensor.count() > 4096) addresses.push_back(stored->tensor.data());
  }
  return addresses;
}

const std::string weights = "x = input f32[n, 80]\nw = constant f32[80, 80] random 1\n";

void expect_uncopied(const std::string& lines) {
  const Graph graph = parse_graph(weights + lines);
  EXPECT_EQ(large_data(optimised(graph)), large_data(graph)) << lines;
}

TEST(Folding, ComputesAsTheInterpreterDoes) {
  expect_rewrite("a = constant i32[2] [-7, 7]", "y = div a 2", "y = constant i32[2] [-3, 3]");
  expect_rewrite("a = constant f32[] 0.7", "p = mul a 10\nf = floor p\ny = cast f i64",
                 "y = constant i64[] 7");
  expect_rewrite("i = iota 3\ns = size 2", "y = mul i s", "y = constant i64[3] [0, 2, 4]");
  expect_kept("x = input f32[n]", "s = size n\ny = neg s");
}

TEST(Folding, NeverExpands) {
  const Graph mask = optimised(R"(i = iota 128
                                  row = reshape i [128, 1]
                                  allowed = less_equal i row
                                  y = select allowed 0 -inf
                                  return y)");
  EXPECT_EQ(stored_bytes(mask), 8);
  expect_rewrite("a = constant f32[1, 2] [1, 2]", "b = broadcast a [9000, 2]\ny = mul b 3",
                 "c = constant f32[1, 2] [3, 6]\ny = broadcast c [9000, 2]");
  expect_kept("q = constant i8[80, 80] random 1", "f = cast q f32\ny = mul f 0.5");
  expect_kept("a = constant f32[80, 1] random 1\nb = constant f32[1, 80] random 2",
              "y = matmul a b");
  expect_kept("a = constant f32[1] 1", "y = pad a 0 [9000] [0]");
  expect_kept("a = constant f32[1] 1", "b = broadcast a [9000]\ny = reduce sum b [0]");
}

TEST(Folding, LeavesWeightsWhereTheyAre) {
  expect_uncopied("t = transpose w [1, 0]\ny = matmul x t\nreturn y");
  expect_uncopied("s = slice w [0, 8] [80, 8]\ny = matmul x s\nreturn y");
  expect_uncopied("r = reshape w [6400]\nreturn r");
  expect_uncopied(R"(t = transpose w [1, 0]
                     r = reshape x [n, 1, 80]
                     b = broadcast t [n, 80, 80]
                     y = matmul r b
                     return y)");
}

TEST(Folding, NeverStoresAConstantTwice) {
  expect_uncopied("y = matmul x w\nz = neg w\nreturn y, z");
  expect_uncopied("t = transpose w [1, 0]\ny = matmul x t\nz = neg t\nreturn y, z");
  expect_uncopied("r = reshape w [6400]\nreturn r, w");
  expect_uncopied("y = concat w w\nreturn y");
  expect_uncopied("s = constant f32[80] random 2\np = matmul x w\ny = mul p s\nreturn y, w");
}

TEST(Folding, ReplacesALargeConstantThatHasOneUse) {
  expect_rewrite(weights, "y = cast w f16", "y = constant f16[80, 80] 0");
  expect_rewrite(weights + "z = input f32[80, 80]", "t = transpose w [1, 0]\ny = add z t",
                 "y = add z w");
}

TEST(Folding, LeavesABadIndexForRunTime) {
  for (const std::string data : {"constant f32[3] 1", "input f32[3]"}) {
    const Graph graph =
        optimise(parse_graph("x = " + data + "\ni = constant i64[] 3\ny = gather x i\nreturn y"));
    EXPECT_THAT([&] { interpret(graph, random_inputs(graph)); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("the index 3 is out of range")));
  }
}

const std::string channels = R"(x = input f32[n, 4, 4]
                                w = constant f32[3, 2, 4] random 1
                                m = constant f32[4, 4] random 2
                                a = constant f32[4] random 3
                                b = constant f32[4] random 4
                                s = constant f32[4] [0.5, -3, 1.25, 2]
                                )";

TEST(Affine, BatchNormFoldsIntoWeights) {
  const std::string norm = R"(
      biased = add p a
      centred = sub biased b
      unit = div centred s
      scaled = mul a unit
      y = add scaled b
      return y)";
  expect_ops(channels + "p = conv x w groups=2" + norm, "conv add");
  expect_ops(channels + "t = transpose m [1, 0]\np = matmul x t" + norm, "matmul add");
  expect_ops(channels + "p = tanh x" + norm, "tanh add sub mul add");
}

TEST(Affine, AScaleStaysUnlessTheWeightsCanTakeIt) {
  const std::string product = channels + "p = matmul x m\n";
  expect_ops(product + "y = mul p s\nreturn y, p", "matmul mul");
  expect_ops(product + "q = add p a\ny = mul q s\nreturn y, q", "matmul add mul");
  expect_kept(product, "rows = reshape s [4, 1]\ny = mul p rows");
  expect_kept(product, "y = div s p");
  expect_kept(product, "big = constant f32[4] [1, inf, 2, 3]\ny = mul p big");
  expect_kept(product, "zero = constant f32[4] [1, 0, 2, 3]\ny = div p zero");
  expect_kept(channels, "p = matmul x x\ny = mul p s");
  expect_kept("x = input f32[1, 1]\nw = constant f32[1, 2] 1e20\ns = constant f32[2] [1e20, 1]",
              "p = matmul x w\ny = mul p s");
}

TEST(Affine, AShiftThatMayCancelStaysFirst) {
  const std::string large = channels + "mean = constant f32[4] [1e6, 1e6, 1, 1]\n";
  expect_kept(large, "p = sub x mean\ny = add p b");
  expect_kept(large, "p = sub x mean\nq = mul p s\ny = add q b");
  expect_kept(large, "p = mul x a\nq = sub p mean\ny = mul q s");
  const std::string exact = large + "whole = constant f32[4, 4] 3\np = matmul x whole\n";
  expect_kept(exact, "q = sub p mean\ny = add q b");
  expect_kept(exact, "q = sub p mean\ny = mul q s");
  expect_kept(exact, "y = mul p s");
}

TEST(Affine, KeepsOrdersThatMatter) {
  expect_kept(channels, "p = add x 8388608\ny = sub p 8388608");
  expect_kept(channels, "p = sub x a\ny = mul p s");
  expect_kept(channels, "p = mul x a\nq = mul p s\ny = cast q i32");
  expect_kept(channels, "rows = reshape a [4, 1]\np = add x rows\ny = add p b");
  expect_kept(channels, "tiny = constant f32[4] [1e-30, 1, 1, 1]\np = mul x tiny\ny = mul p tiny");
}

}  // namespace
}  // namespace gw
