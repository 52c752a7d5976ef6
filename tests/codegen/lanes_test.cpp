// Kernels whose lanes don't simply run along the last axis: transposes, planes and short rows.
#include "tests/codegen/chosen_schedule.h"

namespace gw {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

TEST(Lanes, TransposesGoThroughSquares) {
  for (const char* dtype : {"f32", "u8", "f16", "i64", "bool"}) {
    expect_values_with("squares", fmt::format("x = input {}[3, 49, 70]\n"
                                              "y = transpose x [0, 2, 1]\nreturn y",
                                              dtype));
  }
  expect_values_with("squares", R"(x = input f32[m, n]
                                   z = input f32[n, m]
                                   t = transpose x [1, 0]
                                   y = mul t z
                                   return y)",
                     {{{"m", 1}, {"n", 37}}, {{"m", 37}, {"n", 1}}, {{"m", 65}, {"n", 18}}});
}

TEST(Lanes, UnrolledSquaresStayWithinTheirOperands) {
  for (const char* sizes : {"17, 70", "5, 33", "33, 14", "m, n"}) {
    expect_values_with("unrolled",
                       fmt::format(R"(x = input f32[2, {}]
                                                  t = transpose x [0, 2, 1]
                                                  y = add t 1
                                                  return y)",
                                   sizes),
                       {{{"m", 65}, {"n", 18}}, {{"m", 3}, {"n", 40}}, {{"m", 16}, {"n", 16}}});
  }
}

TEST(Lanes, AShortSideTakesNarrowSquares) {
  const int half = find_target("native").lanes(DType::F32) / 2;
  if (half < 4) GTEST_SKIP() << "this machine's squares are as narrow as any";
  for (const std::string& sizes : {"3, 70"s, fmt::format("37, {}", half), "m, 21"s}) {
    expect_values_with(
        fmt::format("lanes {}, block", half),
        fmt::format("x = input f32[2, {}]\ny = transpose x [0, 2, 1]\nreturn y", sizes),
        each("m", {2, 4, 5, 8, 9, 15, 16}));
  }
}

TEST(Lanes, EitherSideOfATransposeMayTurnOutShort) {
  for (const char* dtype : {"f32", "u8"}) {
    expect_values_with(
        "if n <=",
        fmt::format("x = input {}[2, 37, n]\ny = transpose x [0, 2, 1]\nreturn y", dtype),
        each("n", {1, 4, 5, 8, 13, 16, 40}));
  }
}

TEST(Lanes, ACopyOfRowsThatTurnOutTinyRunsDownThem) {
  expect_values_with("<= 2:", "x = input f32[m, n]\ny = slice x [0, 1] [m, n - 1]\nreturn y",
                     {{{"m", 37}, {"n", 2}}, {{"m", 70}, {"n", 3}}, {{"m", 5}, {"n", 4}}});
}

TEST(Lanes, ShortRunsMayStartAnywhereInTheirOuterLoops) {
  for (const char* sizes : {"300, 1, 3, 1, 5", "n, 1, h, 1, w"}) {
    const Compiled compiled(fmt::format(R"(x = input f32[{}]
                                           z = input f32[1, 7, 1, 2, 1]
                                           y = add x z
                                           return y)",
                                        sizes));
    const NamedTensors inputs = compiled.inputs({{"n", 300}, {"h", 3}, {"w", 5}});
    compiled.expect_values(inputs);
    EXPECT_EQ(compiled.run(inputs, 3), compiled.run(inputs, 1));
  }
}

TEST(Lanes, ANanThatHasBeenClampedStillBecomesTheInteger0) {
  for (const char* type : {"u8", "i8", "u16", "u32", "u64"}) {
    for (const char* clamp : {"max x 0", "max 0 x", "min x 255", "max x -128"}) {
      const Compiled compiled(
          fmt::format("x = input f32[37]\nz = {}\ny = cast z {}\nreturn y", clamp, type));
      NamedTensors inputs = compiled.inputs();
      rewrite(inputs.at("x"), [](int64_t, double) { return NAN; });
      EXPECT_THAT(doubles_of(compiled.run(inputs)[0]), testing::Each(0)) << clamp << " " << type;
    }
  }
}

TEST(Lanes, FewRowsReadAnOperandThatIsNotConstantByItsLines) {
  for (const char* rows : {"1", "2", "m"}) {
    std::vector<Bindings> sizes;
    for (const auto& [m, k, n] : {std::tuple{1, 700, 300}, {2, 5, 33}, {3, 257, 70}, {1, 0, 40}})
      sizes.push_back({{"m", m}, {"k", k}, {"n", n}});
    expect_kernels("matmul",
                   fmt::format("a = input f32[2, {}, k]\nb = input f32[2, k, n]\n"
                               "p = matmul a b\ny = max p 0\nreturn y",
                               rows),
                   sizes);
  }
}

TEST(Lanes, ColumnsThatTurnOutFewTakeANarrowTile) {
  expect_values_with("if s <=", R"(a = input f32[2, t, 40]
                                   b = input f32[2, 40, s]
                                   y = matmul a b
                                   return y)",
                     {{{"t", 700}, {"s", 3}}, {{"t", 5}, {"s", 16}}, {{"t", 37}, {"s", 17}}});
}

TEST(Lanes, VeryFewColumnsRunAlongTheDepth) {
  std::vector<Bindings> sizes;
  for (const auto& [t, k, s] :
       {std::tuple{700, 48, 1}, {9, 1100, 2}, {1, 5, 1}, {19, 0, 2}, {5, 33, 0}, {13, 70, 9}})
    sizes.push_back({{"t", t}, {"k", k}, {"s", s}});
  for (const std::string left : {"a", "e"}) {
    expect_kernels("matmul",
                   fmt::format(R"(a = input f32[2, t, k]
                                  b = input f32[2, s, k]
                                  e = neg a
                                  r = transpose b [0, 2, 1]
                                  p = matmul {} r
                                  y = max p 0
                                  return y)",
                               left),
                   sizes);
  }
}

TEST(Lanes, AStridedPointwiseConvolutionReadsPlanes) {
  for (const int channels : {5, 16, 300}) {
    const Compiled compiled(fmt::format(R"(x = input f32[2, {0}, h, w]
                                           t = transpose x [0, 2, 3, 1]
                                           f = constant f32[1, 1, {0}, 40] random 1
                                           y = conv t f strides=[2, 2]
                                           return y)",
                                        channels));
    for (const int64_t width : {7, 37})
      compiled.expect_values(compiled.inputs({{"h", 5}, {"w", width}}));
  }
}

TEST(Lanes, BytesFillARegister) {
  const Compiled compiled(R"(a = input bool[n]
                             b = input bool[n]
                             y = or a b
                             return y)");
  EXPECT_THAT(schedules(compiled),
              HasSubstr(fmt::format("lanes {},", find_target("native").vector_bytes)));
  for (const int64_t count : {1, 63, 64, 5001})
    compiled.expect_values(compiled.inputs({{"n", count}}));
}

TEST(Lanes, ShortRowsGoThroughEachPassInBlocks) {
  expect_values_with("block", "x = input f32[m, n]" + softmax_text("y", "x", 1) + "return y",
                     {{{"m", 131}, {"n", 37}}, {{"m", 3}, {"n", 2500}}, {{"m", 300}, {"n", 16}}});
}

TEST(Lanes, ABlockOfRowsTakesItsLogarithmsTogether) {
  expect_values_with("block", R"(x = input f32[m, n]
                                 e = exp x
                                 s = reduce sum e [1]
                                 l = log s
                                 d = sub x l
                                 t = reduce max d [1]
                                 y = sub d t
                                 return y, l)",
                     {{{"m", 131}, {"n", 37}}, {{"m", 3}, {"n", 5000}}, {{"m", 300}, {"n", 16}}});
}

TEST(Lanes, ShortPlanesAreTransposedAsAWindowReadsThem) {
  const Compiled compiled(R"(x = input f32[2, 37, h, w]
                             t = transpose x [0, 2, 3, 1]
                             p = window max t [2, 2] strides=[2, 2]
                             y = transpose p [0, 3, 1, 2]
                             return y)");
  for (const int64_t width : {2, 4, 7, 10, 24, 25})
    compiled.expect_values(compiled.inputs({{"h", 6}, {"w", width}}));
  compiled.expect_values(compiled.inputs({{"h", 128}, {"w", 8}}));
}

TEST(Taps, OfAPrimeNumberAreSummedInUnevenBlocks) {
  for (const char* dilation : {"1", "2", "5"}) {
    expect_values_with("direct",
                       fmt::format(R"(x = input f32[2, n, 4]
                                                w = constant f32[127, 4, 40] random 1
                                                y = conv x w dilations=[{0}] before=[320] after=[320]
                                                return y)",
                                   dilation),
                       {{{"n", 50}}});
  }
}

// LLVM stores a lone active lane of a truncated vector at its full width, if it can tell.
TEST(Lanes, ALastLaneOfBytesLeavesItsNeighboursAlone) {
  expect_values_with("squares", R"(x = input i32[8, 49, 24]
                                   t = transpose x [0, 2, 1]
                                   z = input i32[8, 24, 49]
                                   s = add t z
                                   y = cast s u8
                                   return y)");
}

TEST(Lanes, AShortLastAxisIsInterleaved) {
  for (const int count : {2, 3, 7}) {
    expect_values_with("interleave",
                       fmt::format("x = input f32[{}, n]\ny = transpose x [1, 0]\nreturn y", count),
                       each("n", {1, 16, 45}));
  }
}

TEST(Lanes, ShortStridesAndReversalsStayWithinTheirOperand) {
  for (const int step : {-1, 2, 3, 8}) {
    const int extent = 36 * std::abs(step) + 1;
    const Compiled compiled(fmt::format(R"(x = input f32[{}]
                                           y = slice x [{}] [37] steps=[{}]
                                           return y)",
                                        extent, step < 0 ? extent - 1 : 0, step));
    compiled.expect_values(compiled.inputs());
  }
}

std::string on_planes(const std::string& shape, const std::string& lines) {
  return fmt::format(R"(planes = input f32[{}]
                        x = transpose planes [0, 2, 3, 1]
                        {}
                        y = transpose r [0, 3, 1, 2]
                        return y)",
                     shape, lines);
}

TEST(Lanes, WindowsAndConvolutionsRunOnPlanes) {
  const std::vector<Bindings> widths = each("w", {9, 37, 700});
  expect_values_with("planar",
                     on_planes("2, 3, 21, w", "r = window max x [9, 9] before=[4, 4] after=[4, 4]"),
                     widths);
  expect_values_with("planar", on_planes("1, 20, 11, w", R"(
    k = constant f32[3, 3, 1, 20] random 1
    r = conv x k strides=[2, 2] before=[1, 1] after=[1, 1] groups=20)"),
                     widths);
  expect_values_with("planar", on_planes("2, 5, 9, 80", R"(
    k = constant f32[3, 4, 5, 19] random 1
    r = conv x k strides=[1, 5] dilations=[2, 3] before=[1, 6])"));
  expect_values_with("planar", on_planes("2, 40, 6, 8", R"(
    k = constant f32[1, 1, 40, 21] random 1
    r = conv x k)"));
}

TEST(Lanes, SmallPlanesShareABlockAndTheirLinesShareAVector) {
  const std::vector<Bindings> sides{
      {{"h", 5}, {"w", 5}}, {{"h", 9}, {"w", 19}}, {{"h", 40}, {"w", 37}}, {{"h", 6}, {"w", 700}}};
  for (const char* layer :
       {"k = constant f32[3, 3, 1, 14] random 1\nr = conv x k before=[1, 1] after=[1, 1] groups=14",
        "k = constant f32[2, 3, 2, 42] random 1\nr = conv x k strides=[3, 2] before=[0, 2] "
        "groups=7",
        "k = constant f32[3, 2, 1, 14] random 1\nr = conv x k strides=[2, 3] dilations=[2, 1] "
        "groups=14",
        "r = window max x [3, 3] strides=[2, 2] before=[1, 1] after=[1, 1]"}) {
    expect_values_with("lines joined", on_planes("2, 14, h, w", layer), sides);
  }
  expect_values_with("lines joined", R"(x = input f32[2, 7, 6, 5, 1]
                                        k = constant f32[3, 3, 2, 1, 5] random 1
                                        y = conv x k strides=[1, 2, 1] before=[1, 1, 1]
                                        return y)");
}

TEST(Lanes, TheLinesOfATileShareTheirLoads) {
  for (const char* geometry : {"", "strides=[2, 2]", "strides=[3, 1]", "dilations=[2, 3]"}) {
    expect_values_with("lines shared",
                       on_planes("1, 6, h, w", fmt::format(R"(
      k = constant f32[5, 3, 2, 6] random 1
      r = conv x k before=[2, 3] after=[2, 3] groups=3 {})",
                                                           geometry)),
                       {{{"h", 5}, {"w", 3}}, {{"h", 43}, {"w", 37}}, {{"h", 9}, {"w", 700}}});
  }
}

// Equal terms round the same way each time, so the error of one long sum would add up.
TEST(Lanes, DeepSumsOnPlanesAreTakenInBlocks) {
  for (const auto& [channels, down, across] :
       {std::tuple(2050, 3, 3), std::tuple(2, 1500, 7), std::tuple(1, 2, 9001)}) {
    const Compiled compiled(on_planes(
        fmt::format("1, {}, {}, {}", channels, down + 1, across + 40),
        fmt::format("k = input f32[{}, {}, {}, 2]\nr = conv x k", down, across, channels)));
    ASSERT_THAT(schedules(compiled), HasSubstr("planar"));
    NamedTensors inputs = compiled.inputs();
    compiled.expect_values(inputs);
    for (auto& [name, tensor] : inputs) rewrite(tensor, [](int64_t, double) { return 0.1; });
    compiled.expect_values(inputs);
  }
}

TEST(Lanes, OneChannelIsAPlane) {
  for (const int window : {1, 3}) {
    expect_values_with("planar", on_planes("2, 1, 20, 80", fmt::format(R"(
      k = constant f32[{0}, {0}, 1, 70] random 1
      r = conv x k)",
                                                                       window)));
  }
}

TEST(Lanes, PoolingOnPlanesMayHaveFourAxes) {
  expect_values_with("passes 2", R"(x = input f32[1, 4, 4, 4, 32, 1]
                                    y = window max x [2, 2, 2, 2]
                                    return y)");
}

// A first attempt at fusing finds the first transpose worth storing, and the next has it in the
// matmul's kernel.
TEST(Lanes, TransposesThatUndoEachOtherMayFollowAMatmul) {
  const Compiled compiled(R"(x = input f32[2, 256, 256]
                             w = constant f32[256, 256] random 1
                             tokens = matmul x w
                             turned = transpose tokens [0, 2, 1]
                             planes = reshape turned [2, 256, 16, 16]
                             image = transpose planes [0, 2, 3, 1]
                             apart = reshape image [2, 16, 1, 16, 256]
                             twice = broadcast apart [2, 16, 2, 16, 256]
                             tall = reshape twice [2, 32, 16, 1, 256]
                             again = broadcast tall [2, 32, 16, 2, 256]
                             large = reshape again [2, 32, 32, 256]
                             back = transpose large [0, 3, 1, 2]
                             skip = input f32[2, 128, 32, 32]
                             joined = concat back skip axis=1
                             pixels = transpose joined [0, 2, 3, 1]
                             k = constant f32[3, 3, 384, 16] random 2
                             y = conv pixels k
                             return y)");
  compiled.expect_values(compiled.inputs(), 1e-4);
}

TEST(Lanes, AnEpilogueLeavesATransposedOperandToALoop) {
  const Compiled compiled(R"(x = input f32[1, 30, 30, 16]
                             planes = input f32[1, 16, 30, 30]
                             k = constant f32[1, 1, 16, 16] random 1
                             c = conv x k
                             t = transpose planes [0, 2, 3, 1]
                             y = add c t
                             return y)");
  EXPECT_EQ(compiled.kinds(), "pointwise conv");
  compiled.expect_values(compiled.inputs());
}

TEST(Lanes, ADenseConvolutionLeavesItsTransposesToLoops) {
  const Compiled compiled(on_planes("1, 32, 20, 20", R"(
    k = constant f32[3, 3, 32, 32] random 1
    r = conv x k before=[1, 1] after=[1, 1])"));
  EXPECT_EQ(compiled.kinds(), "pointwise conv pointwise");
  compiled.expect_values(compiled.inputs(), 1e-4);
}

TEST(Lanes, RowsThatTurnOutShortAreReducedSideBySide) {
  expect_values_with("if c <=", "x = input f32[50, c]" + softmax_text("y", "x", 1) + "return y",
                     each("c", {1, 3, 15, 16, 100}));
}

TEST(Lanes, AScanDownAMatrixTakesBlocksOfRows) {
  expect_values_with("block rows 256", "x = input f32[9, n]\ny = scan sum x axis=0\nreturn y",
                     each("n", {5, 300}));
}

TEST(Lanes, AScanStoresThroughAReversal) {
  for (const auto& [starts, steps, axis] :
       {std::tuple{"8, 0", "-1, 1", 0}, {"0, n - 1", "1, -1", 1}, {"8, n - 1", "-1, -1", 0}}) {
    expect_kernels("scan",
                   fmt::format(R"(x = input f32[9, n]
                                  z = input f32[9, n]
                                  r = slice x [{0}] [9, n] steps=[{1}]
                                  s = scan sum r axis={2}
                                  t = slice s [{0}] [9, n] steps=[{1}]
                                  y = add t z
                                  return y)",
                               starts, steps, axis),
                   each("n", {1, 5, 300}));
  }
}

TEST(Lanes, AReductionDownAMatrixTakesBandsOfRows) {
  expect_values_with("band 2048", "x = input f32[37, n]\ny = reduce sum x [0]\nreturn y",
                     each("n", {5, 300, 4100}));
  expect_values_with("band 2048", R"(x = input f32[2, m, 70]
                                     most = reduce max x [1]
                                     total = reduce sum x [1]
                                     y = sub total most
                                     return y)",
                     each("m", {0, 1, 9, 5000}));
}

TEST(Dilation, SkipsTheTapsInThePaddingUnlessAWeightIsInfinite) {
  const auto text = [](const char* weights) {
    return fmt::format(R"(x = input f32[2, 15, w, 6]
                          k = constant f32[3, 3, 6, 20] {}
                          y = conv x k dilations=[12, 12] before=[12, 12] after=[12, 12]
                          return y)",
                       weights);
  };
  expect_values_with("padding skipped", text("random 1"), each("w", {3, 17}));
  const Compiled infinite(text("inf"));
  EXPECT_THAT(schedules(infinite), Not(HasSubstr("padding skipped")));
}

TEST(Bytes, OfTwoInputsMultiplyInWords) {
  const Compiled compiled = expect_kernels("matmul", R"(a = input u8[3, 13, k]
                                                        b = input i8[3, k, 37]
                                                        y = matmul a b
                                                        return y)",
                                           each("k", {1, 7, 64, 1101}));
  EXPECT_THAT(schedules(compiled), Not(HasSubstr("instruction fma")));
}

}  // namespace
}  // namespace gw
