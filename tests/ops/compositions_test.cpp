// Each composition, through the interpreter, against values worked out from its definition.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ordering.h"
#include "ops/statistics.h"
#include "ops/windows.h"
#include "reference/interpreter.h"
#include "tests/support/tensors.h"

namespace gw::ops {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<double>;
constexpr double infinity = std::numeric_limits<double>::infinity();

class Composition : public testing::Test {
 protected:
  Value given(const Dims& dims, const Numbers& values, DType dtype = DType::F32) {
    return constant(graph, Tensor::from_doubles(dtype, dims, values));
  }
  Value floats(const Numbers& values) { return given({std::ssize(values)}, values); }
  Value integers(const Numbers& values) { return given({std::ssize(values)}, values, DType::I64); }

  Tensor result(Value value) {
    graph.add_output(std::to_string(graph.outputs().size()), value);
    return interpret(graph, {}).back();
  }

  testing::AssertionResult gives(Value value, const Dims& dims, const Numbers& want) {
    return is_close(result(value), Tensor::from_doubles(value.dtype(), dims, want), 1e-6);
  }
  testing::AssertionResult gives(Value value, const Numbers& want) {
    return gives(value, {std::ssize(want)}, want);
  }

  Graph graph;
};

Geometry line(int64_t window, int64_t stride, int before, int after, int64_t dilation = 1) {
  return {{window}, {stride}, {dilation}, {before}, {after}};
}

TEST_F(Composition, TheBestOfARowIsTheFirstOfEqualsAndNanIsLargest) {
  const Value rows = given({4, 3}, {2, 1, 1, NAN, 5, NAN, NAN, infinity, NAN, NAN, NAN, NAN});
  EXPECT_TRUE(gives(top_positions(rows, 1, 1, true), {4, 1}, {0, 0, 0, 0}));
  EXPECT_TRUE(gives(top_positions(rows, 1, 1, false), {4, 1}, {1, 1, 1, 0}));
  EXPECT_TRUE(gives(top_positions(floats({infinity, NAN, NAN}), 0, 1, true), {1}));
}

TEST_F(Composition, PiecewiseLinearActivations) {
  const Value x = floats({-4, -1, 0, 1.5, 4});
  EXPECT_TRUE(gives(relu(x), {0, 0, 0, 1.5, 4}));
  EXPECT_TRUE(gives(clamp(x, -2, 1), {-2, -1, 0, 1, 1}));
  EXPECT_TRUE(gives(leaky_relu(x, scalar_like(x, 0.25)), {-1, -0.25, 0, 1.5, 4}));
  EXPECT_TRUE(gives(hard_swish(x), {0, -1.0 / 3, 0, 1.125, 4}));
}

TEST_F(Composition, SmoothActivations) {
  const Value x = floats({-std::log(3.0), 0, std::log(3.0)});
  EXPECT_TRUE(gives(sigmoid(x), {0.25, 0.5, 0.75}));
  EXPECT_TRUE(gives(elu(x, 3), {-2, 0, std::log(3.0)}));
  EXPECT_TRUE(gives(softplus(x), {std::log(4.0 / 3), std::numbers::ln2, std::log(4.0)}));
  EXPECT_TRUE(gives(gelu(floats({-1, 1})), {-0.15865525, 0.84134475}));
  EXPECT_TRUE(gives(gelu_tanh(floats({-1, 1})), {-0.15880801, 0.84119199}));
}

TEST_F(Composition, FunctionsStayAccurateAtTheEndsOfTheirRange) {
  EXPECT_TRUE(gives(softplus(floats({1000})), {1000}));
  EXPECT_TRUE(gives(softplus(floats({-50})), {std::exp(-50.0)}));
  EXPECT_TRUE(gives(sinh(floats({1e-20})), {1e-20}));
  EXPECT_TRUE(gives(asinh(floats({-1e-20})), {-1e-20}));
  EXPECT_TRUE(gives(asinh(given({1}, {1e200}, DType::F64)), {std::asinh(1e200)}));
  EXPECT_TRUE(gives(atanh(floats({-1, 1e-20, 1})), {-infinity, 1e-20, infinity}));
}

TEST_F(Composition, IntegerPowersAreExact) {
  const Value powers = power(integers({3, -2, 0, -1, 2, -1}), integers({39, 5, 64, 101, -1, -3}));
  EXPECT_THAT(integers_of(result(powers)), ElementsAre(4052555153018976267, -32, 0, -1, 0, -1));
}

TEST_F(Composition, ASmallWholePowerMultiplies) {
  const Value cube = power(floats({-2, 3}), scalar(graph, DType::I64, 3));
  EXPECT_TRUE(cube.is(Fn::Mul));
  EXPECT_TRUE(gives(cube, {-8, 27}));
}

TEST_F(Composition, FloorRemainderHasTheDivisorsSign) {
  EXPECT_TRUE(gives(floor_remainder(integers({7, -7, 7, -7, 6}), integers({3, 3, -3, -3, -3})),
                    {1, 2, -2, -1, 0}));
}

TEST_F(Composition, SoftmaxAndItsRelativesSurviveLargeInputs) {
  const Value x = given({2}, {1000, 1000 + std::log(3.0)}, DType::F64);
  EXPECT_TRUE(gives(softmax(x, {0}), {0.25, 0.75}));
  EXPECT_TRUE(gives(log_softmax(x, {0}), {std::log(0.25), std::log(0.75)}));
  EXPECT_TRUE(gives(log_sum_exp(x, {0}), {1000 + std::log(4.0)}));
  EXPECT_TRUE(gives(log_sum_exp(floats({-infinity, -infinity}), {0}), {-infinity}));
}

TEST_F(Composition, AMeanCountsBeyondTheRangeOfF16) {
  EXPECT_TRUE(gives(mean(broadcast_to(scalar(graph, DType::F16, 3), {70000}), {0}), {3}));
}

TEST_F(Composition, PositionOfPicksTheFirstOrLastTie) {
  const Value x = floats({1, 5, 0, 5, 0});
  EXPECT_TRUE(gives(position_of(Reduction::Max, x, 0, false), {1}));
  EXPECT_TRUE(gives(position_of(Reduction::Min, x, 0, true), {4}));
}

TEST_F(Composition, Norms) {
  const Value two = scalar(graph, DType::F32, 2);
  const Value offset = given({2}, {1e9 - 3, 1e9 + 3}, DType::F64);
  EXPECT_TRUE(gives(layer_norm(offset, {0}, two, floats({10, 20}), 16), {8.8, 21.2}));
  EXPECT_TRUE(gives(rms_norm(floats({1, 7}), {0}, two, 0), {0.4, 2.8}));
  EXPECT_TRUE(gives(batch_norm(floats({2, 10}), two, floats({3, 15}), two, two, 1), {2, 6}));
  const Value x = given({1, 4, 1}, {1, 3, 30, 10});
  EXPECT_TRUE(gives(group_norm(x, 2, two, {}, 0), {1, 4, 1}, {-2, 2, 2, -2}));
  EXPECT_TRUE(gives(instance_norm(reshape(x, {1, 2, 2}), two, two, 0), {1, 2, 2}, {0, 4, 4, 0}));
}

TEST_F(Composition, AveragePoolCountsPaddingOnlyIfAsked) {
  const Value x = given({1, 3, 1}, {3, 6, 12});
  EXPECT_TRUE(gives(average_pool(x, {line(3, 1, 1, 1)}, true), {1, 3, 1}, {3, 7, 6}));
  EXPECT_TRUE(gives(average_pool(x, {line(3, 1, 1, 1)}, false), {1, 3, 1}, {4.5, 7, 9}));
  EXPECT_TRUE(gives(average_pool(x, {line(2, 1, 1, 1, 2)}, false), {1, 3, 1}, {6, 7.5, 6}));
}

TEST_F(Composition, RoundingUpKeepsAWindowOnlyIfItStartsInTheInput) {
  const Value x = given({1, 3, 1}, {-3, -6, -12});
  EXPECT_TRUE(gives(pool(Reduction::Max, x, {line(2, 2, 0, 0), true}), {1, 2, 1}, {-3, -12}));
  EXPECT_TRUE(gives(average_pool(x, {line(2, 2, 0, 0), true}, true), {1, 2, 1}, {-4.5, -12}));
  EXPECT_TRUE(gives(pool(Reduction::Max, x, {line(2, 2, 1, 1), true}), {1, 2, 1}, {-3, -6}));
}

TEST_F(Composition, SamePaddingPutsTheOddElementWhereAsked) {
  EXPECT_EQ(with_same_padding(line(4, 2, 0, 0), {7}, false), line(4, 2, 1, 2));
  EXPECT_EQ(with_same_padding(line(4, 2, 0, 0), {7}, true), line(4, 2, 2, 1));
}

TEST_F(Composition, ChannelsFirstConv) {
  const Value x = given({1, 2, 3}, {1, 2, 3, 10, 20, 30});
  const Value weights = given({2, 2, 2}, {1, 0, 0, 1, 0, 2, -1, 0});
  EXPECT_TRUE(gives(conv_channels_first(x, weights, floats({100, 0}), {line(2, 1, 0, 0)}),
                    {1, 2, 2}, {121, 132, -6, -14}));
}

TEST_F(Composition, Indexing) {
  const Value x = given({2, 2}, {1, 2, 3, 4});
  const Value indices = given({1, 2}, {1, 0}, DType::I64);
  EXPECT_TRUE(gives(tile(x, {1, 2}), {2, 4}, {1, 2, 1, 2, 3, 4, 3, 4}));
  EXPECT_TRUE(gives(pad(x, {-1, 1}, {1, -1}, scalar_like(x, 9)), {2, 2}, {9, 3, 9, 9}));
  EXPECT_TRUE(gives(triangle(x, size_value(graph, 0), false), {2, 2}, {1, 0, 3, 4}));
  EXPECT_TRUE(gives(gather_elements(x, indices, 0), {1, 2}, {3, 2}));
  EXPECT_TRUE(gives(gather_nd(x, indices, 0), {3}));
}

TEST_F(Composition, DepthAndSpace) {
  const Value deep = given({1, 8, 1, 1}, {0, 1, 2, 3, 4, 5, 6, 7});
  const Value wide = depth_to_space(deep, 2, BlockOrder::BlocksOutside);
  EXPECT_TRUE(gives(wide, {1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}));
  EXPECT_TRUE(gives(space_to_depth(wide, 2, BlockOrder::BlocksInside), {1, 8, 1, 1},
                    {0, 2, 4, 6, 1, 3, 5, 7}));
}

}  // namespace
}  // namespace gw::ops
