// Convolutions by Winograd's method.
#include "tests/support/compiled.h"

namespace gw {
namespace {

constexpr double winograd_tolerance = 1e-4;

std::string conv_text(const std::string& input, int channels, int filters,
                      const std::string& padding, const std::string& window = "3, 3") {
  return fmt::format(R"(
    x = input f32[{0}, {1}]
    scale = input f32[{1}]
    w = constant f32[{4}, {1}, {2}] random 1
    scaled = mul x scale
    c = conv x w {3}
    d = conv scaled w {3}
    y = max c 0
    return y, d)",
                     input, channels, filters, padding, window);
}

// F(4,3) stores 36 numbers for each 9 weights, and F(2,3) stores 16.
double growth(const std::string& text, const CompileOptions& options = {}) {
  CompileOptions direct = options;
  direct.disable = {"winograd"};
  return static_cast<double>(Compiled(text, options).package().weights.at(0).bytes) /
         static_cast<double>(Compiled(text, direct).package().weights.at(0).bytes);
}

TEST(Winograd, IsChosenByCost) {
  const auto at = [](const std::string& input, int channels) {
    return growth(conv_text(input, channels, 64, "before=[1, 1] after=[1, 1]"));
  };
  EXPECT_DOUBLE_EQ(at("1, 28, 28", 64), 36.0 / 9);
  EXPECT_DOUBLE_EQ(at("1, 28, 28", 3), 1);
  EXPECT_DOUBLE_EQ(at("1, 1, 1", 64), 1);
}

TEST(Winograd, AgreesWithTheReference) {
  for (const char* padding : {"", "before=[1, 1] after=[1, 1]", "before=[7, 0] after=[2, 8]"}) {
    const Compiled compiled(conv_text("n, h, w", 37, 70, padding));
    ASSERT_GT(compiled.package().weights.at(0).bytes, 16 * 37 * 70 * 4);
    for (const Bindings& sizes : {Bindings{{"n", 1}, {"h", 3}, {"w", 3}},
                                  {{"n", 3}, {"h", 13}, {"w", 22}},
                                  {{"n", 0}, {"h", 5}, {"w", 5}}}) {
      compiled.expect_values(compiled.inputs(sizes), winograd_tolerance);
    }
  }
  // Wide layers take the smaller transform.
  const Compiled wide(conv_text("1, 7, 8", 512, 512, "before=[1, 1] after=[1, 1]"));
  EXPECT_LT(wide.package().weights.at(0).bytes, 20 * 512 * 512 * 4);
  EXPECT_GE(wide.package().weights.at(0).bytes, 16 * 512 * 512 * 4);
  wide.expect_values(wide.inputs(), winograd_tolerance);
}

TEST(Winograd, TakesOtherOddWindows) {
  for (const char* window : {"1, 7", "7, 1", "5, 5", "3, 1", "1, 5", "3, 7"}) {
    SCOPED_TRACE(window);
    const std::string text = conv_text("2, 19, 22", 96, 96, "before=[2, 3] after=[3, 1]", window);
    EXPECT_GT(growth(text), 1.1);
    const Compiled compiled(text);
    NamedTensors inputs = compiled.inputs();
    compiled.expect_values(inputs, winograd_tolerance);
    inputs["x"].set_double((5 * 22 + 6) * 96 + 3, INFINITY);
    compiled.expect_values(inputs, winograd_tolerance);
  }
}

TEST(Winograd, KeepsNanAndInfinityWhereTheyBelong) {
  const Compiled compiled(conv_text("1, 17, 18", 64, 64, "before=[1, 1] after=[1, 1]"));
  ASSERT_GT(compiled.package().weights.at(0).bytes, 9 * 64 * 64 * 4);
  NamedTensors inputs = compiled.inputs();
  inputs["x"].set_double(0, NAN);
  inputs["x"].set_double((5 * 18 + 6) * 64 + 3, INFINITY);
  inputs["x"].set_double((16 * 18 + 11) * 64, -INFINITY);
  compiled.expect_values(inputs, winograd_tolerance);
}

}  // namespace
}  // namespace gw
