// Kernels of several stages, which run line by line.
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::HasSubstr;

std::string block(const std::string& image, int stride, const std::string& end) {
  return fmt::format(R"(
    x = input f32[{0}, 13]
    w1 = constant f32[1, 1, 13, 150] random 1
    w2 = constant f32[3, 3, 1, 150] random 2
    w3 = constant f32[1, 1, 150, 13] random 3
    bias = input f32[150]
    expanded = conv x w1
    shifted = add expanded bias
    wide = max shifted 0
    spread = conv wide w2 strides=[{1}, {1}] before=[1, 1] after=[1, 1] groups=150
    mixed = tanh spread
    y = conv mixed w3
    {2})",
                     image, stride, end);
}

const CompileOptions always{.joins_all_stages = true};

TEST(Chains, AnInvertedResidualIsOneKernel) {
  const Compiled compiled = expect_kernels("conv", block("n, 9, 29", 1, "z = add y x\nreturn z"),
                                           each("n", {0, 1, 3}), always);
  const NamedTensors inputs = compiled.inputs({{"n", 2}});
  EXPECT_EQ(compiled.run(inputs, 1), compiled.run(inputs, 3));
  expect_kernels("conv", block("n, h, 51", 2, "return y"),
                 {{{"n", 2}, {"h", 1}}, {{"n", 1}, {"h", 20}}}, always);
}

TEST(Chains, PayForALargeImage) {
  EXPECT_EQ(Compiled(block("n, 64, 64", 1, "return y")).kinds(), "conv");
}

TEST(Chains, DontCountOnAnOpenBatchForTheirLines) {
  EXPECT_THAT(Compiled(block("n, 1, 4096", 1, "return y")).reasons(), HasSubstr("too few lines"));
}

TEST(Chains, KeepTheirLinesInCache) {
  EXPECT_THAT(Compiled(block("1, 32, 4096", 1, "return y")).reasons(),
              HasSubstr("wouldn't stay in cache"));
}

TEST(Chains, EndWhereAnotherUserNeedsTheTensor) {
  expect_kernels("conv conv", block("n, 9, 29", 1, "return y, wide"), each("n", {2}), always);
  expect_kernels("conv conv", block("n, 9, 29", 1, "return y, mixed"), each("n", {2}), always);
}

TEST(Chains, LeaveSmallImagesAloneAndSayWhy) {
  const Compiled compiled = expect_kernels("conv conv conv", block("1, 9, 29", 1, "return y"));
  EXPECT_THAT(compiled.reasons(), HasSubstr("wide: stored between kernels: it is small enough"));
  EXPECT_THAT(compiled.reasons(), HasSubstr("mixed: stored between kernels: it is small enough"));
}

TEST(Chains, HaveASwitch) {
  const Compiled compiled =
      expect_kernels("conv conv conv", block("n, 9, 29", 1, "return y"), each("n", {1}),
                     {.disable = {"chains"}, .joins_all_stages = true});
  EXPECT_THAT(compiled.reasons(),
              HasSubstr("wide: stored between kernels: this fusion is disabled"));
}

TEST(Chains, JoinAnyStagesThatWorkByLines) {
  const std::string layers = R"(
    x = input f32[n, 11, w, 6]
    w1 = constant f32[3, 3, 6, 10] random 1
    w2 = constant f32[3, 3, 5, 12] random 2
    w3 = constant f32[12, 7] random 3
    a = conv x w1 before=[1, 1] after=[1, 1]
    )" + softmax_text("normed", "a", 3) +
                             R"(
    b = conv normed w2 strides=[2, 1] dilations=[2, 1] before=[2, 1] after=[2, 1] groups=2
    c = window max b [3, 2] before=[1, 0] after=[1, 1]
    y = matmul c w3
    return y)";
  const Compiled compiled = expect_kernels(
      "conv", layers, {{{"n", 2}, {"w", 9}}, {{"n", 1}, {"w", 1}}, {{"n", 0}, {"w", 3}}}, always);
  const NamedTensors inputs = compiled.inputs({{"n", 3}, {"w", 40}});
  EXPECT_EQ(compiled.run(inputs, 1), compiled.run(inputs, 5));
}

TEST(Chains, NeedTheLinesInOrder) {
  const Compiled compiled = expect_kernels("window window", R"(
    x = input f32[1, 8, 8, 4]
    a = window sum x [3, 3]
    b = slice a [0, 1, 0, 0] [1, 5, 6, 4]
    y = window max b [2, 2]
    return y)",
                                           {{}}, always);
  EXPECT_THAT(compiled.reasons(),
              HasSubstr("a: stored between kernels: it isn't read line by line"));
}

TEST(Chains, DontGiveUpWinograd) {
  const Compiled compiled(R"(
    x = input f32[1, 64, 64, 64]
    w = constant f32[3, 3, 64, 64] random 1
    a = conv x w before=[1, 1] after=[1, 1]
    y = window max a [2, 2] strides=[2, 2]
    return y)");
  EXPECT_EQ(compiled.kinds(), "conv window");
  EXPECT_THAT(compiled.reasons(), HasSubstr("can't use Winograd's method"));
}

}  // namespace
}  // namespace gw
