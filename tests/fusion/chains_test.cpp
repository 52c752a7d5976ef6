// expand -> depthwise -> project, line by line.
#include "tests/support/compiled.h"

namespace gw {
namespace {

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

TEST(Chains, AnInvertedResidualIsOneKernel) {
  const Compiled compiled =
      expect_kernels("conv", block("n, 9, 29", 1, "z = add y x\nreturn z"), each("n", {0, 1, 3}));
  const NamedTensors inputs = compiled.inputs({{"n", 2}});
  EXPECT_EQ(compiled.run(inputs, 1), compiled.run(inputs, 3));
  expect_kernels("conv", block("n, h, 51", 2, "return y"),
                 {{{"n", 2}, {"h", 1}}, {{"n", 1}, {"h", 20}}});
}

TEST(Chains, EndWhereAnotherUserNeedsTheTensor) {
  expect_kernels("conv conv", block("n, 9, 29", 1, "return y, wide"), each("n", {2}));
  expect_kernels("conv conv", block("n, 9, 29", 1, "return y, mixed"), each("n", {2}));
}

TEST(Chains, LeaveSmallImagesAlone) {
  expect_kernels("conv conv conv", block("1, 9, 29", 1, "return y"));
}

}  // namespace
}  // namespace gw
