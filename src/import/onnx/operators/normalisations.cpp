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

// Statistics always have at least the precision of f32, which is the default.
void expect_default_precision(OnnxNode& node) {
  node.expect_default("stash_type", static_cast<int>(DType::F32));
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

// com.microsoft's norms are over the last axis, and have a smaller epsilon.
double small_epsilon(OnnxNode& node) { return node.real("epsilon", 1e-12); }

Value with_skip(OnnxNode& node, size_t bias) {
  expect_rank_at_least(node.input(0), 1);
  const Value x = node.optional_input(bias) ? node.input(0) + node.input(bias) : node.input(0);
  return x + node.input(1);
}

std::vector<Value> skip_layer_norm(OnnxNode& node) {
  const Value sum = with_skip(node, 4);
  const auto [normal, mean, inverse_deviation] =
      ops::standardise(sum, {sum.rank() - 1}, small_epsilon(node));
  return {ops::scale_and_shift(normal, node.input(2), node.optional_input(3), sum.dtype()), mean,
          inverse_deviation, sum};
}

std::vector<Value> skip_rms_norm(OnnxNode& node) {
  const Value sum = with_skip(node, 3);
  const Axes last = {sum.rank() - 1};
  const Value wide = ops::widened(sum);
  const Value inverse_root = 1 / ops::sqrt(ops::mean(wide * wide, last) + small_epsilon(node));
  return {ops::scale_and_shift(wide * inverse_root, node.input(2), {}, sum.dtype()),
          broadcast_to(scalar_like(wide, 0), inverse_root.shape()), inverse_root, sum};
}

std::vector<Value> embed_layer_norm(OnnxNode& node) {
  Graph& graph = node.graph();
  node.ignore("mask_index_type");
  const Value words = node.input_of_rank(0, 2);
  const Value places =
      node.optional_input(8) ? node.input_of_rank(8, 2) : graph.add(Iota{words.size(1)});
  Value sum = ops::take(node.input_of_rank(2, 2), 0, words) +
              ops::take(node.input_of_rank(3, 2), 0, places);
  if (node.optional_input(1))
    sum = sum + ops::take(node.input_of_rank(4, 2), 0, node.shaped(1, words.shape()));
  const Value mask = node.optional_input(7) ? node.shaped(7, words.shape())
                                            : broadcast_to(scalar_like(words, 0), words.shape());
  const Value lengths = reduce(Reduction::Sum, cast(ops::equal(mask, 1), DType::I32), {1});
  return {ops::layer_norm(sum, {2}, node.input(5), node.input(6), small_epsilon(node)),
          ops::squeeze(lengths, {1}), sum};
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
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.SimplifiedLayerNormalization", rms_norm},
      {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm},
  };
}

}  // namespace gw::onnx
