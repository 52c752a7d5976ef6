// Operators that quantise, dequantise, or work on quantised tensors.
#include "base/error.h"
#include "import/onnx/geometry.h"
#include "import/onnx/operators.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"
#include "ops/statistics.h"
#include "ops/windows.h"
#include "reference/interpreter.h"

namespace gw::onnx {
namespace {

using ops::Quantised;

// The inputs (x, scale, zero point) of QuantizeLinear and DequantizeLinear.
Quantised with_parameters(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t block = node.integer("block_size", 0);
  node.ignore("axis");
  const int axis = node.input(1).count() == 1 ? 0 : node.axis(x.rank(), 1);
  return {x, ops::spread(node.input(1), x.shape(), axis, block),
          ops::spread(node.optional_input(2), x.shape(), axis, block)};
}

DType type_attribute(OnnxNode& node, std::string_view name, DType fallback) {
  const int64_t number = node.integer(name, 0);
  return number == 0 ? fallback : to_dtype(number);
}

Value quantise_linear(OnnxNode& node) {
  const auto [given, stated_scale, zero] = with_parameters(node);
  const DType dtype = type_attribute(node, "output_dtype", zero ? zero.dtype() : DType::U8);
  const DType precision = type_attribute(node, "precision", stated_scale.dtype());
  if (!is_float(precision)) fail("expected a float scale, but got {}", long_name(precision));
  const Value x = cast(given, precision);
  const Value scale = cast(stated_scale, precision);
  if (node.flag("saturate", true) || is_integer(dtype)) return ops::quantise(x, scale, zero, dtype);
  return cast(ops::quantise(x, scale, zero, DType::F32), dtype);
}

Value dequantise_linear(OnnxNode& node) {
  Quantised x = with_parameters(node);
  // Kernels keep weights of 4 bits packed, but no narrower ones.
  if (const auto* stored = x.codes.as<Constant>(); stored && bit_width(x.codes.dtype()) == 2) {
    const DType nibble = is_signed_integer(x.codes.dtype()) ? DType::I4 : DType::U4;
    x.codes = constant(node.graph(), fold(Pointwise{Fn::Cast, nibble}, {&stored->tensor, 1}));
    if (x.zero) x.zero = cast(x.zero, nibble);
  }
  x.scale = cast(x.scale, type_attribute(node, "output_dtype", x.scale.dtype()));
  return ops::dequantise(x);
}

std::vector<Value> quantise_dynamically(OnnxNode& node) {
  const auto [codes, scale, zero] = ops::quantise_dynamically(node.input(0));
  return {codes, scale, zero};
}

// The three inputs (codes, scale, zero point) from `first` on.
Quantised triple(OnnxNode& node, size_t first) {
  return {node.input(first), ops::widened(node.input(first + 1)), node.optional_input(first + 2)};
}

// Quantises by the inputs (scale, zero point) from `first` on.
Value requantised(OnnxNode& node, Value x, size_t first, DType otherwise) {
  const Value zero = node.optional_scalar(first + 1);
  return ops::quantise(x, ops::widened(node.scalar(first)), zero, zero ? zero.dtype() : otherwise);
}

// A vector of a left operand's parameters has an entry for each row.
Quantised by_rows(Quantised x) {
  for (Value* parameter : {&x.scale, &x.zero}) {
    if (!*parameter || parameter->rank() != 1) continue;
    *parameter =
        reshape(*parameter, parameter->count() == 1 ? Shape() : Shape{parameter->count(), 1});
  }
  return x;
}

// Both scales broadcast against the product.
Value scaled_product(const Quantised& lhs, const Quantised& rhs, Value integer_bias = {}) {
  const Value sums = ops::integer_matmul(by_rows(lhs), rhs);
  const bool lacks_rows = lhs.codes.rank() == 1 && rhs.scale.rank() > 1;
  const Value scale = lacks_rows ? ops::squeeze(rhs.scale, {rhs.scale.rank() - 2}) : rhs.scale;
  return cast(integer_bias ? sums + integer_bias : sums, DType::F32) * (lhs.scale * scale);
}

Value plus_optional(Value x, Value addend) { return addend ? x + addend : x; }

Value matmul_integer(OnnxNode& node) {
  return ops::integer_matmul(by_rows({node.input(0), {}, node.optional_input(2)}),
                             {node.input(1), {}, node.optional_input(3)});
}

Value linear_matmul(OnnxNode& node) {
  return requantised(node, scaled_product(by_rows(triple(node, 0)), triple(node, 3)), 6, DType::U8);
}

Value matmul_integer_to_float(OnnxNode& node) {
  const auto operand = [&](size_t side) {
    return Quantised{node.input(side), ops::widened(node.input(2 + side)),
                     node.optional_input(4 + side)};
  };
  return plus_optional(cast(scaled_product(operand(0), operand(1)), node.input(2).dtype()),
                       node.optional_input(6));
}

Value dynamic_matmul(OnnxNode& node) {
  return plus_optional(scaled_product(ops::quantise_dynamically(node.input(0)), triple(node, 1)),
                       node.optional_input(4));
}

Value gemm(OnnxNode& node) {
  const auto matrix = [&](size_t first, std::string_view transposed) {
    Quantised x = triple(node, first);
    x.codes = node.input_of_rank(first, 2);
    if (node.flag(transposed)) x.codes = transpose(x.codes, {1, 0});
    return x;
  };
  const Value result =
      scaled_product(by_rows(matrix(0, "transA")), matrix(3, "transB"), node.optional_input(6)) *
      node.real("alpha", 1);
  return node.optional_input(7) ? requantised(node, result, 7, node.input(0).dtype()) : result;
}

// Gives a function an image with its channels last, and its result in the node's own layout.
Value with_channels_last(OnnxNode& node, Value x, const std::function<Value(Value)>& function) {
  if (node.flag("channels_last")) return function(x);
  return ops::to_channels_first(function(ops::to_channels_last(x)));
}

// The i32 sums. They and x have their channels last.
Value conv_sums(OnnxNode& node, const Quantised& x, Quantised weights) {
  const Conv conv{
      geometry(node, window_of_weights(node, weights.codes), node.flag("channels_last")),
      node.integer("group", 1)};
  weights.codes = ops::to_window_first(weights.codes);
  return ops::integer_conv(x, weights, conv);
}

Value conv_integer(OnnxNode& node) {
  return with_channels_last(node, node.input(0), [&](Value image) {
    return conv_sums(node, {image, {}, node.optional_scalar(2)},
                     {node.input(1), {}, node.optional_input(3)});
  });
}

Value linear_conv(OnnxNode& node) {
  return with_channels_last(node, node.input(0), [&](Value image) {
    const Quantised weights = triple(node, 3);
    const Value sums = plus_optional(conv_sums(node, {image, {}, node.optional_scalar(2)}, weights),
                                     node.optional_input(8));
    const Value real = cast(sums, DType::F32) * (node.scalar(1) * weights.scale);
    return requantised(node, real, 6, DType::U8);
  });
}

// An operator on `count` triples, followed by its result's scale and zero point.
Operator linear(size_t count, const std::function<Value(OnnxNode&, std::vector<Value>)>& function) {
  return [=](OnnxNode& node) {
    std::vector<Value> operands;
    for (size_t first = 0; first < 3 * count; first += 3) {
      operands.push_back(ops::dequantise(
          {node.input(first), node.scalar(first + 1), node.optional_scalar(first + 2)}));
    }
    return requantised(node, function(node, operands), 3 * count, node.input(0).dtype());
  };
}

Value global_average(OnnxNode& node, const std::vector<Value>& operands) {
  const int first = node.flag("channels_last") ? 1 : 2;
  expect_rank_at_least(operands[0], 3);
  return ops::mean(operands[0], axis_range(first, first + operands[0].rank() - 2));
}

Value average_pool(OnnxNode& node, const std::vector<Value>& operands) {
  const ops::Pooling windows = pooling(node, node.flag("channels_last"));
  return with_channels_last(node, operands[0], [&](Value image) {
    if (!node.flag("count_include_pad")) return ops::average_pool(image, windows, false);
    // Unlike AveragePool, this also counts what hangs over the padding.
    const Size taps = product(to_shape(windows.geometry.window));
    return ops::pool(Reduction::Sum, image, windows) /
           ops::size_value(node.graph(), taps, image.dtype());
  });
}

Value softmax(OnnxNode& node) {
  const Value x = ops::dequantise({node.input(0), node.scalar(1), node.optional_scalar(2)});
  const int axis = node.axis(x.rank(), -1);
  const Value shares =
      ops::softmax(x, axis_range(axis, node.integer("opset") < 13 ? x.rank() : axis + 1));
  // ONNX Runtime rounds the number of steps from 0 to 1 down.
  const Value steps = shares * ops::floor(1 / node.scalar(3));
  return ops::quantise(steps, scalar_like(x, 1), node.optional_scalar(4), node.input(0).dtype());
}

Value leaky_relu(OnnxNode& node, const std::vector<Value>& operands) {
  return ops::leaky_relu(operands[0], scalar_like(operands[0], node.real("alpha", 0.01)));
}

Value linear_concat(OnnxNode& node) {
  std::vector<Value> parts;
  for (size_t first = 2; parts.empty() || node.optional_input(first); first += 3) {
    parts.push_back(requantised(node, ops::dequantise(triple(node, first)), 0, DType::U8));
  }
  return concat(parts, node.axis(parts[0].rank()));
}

Value linear_where(OnnxNode& node) {
  const auto operand = [&](size_t first) {
    return requantised(node, ops::dequantise(triple(node, first)), 7, DType::U8);
  };
  return ops::select(node.input(0), operand(1), operand(4));
}

}  // namespace

Operators quantised_operators() {
  using Values = const std::vector<Value>&;
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantise_linear},
      {"DynamicQuantizeLinear", quantise_dynamically},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", linear_conv},
      {"QLinearMatMul", linear_matmul},
      {"QuantizeLinear", quantise_linear},
      {"com.microsoft.DequantizeLinear", dequantise_linear},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft.QGemm", gemm},
      {"com.microsoft.QLinearAdd", linear(2, [](OnnxNode&, Values x) { return x[0] + x[1]; })},
      {"com.microsoft.QLinearAveragePool", linear(1, average_pool)},
      {"com.microsoft.QLinearConcat", linear_concat},
      {"com.microsoft.QLinearConv", linear_conv},
      {"com.microsoft.QLinearGlobalAveragePool", linear(1, global_average)},
      {"com.microsoft.QLinearLeakyRelu", linear(1, leaky_relu)},
      {"com.microsoft.QLinearMul", linear(2, [](OnnxNode&, Values x) { return x[0] * x[1]; })},
      {"com.microsoft.QLinearSigmoid",
       linear(1, [](OnnxNode&, Values x) { return ops::sigmoid(x[0]); })},
      {"com.microsoft.QLinearSoftmax", softmax},
      {"com.microsoft.QLinearWhere", linear_where},
      {"com.microsoft.QuantizeLinear", quantise_linear},
  };
}

}  // namespace gw::onnx
