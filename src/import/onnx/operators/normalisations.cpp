// Softmax and the norms.
#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

double epsilon(OnnxNode& node) { return node.real("epsilon", 1e-5); }

// Statistics always have at least the precision of f32, which is the default.
void expect_default_precision(OnnxNode& node) {
  node.expect_default("stash_type", static_cast<int>(DType::F32));
}

Axes trailing_axes(OnnxNode& node, int64_t default_axis) {
  const int rank = node.input(0).rank();
  return ops::axis_range(node.axis(rank, default_axis), rank);
}

// Before opset 13, the axis and all after it count as one.
Axes softmax_axes(OnnxNode& node) {
  return node.opset() < 13 ? trailing_axes(node, 1) : Axes{node.axis(node.input(0).rank(), -1)};
}

Value per_channel(OnnxNode& node, size_t position) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 2);
  return ops::along_axis(node.input(position), 1, x.rank());
}

Value softmax(OnnxNode& node) { return ops::softmax(node.input(0), softmax_axes(node)); }

Value log_softmax(OnnxNode& node) { return ops::log_softmax(node.input(0), softmax_axes(node)); }

std::vector<Value> layer_norm(OnnxNode& node) {
  expect_default_precision(node);
  const Value x = node.input(0);
  const auto [normal, mean, inverse_deviation] =
      ops::standardise(x, trailing_axes(node, -1), epsilon(node));
  return {ops::scale_and_shift(normal, node.input(1), node.optional_input(2), x.dtype()),
          cast(mean, DType::F32), cast(inverse_deviation, DType::F32)};
}

Value rms_norm(OnnxNode& node) {
  expect_default_precision(node);
  return ops::rms_norm(node.input(0), trailing_axes(node, -1), node.input(1), epsilon(node));
}

Value batch_norm(OnnxNode& node) {
  node.expect_default("spatial", 1);
  node.expect_default("training_mode", 0);
  // Before opset 14, asking for the running statistics is what turns training on.
  if (node.has_output(1)) fail("training isn't supported; export the model for inference");
  node.ignore("momentum");
  return ops::batch_norm(node.input(0), per_channel(node, 3), per_channel(node, 4),
                         per_channel(node, 1), per_channel(node, 2), epsilon(node));
}

Value instance_norm(OnnxNode& node) {
  return ops::instance_norm(node.input(0), per_channel(node, 1), per_channel(node, 2),
                            epsilon(node));
}

Value group_norm(OnnxNode& node) {
  expect_default_precision(node);
  const Value x = node.input(0);
  expect_rank_at_least(x, 2);
  const int64_t groups = node.integer("num_groups");
  // Before opset 21, the scale and the bias have one element for each group.
  const auto parameter = [&](size_t position) {
    if (node.opset() >= 21) return per_channel(node, position);
    const Value column = reshape(node.input(position), {groups, 1});
    const Value repeated = broadcast_to(column, {groups, floor_div(x.size(1), groups)});
    return ops::along_axis(reshape(repeated, {x.size(1)}), 1, x.rank());
  };
  return ops::group_norm(x, groups, parameter(1), parameter(2), epsilon(node));
}

Value lp_norm(OnnxNode& node) {
  const Value x = node.input(0);
  const Axes axes = {node.axis(x.rank(), -1)};
  const int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) fail("p = {} isn't supported; expected 1 or 2", order);
  const Value norm = order == 1 ? reduce(Reduction::Sum, ops::abs(x), axes)
                                : ops::sqrt(reduce(Reduction::Sum, x * x, axes));
  return ops::select(ops::equal(norm, 0), scalar_like(x, 0), x / norm);
}

}  // namespace

Operators normalisation_operators() {
  return {
      {"BatchNormalization", batch_norm},
      {"GroupNormalization", group_norm},
      {"InstanceNormalization", instance_norm},
      {"LayerNormalization", layer_norm},
      {"LogSoftmax", log_softmax},
      {"LpNormalization", lp_norm},
      {"RMSNormalization", rms_norm},
      {"Softmax", softmax},
  };
}

}  // namespace gw::onnx
