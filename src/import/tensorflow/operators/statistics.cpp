// Reductions, running totals, extremes and normalisations.
#include "ops/statistics.h"

#include "import/tensorflow/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ordering.h"

namespace gw::tensorflow {
namespace {

Operator over_axes(const std::function<Value(Value, const Axes&)>& statistic) {
  return [statistic](TfNode& node) {
    const Value x = node.input(0);
    const Axes axes = to_axes(node.constants(1), x.rank());
    const Value result = statistic(x, axes);
    return node.flag("keep_dims") ? result : ops::squeeze(result, axes);
  };
}

Operator reducing(Reduction reduction) {
  return over_axes([reduction](Value x, const Axes& axes) { return reduce(reduction, x, axes); });
}

Operator position_of(Reduction extreme) {
  return [extreme](TfNode& node) {
    const Value x = node.input(0);
    const int axis = node.axis_input(1, x.rank());
    const Value positions = ops::squeeze(ops::position_of(extreme, x, axis, false), {axis});
    return cast(positions, node.dtype("output_type", DType::I64));
  };
}

Operator running(Reduction reduction) {
  return [reduction](TfNode& node) {
    const Value x = node.input(0);
    const int axis = node.axis_input(1, x.rank());
    return ops::running(reduction, x, axis, node.flag("exclusive"), node.flag("reverse"));
  };
}

std::vector<Value> largest(TfNode& node) {
  node.ignore("sorted");  // Where any order will do, so will this one.
  const Value x = node.input(0);
  const int axis = to_axis(-1, x.rank());
  const Value positions = ops::top_positions(x, axis, node.sizes(1, 1)[0], true);
  return {ops::gather_elements(x, positions, axis),
          cast(positions, node.dtype("index_type", DType::I32))};
}

Operator over_last_axis(Value (*function)(Value, const Axes&)) {
  return [function](TfNode& node) {
    const Value x = node.input(0);
    return function(x, {to_axis(-1, x.rank())});
  };
}

// In training mode the statistics are the batch's own, which is also how Keras spells a layer norm.
Value batch_norm(TfNode& node) {
  node.ignore("exponential_avg_factor");  // It concerns the running statistics.
  const std::vector<Value> inputs = node.all_inputs();
  const Value x = inputs[0];
  expect_rank_at_least(x, 4);
  const int channels = node.has_channels_first() ? 1 : x.rank() - 1;
  const auto per_channel = [&](size_t position) {
    return ops::along_axis(node.input(position), channels, x.rank());
  };
  const Value scale = per_channel(1);
  const Value offset = per_channel(2);
  const double epsilon = node.real("epsilon", 1e-4F);
  if (node.flag("is_training", true)) {
    Axes others = axis_range(0, x.rank());
    std::erase(others, channels);
    return ops::layer_norm(x, others, scale, offset, epsilon);
  }
  const Value mean = per_channel(3);
  return ops::batch_norm(x, mean, per_channel(4), scale, offset, epsilon);
}

}  // namespace

Operators statistics_operators() {
  return {
      {"All", reducing(Reduction::Min)},
      {"Any", reducing(Reduction::Max)},
      {"ArgMax", position_of(Reduction::Max)},
      {"ArgMin", position_of(Reduction::Min)},
      {"Cumprod", running(Reduction::Product)},
      {"Cumsum", running(Reduction::Sum)},
      {"FusedBatchNorm", batch_norm},
      {"FusedBatchNormV2", batch_norm},
      {"FusedBatchNormV3", batch_norm},
      {"LogSoftmax", over_last_axis(ops::log_softmax)},
      {"Max", reducing(Reduction::Max)},
      {"Mean", over_axes(ops::mean)},
      {"Min", reducing(Reduction::Min)},
      {"Prod", reducing(Reduction::Product)},
      {"Softmax", over_last_axis(ops::softmax)},
      {"Sum", reducing(Reduction::Sum)},
      {"TopKV2", largest},
  };
}

}  // namespace gw::tensorflow
