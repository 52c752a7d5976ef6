// A few rows, as bytes, times 4-bit weights as they are stored.
#include "target/target.h"
#include "tests/codegen/weight_bytes.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::HasSubstr;

constexpr int64_t depth = 320;
constexpr int64_t columns = 75;

std::vector<std::string> architectures_with_bytes() {
  const Target native = find_target("native");
  if (native.has("avx2")) return {"x86-64-v2", "x86-64-v3", "native"};
  return native.has("dotprod") ? std::vector<std::string>{"native"} : std::vector<std::string>{};
}

std::string numbers_text(int64_t count, int least, double unit = 1) {
  std::vector<double> numbers(count);
  std::mt19937 random(count);
  for (double& number : numbers) number = (least + static_cast<int>(random() % 16)) * unit;
  return fmt::format("[{}]", fmt::join(numbers, ", "));
}

struct Form {
  std::string type = "u4";
  int64_t block = 32;
  bool has_zeros = false;
  double scale_unit = 0x1p-10;
  std::string rows = "n";

  std::string text() const {
    const int least = type == "i4" ? -8 : 0;
    const int64_t count = depth / block * columns;
    return fmt::format(
        R"(
      x = input f32[{0}, {1}]
      codes = constant {2}[{3}, {4}, {5}] {6}
      zeros = constant {2}[{7}] {8}
      scales = constant f32[{3}, 1, {5}] {9}
      wide = cast codes f32
      wide_zeros = cast zeros f32
      centred = sub wide wide_zeros
      blocks = mul centred scales
      w = reshape blocks [{1}, {5}]
      y = matmul x w
      return y)",
        rows, depth, type, depth / block, block, columns, numbers_text(depth * columns, least),
        has_zeros ? fmt::format("{}, 1, {}", depth / block, columns) : "1, 1, 1",
        numbers_text(has_zeros ? count : 1, least), numbers_text(count, 1, scale_unit));
  }
};

const std::vector<Form> forms{{},
                              {.type = "i4", .block = 16},
                              {.block = 64, .has_zeros = true, .scale_unit = 0.013},
                              {.type = "i4", .block = depth, .has_zeros = true, .rows = "7"}};

// Whole numbers whose blocks each hold 127 are their own codes, so nothing rounds but the sums.
TEST(NibbleRows, AreExactWhereTheRowsAreBytesAlready) {
  for (const std::string& arch : architectures_with_bytes()) {
    for (const Form& form : forms) {
      const Compiled compiled(form.text(), {.arch = arch, .compute = Compute::Int8});
      SCOPED_TRACE(compiled.plan().launches.back().schedule);
      ASSERT_THAT(compiled.plan().launches.back().schedule, HasSubstr("few rows"));
      EXPECT_EQ(compiled.plan().launches.back().compute, "int8");
      for (const int64_t rows : {1, 2, 3, 4, 5, 16}) {
        NamedTensors inputs = compiled.inputs({{"n", rows}});
        rewrite(inputs.at("x"), [](int64_t i, double x) {
          return (i % 16 == 3 ? 127 : std::round(127 * std::clamp(x, -1.0, 1.0))) *
                 std::exp2(i / 32 % 3);
        });
        compiled.expect_values(inputs, 1e-4);
        EXPECT_EQ(compiled.run(inputs, 7), compiled.run(inputs, 1));
      }
    }
  }
}

TEST(NibbleRows, MultiplyOutliersAsFloatsAndKeepEachRowToItself) {
  for (const std::string& arch : architectures_with_bytes()) {
    for (const Form& form : std::span(forms).first(3)) {
      const Compiled compiled(form.text(), {.arch = arch, .compute = Compute::Int8});
      NamedTensors inputs = compiled.inputs({{"n", 6}});
      const std::vector<double> clean = doubles_of(compiled.run(inputs)[0]);
      rewrite(inputs.at("x"), [](int64_t i, double x) -> double {
        if (i == 77) return NAN;
        return i / depth == 1 && i % 37 == 0 ? 1e6 * x : x;
      });
      const std::vector<double> got = doubles_of(compiled.run(inputs)[0]);
      const std::vector<double> want = doubles_of(compiled.reference(inputs)[0]);
      for (int64_t column = 0; column < columns; ++column) {
        EXPECT_TRUE(std::isnan(got[column]));
        // Rounding those would be off by thousands of times a weight.
        EXPECT_NEAR(got[columns + column], want[columns + column], 2000 * form.scale_unit);
      }
      EXPECT_TRUE(std::equal(got.begin() + 2 * columns, got.end(), clean.begin() + 2 * columns));
    }
  }
}

TEST(HalfScales, TakeHalfTheRoomWhereThatIsExact) {
  const auto bytes_with = [](double scale_unit) {
    return weight_bytes(expect_kernels("matmul", Form{.scale_unit = scale_unit}.text(),
                                       each("n", {1, 20}), {.arch = "native"}));
  };
  const double inexact = bytes_with(0.013);
  // The second are subnormal in fp16, and the third are beyond it.
  for (const double exact : {0x1p-10, 0x1p-24, 0x1p-40})
    EXPECT_NEAR(bytes_with(exact) / inexact, 0.9, 0.01);
}

}  // namespace
}  // namespace gw
