#include "reference/interpreter.h"

#include <gmock/gmock.h>

#include <limits>

#include "base/error.h"
#include "graph/text.h"
#include "tests/support/tensors.h"

namespace gw {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsNan;
using testing::StrEq;
using testing::ThrowsMessage;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int64_t lowest = std::numeric_limits<int64_t>::min();

// The value of `y`.
Tensor run(const std::string& text) { return interpret(parse_graph(text + "\nreturn y"), {})[0]; }
std::vector<double> floats(const std::string& text) { return doubles_of(run(text)); }
std::vector<int64_t> integers(const std::string& text) { return integers_of(run(text)); }

const std::string matrix = "x = constant f32[2, 3] [1, 2, 3, 4, 5, 6]\n";
const std::string image = "x = constant f32[1, 3, 3, 1] [1, 2, 3, 4, 5, 6, 7, 8, 9]\n";

TEST(Interpreter, FloatFunctions) {
  const std::map<std::string, double> at_half{{"neg x", -0.5},
                                              {"abs x", 0.5},
                                              {"sqrt x", 0.70710678},
                                              {"exp x", 1.64872127},
                                              {"log x", -0.69314718},
                                              {"tanh x", 0.46211716},
                                              {"erf x", 0.52049988},
                                              {"sin x", 0.47942554},
                                              {"cos x", 0.87758256},
                                              {"floor x", 0},
                                              {"ceil x", 1},
                                              {"add x 2", 2.5},
                                              {"sub x 2", -1.5},
                                              {"mul x 3", 1.5},
                                              {"div 2 x", 4},
                                              {"rem -1.75 x", -0.25},
                                              {"pow x 3", 0.125},
                                              {"min x 2", 0.5},
                                              {"max x 2", 2},
                                              {"equal x 0.5", 1},
                                              {"less x 0.5", 0},
                                              {"less_equal x 0.5", 1},
                                              {"select true x 7", 0.5},
                                              {"select false x 7", 7}};
  for (const auto& [formula, want] : at_half) {
    EXPECT_THAT(floats("x = constant f64[] 0.5\ny = " + formula),
                ElementsAre(DoubleNear(want, 1e-8)))
        << formula;
  }
  EXPECT_THAT(floats("x = constant f32[4] [0.5, 1.5, 2.5, -1.5]\ny = round x"),
              ElementsAre(0, 2, 2, -2));
}

TEST(Interpreter, NanSpreadsThroughMinAndMax) {
  const std::string pair = "a = constant f32[2] [nan, 1]\nb = constant f32[2] [1, nan]\n";
  for (const std::string fn : {"min", "max"}) {
    EXPECT_THAT(floats(pair + "y = " + fn + " a b"), ElementsAre(IsNan(), IsNan()));
    EXPECT_THAT(floats(pair + "y = reduce " + fn + " a [0]"), ElementsAre(IsNan()));
  }
  EXPECT_THAT(integers(pair + "y = is_nan a"), ElementsAre(1, 0));
  EXPECT_THAT(integers(pair + "y = less_equal a b"), ElementsAre(0, 0));
}

TEST(Interpreter, BitsAreThoseOfTheStatedType) {
  EXPECT_THAT(integers("a = constant f32[2] [1, -2]\nb = neg a\ny = bits b"),
              ElementsAre(0xBF80'0000, 0x4000'0000));
  EXPECT_THAT(floats("a = constant u32[2] [1065353216, 3221225472]\ny = bits a"),
              ElementsAre(1, -2));
}

TEST(Interpreter, IntegerDivisionTruncatesAndNeverTraps) {
  const std::string pair = R"(a = constant i64[4] [-7, 7, 5, -9223372036854775808]
                              b = constant i64[4] [2, -2, 0, -1]
                              )";
  EXPECT_THAT(integers(pair + "y = div a b"), ElementsAre(-3, -3, 0, lowest));
  EXPECT_THAT(integers(pair + "y = rem a b"), ElementsAre(-1, 1, 0, 0));
  EXPECT_THAT(integers(pair + "y = abs a"), ElementsAre(7, 7, 5, lowest));
}

TEST(Interpreter, IntegersAreExactAndWrap) {
  EXPECT_THAT(integers("x = constant i64[] 9007199254740993\ny = add x 2"),
              ElementsAre(9007199254740995));
  EXPECT_THAT(integers("x = constant i8[] 100\ns = add x x\ny = div s 2"), ElementsAre(-28));
  EXPECT_THAT(integers("x = constant u64[] 18446744073709551615\ny = less 1 x"), ElementsAre(1));
  EXPECT_THAT(integers("x = constant u8[] 200\ny = abs x"), ElementsAre(200));
  EXPECT_THAT(integers("x = constant i64[1, 1] -3037000499\ny = matmul x x"),
              ElementsAre(9223372030926249001));
}

TEST(Interpreter, LogicIsBitwiseOnIntegers) {
  const std::string twelve = "x = constant u8[] 12\n";
  EXPECT_THAT(integers(twelve + "y = not x"), ElementsAre(243));
  EXPECT_THAT(integers(twelve + "y = and x 10"), ElementsAre(8));
  EXPECT_THAT(integers(twelve + "y = or x 10"), ElementsAre(14));
  EXPECT_THAT(integers(twelve + "y = xor x 10"), ElementsAre(6));
  EXPECT_THAT(integers("x = constant bool[2] [true, false]\ny = not x"), ElementsAre(0, 1));
}

TEST(Interpreter, Casts) {
  const std::string x = "x = constant f32[4] [-1.9, 300, nan, 0]\n";
  EXPECT_THAT(integers(x + "y = cast x i8"), ElementsAre(-1, 127, 0, 0));
  EXPECT_THAT(integers(x + "y = cast x bool"), ElementsAre(1, 1, 1, 0));
  EXPECT_THAT(integers("x = constant i32[] 300\ny = cast x u8"), ElementsAre(44));
  EXPECT_THAT(floats("x = constant f32[] 2049\nh = cast x f16\ny = cast h f32"), ElementsAre(2048));
}

TEST(Interpreter, FloatsAreWideUnlessTheyFeedAnInteger) {
  EXPECT_THAT(floats("x = constant f32[] 1e10\ns = add x 1\ny = sub s x"), ElementsAre(1));
  EXPECT_THAT(integers(R"(x = constant f32[] 0.7
                          p = mul x 10
                          r = reshape p [1]
                          f = floor r
                          y = cast f i64)"),
              ElementsAre(7));
}

TEST(Interpreter, Views) {
  EXPECT_THAT(floats(matrix + "y = transpose x [1, 0]"), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(floats(matrix + "y = slice x [1, 2] [2, 2] steps=[-1, -2]"), ElementsAre(6, 4, 3, 1));
  EXPECT_THAT(floats("x = constant f32[2, 1] [1, 2]\ny = broadcast x [2, 2, 2]"),
              ElementsAre(1, 1, 2, 2, 1, 1, 2, 2));
  EXPECT_THAT(floats(R"(x = constant f32[2, 2, 2] [0, 1, 2, 3, 4, 5, 6, 7]
                        y = transpose x [1, 2, 0])"),
              ElementsAre(0, 4, 1, 5, 2, 6, 3, 7));
}

TEST(Interpreter, PadAndConcatMixComputedAndStoredFloats) {
  EXPECT_THAT(floats(matrix + "n = neg x\ny = pad n 9 [0, 1] [1, 0]"),
              ElementsAre(9, -1, -2, -3, 9, -4, -5, -6, 9, 9, 9, 9));
  EXPECT_THAT(floats(matrix + "n = neg x\ny = concat x n axis=1"),
              ElementsAre(1, 2, 3, -1, -2, -3, 4, 5, 6, -4, -5, -6));
}

TEST(Interpreter, Gather) {
  const std::string indices = matrix + "i = constant i32[2] [-1, 0]\nj = constant i64[2] [1, 2]\n";
  EXPECT_THAT(floats(indices + "y = gather x i axis=1"), ElementsAre(3, 1, 6, 4));
  EXPECT_THAT(floats(indices + "y = gather x i j"), ElementsAre(5, 3));
  EXPECT_THAT(
      [&] { run(indices + "y = gather x j"); },
      ThrowsMessage<Error>(StrEq("node 'y': the index 2 is out of range for an axis of size 2")));
}

TEST(Interpreter, Reductions) {
  EXPECT_THAT(floats(matrix + "y = reduce sum x [0]"), ElementsAre(5, 7, 9));
  EXPECT_THAT(floats(matrix + "y = reduce product x [1]"), ElementsAre(6, 120));
  EXPECT_THAT(floats(matrix + "y = reduce min x [0, 1]"), ElementsAre(1));
  EXPECT_THAT(integers("x = constant bool[2] [0, 1]\ny = reduce min x [0]"), ElementsAre(0));
}

TEST(Interpreter, EmptyTensors) {
  EXPECT_THAT(floats("x = constant f32[0] []\ny = reduce max x [0]"), ElementsAre(-infinity));
  EXPECT_THAT(integers("x = constant i8[0] []\ny = reduce max x [0]"), ElementsAre(-128));
  EXPECT_THAT(floats("a = constant f32[1, 0] []\nb = constant f32[0, 2] []\ny = matmul a b"),
              ElementsAre(0, 0));
  EXPECT_EQ(run(matrix + "a = constant f32[0, 2] []\ny = matmul a x").dims(), Dims({0, 3}));
}

TEST(Interpreter, Windows) {
  EXPECT_THAT(floats(image + "y = window sum x [2, 2]"), ElementsAre(12, 16, 24, 28));
  EXPECT_THAT(floats(image + "n = neg x\ny = window max n [2, 2] strides=[2, 2] before=[1, 1]"),
              ElementsAre(-1, -2, -4, -5));
  EXPECT_THAT(floats(image + "y = window sum x [2, 2] dilations=[2, 2]"), ElementsAre(20));
}

TEST(Interpreter, MatMul) {
  EXPECT_THAT(floats(matrix + "t = transpose x [1, 0]\ny = matmul x t"),
              ElementsAre(14, 32, 32, 77));
  EXPECT_THAT(floats(matrix + "a = reshape x [2, 1, 3]\nb = reshape x [2, 3, 1]\ny = matmul a b"),
              ElementsAre(14, 77));
}

TEST(Interpreter, Conv) {
  const std::string weights = image + "w = constant f32[2, 2, 1, 1] [1, 10, 100, 1000]\n";
  EXPECT_THAT(floats(weights + "y = conv x w"), ElementsAre(5421, 6532, 8754, 9865));
  EXPECT_THAT(floats(weights + "y = conv x w strides=[2, 2] after=[1, 1]"),
              ElementsAre(5421, 603, 87, 9));
  EXPECT_THAT(floats(weights + "y = conv x w dilations=[2, 2]"), ElementsAre(9731));
  EXPECT_THAT(floats(R"(x = constant f32[2, 1, 4] [1, 2, 3, 4, 5, 6, 7, 8]
                        w = constant f32[1, 2, 4] [1, 2, 3, 4, 10, 20, 30, 40]
                        y = conv x w groups=2)"),
              ElementsAre(21, 42, 129, 172, 65, 130, 261, 348));
}

TEST(Interpreter, ConvOverSeveralBlocksAgreesWithAWindow) {
  const Graph graph = parse_graph(R"(x = input f32[2, 60, 60, 1]
                                     w = constant f32[9, 9, 1, 1] 1
                                     c = conv x w before=[4, 4] after=[4, 4]
                                     s = window sum x [9, 9] before=[4, 4] after=[4, 4]
                                     return c, s)");
  const std::vector<Tensor> outputs = interpret(graph, random_inputs(graph));
  expect_close(outputs[0], outputs[1], 1e-7);
}

TEST(Interpreter, BindsSizesAndShowsEachValue) {
  const Graph graph = parse_graph("x = input f16[n]\ni = iota n + 1\ns = size 2*n\nreturn i, s, x");
  std::vector<DType> seen;
  const auto observe = [&](Value /*value*/, const Tensor& tensor) {
    seen.push_back(tensor.dtype());
  };
  const auto outputs = interpret(graph, random_inputs(graph, {{"n", 2}}), {.observe = observe});
  EXPECT_THAT(integers_of(outputs[0]), ElementsAre(0, 1, 2));
  EXPECT_THAT(integers_of(outputs[1]), ElementsAre(4));
  EXPECT_EQ(outputs[2].dtype(), DType::F16);
  EXPECT_THAT(seen, ElementsAre(DType::F64, DType::I64, DType::I64));
}

TEST(Interpreter, RefusesUnsuitableInputs) {
  const Graph graph = parse_graph(R"(x = input f32[n, 2]
                                     y = input f32[n]
                                     require n <= 3 "positions")");
  const auto expect_error = [&](const std::map<std::string, Tensor>& inputs, const char* message) {
    EXPECT_THAT([&] { interpret(graph, inputs); }, ThrowsMessage<Error>(StrEq(message)));
  };
  const Tensor x(DType::F32, {4, 2});
  expect_error({{"z", x}}, "there is no input 'z'; the inputs are: x, y");
  expect_error({{"x", x}}, "input 'y' (f32[n]) is missing");
  expect_error({{"x", Tensor(DType::I8, {4, 2})}},
               "input 'x': expected float32 elements, but got int8");
  expect_error({{"x", Tensor(DType::F32, {4})}, {"y", Tensor(DType::F32, {4})}},
               "input 'x': expected the sizes [n, 2], but got [4]");
  expect_error({{"x", x}, {"y", Tensor(DType::F32, {5})}},
               "input 'y': expected the sizes [n] with n = 4, but got [5]");
  expect_error({{"x", x}, {"y", Tensor(DType::F32, {4})}},
               "positions: the size n = 4 must be at most 3");
}

TEST(Fold, RoundsToTheResultsTypeAndSharesReshapedData) {
  const std::vector<Tensor> operands{run("y = constant f16[2] [2048, 1]"),
                                     run("y = constant f16[2] [1, 1]")};
  const Tensor sum = fold(Pointwise{Fn::Add}, operands);
  EXPECT_EQ(sum.dtype(), DType::F16);
  EXPECT_THAT(doubles_of(sum), ElementsAre(2048, 2));
  EXPECT_EQ(fold(Reshape{{1, 2}}, {&sum, 1}).data(), sum.data());
}

}  // namespace
}  // namespace gw
