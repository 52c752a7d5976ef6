// Subnormal weights are flushed when they are packed, and all else only on request.
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::Each;
using testing::Gt;

class Subnormals : public testing::Test {
  void SetUp() override {
    if (is_testing_a_gpu()) GTEST_SKIP() << "these are a CPU's rules";
  }
};

std::vector<double> result_of(const Compiled& compiled, double x, int threads = 2) {
  NamedTensors inputs = compiled.inputs();
  rewrite(inputs.at("x"), [&](int64_t, double) { return x; });
  // With no observer, which would run each kernel again in its own mode.
  const Program program = Program::load(compiled.package(), {.threads = threads});
  return doubles_of(run(program, inputs).at(0));
}

// Weights that are all equal would fold to a literal.
std::string bf16_product() {
  const std::vector<std::string> pairs(96 * 48, "1e-39, 2e-39");
  return fmt::format(R"(
    x = input f32[1, 96]
    stored = constant bf16[96, 96] [{}]
    w = cast stored f32
    y = matmul x w)",
                     fmt::join(pairs, ", "));
}

TEST_F(Subnormals, EveryProductFlushesItsWeightsUnlessAskedNotTo) {
  const std::vector<std::string> products{
      "x = input f32[5, 40]\nw = constant f32[40, 24] 1e-39\ny = matmul x w",
      "x = input f32[1, 9, 9, 3]\nw = constant f32[2, 2, 3, 16] 1e-39\ny = conv x w",
      "x = input f32[1, 9, 9, 16]\nw = constant f32[3, 3, 1, 16] 1e-39\ny = conv x w groups=16",
      "x = input f32[1, 34, 34, 64]\nw = constant f32[3, 3, 64, 64] 1e-38\ny = conv x w",
      bf16_product()};
  for (const std::string& lines : products) {
    SCOPED_TRACE(lines.substr(0, 80));
    const std::string text = lines + "\nreturn y";
    EXPECT_THAT(result_of(Compiled(text), 1e30), Each(0.0));
    EXPECT_THAT(result_of(Compiled(text, {.disable = {"flush-weights"}}), 1e30), Each(Gt(1e-9)));
  }
  const Compiled unfused(products[0] + "\nreturn y", {.disable = {"fusion"}});
  EXPECT_THAT(result_of(unfused, 1e30), Each(0.0));
}

TEST_F(Subnormals, TheLeastNormalWeightsStay) {
  const Compiled compiled(
      "x = input f32[5, 40]\nw = constant f32[40, 24] 1.2e-38\n"
      "y = matmul x w\nreturn y");
  EXPECT_THAT(result_of(compiled, 1e30), Each(testing::DoubleNear(4.8e-7, 1e-11)));
}

TEST_F(Subnormals, AGatherFromTiedWeightsIsExact) {
  const Compiled compiled(R"(
    ids = input i64[3]
    x = input f32[3, 64]
    table = constant f32[192, 64] 1e-39
    rows = gather table ids axis=0
    turned = transpose table [1, 0]
    y = matmul x turned
    return rows, y)");
  EXPECT_THAT(result_of(compiled, 1), Each(static_cast<double>(1e-39F)));
  EXPECT_EQ(compiled.package().weights.size(), 1);
}

TEST_F(Subnormals, FlushingCoversEveryThreadAndEndsWithTheKernel) {
  for (const auto& [factor, x] : {std::pair("1e30", 1e-39), std::pair("1e-10", 1e-30)}) {
    const std::string text = fmt::format("x = input f32[300000]\ny = mul x {}\nreturn y", factor);
    const Compiled flushing(text, {.flush_subnormals = true});
    const Compiled exact(text);
    for (const int threads : {1, 4}) {
      EXPECT_EQ(std::ranges::max(result_of(flushing, x, threads)), 0);
      EXPECT_GT(std::ranges::min(result_of(exact, x, threads)), 0);
    }
  }
}

}  // namespace
}  // namespace gw
