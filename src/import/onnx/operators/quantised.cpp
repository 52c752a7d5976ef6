// Operators that quantise, dequantise, or work on quantised tensors.
#include "base/error.h"
#include "import/onnx/geometry.h"
#include "import/onnx/operators.h"
#include "import/onnx/stored_tensor.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"
#include "ops/statistics.h"
#include "ops/windows.h"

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

Value scaled_product(const Quantised& lhs, const Quantised& rhs, Value integer_bias = {}) {
  const Value sums = ops::integer_matmul(by_rows(lhs), rhs);
  return cast(integer_bias ? sums + integer_bias : sums, DType::F32) *
         (by_rows(lhs).scale * rhs.scale);
}

Value plus_optional(Value x, Value addend) { return addend ? x + addend : x; }

Value matmul_integer(OnnxNode& node) {
  return ops::integer_matmul(by_rows({node.input(0), {}, node.optional_input(2)}),
                             {node.input(1), {}, node.optional_input(3)});
}

Value linear_matmul(OnnxNode& node) {
  return requantised(node, scaled_product(triple(node, 0), triple(node, 3)), 6, DType::U8);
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
      scaled_product(matrix(0, "transA"), matrix(3, "transB"), node.optional_input(6)) *
      node.real("alpha", 1);
  return node.optional_input(7) ? requantised(node, result, 7, node.input(0).dtype()) : result;
}

// The i32 sums, with the channels last.
Value conv_sums(OnnxNode& node, Quantised x, Quantised weights) {
  const Conv conv{geometry(node, window_of_weights(node, weights.codes)), node.integer("group", 1)};
  x.codes = ops::to_channels_last(x.codes);
  weights.codes = ops::to_window_first(weights.codes);
  return ops::integer_conv(x, weights, conv);
}

Value conv_integer(OnnxNode& node) {
  return ops::to_channels_first(conv_sums(node, {node.input(0), {}, node.optional_scalar(2)},
                                          {node.input(1), {}, node.optional_input(3)}));
}

Value linear_conv(OnnxNode& node) {
  const Quantised weights = triple(node, 3);
  const Value sums =
      plus_optional(conv_sums(node, triple(node, 0), weights), node.optional_input(8));
  const Value real = cast(sums, DType::F32) * (node.scalar(1) * weights.scale);
  return ops::to_channels_first(requantised(node, real, 6, DType::U8));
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
  node.expect_default("channels_last", 0);
  expect_rank_at_least(operands[0], 3);
  const Dims window = window_list(node, "kernel_shape", operands[0].rank() - 2, 1);
  return ops::to_channels_first(ops::average_pool(ops::to_channels_last(operands[0]),
                                                  {geometry(node, window), node.flag("ceil_mode")},
                                                  node.flag("count_include_pad")));
}

Value softmax(OnnxNode& node, const std::vector<Value>& operands) {
  const int rank = operands[0].rank();
  const int axis = node.axis(rank, -1);
  return ops::softmax(operands[0], axis_range(axis, node.integer("opset") < 13 ? rank : axis + 1));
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

// Codes that ONNX Runtime packs into bytes along the last axis, of which `length` count.
Value unpacked(Value bytes, int64_t bits, const Size& length) {
  if (bits != 4 && bits != 8) fail("bits = {} isn't supported; expected 4 or 8", bits);
  Value codes = bytes;
  if (bits == 4) {
    const auto* stored = (bytes.as<Reshape>() ? bytes.operand(0) : bytes).as<Constant>();
    if (!stored) fail("packed 4-bit weights and zero points must be constants");
    Dims dims = static_dims(bytes.shape());
    dims.back() *= 2;
    codes = constant(bytes.graph(), unpack_nibbles(stored->tensor, DType::U4, dims));
  }
  return slice(codes, codes.rank() - 1, 0, length);
}

Value middle_code(Value codes) {
  return scalar_like(codes,
                     is_signed_integer(codes.dtype()) ? 0 : 1 << (bit_width(codes.dtype()) - 1));
}

Value matmul_n_bits(OnnxNode& node) {
  node.ignore("accuracy_level");  // It allows a lower precision, which we don't use.
  const Shape shape{node.integer("N"), node.integer("K")};
  const int64_t bits = node.integer("bits", 4);
  const int64_t block = node.integer("block_size");
  if (block < 16 || block % 2 != 0) fail("expected an even block_size of at least 16");
  const Size blocks = ceil_div(shape[1], block);
  const auto rows_of = [&](size_t position, const Size& codes) {
    const Value bytes = reshape(node.input(position), {shape[0], ceil_div(codes * bits, 8)});
    if (bytes.dtype() != DType::U8) fail("expected bytes, but got {}", to_string(bytes.type()));
    return unpacked(bytes, bits, codes);
  };
  const Value codes = slice(rows_of(1, blocks * block), 1, 0, shape[1]);
  const Value scale = reshape(node.input(2), {shape[0], blocks});
  Value zero = node.optional_input(3);
  zero = !zero                    ? middle_code(codes)
         : is_float(zero.dtype()) ? reshape(zero, scale.shape())
                                  : rows_of(3, blocks);
  const Value weights = ops::dequantise(
      {codes, ops::spread(scale, shape, 1, block), ops::spread(zero, shape, 1, block)});
  return plus_optional(matmul(node.input(0), transpose(weights, {1, 0})), node.optional_input(5));
}

Value gather_quantised(OnnxNode& node) {
  Value codes = node.input(0);
  const Value scale = node.input(2);
  Value zero = node.optional_input(3);
  const int64_t bits = node.integer("bits", 4);
  expect_rank_at_least(codes, 1);
  if (codes.dtype() == DType::U8) {
    codes = unpacked(codes, bits, codes.size(-1) * (bits == 4 ? 2 : 1));
    zero = zero ? unpacked(zero, bits, scale.size(-1)) : middle_code(codes);
  }
  const int axis = to_axis(node.integer("quantize_axis", 1), codes.rank());
  const int64_t block = node.integer("block_size", 128);
  const Value table = ops::dequantise({codes, ops::spread(scale, codes.shape(), axis, block),
                                       ops::spread(zero, codes.shape(), axis, block)});
  return ops::take(table, to_axis(node.integer("gather_axis", 0), codes.rank()), node.input(1));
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
      {"com.microsoft.GatherBlockQuantized", gather_quantised},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft.MatMulNBits", matmul_n_bits},
      {"com.microsoft.QGemm", gemm},
      {"com.microsoft.QLinearAdd", linear(2, [](OnnxNode&, Values x) { return x[0] + x[1]; })},
      {"com.microsoft.QLinearAveragePool", linear(1, average_pool)},
      {"com.microsoft.QLinearConcat", linear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", linear(1, global_average)},
      {"com.microsoft.QLinearLeakyRelu", linear(1, leaky_relu)},
      {"com.microsoft.QLinearMul", linear(2, [](OnnxNode&, Values x) { return x[0] * x[1]; })},
      {"com.microsoft.QLinearSigmoid",
       linear(1, [](OnnxNode&, Values x) { return ops::sigmoid(x[0]); })},
      {"com.microsoft.QLinearSoftmax", linear(1, softmax)},
      {"com.microsoft.QuantizeLinear", quantise_linear},
  };
}

}  // namespace gw::onnx
