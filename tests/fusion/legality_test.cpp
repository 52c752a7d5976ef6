// Graphs that tempt a fuser into a wrong answer, and the switches that turn fusions off.
#include "base/error.h"
#include "tests/support/compiled.h"

namespace gw {
namespace {

using testing::HasSubstr;

const std::string product = R"(
  a = input f32[12, 7]
  b = input f32[7, 12]
  p = matmul a b
)";

TEST(Trap, AnInnerValueWithAnOutsideUser) {
  expect_kernels("matmul matmul", product + R"(
    inner = exp p
    last = tanh inner
    outside = matmul inner a
    return last, outside, p)");
}

TEST(Trap, ACycleThroughASideOperand) {
  expect_kernels("matmul reduce", product + R"(
    side = reduce max p [1]
    y = sub p side
    return y)");
  const Compiled compiled = expect_kernels("matmul pointwise", product + R"(
    side = slice p [11, 0] [12, 12] steps=[-1, 1]
    y = sub p side
    return y)");
  EXPECT_THAT(compiled.reasons(), HasSubstr("p y: not fused after the anchor: another of its"));
}

TEST(Trap, OneValueInTwoOperandPositions) {
  expect_kernels("matmul", product + "square = mul p p\ny = sub square p\nreturn y, y as again");
  const Compiled compiled =
      expect_kernels("matmul pointwise", product + "t = transpose p [1, 0]\ny = sub p t\nreturn y");
  EXPECT_THAT(compiled.reasons(), HasSubstr("other than the one at hand"));
}

TEST(Trap, AnAssumedOperandPosition) {
  for (const char* tail :
       {"sub p x", "sub x p", "div p x", "div x p", "less x p", "select c p x", "select c x p"}) {
    expect_kernels("matmul", fmt::format(R"(
      a = input f32[12, 1]
      b = input f32[1, 12]
      x = input f32[12, 12]
      c = input bool[12, 12]
      p = matmul a b
      y = {}
      return y)",
                                         tail));
  }
}

TEST(Trap, AnAxisOfSizeOneTakenForABroadcast) {
  expect_kernels("matmul", R"(
    a = input f32[12, 7]
    b = input f32[7, 1]
    x = input f32[1, 12]
    p = matmul a b
    t = transpose p [1, 0]
    y = sub t x
    return y)");
  expect_kernels("pointwise", "a = input f32[m, 5]\nb = input f32[n, 5]\ny = sub a b\nreturn y",
                 {{{"m", 1}, {"n", 9}}, {{"m", 9}, {"n", 1}}, {{"m", 9}, {"n", 9}}});
}

TEST(Trap, ABroadcastAfterTheAnchor) {
  const Compiled compiled = expect_kernels("matmul pointwise", R"(
    a = input f32[12, 7]
    b = input f32[7, 1]
    x = input f32[12, 20]
    p = matmul a b
    y = mul p x
    return y)");
  EXPECT_THAT(compiled.reasons(), HasSubstr("a broadcast needs each element"));
}

TEST(Trap, ATailOpThatRaisesTheRank) {
  expect_kernels("matmul", product + "x = input f32[1, 1, 12, 1]\ny = sub x p\nreturn y");
  expect_kernels("matmul pointwise", product + "x = input f32[3, 12, 12]\ny = sub x p\nreturn y");
}

TEST(Trap, MixedElementTypes) {
  expect_kernels("matmul", product + R"(
    bytes = input u8[12]
    longs = input i64[12, 12]
    doubles = input f64[12, 1]
    positive = less 0 p
    widened = cast bytes i64
    chosen = select positive widened longs
    precise = cast p f64
    y = add precise doubles
    return positive, chosen, y)");
}

TEST(Trap, ADroppedLossyCast) {
  for (const char* type : {"f16", "bf16", "i8", "bool"}) {
    expect_kernels("matmul", fmt::format(R"(
      x = input f32[12, 20]
      w = input f32[20, 9]
      scaled = mul x 64
      narrow = cast scaled {}
      wide = cast narrow f32
      y = matmul wide w
      return y)",
                                         type));
  }
}

TEST(Trap, AnIgnoredPermutation) {
  for (const char* perm : {"0, 2, 1", "1, 0, 2", "1, 2, 0", "2, 0, 1", "2, 1, 0"}) {
    expect_kernels("matmul", fmt::format(R"(
      a = input f32[9, 9, 9]
      b = input f32[9, 9, 9]
      s = transpose a [{0}]
      t = transpose b [{0}]
      p = matmul s t
      u = transpose p [{0}]
      y = sub u s
      return y)",
                                         perm));
  }
}

TEST(Trap, AZeroPadFoldedIntoAMaxPool) {
  const Compiled compiled = expect_kernels("window", R"(
    x = input f32[1, 6, 6, 3]
    negative = sub x 2
    padded = pad negative 0 [0, 1, 1, 0] [0, 1, 1, 0]
    y = window max padded [3, 3]
    return y)");
  EXPECT_EQ(compiled.run(compiled.inputs())[0].double_at(0), 0);
}

TEST(Trap, AFolderThatDisagreesWithTheKernelsOnIntegerDivision) {
  const std::vector<int64_t> dividends{7, -7, 7, -7, 5, INT32_MIN};
  const std::vector<int64_t> divisors{2, 2, -2, -2, 0, -1};
  const Compiled compiled(fmt::format(R"(
    a = input i32[6]
    b = input i32[6]
    c = constant i32[6] [{}]
    d = constant i32[6] [{}]
    computed = div a b
    folded = div c d
    return computed, folded)",
                                      fmt::join(dividends, ", "), fmt::join(divisors, ", ")));
  for (const Tensor& quotients :
       compiled.run({{"a", Tensor::from_integers(DType::I32, {6}, dividends)},
                     {"b", Tensor::from_integers(DType::I32, {6}, divisors)}})) {
    EXPECT_THAT(integers_of(quotients), testing::ElementsAre(3, -3, -3, 3, 0, INT32_MIN));
  }
}

TEST(Trap, EmptyTensors) {
  const std::string text = R"(
    a = input f32[{0}, {1}]
    b = input f32[{1}, 5]
    bias = input f32[5]
    p = matmul a b
    y = add p bias
    largest = reduce max y [0]
    return y, largest)";
  expect_kernels("matmul reduce", fmt::format(fmt::runtime(text), "m", "k"),
                 {{{"m", 0}, {"k", 3}}, {{"m", 3}, {"k", 0}}, {{"m", 0}, {"k", 0}}},
                 {.split_reduce_size = -1});
  for (const auto& [m, k] : {std::pair{0, 3}, {3, 0}}) {
    const Compiled compiled(fmt::format(fmt::runtime(text), m, k));
    compiled.expect_values(compiled.inputs());
  }
}

TEST(Disable, EachNameChangesTheKernelsAndNotTheValues) {
  struct Case {
    std::string name;
    std::string text;
    std::string fused;
    std::string unfused;
  };
  const std::vector<Case> cases{
      {"prologue", "x = input f32[9, 9]\nt = tanh x\ny = matmul t x\nreturn y", "matmul",
       "pointwise matmul"},
      {"epilogue", product + "y = tanh p\nreturn y", "matmul", "matmul pointwise"},
      {"views", product + "y = transpose p [1, 0]\nreturn y", "matmul", "matmul pointwise"},
      {"views", product + "c = input f32[7, 3]\ny = matmul a c\nreturn p, y", "matmul",
       "matmul matmul"},
      {"concat", product + "y = concat p p\nreturn y", "matmul", "matmul pointwise"},
      {"reduce", "x = input f32[9, 9]" + softmax_text("y", "x", 1) + "return y", "reduce",
       "reduce pointwise reduce pointwise"},
      {"split-reduce", "x = input f32[1000000]\ny = reduce max x [0]\nreturn y",
       "split_reduce reduce", "reduce"},
      {"attention", product + softmax_text("s", "p", 1) + "y = matmul s a\nreturn y", "attention",
       "matmul reduce matmul"},
      {"fusion", product + "e = exp p\ny = tanh e\nreturn y", "matmul",
       "matmul pointwise pointwise"},
  };
  for (const auto& [name, text, fused, unfused] : cases) {
    SCOPED_TRACE(name);
    expect_kernels(fused, text);
    expect_kernels(unfused, text, {{}}, {.disable = {name}});
  }
}

TEST(Disable, AnUnknownNameListsTheKnownOnes) {
  EXPECT_THAT(
      [] { Compiled(product + "return p", {.disable = {"prolog"}}); },
      testing::ThrowsMessage<Error>(HasSubstr("'prolog': expected one of prologue, epilogue")));
}

}  // namespace
}  // namespace gw
