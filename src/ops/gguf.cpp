#include "ops/gguf.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/bits.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// The fields of all blocks. Each function gives [blocks, numbers] as f32, which holds any code.
struct Blocks {
  Value all;  // u8[blocks, bytes]

  Value bytes(int first, int count) const { return slice(all, 1, first, count); }
  Value signed_bytes(int first, int count) const {
    return cast(cast(bytes(first, count), DType::I8), DType::F32);
  }
  Value real(int first, DType dtype = DType::F16) const {
    const int width = byte_width(dtype);
    const Value bits = from_digits(bytes(first, width), 256, width);
    return widened(bit_cast(cast(bits, width == 2 ? DType::U16 : DType::U32), dtype));
  }
  // Each `run` bytes give the lowest `bits` bits of each, then the next lowest of each, and so on.
  Value codes(int first, int count, int bits, int run) const {
    const Value digits = to_digits(bytes(first, count), 1 << bits, 8 / bits);
    const Value planes = move_axis(split_axis(digits, 1, {count / run, run, 8 / bits}), 3, 2);
    return cast(merge_axes(planes, 1, 3), DType::F32);
  }
};

// Each of the factors serves an equal run of the codes.
Value spread_over(Value factors, Value codes) {
  return repeat_each(factors, 1, floor_div(codes.size(1), factors.size(1)));
}

Value scaled(Value codes, Value scales) { return codes * spread_over(scales, codes); }

Value look_up(Value codes, const std::vector<double>& levels) {
  const Tensor table = Tensor::from_doubles(DType::F32, {std::ssize(levels)}, levels);
  return take(constant(codes.graph(), table), 0, cast(codes, DType::I32));
}

Value nonlinear_levels(Value codes) {
  return look_up(codes, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

// Twice the 4-bit floats, so that a scale is halved.
Value doubled_floats(Value codes) {
  return look_up(codes, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

Value nibbles(const Blocks& b, int first) { return b.codes(first, 16, 4, 16); }

Value five_bits(const Blocks& b, int first) {
  return nibbles(b, first + 4) + b.codes(first, 4, 1, 1) * 16;
}

Value q2_k(const Blocks& b) {
  const Value codes = b.codes(16, 64, 2, 32);
  const Value factors = b.codes(0, 16, 4, 16);
  return scaled(codes, b.real(80) * slice(factors, 1, 0, 16)) -
         spread_over(b.real(82) * slice(factors, 1, 16, 16), codes);
}

Value q3_k(const Blocks& b) {
  const Value scales = b.codes(96, 8, 4, 8) + b.codes(104, 4, 2, 4) * 16 - 32;
  return scaled(b.codes(32, 64, 2, 32) + b.codes(0, 32, 1, 32) * 4 - 4, b.real(108) * scales);
}

// Twelve bytes hold eight scales and eight offsets of 6 bits. The last four of each borrow the two
// spare bits of the first four.
Value with_six_bit_factors(const Blocks& b, Value codes) {
  const auto factors = [&](int which) {
    const Value own = cast(b.bytes(4 + 4 * which, 4), DType::F32);
    const Value spare = floor(own / 64);
    const Value shared = slice(b.codes(12, 4, 4, 4), 1, 4 * which, 4);
    return b.real(2 * which) * concat({own - spare * 64, shared + spare * 16}, 1);
  };
  return scaled(codes, factors(0)) - spread_over(factors(1), codes);
}

Value q4_k(const Blocks& b) { return with_six_bit_factors(b, b.codes(16, 128, 4, 32)); }

Value q5_k(const Blocks& b) {
  return with_six_bit_factors(b, b.codes(48, 128, 4, 32) + b.codes(16, 32, 1, 32) * 16);
}

Value q6_k(const Blocks& b) {
  const Value codes = b.codes(0, 128, 4, 64) + b.codes(128, 64, 2, 32) * 16 - 32;
  return scaled(codes, b.real(208) * b.signed_bytes(192, 16));
}

Value iq4_xs(const Blocks& b) {
  const Value scales = b.codes(4, 4, 4, 1) + b.codes(2, 2, 2, 1) * 16 - 32;
  return scaled(nonlinear_levels(b.codes(8, 128, 4, 16)), b.real(0) * scales);
}

// A byte is a fraction of 256, whose digits in base 3 are the codes.
Value tq1_0(const Blocks& b) {
  std::vector<Value> planes;
  const auto add_digits = [&](Value fraction, int count) {
    for (int digit = 0; digit < count; ++digit, fraction = fraction * 3) {
      planes.push_back(floor(cast(fraction, DType::F32) * 3 / 256) - 1);
    }
  };
  add_digits(b.bytes(0, 32), 5);
  add_digits(b.bytes(32, 16), 5);
  add_digits(b.bytes(48, 4), 4);
  return b.real(52) * concat(planes, 1);
}

Value mxfp4(const Blocks& b) {
  const Value exponent = cast(b.bytes(0, 1), DType::F64) - 128;
  return cast(power(scalar_like(exponent, 2), exponent), DType::F32) *
         doubled_floats(nibbles(b, 1));
}

// The scales are 8-bit floats without their sign. The code that would be NaN is 0.
Value nvfp4(const Blocks& b) {
  const Value stored = b.bytes(0, 4);
  const Value code = cast(both(stored, scalar_like(stored, 127)), DType::F64);
  const Value field = maximum(floor(code / 8), 1);
  const Value scales = (code - (field - 1) * 8) * power(scalar_like(code, 2), field - 11);
  return scaled(doubled_floats(b.codes(4, 32, 4, 8)),
                cast(select(equal(stored, 127), scalar_like(code, 0), scales), DType::F32));
}

struct Format {
  std::string_view name;
  int numbers;  // In a block.
  int bytes;
  Value (*decode)(const Blocks&);
};

constexpr Format formats[] = {
    {"f32", 1, 4, [](const Blocks& b) { return b.real(0, DType::F32); }},
    {"f16", 1, 2, [](const Blocks& b) { return b.real(0); }},
    {"bf16", 1, 2, [](const Blocks& b) { return b.real(0, DType::BF16); }},
    {"q1_0", 128, 18, [](const Blocks& b) { return b.real(0) * (b.codes(2, 16, 1, 1) * 2 - 1); }},
    {"q2_0", 64, 18, [](const Blocks& b) { return b.real(0) * (b.codes(2, 16, 2, 1) - 1); }},
    {"q4_0", 32, 18, [](const Blocks& b) { return b.real(0) * (nibbles(b, 2) - 8); }},
    {"q4_1", 32, 20, [](const Blocks& b) { return b.real(0) * nibbles(b, 4) + b.real(2); }},
    {"q5_0", 32, 22, [](const Blocks& b) { return b.real(0) * (five_bits(b, 2) - 16); }},
    {"q5_1", 32, 24, [](const Blocks& b) { return b.real(0) * five_bits(b, 4) + b.real(2); }},
    {"q8_0", 32, 34, [](const Blocks& b) { return b.real(0) * b.signed_bytes(2, 32); }},
    {"q8_1", 32, 36, [](const Blocks& b) { return b.real(0) * b.signed_bytes(4, 32); }},
    {"q2_k", 256, 84, q2_k},
    {"q3_k", 256, 110, q3_k},
    {"q4_k", 256, 144, q4_k},
    {"q5_k", 256, 176, q5_k},
    {"q6_k", 256, 210, q6_k},
    {"q8_k", 256, 292,
     [](const Blocks& b) { return b.real(0, DType::F32) * b.signed_bytes(4, 256); }},
    {"iq4_nl", 32, 18, [](const Blocks& b) { return b.real(0) * nonlinear_levels(nibbles(b, 2)); }},
    {"iq4_xs", 256, 136, iq4_xs},
    {"tq1_0", 256, 54, tq1_0},
    {"tq2_0", 256, 66, [](const Blocks& b) { return b.real(64) * (b.codes(0, 64, 2, 32) - 1); }},
    {"mxfp4", 32, 17, mxfp4},
    {"nvfp4", 64, 36, nvfp4},
};

}  // namespace

Value decode_gguf(Value bytes, std::string_view format, const Shape& shape) {
  const auto* found = std::ranges::find(formats, format, &Format::name);
  if (found == std::end(formats)) fail_unsupported("the GGUF format '{}' isn't supported", format);
  if (bytes.dtype() != DType::U8) fail("expected bytes, but got {}", to_string(bytes.type()));
  if (shape.empty() || floor_mod(shape.back(), found->numbers) != 0) {
    fail("the rows of {} aren't whole blocks of {} numbers", to_string(shape), found->numbers);
  }
  const Size count = floor_div(product(shape), found->numbers);
  return reshape(found->decode({reshape(bytes, {count, found->bytes})}), shape);
}

}  // namespace gw::ops
