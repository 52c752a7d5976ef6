#include "ops/bits.h"

#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/float_format.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// An integer scalar, which a double might not hold.
Value exactly(Value like, uint64_t bits) {
  return constant(like.graph(),
                  Tensor::from_integers(like.dtype(), {}, Dims{static_cast<int64_t>(bits)}));
}

Value shift_left(Value x, int bits) { return pointwise(Fn::ShiftLeft, {x, exactly(x, bits)}); }
Value shift_right(Value x, int bits) { return pointwise(Fn::ShiftRight, {x, exactly(x, bits)}); }
Value differing_bits(Value lhs, Value rhs) { return pointwise(Fn::Xor, {lhs, rhs}); }
Value bits_of(Value x) { return pointwise(Fn::Bits, {x}); }

// Of an f64.
constexpr int wide_fraction_bits = 52;
constexpr int wide_bias = 1023;

// As an f64, from an i64.
Value power_of_two(Value exponent) {
  return bits_of(shift_left(cast(exponent + wide_bias, DType::U64), wide_fraction_bits));
}

// A narrow float's fields. The codes are those of its magnitude.
struct Layout {
  int fraction_bits;
  int bias;
  uint64_t sign;
  uint64_t overflow;  // The code after the largest finite number's.
  uint64_t nan;
  bool has_infinity = true;
  bool has_negative_zero = true;
};

Layout layout_of(DType dtype) {
  const FloatFormat format = float_format(dtype);
  if (format.nan_kind == FloatFormat::Nan::AboveInfinity) {
    const uint64_t sign = uint64_t{1} << (bit_width(dtype) - 1);
    const uint64_t unit = uint64_t{1} << format.fraction_bits;
    return {format.fraction_bits, format.bias, sign, sign - unit, sign - unit / 2};
  }
  return {format.fraction_bits,
          format.bias,
          format.sign(),
          format.overflow(),
          format.nan(),
          false,
          format.nan_kind != FloatFormat::Nan::NegativeZero};
}

// The u64 that holds a narrow float's bits. Each step is exact in f64.
Value encode(Value number) {
  const Layout layout = layout_of(number.dtype());
  const Value x = cast(number, DType::F64);
  const Value magnitude = abs(x);
  const Value field = cast(shift_right(bits_of(magnitude), wide_fraction_bits), DType::I64);
  const Value exponent = maximum(field - wide_bias, 1 - layout.bias);
  const Value significand = magnitude * power_of_two(layout.fraction_bits - exponent);
  // A normal number's leading 1 carries into the exponent's field.
  Value code = shift_left(cast(exponent + (layout.bias - 1), DType::U64), layout.fraction_bits) +
               cast(significand, DType::U64);
  code = select(is_infinite(x), exactly(code, layout.overflow), code);
  const Value is_negative = less(cast(bits_of(x), DType::I64), 0);
  code = select(is_negative, code + exactly(code, layout.sign), code);
  return select(is_nan(x), exactly(code, layout.nan), code);
}

// The narrow float whose bits are the lowest of a u64.
Value decode(Value bits, DType dtype) {
  const Layout layout = layout_of(dtype);
  const Value code = both(bits, exactly(bits, layout.sign - 1));
  const Value is_positive = equal(both(bits, exactly(bits, layout.sign)), 0);
  const Value field = maximum(shift_right(code, layout.fraction_bits), 1);
  const Value significand = cast(code - shift_left(field - 1, layout.fraction_bits), DType::F64);
  Value magnitude = significand * std::ldexp(1, -layout.fraction_bits) *
                    power_of_two(cast(field, DType::I64) - layout.bias);
  const Value nan = scalar_like(magnitude, std::numeric_limits<double>::quiet_NaN());
  const Value overflow = exactly(code, layout.overflow);
  const Value special =
      layout.has_infinity ? select(equal(code, overflow), scalar_like(nan, infinity), nan) : nan;
  magnitude = select(less(code, overflow), magnitude, special);
  const Value negative =
      layout.has_negative_zero ? -magnitude : select(equal(code, 0), nan, -magnitude);
  return cast(select(is_positive, magnitude, negative), dtype);
}

// 1, radix, radix squared...
Value place_values(Graph& graph, int64_t radix, int64_t count) {
  Dims values = {1};
  while (std::ssize(values) < count) values.push_back(values.back() * radix);
  return constant(graph, Tensor::from_integers(DType::I64, {count}, values));
}

}  // namespace

Value bit_cast(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (bit_width(x.dtype()) != bit_width(dtype)) {
    fail("a bit cast from {} to {} would change the width", long_name(x.dtype()), long_name(dtype));
  }
  if (is_float(x.dtype())) x = partner_in_bits(x.dtype()) ? bits_of(x) : encode(x);
  if (!is_float(dtype)) return cast(x, dtype);
  const std::optional<DType> word = partner_in_bits(dtype);
  return word ? bits_of(cast(x, *word)) : decode(cast(x, DType::U64), dtype);
}

Value to_digits(Value x, int64_t radix, int64_t count) {
  const Value numbers = unsqueeze(cast(x, DType::I64), {x.rank()});
  const Value shifted = numbers / place_values(x.graph(), radix, count);
  return merge_axes(remainder(shifted, exactly(shifted, radix)), x.rank() - 1, 2);
}

Value from_digits(Value x, int64_t radix, int64_t count) {
  const int last = x.rank() - 1;
  const Size numbers = ceil_div(x.size(last), count);
  const Value whole = pad_axis(x, last, 0, numbers * count - x.size(last), scalar_like(x, 0));
  const Value terms = cast(split_axis(whole, last, {numbers, count}), DType::I64) *
                      place_values(x.graph(), radix, count);
  return squeeze(reduce(Reduction::Sum, terms, {last + 1}), {last + 1});
}

Value murmur_hash(Value x, uint32_t seed) {
  const int bytes = byte_width(x.dtype());
  if (bytes < 4) fail("expected elements of 4 or 8 bytes, but got {}", long_name(x.dtype()));
  const Value bits = bit_cast(x, bytes == 4 ? DType::U32 : DType::U64);
  const auto rotated = [](Value word, int by) {
    return either(shift_left(word, by), shift_right(word, 32 - by));
  };
  const auto folded = [](Value word, int by) {
    return differing_bits(word, shift_right(word, by));
  };
  Value hash = scalar(x.graph(), DType::U32, seed);
  for (int first = 0; first < 8 * bytes; first += 32) {
    const Value word = cast(shift_right(bits, first), DType::U32);
    const Value scrambled = rotated(word * 0xCC9E2D51, 15) * 0x1B873593;
    hash = rotated(differing_bits(hash, scrambled), 13) * 5 + 0xE6546B64;
  }
  hash = differing_bits(hash, exactly(hash, bytes));
  return folded(folded(folded(hash, 16) * 0x85EBCA6B, 13) * 0xC2B2AE35, 16);
}

}  // namespace gw::ops
