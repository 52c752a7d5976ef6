// Every candidate schedule gives right values, also where no size is a multiple of a tile.
#include "schedule/schedule.h"
#include "tests/gpu/on_device.h"

namespace gw {
namespace {

using testing::Each;

struct Case {
  std::string text;
  // Parts of descriptions. The quick test runs the costliest candidate that has each.
  std::vector<std::string> samples;
  Bindings sizes;
  double tolerance = kernel_tolerance;
};

std::string attention(const char* type) {
  return fmt::format(R"(
    q = input {0}[2, 37, 19]
    k = input {0}[2, 19, n]
    v = input {0}[2, n, 70]
    mask = input {0}[37, n]
    qk = matmul q k
    s = add qk mask)",
                     type) +
         softmax_text("p", "s", 2) + "y = matmul p v\nreturn y";
}

std::string convolution(int groups, int filters) {
  return fmt::format(R"(
    x = input f32[2, 7, 5, 6]
    stored = constant f32[{1}, {2}, 3, 3] random 1
    w = transpose stored [2, 3, 1, 0]
    y = conv x w strides=[2, 1] before=[1, 1] after=[0, 1] groups={0}
    return y)",
                     groups, filters, 6 / groups);
}

std::vector<Case> cases() {
  constexpr double half_tolerance = 0x1p-9;
  return {
      {"x = input f32[n]\ny = neg x\nreturn y", {"64 threads"}, {{"n", 301}}},
      {"x = input f32[67, 5]\ny = scan sum x axis=1\nreturn y", {"64 threads"}},
      {R"(x = input f32[3, 41, 2]
          updates = input f32[3, 9, 2]
          i = input i64[9]
          y = scatter x updates i axis=1 reduction=sum
          return y)",
       {"among 10"}},
      {"x = input f32[5, 301]" + softmax_text("y", "x", 1) + "return y",
       {"128 threads, 8 for each row, reading across"}},
      {"x = input f32[2, 7, 5, 3]\ny = window max x [2, 2]\nreturn y", {"128 threads"}},
      {convolution(6, 6), {"64 threads"}},
      {convolution(2, 6), {"tiles"}},
      {convolution(1, 35), {"direct"}},
      {R"(x = input f32[m, 45]
          stored = constant f32[131, 45] random 1
          w = transpose stored [1, 0]
          y = matmul x w
          return y)",
       {"128 threads, tiles of 64 x 128", "row-major", "left across"},
       {{"m", 133}}},
      {R"(x = input f64[35, 37]
          u = constant f64[37, 67] random 1
          v = constant f64[37, 67] random 2
          a = matmul x u
          b = matmul x v
          y = mul a b
          return y)",
       {"x 32 in steps of 32"}},
      {"a = input f16[2, 67, k]\nb = input f16[2, k, 69]\ny = matmul a b\nreturn y",
       {"x 128 in steps of 64", "by fma"},
       {{"k", 71}},
       half_tolerance},
      {attention("f32"), {"128 threads, 2 tiles of 32 x 32"}, {{"n", 139}}},
      {attention("f16"), {"tiles of 16 x 128"}, {{"n", 139}}, 2 * half_tolerance},
  };
}

void expect_right_values(const Case& one, const SchedulePicker& pick) {
  SCOPED_TRACE(one.text);
  const Compiled compiled(one.text, {.pick_schedule = pick});
  for (const Launch& launch : compiled.plan().launches) {
    SCOPED_TRACE(launch.schedule);
    compiled.expect_values(compiled.inputs(one.sizes), one.tolerance);
  }
}

SchedulePicker costliest_with(const std::string& words) {
  return [=](const Kernel&, const ScheduleContext&, const std::vector<Candidate>& listed) {
    size_t last = listed.size() - 1;
    while (last > 0 && describe(listed[last].schedule).find(words) == std::string::npos) --last;
    EXPECT_GT(last, 0) << "no candidate but the cheapest has '" << words << "'";
    return last;
  };
}

TEST_F(OnDevice, OtherSchedulesGiveRightValues) {
  for (const Case& one : cases()) {
    for (const std::string& words : one.samples) expect_right_values(one, costliest_with(words));
  }
}

TEST_F(OnDevice, ScalarProductsRoundTheirOperandsAsMmaDoes) {
  const auto squares_of_300 = [](const CompileOptions& options) {
    const Compiled compiled(
        "a = input f16[2, 3]\nb = input f16[3, 2]\nsquare = mul a a\ny = matmul square b\nreturn y",
        options);
    NamedTensors inputs = compiled.inputs();
    rewrite(inputs["a"], [](int64_t, double) { return 300; });
    rewrite(inputs["b"], [](int64_t, double) { return 0x1p-8; });
    return doubles_of(compiled.run(inputs)[0]);
  };
  EXPECT_THAT(squares_of_300({.pick_schedule = costliest_with("by fma")}), Each(INFINITY));
  EXPECT_THAT(squares_of_300({.disable = {"mma"}}), Each(1055));
}

// This takes minutes, so it runs only with --gtest_also_run_disabled_tests.
TEST_F(OnDevice, DISABLED_EveryScheduleGivesRightValues) {
  for (const Case& one : cases()) {
    size_t count = 1;
    for (size_t number = 0; number < count; ++number) {
      expect_right_values(
          one, [&](const Kernel&, const ScheduleContext&, const std::vector<Candidate>& listed) {
            count = std::max(count, listed.size());
            return number % listed.size();
          });
    }
    fmt::print("{} candidates\n", count);
  }
}

}  // namespace
}  // namespace gw
