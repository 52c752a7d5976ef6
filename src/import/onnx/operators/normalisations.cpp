// Softmax, the losses on it, and the norms.
#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"
#include "ops/windows.h"

namespace gw::onnx {
namespace {

double epsilon(OnnxNode& node) { return node.real("epsilon", 1e-5); }

DType stash_type(OnnxNode& node) {
  const int64_t number = node.integer("stash_type", 0);
  return number == 0 ? DType::F32 : to_dtype(number);
}

// The input, for statistics in the stash type. They always have at least the precision of f32.
Value stashed_input(OnnxNode& node) {
  const Value x = node.input(0);
  return stash_type(node) == DType::F64 ? cast(x, DType::F64) : ops::widened(x);
}

Axes trailing_axes(OnnxNode& node, int64_t default_axis) {
  const int rank = node.input(0).rank();
  return axis_range(node.axis(rank, default_axis), rank);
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

Value hardmax(OnnxNode& node) {
  const Value x = node.input(0);
  const Axes axes = softmax_axes(node);
  const Value rows = ops::merge_axes(x, axes[0], static_cast<int>(axes.size()));
  const Value best = ops::position_of(Reduction::Max, rows, axes[0], false);
  const Value is_best = ops::equal(ops::positions(node.graph(), rows.shape(), axes[0]), best);
  return reshape(cast(is_best, x.dtype()), x.shape());
}

Value likelihood_loss(OnnxNode& node, Value logarithms) {
  expect_rank_at_least(logarithms, 2);
  Shape items = logarithms.shape();
  items.erase(items.begin() + 1);
  Value labels = cast(node.shaped(1, items), DType::I64);
  Value counts = broadcast_to(scalar(node.graph(), DType::Bool, 1), items);
  if (node.has("ignore_index")) {
    counts = ops::negation(
        ops::equal(labels, ops::size_value(node.graph(), node.integer("ignore_index"))));
    labels = ops::select(counts, labels, scalar_like(labels, 0));
  }
  const Value picked = ops::widened(
      ops::squeeze(ops::gather_elements(logarithms, ops::unsqueeze(labels, {1}), 1), {1}));
  const Value zero = scalar_like(picked, 0);
  const Value weights =
      node.optional_input(2)
          ? ops::widened(ops::take(node.shaped(2, {logarithms.size(1)}), 0, labels))
          : scalar_like(picked, 1);
  Value loss = ops::select(counts, -picked * weights, zero);
  const auto total = [](Value x) {
    return reshape(reduce(Reduction::Sum, x, axis_range(0, x.rank())), {});
  };
  const std::string reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") loss = total(loss);
  if (reduction == "mean") loss = loss / total(ops::select(counts, weights, zero));
  return cast(loss, logarithms.dtype());
}

Value negative_log_likelihood(OnnxNode& node) { return likelihood_loss(node, node.input(0)); }

std::vector<Value> cross_entropy(OnnxNode& node) {
  expect_rank_at_least(node.input(0), 2);
  const Value logarithms = ops::log_softmax(node.input(0), {1});
  return {likelihood_loss(node, logarithms), logarithms};
}

std::vector<Value> layer_norm(OnnxNode& node) {
  const auto [normal, mean, inverse_deviation] =
      ops::standardise(stashed_input(node), trailing_axes(node, -1), epsilon(node));
  // ONNX Runtime's own form, before opset 17, gives the scale's type.
  const DType dtype = node.input(node.opset() < 17 ? 1 : 0).dtype();
  return {ops::scale_and_shift(normal, node.input(1), node.optional_input(2), dtype),
          cast(mean, stash_type(node)), cast(inverse_deviation, stash_type(node))};
}

std::vector<Value> rms_norm(OnnxNode& node) {
  const Value x = stashed_input(node);
  const Value factor = ops::inverse_rms(x, trailing_axes(node, -1), epsilon(node));
  return {ops::scale_and_shift(x * factor, node.input(1), {}, node.input(1).dtype()),
          cast(factor, stash_type(node))};
}

Value instance_norm(OnnxNode& node) {
  return ops::instance_norm(node.input(0), per_channel(node, 1), per_channel(node, 2),
                            epsilon(node));
}

Value group_norm(OnnxNode& node) {
  const Value x = stashed_input(node);
  expect_rank_at_least(x, 2);
  const int64_t groups = node.integer("num_groups");
  // Before opset 21, the scale and the bias have one element for each group.
  const auto parameter = [&](size_t position) {
    if (node.opset() >= 21) return per_channel(node, position);
    const Value column = reshape(node.input(position), {groups, 1});
    const Value repeated = broadcast_to(column, {groups, floor_div(x.size(1), groups)});
    return ops::along_axis(reshape(repeated, {x.size(1)}), 1, x.rank());
  };
  return cast(ops::group_norm(x, groups, parameter(1), parameter(2), epsilon(node)),
              node.input(0).dtype());
}

Value lp_norm(OnnxNode& node) {
  const Value x = node.input(0);
  const Axes axes = {node.axis(x.rank(), -1)};
  const int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) fail_unsupported("p = {} isn't supported; expected 1 or 2", order);
  const Value norm = order == 1 ? reduce(Reduction::Sum, ops::abs(x), axes)
                                : ops::sqrt(reduce(Reduction::Sum, x * x, axes));
  return ops::select(ops::equal(norm, 0), scalar_like(x, 0), x / norm);
}

Value local_response_norm(OnnxNode& node) {
  const Value x = ops::widened(node.input(0));
  expect_rank_at_least(x, 2);
  const int64_t size = node.integer("size");
  const Geometry channels{{size}, {1}, {1}, {(size - 1) / 2}, {size / 2}};
  const Value sums = ops::pool(Reduction::Sum, ops::merge_axes(x * x, 2, x.rank() - 2), {channels});
  const Value base =
      reshape(sums, x.shape()) * (node.real("alpha", 1e-4) / static_cast<double>(size)) +
      node.real("bias", 1);
  return cast(x * ops::power(base, scalar_like(x, -node.real("beta", 0.75))),
              node.input(0).dtype());
}

Value mean_variance_norm(OnnxNode& node) {
  const Value x = ops::widened(node.input(0));
  Axes axes = to_axes(node.integers("axes", Dims{0, 2, 3}), x.rank());
  if (axes.empty()) axes = axis_range(0, x.rank());
  const Value centred = x - ops::mean(x, axes);
  return cast(
      centred / (ops::sqrt(ops::mean(centred * centred, axes)) + node.real("epsilon", 1e-9)),
      node.input(0).dtype());
}

}  // namespace

Operators normalisation_operators() {
  return {
      {"GroupNormalization", group_norm},
      {"Hardmax", hardmax},
      {"InstanceNormalization", instance_norm},
      {"LRN", local_response_norm},
      {"LayerNormalization", layer_norm},
      {"LogSoftmax", log_softmax},
      {"LpNormalization", lp_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"NegativeLogLikelihoodLoss", negative_log_likelihood},
      {"RMSNormalization", rms_norm},
      {"SimplifiedLayerNormalization", rms_norm},
      {"Softmax", softmax},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
      {"com.microsoft.SimplifiedLayerNormalization", rms_norm},
  };
}

}  // namespace gw::onnx
