// Prologues on every operand, and views around an epilogue.
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::HasSubstr;

TEST(Prologue, OnBothOperandsOfAMatMul) {
  for (const auto& [m, k, n] :
       {std::array{2, 3, 4}, {37, 53, 29}, {128, 768, 256}, {1100, 64, 200}, {1, 300, 500}}) {
    expect_kernels(m == 1 ? "reduce" : "matmul", fmt::format(R"(
      x = input f32[{0}, {1}]
      y = input f32[{1}, {2}]
      a = max x 0
      b = tanh y
      z = matmul a b
      return z)",
                                                             m, k, n));
  }
}

TEST(Prologue, WithBatchesAndDynamicSizes) {
  expect_kernels(
      "matmul", R"(
    x = input f32[b, 2, m, k]
    y = input f32[b, 2, k, n]
    e = erf x
    f = abs y
    z = matmul e f
    return z)",
      {{{"b", 1}, {"m", 1}, {"k", 1}, {"n", 1}}, {{"b", 3}, {"m", 19}, {"k", 270}, {"n", 35}}});
}

TEST(Prologue, WithSeveralInputsViewsAndTypes) {
  expect_kernels("matmul", R"(
    x = input f32[3, 17, 40]
    gate = input bool[3, 17, 1]
    shift = input f32[40]
    q = input i8[23, 40]
    scale = input f32[23, 1]
    s = sub shift x
    a = select gate s x
    wide = cast q f32
    w = mul scale wide
    b = transpose w [1, 0]
    z = matmul a b
    return z)");
}

TEST(Prologue, OneProducerFeedsBothOperands) {
  for (const int size : {5, 96, 512}) {
    for (const char* right : {"t", "flipped"}) {
      expect_kernels("matmul", fmt::format(R"(
        x = input f32[{0}, {0}]
        y = input f32[{0}, {0}]
        s = add x y
        t = max s 0
        flipped = transpose t [1, 0]
        z = matmul t {1}
        return z)",
                                           size, right));
    }
  }
}

TEST(Prologue, BesideAnOperandThatCannotFuse) {
  for (const char* operands : {"p t", "t p"}) {
    const Compiled compiled = expect_kernels("reduce matmul", R"(
      x = input f32[33, 33]
      y = input f32[33, 33])" + softmax_text("p", "x", 1) +
                                                                  fmt::format(R"(
      t = tanh y
      z = matmul {}
      return z)",
                                                                              operands));
    EXPECT_THAT(compiled.plan().launches.back().nodes, testing::Contains("t"));
  }
}

TEST(Prologue, OnAConvolutionLeavesThePaddingZero) {
  for (const char* convolution : {
           "[3, 3, 12, 20]\n y = conv a u before=[1, 1] after=[1, 1]",
           R"([3, 5, 12, 7]
              y = conv a u strides=[2, 1] dilations=[1, 2] before=[2, 3] after=[0, 4])",
           "[1, 1, 12, 20]\n y = conv a u strides=[2, 2]",
           "[1, 1, 12, 20]\n y = conv a u before=[1, 0] after=[1, 2]",
           "[3, 3, 4, 9]\n y = conv a u before=[1, 1] after=[1, 1] groups=3",
           "[3, 3, 1, 12]\n y = conv a u before=[1, 1] after=[1, 1] groups=12",
       }) {
    const std::string tail = convolution;
    const size_t end = tail.find('\n');
    expect_kernels("conv",
                   fmt::format(R"(
      x = input f32[n, 13, 11, 12]
      scale = input f32[12]
      shift = input f32[12]
      w = input f32{}
      scaled = mul x scale
      positive = add shift 2
      shifted = add scaled positive
      a = max shifted 0
      u = tanh w{}
      return y)",
                               tail.substr(0, end), tail.substr(end)),
                   each("n", {1, 3}));
  }
}

TEST(Prologue, OnAConvolutionOfRealisticSize) {
  expect_kernels("conv", R"(
    x = input f32[1, 56, 56, 64]
    scale = input f32[64]
    shift = input f32[64]
    w = input f32[3, 3, 64, 64]
    mask = input f32[3, 3, 64, 64]
    scaled = mul x scale
    shifted = add scaled shift
    a = max shifted 0
    u = mul w mask
    y = conv a u before=[1, 1] after=[1, 1]
    return y)");
}

TEST(Prologue, OnAWindow) {
  expect_kernels("window", R"(
    x = input f32[2, 9, 9, 10]
    a = sub x 3
    y = window max a [3, 3] strides=[2, 2] before=[1, 1] after=[1, 1]
    z = neg y
    return z)");
}

TEST(Prologue, TakesGathersPadsSlicesAndConcats) {
  expect_kernels("matmul", R"(
    table = input f32[10, 20]
    ids = input i64[14]
    extra = input f32[14, 5]
    w = input f32[44, 9]
    rows = gather table ids
    a = concat rows extra axis=1
    odd = slice w [43, 0] [22, 9] steps=[-2, 1]
    b = pad odd 0.5 [1, 0] [2, 0]
    z = matmul a b
    return z)");
}

TEST(Prologue, ThatWouldRepeatCostlyWorkIsDeclined) {
  const Compiled compiled = expect_kernels("pointwise matmul", R"(
    x = input f32[4096, 32]
    w = input f32[32, 64]
    s = sin w
    z = matmul x s
    return z)");
  EXPECT_THAT(compiled.reasons(), HasSubstr("s: not fused into its users: each element would"));
}

TEST(Views, OnASideOperandOfTheEpilogue) {
  for (const char* operands : {"p r", "r p"}) {
    for (const auto& [m, n, shape] : {std::tuple{6, 20, "4, 2, 15"},
                                      {6, 35, "7, 3, 10"},
                                      {128, 768, "12, 128, 64"},
                                      {128, 768, "128, 12, 64"},
                                      {12, 10, "5, 8, 3"}}) {
      for (const char* perm : {"1, 0, 2", "2, 0, 1"}) {
        expect_kernels("matmul", fmt::format(R"(
          a = input f32[{0}, 9]
          b = input f32[9, {1}]
          x = input f32[{2}]
          p = matmul a b
          t = transpose x [{3}]
          r = reshape t [{0}, {1}]
          y = sub {4}
          return y)",
                                             m, n, shape, perm, operands));
      }
    }
  }
}

TEST(Views, ALargeOneThatWouldDivideInEachLaneIsDeclined) {
  const Compiled compiled = expect_kernels("pointwise matmul", R"(
    a = input f32[96, 9]
    b = input f32[9, 100]
    x = input f32[25, 32, 12]
    p = matmul a b
    t = transpose x [1, 0, 2]
    r = reshape t [96, 100]
    y = sub p r
    return y)");
  EXPECT_THAT(compiled.reasons(), HasSubstr("would divide in each lane"));
}

// As the scales of a quantised table are, where its last group is short.
TEST(Views, ThatDivideAreNotStoredForAGatherOfSomeRows) {
  expect_kernels("pointwise", R"(
    ids = input i64[n]
    scales = constant f32[500, 3, 1] random 1
    repeated = broadcast scales [500, 3, 32]
    joined = reshape repeated [500, 96]
    table = slice joined [0, 0] [500, 80]
    y = gather table ids axis=0
    return y)",
                 each("n", {1, 7}));
}

TEST(Views, BetweenTheAnchorAndItsEpilogueAndAfterIt) {
  expect_kernels("matmul", R"(
    a = input f32[2, s, 24]
    b = input f32[24, 60]
    x = input f32[2, 5, s, 12]
    p = matmul a b
    heads = reshape p [2, s, 5, 12]
    t = transpose heads [0, 2, 1, 3]
    sum = add x t
    e = tanh sum
    flipped = transpose e [0, 1, 3, 2]
    y = reshape flipped [10, 12 * s]
    return y)",
                 each("s", {1, 7, 64}));
}

TEST(Views, AroundAConvolutionsEpilogue) {
  expect_kernels("conv", R"(
    x = input f32[1, 10, 12, 8]
    w = input f32[3, 3, 8, 12]
    skip = input f32[1, 3, 20, 24]
    c = conv x w before=[1, 1] after=[1, 1]
    blocks = reshape c [1, 10, 12, 3, 2, 2]
    t = transpose blocks [0, 3, 1, 4, 2, 5]
    shuffled = reshape t [1, 3, 20, 24]
    y = max shuffled skip
    return y)");
}

TEST(Views, AnotherUserMakesASecondResult) {
  const std::string start = R"(
    a = input f32[18, 31]
    b = input f32[31, 20]
    x = input f32[20, 18]
    p = matmul a b
    t = transpose p [1, 0]
    s = add t x
    y = tanh s
  )";
  expect_kernels("matmul", start + "return y, p");
  const Compiled compiled =
      expect_kernels("matmul reduce", start + "r = reduce max p [0]\nreturn y, r");
  EXPECT_THAT(compiled.plan().launches[0].nodes, testing::Contains("y"));
}

TEST(Views, ProjectionsOfOneInputAreOneMatMul) {
  for (const char* source : {"input f32[48, {}]", "constant f32[48, {0}] random {0}"}) {
    for (const auto& [k_heads, v_heads] : {std::pair{6, 6}, {2, 2}, {1, 3}}) {
      std::string text = "x = input f32[b, s, 48]\n";
      for (const auto& [name, heads] : {std::pair{"q", 6}, {"k", k_heads}, {"v", v_heads}}) {
        std::string weights = fmt::format(fmt::runtime(source), heads * 8);
        if (weights.starts_with("constant")) weights += std::to_string(name[0]);
        text += fmt::format(R"(
          {0}_weights = {1}
          {0}_bias = input f32[{2} * 8]
          {0}_product = matmul x {0}_weights
          {0}_sum = add {0}_bias {0}_product
          {0}_heads = reshape {0}_sum [b, s, {2}, 8]
          {0} = transpose {0}_heads [0, 2, 1, 3]
        )",
                            name, weights, heads);
      }
      expect_kernels("matmul", text + "return q, k, v",
                     {{{"b", 1}, {"s", 1}}, {{"b", 2}, {"s", 21}}});
    }
  }
}

TEST(Views, AGatedMlpHasItsGateInTheEpilogue) {
  const std::string gate = R"(
    gate = matmul x w1
    negated = neg gate
    e = exp negated
    divisor = add e 1
    silu = div gate divisor
  )";
  const std::string up = "up = matmul x w2\n";
  for (const std::string& both : {gate + up, up + gate}) {
    const Compiled compiled = expect_kernels("matmul matmul", R"(
      x = input f32[s, 64]
      w1 = constant f32[64, 172] random 1
      w2 = constant f32[64, 172] random 2
      w3 = constant f32[172, 64] random 3
    )" + both + R"(
      hidden = mul up silu
      y = matmul hidden w3
      return y)",
                                             each("s", {1, 50}));
    EXPECT_THAT(compiled.plan().launches[0].nodes, testing::IsSupersetOf({"gate", "up", "hidden"}));
  }
}

TEST(Views, ProjectionsShareAPrologue) {
  expect_kernels("matmul", R"(
    x = input f32[200, 96]
    v = input f32[96, 40]
    w = input f32[96, 24]
    t = tanh x
    a = matmul t v
    b = matmul t w
    return a, b)");
}

TEST(Views, AMatMulThatNeedsItsSiblingRunsAfterIt) {
  expect_kernels("matmul matmul", R"(
    x = input f32[16, 16]
    w = input f32[16, 16]
    a = matmul x w
    b = matmul x a
    y = add a b
    return y)");
}

}  // namespace
}  // namespace gw
