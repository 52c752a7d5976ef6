// Kernels that find their elements by lookups, guards and slices.
#include "tests/codegen/chosen_schedule.h"

namespace gw {
namespace {

TEST(Lookups, NearAndFarIndicesGiveTheirElements) {
  const Compiled compiled(R"(x = input f32[3, n]
                             i = input i64[50]
                             y = gather x i axis=1
                             return y)");
  for (const int64_t extent : {5, 17, 200}) {
    NamedTensors inputs = compiled.inputs({{"n", extent}});
    rewrite(inputs["i"], [&](int64_t i, double) { return i * extent / 50; });
    compiled.expect_values(inputs);
    rewrite(inputs["i"], [&](int64_t i, double) { return i * 37 % (2 * extent) - extent; });
    compiled.expect_values(inputs);
    rewrite(inputs["i"], [&](int64_t i, double) { return i == 49 ? extent : extent - 1; });
    EXPECT_THROW(compiled.run(inputs), Error);
  }
}

TEST(Lookups, InRowsThatTurnOutShortRunDownTheRows) {
  expect_values_with("if c <=", R"(x = input f32[90]
                                   i = input i64[50, c]
                                   z = input f32[50, 1]
                                   g = gather x i
                                   y = add g z
                                   return y)",
                     each("c", {1, 3, 5, 20}));
}

TEST(Guards, AWideConcatIsCutIntoKernels) {
  std::string text;
  std::string operands;
  for (int i = 0; i < 160; ++i) {
    text += fmt::format("x{} = input f32[n, 5]\n", i);
    operands += fmt::format(" x{}", i);
  }
  const Compiled compiled(text + "y = concat" + operands + " axis=1\nreturn y");
  EXPECT_EQ(compiled.plan().launches.size(), 10);
  compiled.expect_values(compiled.inputs({{"n", 7}}));
}

TEST(Guards, OfPadsAreMasksOnAShortRun) {
  const Compiled compiled(R"(a = input f32[m, n]
                             b = input f32[m, n]
                             left = pad a 2 [1, 3] [0, 0]
                             less = neg b
                             right = pad less 5 [0, 1] [1, 2]
                             y = mul left right
                             return y)");
  for (const int64_t length : {0, 1, 5, 13, 16, 70})
    compiled.expect_values(compiled.inputs({{"m", 3}, {"n", length}}));
}

TEST(Guards, OfPadsAreMasksWhereAnAxisIsInterleaved) {
  expect_values_with("interleave", R"(a = input f32[5, 4, n]
                                      p = pad a 2 [0, 0, 0] [0, 2, 0]
                                      first = slice p [0, 0, 0] [5, 3, n]
                                      second = slice p [0, 3, 0] [5, 3, n]
                                      left = pad first 3 [0, 0, 1] [0, 0, 1]
                                      right = pad second 4 [0, 0, 2] [0, 0, 0]
                                      s = add left right
                                      y = transpose s [0, 2, 1]
                                      return y)",
                     each("n", {0, 4, 15, 40}));
}

TEST(Guards, ADearBorderDoesNotKeepAConcatFromFusing) {
  const Compiled compiled(R"(x = input f32[64, h, w]
                             edge = slice x [0, 0, 0] [64, 1, w]
                             dear = sin edge
                             c = concat dear x axis=1
                             side = slice c [0, 0, 0] [64, h + 1, 2]
                             y = concat side c axis=2
                             return y)");
  EXPECT_EQ(compiled.plan().launches.size(), 1);
  compiled.expect_values(compiled.inputs({{"h", 5}, {"w", 19}}));
}

TEST(Guards, MaskAConstantThatIsAlsoPacked) {
  const Compiled compiled(R"(z = input f32[64, 20]
                             x = input f32[50, 64, 22]
                             i = input i64[1]
                             l = input f32[8, 64]
                             w = constant f32[64, 20] random 1
                             p = mul w z
                             a = pad p 0 [0, 1] [0, 1]
                             b = pad z 0 [0, 2] [0, 0]
                             s = add a b
                             t = add s x
                             y = gather t i
                             m = matmul l w
                             return y, m)");
  compiled.expect_values(compiled.inputs());
}

TEST(Guards, ThatOverlapCutOneLoop) {
  expect_kernels("pointwise", R"(a = input f32[3, n]
                                 b = input f32[3, 21]
                                 p = concat a b axis=1
                                 q = concat b a axis=1
                                 y = mul p q
                                 return y)",
                 each("n", {0, 1, 21, 50}));
}

TEST(Slices, ThatDifferOnlyInTheirStartShareAFunction) {
  const Compiled compiled(R"(x = input f32[4, 40]
                             w = constant f32[40, 24] random 1
                             a = slice x [1, 0] [1, 40]
                             b = slice x [3, 0] [1, 40]
                             y = matmul a w
                             z = matmul b w
                             return y, z)");
  const std::vector<Launch>& launches = compiled.plan().launches;
  EXPECT_EQ(launches.at(0).function, launches.at(1).function);
  compiled.expect_values(compiled.inputs());
}

}  // namespace
}  // namespace gw
