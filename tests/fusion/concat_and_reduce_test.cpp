// Concats that copy nothing, reductions that share a kernel, and split reductions.
#include <algorithm>

#include "tests/support/compiled.h"

namespace gw {
namespace {

TEST(Concat, PointwiseWorkBeforeAndAfterIsOneKernel) {
  for (const auto& [axis, first, second, whole] :
       {std::tuple{0, "n, 5, 7", "3, 5, 7", "n + 6, 5, 7"},
        {1, "2, n, 33", "2, 1, 33", "2, n + 2, 33"},
        {2, "4, 5, n", "4, 5, 11", "4, 5, n + 22"}}) {
    expect_kernels("pointwise",
                   fmt::format(R"(
      a = input f32[{1}]
      b = input f32[{2}]
      c = input i32[{2}]
      e = exp a
      r = max b 0
      wide = cast c f32
      joined = concat r e wide axis={0}
      t = tanh joined
      shaped = reshape t [{3}]
      y = mul shaped joined
      return y)",
                               axis, first, second, whole),
                   each("n", {0, 1, 19, 300}));
  }
}

TEST(Concat, KeepsTheShapeAndLayoutThatItsUsersNeed) {
  for (const auto& [h, w, c] : {std::array{3, 4, 5}, {28, 28, 32}, {57, 31, 13}}) {
    for (const std::string& shape : {fmt::format("{}", 2 * h * w * (2 * c + 3)),
                                     fmt::format("{}, {}", 2 * w, h * (2 * c + 3))}) {
      expect_kernels("pointwise", fmt::format(R"(
        a = input f32[2, {0}, {1}, {2}]
        b = input f32[2, {0}, {1}, {2} + 3]
        y = input f32[2, 2 * {2} + 3, {0}, {1}]
        s = transpose a [0, 3, 1, 2]
        t = transpose b [0, 3, 1, 2]
        joined = concat s t axis=1
        sum = add joined y
        z = reshape sum [{3}]
        return z)",
                                              h, w, c, shape));
    }
  }
}

TEST(Concat, ProducersWriteIntoNestedSlots) {
  expect_kernels("conv conv window conv", R"(
    x = input f32[n, 9, 9, 6]
    u = input f32[1, 1, 6, 5]
    v = input f32[3, 3, 6, 19]
    w = input f32[3, 3, 30, 4]
    a = conv x u
    b = conv x v before=[1, 1] after=[1, 1]
    r = max b 0
    c = window max x [3, 3] before=[1, 1] after=[1, 1]
    inner = concat r c axis=3
    outer = concat a inner axis=3
    y = conv outer w
    return y, outer)",
                 each("n", {1, 2}));
}

TEST(Concat, AnInputIsCopiedJustBeforeItsFirstConcatIsRead) {
  expect_kernels("matmul matmul pointwise matmul matmul matmul", R"(
    past = input f32[n, 8]
    x = input f32[2, 8]
    w = input f32[8, 8]
    hidden = matmul x w
    fresh = matmul hidden w
    cache = concat past fresh axis=0
    read = matmul cache w
    later = matmul read w
    other = concat later past axis=0
    y = matmul other w
    return y, cache, other)",
                 each("n", {0, 5}));
}

TEST(Concat, ADenseBlockCopiesNothing) {
  std::string text = "x = input f32[1, 14, 14, 3]\nw = input f32[1, 1, 3, 16]\nf0 = conv x w\n";
  std::string features = "f0";
  for (int layer = 1; layer <= 3; ++layer) {
    text += fmt::format(R"(
      all{0} = concat {1} axis=3
      scale{0} = input f32[{2}]
      w{0} = input f32[3, 3, {2}, 8]
      scaled{0} = mul all{0} scale{0}
      active{0} = max scaled{0} 0
      f{0} = conv active{0} w{0} before=[1, 1] after=[1, 1]
    )",
                        layer, features, 8 + 8 * layer);
    features += fmt::format(" f{}", layer);
  }
  const Compiled compiled =
      expect_kernels("conv conv conv conv", text + "y = concat " + features + " axis=3\nreturn y");
  EXPECT_EQ(std::ranges::count(compiled.plan().buffers, Buffer::Kind::Temporary, &Buffer::kind), 0);
}

TEST(Concat, TakesViewsOfAnchorsAndRepeatedOperands) {
  expect_kernels("matmul reduce", R"(
    a = input f32[12, 7]
    b = input f32[7, 10]
    c = input f32[10, 40]
    p = matmul a b
    t = transpose p [1, 0]
    r = reduce sum c [1]
    y = concat t r t axis=1
    return y)");
}

TEST(Concat, ProducersWriteThroughItsViews) {
  const std::string start = R"(
    a = input f32[n, 3, 7]
    b = input f32[n, 3, 5]
    v = input f32[7, 10]
    w = input f32[5, 21]
    p = matmul a v
    q = matmul b w
    joined = concat p q axis=2
    t = transpose joined [2, 0, 1]
  )";
  for (const char* end :
       {"return t", "y = reshape t [93 * n]\nreturn y", "y = reshape joined [n, 93]\nreturn y",
        "u = transpose p [2, 0, 1]\ny = concat u t\nreturn y"}) {
    expect_kernels("matmul matmul", start + end, each("n", {1, 6}));
  }
  expect_kernels("matmul matmul pointwise", start + "return t, joined", each("n", {6}));
}

TEST(Concat, PointwiseWorkAfterAnchorsNeedsNoKernel) {
  expect_kernels("matmul matmul matmul", R"(
    a = input f32[12, 7]
    b = input f32[12, 5]
    v = input f32[7, 10]
    w = input f32[5, 21]
    bias = input f32[31]
    p = matmul a v
    q = matmul b w
    joined = concat p q axis=1
    sum = add joined bias
    r = max sum 0
    u = input f32[31, 3]
    y = matmul r u
    return y)");
}

TEST(Concat, OnlyAnInputIsCopiedIntoItsSlot) {
  const Compiled compiled = expect_kernels("matmul pointwise", R"(
    past = input f32[n, 16]
    x = input f32[3, 16]
    w = input f32[16, 16]
    fresh = matmul x w
    y = concat past fresh
    return y)",
                                           each("n", {0, 1, 40}));
  EXPECT_EQ(compiled.plan().launches[1].bytes, Size::symbol("n") * 16 * 4 * 2);
}

TEST(Pointwise, FusesAcrossBroadcasts) {
  for (const char* rows : {"3", "300"}) {
    expect_kernels("pointwise", fmt::format(R"(
      column = input f32[{0}, 1, 1]
      row = input f32[77]
      x = input f32[{0}, 5, 77]
      a = mul column 3
      b = max row 0
      outer = add a b
      y = mul x outer
      return y)",
                                            rows));
  }
}

TEST(Pointwise, CostlyWorkOnAColumnRunsOnceForEachRow) {
  expect_kernels("pointwise", R"(
    column = input f32[512, 1]
    x = input f32[512, 768]
    e = exp column
    y = mul x e
    return y)");
}

TEST(Pointwise, CostlyWorkIsNotRepeatedForEachRow) {
  expect_kernels("pointwise pointwise", R"(
    row = input f32[77]
    x = input f32[3000, 77]
    t = tanh row
    y = mul x t
    return y)");
}

TEST(Reduce, ANormIsOneKernelOnAnyAxes) {
  for (const char* axes : {"2", "1", "0", "1, 2", "0, 2"}) {
    expect_kernels("reduce",
                   fmt::format(R"(
      x = input f32[5, n, 37]
      residual = input f32[5, n, 37]
      gain = input f32[37]
      s = add x residual
      sum = reduce sum s [{0}]
      mean = mul sum 0.01
      centred = sub s mean
      squares = mul centred centred
      total = reduce sum squares [{0}]
      padded = add total 0.1
      deviation = sqrt padded
      normal = div centred deviation
      y = mul gain normal
      return y, mean)",
                               axes),
                   each("n", {1, 23}), {.split_reduce_size = -1});
  }
}

const CompileOptions split_at_1000{.split_reduce_size = 1000};

void expect_same_bits_at_any_thread_count(const Compiled& compiled, const NamedTensors& inputs) {
  const std::vector<Tensor> alone = compiled.run(inputs, 1);
  for (const int threads : {2, 3, 7})
    EXPECT_TRUE(compiled.run(inputs, threads) == alone) << threads;
}

TEST(SplitReduce, CoversEachReductionWithItsProducersAtPrimeLengths) {
  for (const char* reduction : {"sum", "max", "min"}) {
    for (const auto& [shape, axes] : {std::pair{"100003", "0"},
                                      {"3, 70001", "1"},
                                      {"70001, 3", "0"},
                                      {"257, 2, 263", "0, 2"}}) {
      const Compiled compiled = expect_kernels("split_reduce reduce",
                                               fmt::format(R"(
        x = input f32[{1}]
        y = input f32[{1}]
        e = exp x
        p = add e y
        r = reduce {0} p [{2}]
        mean = div r 7
        return mean)",
                                                           reduction, shape, axes),
                                               {{}}, split_at_1000);
      EXPECT_THAT(compiled.plan().launches[0].nodes, testing::IsSupersetOf({"e", "p"}));
      expect_same_bits_at_any_thread_count(compiled, compiled.inputs());
    }
  }
}

TEST(SplitReduce, SeveralAtOnceAndOfSeveralTypes) {
  expect_kernels("split_reduce reduce", R"(
    x = input f32[2, n]
    counts = input i64[2, n]
    squares = mul x x
    a = reduce sum squares [1]
    b = reduce max x [1]
    c = reduce min x [1]
    d = reduce sum counts [1]
    range = sub b c
    return a, range, d)",
                 each("n", {0, 1, 999, 1000, 4999, 100003}), split_at_1000);
}

TEST(SplitReduce, Softmax) {
  const Compiled compiled = expect_kernels(
      "split_reduce split_reduce reduce",
      "x = input f32[2, 50021]\ns = mul x 20" + softmax_text("y", "s", 1) + "return y", {{}},
      split_at_1000);
  expect_same_bits_at_any_thread_count(compiled, compiled.inputs());
}

TEST(SplitReduce, AVarianceSurvivesALargeMean) {
  const Compiled compiled(R"(
    x = input f32[1000003]
    sum = reduce sum x [0]
    mean = div sum 1000003
    centred = sub x mean
    squares = mul centred centred
    total = reduce sum squares [0]
    variance = div total 1000003
    return mean, variance)");
  EXPECT_EQ(compiled.kinds(), "split_reduce split_reduce reduce");
  NamedTensors inputs = compiled.inputs();
  rewrite(inputs["x"], [](int64_t, double x) { return 4096 + x; });
  compiled.expect_values(inputs);
  expect_same_bits_at_any_thread_count(compiled, inputs);
}

TEST(SplitReduce, ASumOfTwoToThe24ElementsKeepsItsPrecision) {
  constexpr int64_t count = 1 << 24;
  Tensor x(DType::F32, {count});
  std::ranges::fill(x.mutable_elements<float>(), 1.1F);
  for (const auto& [options, kinds] : {std::pair{CompileOptions{}, "split_reduce reduce"},
                                       {{.split_reduce_size = -1}, "reduce"}}) {
    const Compiled compiled("x = input f32[16777216]\ny = reduce sum x [0]\nreturn y", options);
    EXPECT_EQ(compiled.kinds(), kinds);
    EXPECT_NEAR(compiled.run({{"x", x}})[0].double_at(0) / count, 1.1F, kernel_tolerance);
  }
}

TEST(SplitReduce, ANanInAnyChunkReachesTheResult) {
  const Compiled compiled(
      "x = input f32[4, 5003]\na = reduce max x [1]\nb = reduce min x [1]\nreturn a, b",
      split_at_1000);
  NamedTensors inputs = compiled.inputs();
  for (const int64_t place : {0, 5003 + 2500, 3 * 5003 - 1}) inputs["x"].set_double(place, NAN);
  compiled.expect_values(inputs);
}

TEST(SplitReduce, SizesAloneDecide) {
  for (const auto& [shape, kinds] : {std::pair{"1, 999", "reduce"},
                                     {"1, 1000", "split_reduce reduce"},
                                     {"200, 1000", "reduce"}}) {
    expect_kernels(kinds, fmt::format("x = input f32[{}]\ny = reduce max x [1]\nreturn y", shape),
                   {{}}, split_at_1000);
  }
}

}  // namespace
}  // namespace gw
