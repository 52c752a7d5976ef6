#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

// The lines that an importer writes for `name = op` on a channels-first `source`.
std::string wrapped(const std::string& name, const std::string& op, const std::string& source,
                    const std::string& rest) {
  return fmt::format(
      "{0}_in = transpose {2} [0, 2, 3, 1]\n{0}_out = {1} {0}_in {3}\n"
      "{0} = transpose {0}_out [0, 3, 1, 2]\n",
      name, op, source, rest);
}

std::string conv(const std::string& name, const std::string& source, int channels = 4) {
  return fmt::format("{0}_oihw = constant f32[4, {1}, 1, 1] random {2}\n", name, channels,
                     static_cast<int>(name[0])) +
         fmt::format("{0}_w = transpose {0}_oihw [2, 3, 1, 0]\n", name) +
         wrapped(name, "conv", source, name + "_w");
}

const std::string start = "x = input f32[n, 4, 5, 6]\n" + conv("a", "x");

TEST(Layout, ResidualBlock) {
  expect_ops(start + R"(s = constant f32[4, 1, 1] random 1
                        scaled = mul a s
                        shifted = add scaled s
                        r = max shifted 0
                        )" +
                 conv("b", "r") + "y = add b r\nreturn y",
             "transpose conv add max conv add transpose");
}

TEST(Layout, ASharedConvKeepsItsWeights) {
  expect_ops(start + "s = constant f32[4, 1, 1] random 1\np = mul a s\ny = add p a\nreturn y",
             "transpose conv mul add transpose");
}

TEST(Layout, SqueezeAndExcite) {
  expect_ops(start + "pooled = reduce sum a [2, 3]\n" + conv("b", "pooled") +
                 "gate = tanh b\nexcited = mul a gate\n" + conv("y", "excited") + "return y",
             "transpose conv reduce conv tanh broadcast mul conv transpose");
}

TEST(Layout, ConcatPadSliceAndGather) {
  expect_ops(start + conv("b", "a") + R"(c = concat a b axis=1
                                         p = pad c 1 [0, 0, 1, 0] [0, 0, 0, 2]
                                         s = slice p [0, 1, 5, 0] [n, 6, 3, 8] steps=[1, 1, -2, 1]
                                         i = constant i64[4] [0, 0, 2, 2]
                                         g = gather s i axis=2
                                         )" +
                 wrapped("y", "window max", "g", "[2, 2]") + "return y",
             "transpose conv conv concat pad slice gather window transpose");
}

TEST(Layout, AClassifierNeedsNoLastTranspose) {
  expect_ops(start + "pooled = reduce sum a [2, 3]\ny = reshape pooled [n, 4]\nreturn y",
             "transpose conv reduce reshape");
}

TEST(Layout, ASumPoolGoesBeforeAPixelwiseConv) {
  const std::string product =
      "x = input f32[n, 6, 6, 4]\nw = input f32[1, 1, 4, 3]\nc = conv x w\n";
  expect_ops(product + "y = window sum c [2, 2] strides=[2, 2]\nreturn y", "window conv");
  expect_ops(product + "y = window sum c [2, 2] strides=[2, 2]\nreturn y, c", "conv window");
  expect_kept(product, "y = window max c [2, 2] strides=[2, 2]");
  expect_kept(product, "y = window sum c [2, 2]");
}

TEST(Layout, OtherTransposesStay) {
  expect_kept("x = input f32[n, 4, 5, 6]", "t = transpose x [0, 3, 1, 2]\ny = exp t");
}

TEST(Layout, OperandsThatDisagreeSettle) {
  expect_ops("x = input f32[n, 4, 4, 4]\n" + conv("a", "x") + "y = add a a_out\nreturn y",
             "transpose conv transpose add");
}

}  // namespace
}  // namespace gw
