// A product's operand type, and the one form of quantised weights.
#include "passes/lossy.h"
#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

using testing::ElementsAre;

std::vector<std::string_view> operand_types(const Graph& graph) {
  std::vector<std::string_view> types;
  for (const Value value : graph.values()) {
    if (is_product(value.op()))
      types.push_back(to_string(operand_type_of(value.op()).value_or(value.operand(0).dtype())));
  }
  return types;
}

TEST(OperandType, IsTheTypeThatAProductHadBeforeWidening) {
  EXPECT_THAT(operand_types(optimise(parse_graph(R"(
    x = input f16[1, 4, 4]
    w = input f16[1, 4, 4]
    a = conv x w
    b = cast a bf16
    c = matmul b b
    wide = cast x f32
    d = matmul wide wide
    e = matmul x x
    return c, d, e)"))),
              ElementsAre("f16", "bf16", "f32", "f16"));
}

TEST(OperandType, OutlastsTheRulesThatRebuildAProduct) {
  const std::string start = R"(
    x = input f32[1, 8, 4]
    w = constant f32[1, 4, 4] random 1
    s = constant f32[4] random 2
  )";
  for (const auto& [lines, ops] : std::vector<std::pair<std::string, std::string>>{
           {"p = pad x 0 [0, 1, 0] [0, 1, 0]\ny = conv p w operands=f16", "conv"},
           {"c = conv x w operands=f16\ny = mul c s", "conv"},
           {"c = conv x w operands=f16\ny = window sum c [2] strides=[2]", "window conv"},
           {"open = input f32[3, k]\nv = reshape w [4, 4]\ny = matmul open v operands=f16",
            "slice matmul"}}) {
    const Graph graph = optimised(parse_graph(start + lines + "\nreturn y"), {{"k", 4}});
    EXPECT_EQ(ops_of(graph), ops);
    EXPECT_THAT(operand_types(graph), ElementsAre("f16")) << lines;
  }
}

TEST(OperandType, OutlastsSmallerWeightsButNotAProductOfBytes) {
  const Graph graph = optimise(parse_graph(R"(
    x = input f16[1, 3, 64]
    w = constant f16[1, 64, 80] random 1
    y = conv x w
    return y)"));
  EXPECT_THAT(operand_types(optimise(shrink_weights(graph, DType::U4, 32))), ElementsAre("f16"));
  EXPECT_THAT(operand_types(optimise(quantise_products(graph, std::vector<ValueRange>{{-1, 1}}))),
              ElementsAre("u8"));
}

// The codes are too many to fold. Those of `w` lie on both sides of the zero points.
const std::string quantised = R"(
  x = input f32[3, 64]
  w = constant u8[64, 80] random 1
  z = constant u8[80] random 2
  s = constant f32[80] random 3
  half_s = constant f16[80] random 4
  codes = cast w f32
  zero = cast z f32
  centred = sub codes zero
)";

// Both define the weights `v`. The values must be the same to the bit.
void expect_spelt(const std::string& before, const std::string& after) {
  SCOPED_TRACE(before);
  const auto product = [](const std::string& lines) {
    return parse_graph(quantised + lines + "\ny = matmul x v\nreturn y");
  };
  const Graph graph = product(before);
  const Graph result = optimised(graph);
  EXPECT_EQ(formulas(result), formulas(optimise(product(after))));
  const auto inputs = random_inputs(graph, {});
  expect_close(interpret(result, inputs), interpret(graph, inputs), 0);
}

// The ops between the codes and the product.
void expect_weight_ops(const std::string& lines, const std::string& ops) {
  expect_ops(quantised + lines + "\ny = matmul x v\nreturn y", ops + " matmul");
}

TEST(QuantisedWeights, TheNormalFormStays) {
  expect_weight_ops("v = mul centred s", "cast sub mul");
  const Graph graph = optimised(quantised + "v = mul centred s\ny = matmul x v\nreturn y");
  EXPECT_TRUE(graph.outputs()[0].value.operand(1).operand(0).is(Fn::Sub));
}

TEST(QuantisedWeights, TheScaleMayComeFirst) {
  expect_spelt("v = mul s codes", "v = mul codes s");
  expect_spelt("v = mul s centred", "v = mul centred s");
  expect_spelt("t = cast half_s f32\nv = mul t codes", "t = cast half_s f32\nv = mul codes t");
}

TEST(QuantisedWeights, OnlyPowersOfTwoDivide) {
  expect_spelt("v = div centred 1048576", "v = mul centred 9.5367431640625e-07");
  expect_weight_ops("d = constant f32[80] -0.25\nv = div codes d", "cast mul");
  expect_weight_ops("v = div codes 127", "cast div");
  expect_weight_ops("v = div codes 1e-45", "cast div");  // Its reciprocal overflows.
  expect_weight_ops("t = add codes 1\nv = div 2 t", "cast add div");
}

TEST(QuantisedWeights, TheZeroPointMayBeAdded) {
  expect_spelt("o = neg zero\nc = add codes o\nv = mul c s", "v = mul centred s");
  expect_spelt("c = add -3 codes\nv = mul c s", "c = sub codes 3\nv = mul c s");
  expect_spelt("c = add codes 0.5\nv = mul c s", "c = sub codes -0.5\nv = mul c s");
  expect_spelt("c = add codes 300\nv = mul c s", "c = sub codes -300\nv = mul c s");
}

TEST(QuantisedWeights, AZeroPointThatTheCodesCannotHoldKeepsItsValue) {
  for (const char* zero : {"16", "-1", "2.5", "15"}) {
    expect_weight_ops(
        fmt::format("n = constant u4[64, 80] random 5\nf = cast n f32\nc = sub f {}\nv = mul s c",
                    zero),
        "cast sub mul");
  }
}

TEST(QuantisedWeights, TheDifferenceMayBeTakenInIntegersThatCannotWrap) {
  const auto in = [](const char* type) {
    return fmt::format("a = cast w {0}\nb = cast z {0}\nd = sub a b\nc = cast d f32\nv = mul c s",
                       type);
  };
  expect_spelt(in("i32"), "v = mul centred s");
  expect_spelt(in("i16"), "v = mul centred s");
  expect_weight_ops(in("u32"), "cast sub cast mul");
  expect_weight_ops("d = sub w z\nc = cast d f32\nv = mul s c",
                    "cast mul");  // It wraps, and folds.
}

TEST(QuantisedWeights, ViewsAndExactCastsMayComeBetweenTheSteps) {
  expect_spelt(R"(
    flat = constant i8[5120] random 5
    h = cast flat f16
    r = reshape h [64, 80]
    c = cast r f32
    v = mul s c)",
               "r = constant i8[64, 80] random 5\nc = cast r f32\nv = mul c s");
  expect_spelt(R"(
    stored = constant i8[80, 64] random 5
    c = cast stored f32
    d = add c -2
    t = transpose d [1, 0]
    v = mul s t)",
               R"(
    stored = constant i8[80, 64] random 5
    t = transpose stored [1, 0]
    c = cast t f32
    d = sub c 2
    v = mul d s)");
}

TEST(QuantisedWeights, ACastThatRoundsStays) {
  expect_weight_ops("t = mul centred s\nh = cast t f16\nv = cast h f32", "cast sub mul cast cast");
  expect_weight_ops("t = sub codes 0.3\nh = cast t bf16\nc = cast h f32\nv = mul s c",
                    "cast sub cast cast mul");
}

TEST(QuantisedWeights, AnySpellingIsMultipliedAsBytes) {
  EXPECT_THAT(operand_types(optimised(quantised + R"(
    bytes = input u8[3, 64]
    wide = cast bytes f32
    shifted = add wide -128
    a = mul 0.5 shifted
    c = add -3 codes
    v = mul s c
    y = matmul a v
    return y)")),
              testing::AllOf(testing::Contains("u8"), testing::Each("u8")));
}

}  // namespace
}  // namespace gw
