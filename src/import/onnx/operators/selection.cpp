// Operators that rank, select or write by index.
#include <limits>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/ordering.h"

namespace gw::onnx {
namespace {

// The element that is there counts as one of the terms. Integers round down.
Value scatter_mean(Value data, const std::vector<Value>& indices, Value updates) {
  const DType wide = is_float(data.dtype())       ? DType::F64
                     : data.dtype() == DType::U64 ? DType::U64
                                                  : DType::I64;
  const auto ones = [&](Value like) {
    return broadcast_to(scalar(data.graph(), wide, 1), like.shape());
  };
  const Value sums =
      ops::scatter(cast(data, wide), 0, indices, cast(updates, wide), Reduction::Sum);
  const Value counts = ops::scatter(ones(data), 0, indices, ones(updates), Reduction::Sum);
  const Value divisible = is_float(wide) ? sums : sums - ops::floor_remainder(sums, counts);
  return cast(divisible / counts, data.dtype());
}

Value scatter_into(OnnxNode& node, Value data, const std::vector<Value>& indices, Value updates) {
  const std::string name = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (name == "mean") return scatter_mean(data, indices, updates);
  std::optional<Reduction> reduction;
  if (name == "add") reduction = Reduction::Sum;
  if (name == "mul") reduction = Reduction::Product;
  if (name == "max") reduction = Reduction::Max;
  if (name == "min") reduction = Reduction::Min;
  return ops::scatter(data, 0, indices, updates, reduction);
}

Value scatter_elements(OnnxNode& node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  return scatter_into(node, data, ops::element_indices(data, indices, node.axis(data.rank(), 0)),
                      node.shaped(2, indices.shape()));
}

Value scatter_nd(OnnxNode& node) {
  Value data = node.input(0);
  Value points = node.with_fixed_last_axis(node.input(1));
  if (points.rank() > 0 && points.size(-1) == 0) {
    data = ops::unsqueeze(data, {0});
    points = ops::with_first_coordinate(points);
  }
  const std::vector<Value> indices = ops::coordinate_indices(data, points, 0);
  const Value updates = node.shaped(2, ops::gather(data, 0, indices).shape());
  return reshape(scatter_into(node, data, indices, updates), node.input(0).shape());
}

Value tensor_scatter(OnnxNode& node) {
  const Value cache = node.input(0);
  const int axis = node.axis(cache.rank(), -2);
  if (axis == 0) fail("the axis can't be the batch's");
  Shape shape = cache.shape();
  shape[axis] = node.input_of_rank(1, cache.rank()).size(axis);
  const Shape places(shape.begin(), shape.begin() + axis + 1);
  std::vector<Value> indices;
  for (int i = 0; i <= axis; ++i) indices.push_back(ops::positions(node.graph(), places, i));
  Value& place = indices.back();
  if (node.optional_input(2))
    place = place + ops::along_axis(node.shaped(2, {shape[0]}), 0, axis + 1);
  if (node.choice("mode", {"linear", "circular"}) == "circular") {
    place = ops::floor_remainder(place, ops::size_value(node.graph(), cache.size(axis)));
  }
  return ops::scatter(cache, 0, indices, node.shaped(1, shape));
}

Value reverse_sequence(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 2);
  const Axes axes = to_axes({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, 2);
  const Shape places = {x.size(0), x.size(1)};
  std::vector<Value> indices = {ops::positions(node.graph(), places, 0),
                                ops::positions(node.graph(), places, 1)};
  const Value lengths = ops::along_axis(node.shaped(1, {x.size(axes[0])}), axes[0], 2);
  Value& time = indices[axes[1]];
  time = ops::select(ops::less(time, lengths), lengths - 1 - time, time);
  return ops::gather(x, 0, indices);
}

Operator cumulative(Reduction reduction) {
  return [reduction](OnnxNode& node) {
    const Value x = node.input(0);
    return ops::running(reduction, x, to_axis(node.whole_number(1), x.rank()),
                        node.flag("exclusive"), node.flag("reverse"));
  };
}

Value cumulative_log_sum_exp(OnnxNode& node) {
  const Value x = node.input(0);
  return ops::running_log_sum_exp(x, node.axis(x.rank(), 0), node.symbols());
}

std::vector<Value> top_k(OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), -1);
  node.ignore("sorted");  // Sorted is one of the orders that are allowed otherwise.
  const Size k = node.opset() < 10 ? node.integer("k") : node.size(1);
  const Value positions = ops::top_positions(x, axis, k, node.flag("largest", true));
  return {ops::gather_elements(x, positions, axis), positions};
}

Value nonzero(OnnxNode& node) { return ops::nonzero(node.input(0), node.symbols()); }

// Without an axis, the input counts as flat.
std::pair<Value, int> along_optional_axis(OnnxNode& node) {
  const Value x = node.input(0);
  if (node.has("axis")) return {x, node.axis(x.rank())};
  return {reshape(x, {x.count()}), 0};
}

Value compress(OnnxNode& node) {
  const auto [x, axis] = along_optional_axis(node);
  const Value condition = node.input_of_rank(1, 1);
  const Value used = slice(condition, 0, 0, min(condition.size(0), x.size(axis)));
  return ops::take(x, axis, ops::true_positions(used, node.symbols()));
}

std::vector<Value> unique(OnnxNode& node) {
  const auto [x, axis] = along_optional_axis(node);
  const auto [first, inverse, counts] =
      ops::distinct(x, axis, node.flag("sorted", true), node.symbols());
  return {ops::take(x, axis, first), first, inverse, counts};
}

std::vector<Value> unique_in_order(OnnxNode& node) {
  const Value x = node.input_of_rank(0, 1);
  const auto [first, inverse, counts] = ops::distinct(x, 0, false, node.symbols());
  return {ops::take(x, 0, first), inverse, counts};
}

Value non_max_suppression(OnnxNode& node) {
  const Value scores = node.input_of_rank(1, 3);
  Value boxes = node.shaped(0, {scores.size(0), scores.size(2), 4});
  if (node.flag("center_point_box")) {
    const Value centres = slice(boxes, 2, 0, 2);
    const Value halves = slice(boxes, 2, 2, 2) * 0.5;
    boxes = concat({centres - halves, centres + halves}, 2);
  }
  const auto or_zero = [&](size_t position, DType dtype) {
    return node.optional_input(position) ? node.scalar(position) : scalar(node.graph(), dtype, 0);
  };
  return ops::non_max_suppression({boxes, scores, ops::maximum(or_zero(2, DType::I64), 0),
                                   or_zero(3, DType::F32), node.optional_scalar(4)},
                                  node.symbols());
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", compress},
      {"CumProd", cumulative(Reduction::Product)},
      {"CumSum", cumulative(Reduction::Sum)},
      {"LogCumSumExp", cumulative_log_sum_exp},
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", nonzero},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
      {"TopK", top_k},
      {"Unique", unique},
      {"com.microsoft.Unique", unique_in_order},
  };
}

}  // namespace gw::onnx
