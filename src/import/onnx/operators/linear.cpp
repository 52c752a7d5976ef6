// Matrix products, and the sliding windows of convolution and pooling.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/windows.h"

namespace gw::onnx {
namespace {

Value matrix_product(OnnxNode& node) { return matmul(node.input(0), node.input(1)); }

Value gemm(OnnxNode& node) {
  const auto matrix = [&](size_t position, std::string_view transposed) {
    const Value x = node.input(position);
    if (x.rank() != 2) fail("expected a matrix, but got {}", to_string(x.type()));
    return node.flag(transposed) ? transpose(x, {1, 0}) : x;
  };
  const auto scaled = [&](Value x, std::string_view attribute) {
    const double factor = node.real(attribute, 1);
    if (!is_float(x.dtype()) && factor != std::floor(factor)) {
      fail("{} = {} isn't supported for integers", attribute, factor);
    }
    return factor == 1 ? x : x * factor;
  };
  const Value result = scaled(matmul(matrix(0, "transA"), matrix(1, "transB")), "alpha");
  const Value addend = node.optional_input(2);
  if (node.real("beta", 1) == 0 || !addend) return result;
  return result + broadcast_to(scaled(addend, "beta"), result.shape());
}

// A list of `count` entries that are at least `least`, which is also their default.
Dims window_list(OnnxNode& node, std::string_view attribute, size_t count, int64_t least) {
  constexpr int64_t most = std::numeric_limits<int32_t>::max();
  Dims list = node.integers(attribute, Dims(count, least));
  const auto is_valid = [&](int64_t entry) { return entry >= least && entry <= most; };
  if (list.size() != count || !std::ranges::all_of(list, is_valid)) {
    fail("expected {} entries from {} to {} in '{}', but got [{}]", count, least, most, attribute,
         fmt::join(list, ", "));
  }
  return list;
}

Geometry geometry(OnnxNode& node, Dims window) {
  const Value x = node.input(0);
  const size_t rank = window.size();
  const Shape pads = to_shape(window_list(node, "pads", 2 * rank, 0));
  const auto middle = pads.begin() + std::ssize(window);
  Geometry stated{std::move(window), window_list(node, "strides", rank, 1),
                  window_list(node, "dilations", rank, 1), Shape(pads.begin(), middle),
                  Shape(middle, pads.end())};
  const std::string mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode == "NOTSET") return stated;
  if (pads != Shape(2 * rank, 0)) fail("'pads' can't be given with auto_pad = '{}'", mode);
  if (mode == "VALID") return stated;
  const Shape spatial(x.shape().begin() + 2, x.shape().end());
  return ops::with_same_padding(std::move(stated), spatial, mode == "SAME_LOWER");
}

Value conv(OnnxNode& node) {
  const Value x = node.input(0);
  const Value weights = node.input(1);
  expect_rank_at_least(x, 3);
  if (weights.rank() != x.rank() || !is_static(weights.shape())) {
    fail("expected weights of rank {} and fixed sizes, but got {}", x.rank(),
         to_string(weights.type()));
  }
  const Dims window = static_dims(Shape(weights.shape().begin() + 2, weights.shape().end()));
  if (const Dims stated = node.integers("kernel_shape", window); stated != window) {
    fail("kernel_shape is [{}], but the weights are {}", fmt::join(stated, ", "),
         to_string(weights.type()));
  }
  return ops::conv_channels_first(x, weights, node.optional_input(2),
                                  {geometry(node, window), node.integer("group", 1)});
}

ops::Pooling pooling(OnnxNode& node) {
  const Value x = node.input(0);
  expect_rank_at_least(x, 3);
  if (!node.has("kernel_shape")) fail("the attribute 'kernel_shape' is missing");
  return {geometry(node, window_list(node, "kernel_shape", x.rank() - 2, 1)),
          node.flag("ceil_mode")};
}

Value max_pool(OnnxNode& node) {
  node.ignore("storage_order");  // It concerns the indices, which we don't give.
  const ops::Pooling windows = pooling(node);
  const Value x = ops::to_channels_last(node.input(0));
  return ops::to_channels_first(ops::pool(Reduction::Max, x, windows));
}

Value average_pool(OnnxNode& node) {
  const ops::Pooling windows = pooling(node);
  const Value x = ops::to_channels_last(node.input(0));
  return ops::to_channels_first(ops::average_pool(x, windows, node.flag("count_include_pad")));
}

}  // namespace

Operators linear_operators() {
  return {
      {"AveragePool", average_pool}, {"Conv", conv},        {"Gemm", gemm},
      {"MatMul", matrix_product},    {"MaxPool", max_pool},
  };
}

}  // namespace gw::onnx
