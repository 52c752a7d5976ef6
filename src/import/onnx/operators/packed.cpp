// Operators on codes that are packed into bytes or words.
#include <array>
#include <bit>
#include <limits>
#include <map>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "import/onnx/operators/transformers/bit_fields.h"
#include "ops/bits.h"
#include "ops/elementary.h"
#include "ops/gguf.h"
#include "ops/indexing.h"
#include "ops/quantisation.h"

namespace gw::onnx {
namespace {

// Each `count` codes are the digits of a number, which takes `bits` bits.
struct Grouping {
  int64_t radix;
  int64_t count;
  int bits;
};

Grouping grouping(OnnxNode& node) {
  if (node.has("bits")) {
    const int64_t bits = node.integer("bits");
    if (bits < 1 || bits > 8) fail("expected 1 to 8 bits, but got {}", bits);
    return {int64_t{1} << bits, 1, static_cast<int>(bits)};
  }
  const int64_t radix = node.integer("radix");
  const int64_t count = node.integer("group_size");
  if (radix < 2 || radix > 256 || count < 1) {
    fail("expected a radix from 2 to 256 and a positive group_size, but got {} and {}", radix,
         count);
  }
  int64_t numbers = 1;
  for (int64_t i = 0; i < count; ++i) {
    if (numbers > std::numeric_limits<int64_t>::max() / radix) {
      fail("{} digits of radix {} don't fit into an int64", count, radix);
    }
    numbers *= radix;
  }
  return {radix, count, static_cast<int>(std::bit_width(static_cast<uint64_t>(numbers - 1)))};
}

Value pack(OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), -1);
  const auto [radix, count, bits] = grouping(node);
  const DType word = to_dtype(node.integer("output_type", static_cast<int>(DType::U8)));
  if (word != DType::U8 && word != DType::U32) {
    fail("expected words of uint8 or uint32, but got {}", long_name(word));
  }
  const Value groups = ops::from_digits(ops::move_axis(x, axis, x.rank() - 1), radix, count);
  const Value words = ops::from_digits(ops::to_digits(groups, 2, bits), 2, bit_width(word));
  return ops::move_axis(cast(words, word), x.rank() - 1, axis);
}

Value unpack(OnnxNode& node) {
  const Value x = node.input(0);
  if (x.dtype() != DType::U8 && x.dtype() != DType::U32) {
    fail("expected words of uint8 or uint32, but got {}", long_name(x.dtype()));
  }
  const int axis = node.axis(x.rank(), -1);
  const int last = x.rank() - 1;
  const auto [radix, count, bits] = grouping(node);
  const Size length = node.size(1);
  const Value stream = ops::to_digits(ops::move_axis(x, axis, last), 2, bit_width(x.dtype()));
  const Value codes = ops::to_digits(ops::from_digits(stream, 2, bits), radix, count);
  return ops::move_axis(cast(slice(codes, last, 0, length), DType::U8), last, axis);
}

// The codes of each byte along the last axis, from its low bits on.
Value unpacked(Value bytes, int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8)
    fail_unsupported("bits = {} isn't supported; expected 2, 4 or 8", bits);
  if (bytes.dtype() != DType::U8) fail("expected bytes, but got {}", to_string(bytes.type()));
  if (bits == 8) return bytes;
  if (const Value stored = stored_bit_fields(bytes, bits)) return stored;
  return cast(ops::to_digits(bytes, 1 << bits, 8 / bits), DType::U4);
}

Value first_codes(Value bytes, int64_t bits, const Size& length) {
  expect_rank_at_least(bytes, 1);
  return slice(unpacked(bytes, bits), bytes.rank() - 1, 0, length);
}

Value middle_code(Value codes, int64_t bits) { return scalar_like(codes, 1 << (bits - 1)); }

// 0 leaves it open, and 1 is f32.
std::optional<DType> accuracy_type(int64_t level) {
  if (level == 2) return DType::F16;
  if (level == 3) return DType::BF16;
  return level == 4 ? std::optional(DType::I8) : std::nullopt;
}

Value matmul_n_bits(OnnxNode& node) {
  const MatMul op{.accepted_type = accuracy_type(node.integer("accuracy_level", 0))};
  node.expect_default("weight_prepacked", 0);
  const Shape shape{node.integer("N"), node.integer("K")};
  const int64_t bits = node.integer("bits", 4);
  const int64_t block = node.integer("block_size");
  if (block < 16 || block % 2 != 0) fail("expected an even block_size of at least 16");
  const Size blocks = ceil_div(shape[1], block);
  const auto rows_of = [&](size_t position, const Size& codes) {
    return first_codes(reshape(node.input(position), {shape[0], ceil_div(codes * bits, 8)}), bits,
                       codes);
  };
  const Value codes = slice(rows_of(1, blocks * block), 1, 0, shape[1]);
  const Value scale = reshape(node.input(2), {shape[0], blocks});
  Value zero = node.optional_input(3);
  zero = !zero                    ? middle_code(codes, bits)
         : is_float(zero.dtype()) ? reshape(zero, scale.shape())
                                  : rows_of(3, blocks);
  // An input can name each column's block.
  const auto for_each_code = [&](Value parameter) {
    if (!node.optional_input(4) || parameter.rank() == 0)
      return ops::spread(parameter, shape, 1, block);
    return ops::take(parameter, 1, slice(node.input_of_rank(4, 1), 0, 0, shape[1]));
  };
  const Value weights = ops::dequantise({codes, for_each_code(scale), for_each_code(zero)});
  const Value result = matmul(node.input(0), transpose(weights, {1, 0}), op);
  return node.optional_input(5) ? result + node.input(5) : result;
}

// What the 16 codes of bitsandbytes stand for, as a share of their block's largest magnitude.
constexpr std::array<double, 16> float_levels = {
    0,    1.0 / 192,  2.0 / 3,  1,  1.0 / 3,  0.5,  1.0 / 6,  0.25,
    -0.0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25};
constexpr std::array<double, 16> normal_levels = {
    -1,        -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
    0.0795803, 0.1609302,  0.2461123,   0.33791524,  0.44070983,  0.562617,    0.72295684,   1};

Value matmul_bitsandbytes(OnnxNode& node) {
  node.ignore("training_mode");  // It concerns gradients alone.
  const Shape shape{node.integer("N"), node.integer("K")};
  const int64_t kind = node.integer("quant_type");
  if (kind != 0 && kind != 1)
    fail_unsupported("quant_type = {} isn't supported; expected 0 or 1", kind);
  const Size count = product(shape);
  const Size pairs = ceil_div(count, 2);
  // A byte's high half comes first.
  const Value codes = ops::reverse(unpacked(reshape(node.input(1), {pairs, 1}), 4), 1);
  const Value scale = reshape(node.input(2), {node.input(2).count()});
  const Value levels =
      constant(node.graph(),
               Tensor::from_doubles(scale.dtype(), {16}, kind == 0 ? float_levels : normal_levels));
  const Value shares =
      ops::take(levels, 0, cast(slice(reshape(codes, {pairs * 2}), 0, 0, count), DType::I32));
  const Value weights =
      reshape(shares * ops::spread(scale, {count}, 0, node.integer("block_size")), shape);
  return matmul(node.input(0), node.flag("transB", true) ? transpose(weights, {1, 0}) : weights);
}

Value gather_quantised(OnnxNode& node) {
  Value codes = node.input(0);
  const Value scale = node.input(2);
  Value zero = node.optional_input(3);
  const int64_t bits = node.integer("bits", 4);
  expect_rank_at_least(codes, 1);
  if (codes.dtype() == DType::U8) {
    codes = unpacked(codes, bits);
    zero = zero ? first_codes(zero, bits, scale.size(-1)) : middle_code(codes, bits);
  }
  const int axis = to_axis(node.integer("quantize_axis", 1), codes.rank());
  const int64_t block = node.integer("block_size", 128);
  // Without blocks, one scale serves the whole axis.
  const auto for_each_code = [&](Value parameter) {
    return block == 0 ? parameter : ops::spread(parameter, codes.shape(), axis, block);
  };
  const Value table = ops::dequantise({codes, for_each_code(scale), for_each_code(zero)});
  return ops::take(table, to_axis(node.integer("gather_axis", 0), codes.rank()), node.input(1));
}

Value dequantise_packed(OnnxNode& node) {
  constexpr std::string_view family = "gguf:";
  const std::string format = node.text("format");
  if (!format.starts_with(family)) fail_unsupported("format = '{}' isn't supported", format);
  const Value numbers = ops::decode_gguf(node.input_of_rank(0, 1), format.substr(family.size()),
                                         to_shape(node.integers("shape")));
  return cast(numbers, to_dtype(node.integer("output_dtype", static_cast<int>(DType::F32))));
}

Value gather_packed(OnnxNode& node) {
  static const std::map<int64_t, std::string_view> formats = {
      {0, "f32"},   {1, "f16"},     {2, "q4_0"},    {6, "q5_0"},  {8, "q8_0"}, {13, "q5_k"},
      {14, "q6_k"}, {20, "iq4_nl"}, {23, "iq4_xs"}, {30, "bf16"}, {42, "q2_0"}};
  const int64_t type = node.integer("packed_type");
  if (!formats.contains(type)) fail_unsupported("packed_type = {} isn't supported", type);
  Shape shape = node.input(1).shape();
  shape.emplace_back(node.integer("K"));
  const Value rows = ops::take(node.input_of_rank(0, 2), 0, node.input(1));
  return cast(ops::decode_gguf(rows, formats.at(type), shape),
              to_dtype(node.integer("output_dtype", static_cast<int>(DType::BF16))));
}

Value murmur_hash(OnnxNode& node) {
  const Value hash =
      ops::murmur_hash(node.input(0), static_cast<uint32_t>(node.integer("seed", 0)));
  return node.flag("positive", true) ? hash : cast(hash, DType::I32);
}

}  // namespace

Operators packed_operators() {
  return {
      {"DequantizePacked", dequantise_packed},
      {"Pack", pack},
      {"Unpack", unpack},
      {"com.microsoft.GatherBlockQuantized", gather_quantised},
      {"com.microsoft.GatherPacked", gather_packed},
      {"com.microsoft.MatMulBnb4", matmul_bitsandbytes},
      {"com.microsoft.MatMulNBits", matmul_n_bits},
      {"com.microsoft.MurmurHash3", murmur_hash},
  };
}

}  // namespace gw::onnx
