// How --weights rounds, which weights it keeps wider, and which it stores once.
#include <algorithm>
#include <cmath>
#include <random>

#include "passes/channel_importance.h"
#include "passes/lossy.h"
#include "passes/weight_groups.h"
#include "tests/passes/expect_rewrite.h"

namespace gw {
namespace {

using passes::Groups;
using passes::quantise_groups;
using testing::ElementsAre;
using testing::FloatNear;
using testing::IsEmpty;

Tensor normal_weights(Dims dims, float spread = 1) {
  Tensor weights(DType::F32, std::move(dims));
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (float& weight : weights.mutable_elements<float>()) weight = normal(random) * spread;
  return weights;
}

// Of each element of [outer, length, inner], which is grouped along its middle axis.
std::vector<double> errors(const Tensor& weights, const Groups& groups, int64_t group_size) {
  const int64_t length = weights.dims()[1];
  const int64_t inner = weights.dims()[2];
  std::vector<double> result;
  for (int64_t i = 0; i < weights.count(); ++i) {
    const int64_t group =
        i / inner / length * groups.scales.dims()[1] + i / inner % length / group_size;
    const int64_t number = group * inner + i % inner;
    const double steps = groups.codes.double_at(i) - groups.zeros.double_at(number);
    result.push_back(steps * groups.scales.double_at(number) - weights.double_at(i));
  }
  return result;
}

double sum_of_squares(const std::vector<double>& numbers, size_t stride = 1) {
  double sum = 0;
  for (size_t i = 0; i < numbers.size(); i += stride) sum += numbers[i] * numbers[i];
  return sum;
}

TEST(WeightGroups, ErrorsSuitTheTypeAtAnyLayoutAndMagnitude) {
  for (const Dims& dims : {Dims{37, 80, 1}, {1, 80, 37}, {3, 33, 7}, {2, 300, 500}}) {
    for (const float spread : {1e-25F, 1.0F, 1e37F}) {
      for (const auto& [dtype, limit] : {std::pair(DType::U4, 0.085), {DType::I8, 0.006}}) {
        const Tensor weights = normal_weights(dims, spread);
        const double sum =
            sum_of_squares(errors(weights, quantise_groups(weights, 1, 32, dtype), 32));
        EXPECT_LT(std::sqrt(sum / static_cast<double>(weights.count())) / spread, limit)
            << to_string(dtype) << " " << spread << " " << testing::PrintToString(dims);
      }
    }
  }
}

TEST(WeightGroups, TheSearchBeatsSpanningEachGroupsRange) {
  const Tensor weights = normal_weights({500, 32, 1});
  double spanning = 0;
  for (size_t first = 0; first < weights.count(); first += 32) {
    const auto group = weights.elements<float>().subspan(first, 32);
    const auto [least, most] = std::ranges::minmax(group);
    const double step = (most - least) / 15;
    for (const float weight : group) spanning += std::pow(std::remainder(weight, step), 2);
  }
  const Groups groups = quantise_groups(weights, 1, 32, DType::U4);
  EXPECT_LT(sum_of_squares(errors(weights, groups, 32)), 0.95 * spanning);
}

TEST(WeightGroups, ImportantPlacesGetSmallerErrors) {
  const Tensor weights = normal_weights({500, 32, 1});
  std::vector<float> importance(32, 1);
  importance[0] = 100;
  const auto first_places = [&](std::span<const float> given) {
    return sum_of_squares(errors(weights, quantise_groups(weights, 1, 32, DType::U4, given), 32),
                          32);
  };
  EXPECT_LT(first_places(importance), 0.6 * first_places({}));
}

TEST(WeightGroups, ZerosAndWeightsThatAreCodesAlreadyStayExact) {
  Tensor weights(DType::F32, {18, 32, 1});
  for (int64_t i = 0; i < 16 * 32; ++i) {
    const int64_t zero = i / 32;
    weights.set_double(i, static_cast<double>(i % 16 - zero) * 0.375);
  }
  EXPECT_EQ(sum_of_squares(errors(weights, quantise_groups(weights, 1, 32, DType::U4), 32)), 0);
}

std::vector<float> importance_of(const std::string& lines) {
  const Graph graph = parse_graph(R"(
    x = input f32[n, 2]
    gains = constant f32[2] [1, -3]
    biases = constant f32[2] [3, 1]
    )" + lines + "\nreturn y");
  return passes::channel_importance(graph.outputs()[0].value);
}

TEST(ChannelImportance, FollowsGainsAndBiases) {
  EXPECT_THAT(importance_of("y = mul x gains"),
              ElementsAre(FloatNear(0.1 + 0.9 / 5, 1e-6), FloatNear(0.1 + 0.9 * 9 / 5, 1e-6)));
  EXPECT_THAT(importance_of("g = mul gains x\ny = add g biases"), ElementsAre(1, 1));
}

TEST(ChannelImportance, IsEmptyWhereTheGraphTellsNothing) {
  EXPECT_THAT(importance_of("y = add x biases"), IsEmpty());
  EXPECT_THAT(importance_of("g = mul x gains\ny = reshape g [2, n]"), IsEmpty());
  EXPECT_THAT(importance_of("g = constant f32[2] [1, inf]\ny = mul x g"), IsEmpty());
  EXPECT_THAT(importance_of("g = constant f32[2] [0, 0]\ny = mul x g"), IsEmpty());
}

// The types of the matrices after shrinking, which must leave the result close.
std::vector<std::string> stored_types(const Graph& graph, DType dtype = DType::U4) {
  const Graph shrunk = optimise(shrink_weights(optimise(graph), dtype, 32));
  verify_graph(shrunk);
  const auto inputs = random_inputs(graph, {});
  const Tensor got = interpret(shrunk, inputs)[0];
  const Tensor want = interpret(graph, inputs)[0];
  double distance = 0;
  double length = 0;
  for (int64_t i = 0; i < want.count(); ++i) {
    distance = std::hypot(distance, got.double_at(i) - want.double_at(i));
    length = std::hypot(length, want.double_at(i));
  }
  EXPECT_LT(distance, 0.2 * length);

  std::vector<std::string> types;
  for (const Value value : shrunk.values()) {
    if (value.as<Constant>() && value.rank() == 2 &&
        std::ranges::min(value.as<Constant>()->tensor.dims()) >= 64) {
      types.emplace_back(to_string(value.dtype()));
    }
  }
  return types;
}

Graph two_layers(int outputs) {
  return parse_graph(fmt::format(R"(
    x = input f32[4, 96]
    first = constant f32[96, 64] random 1
    hidden = matmul x first
    second = constant f32[64, {}] random 2
    y = matmul hidden second
    return y)",
                                 outputs));
}

TEST(ShrinkWeights, AnOutputLayerGetsBytesUnlessItIsMostOfTheWeights) {
  EXPECT_THAT(stored_types(two_layers(80)), ElementsAre("u4", "i8"));
  EXPECT_THAT(stored_types(two_layers(112)), ElementsAre("u4", "u4"));
  EXPECT_THAT(stored_types(two_layers(80), DType::F16), ElementsAre("f16", "f16"));
}

// The keys are projected from `source`.
Graph attention(int outputs, const std::string& source) {
  return parse_graph(fmt::format(R"(
    x = input f32[8, 80]
    other = input f32[8, 80]
    past = input f32[4, 64]
    q = input f32[8, 64]
    for_keys = constant f32[80, 64] random 1
    k = matmul {1} for_keys
    for_values = constant f32[80, 64] random 2
    v = matmul x for_values
    keys = concat past k axis=0
    values = concat past v axis=0
    turned = transpose keys [1, 0]
    scores = matmul q turned
    small = constant f32[] 0.01
    scaled = mul scores small
    e = exp scaled
    sums = reduce sum e [1]
    shares = div e sums
    mixed = matmul shares values
    last = constant f32[64, {0}] random 3
    y = matmul mixed last
    return y)",
                                 outputs, source));
}

TEST(ShrinkWeights, AValueProjectionGetsBytesIfItIsASmallShare) {
  EXPECT_THAT(stored_types(attention(1200, "other")), ElementsAre("u4", "i8", "u4"));
  EXPECT_THAT(stored_types(attention(1000, "other")), ElementsAre("u4", "u4", "u4"));
}

TEST(ShrinkWeights, MatmulsThatShareTilesGetOneType) {
  EXPECT_THAT(stored_types(attention(2600, "x")), ElementsAre("i8", "i8", "u4"));
  EXPECT_THAT(stored_types(attention(1200, "x")), ElementsAre("u4", "u4", "u4"));
}

// Gathers from a table, and multiplies by a transposed copy whose last element is `change` off.
Graph tied_embedding(double change) {
  const Tensor table = normal_weights({80, 64});
  Tensor copy = fold(Transpose{{1, 0}}, {&table, 1});
  copy.set_double(copy.count() - 1, copy.double_at(copy.count() - 1) + change);
  Graph graph;
  const Value tokens = graph.add(Input{"tokens", {DType::I64, {5}}});
  const Value rows = graph.add(Gather{0}, {graph.add(Constant{table}), tokens});
  graph.add_output("y", graph.add(MatMul{}, {rows, graph.add(Constant{copy})}));
  return graph;
}

TEST(ShrinkWeights, ATableAndItsTransposedCopyAreStoredOnce) {
  EXPECT_THAT(stored_types(tied_embedding(0)), ElementsAre("u4"));
  EXPECT_THAT(stored_types(tied_embedding(0), DType::BF16), ElementsAre("bf16"));
  EXPECT_THAT(stored_types(tied_embedding(0.01)), ElementsAre("u4", "i8"));
}

}  // namespace
}  // namespace gw
