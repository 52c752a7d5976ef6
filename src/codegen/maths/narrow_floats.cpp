#include "codegen/maths/narrow_floats.h"

#include <cmath>

#include "base/float_format.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// f64 to the bits of an f32, marking an inexact result by an odd last bit. Rounding that again
// gives what a single rounding would.
Val round_to_odd(const Val& value) {
  Builder& builder = *value.builder;
  const Val nearest = cast(value, DType::F32);
  const Val back = cast(nearest, DType::F64);
  const Val overshot = compare("ogt", apply(Fn::Abs, {back}), apply(Fn::Abs, {value}));
  const Val truncated = convert("arith.bitcast", nearest, DType::U32) - cast(overshot, DType::U32);
  const Val odd = apply(Fn::Or, {truncated, builder.integer(DType::U32, 1)});
  return select(compare("one", back, value), odd, truncated);
}

constexpr int f32_fraction_bits = 23;
constexpr int f32_bias = 127;

// Arithmetic on the bits of a vector, as u32.
struct Bits {
  Builder& builder;
  Val number(int64_t value) const { return builder.integer(DType::U32, value); }
  Val masked(const Val& bits, int64_t mask) const { return apply(Fn::And, {bits, number(mask)}); }
  Val left(const Val& bits, int count) const {
    return elementwise("arith.shli", {bits, number(count)});
  }
  Val right(const Val& bits, int count) const {
    return elementwise("arith.shrui", {bits, number(count)});
  }
  // Drops low bits, rounding to the nearest with ties to even.
  Val rounded(const Val& bits, int count) const {
    return right(bits + number((1 << (count - 1)) - 1) + masked(right(bits, count), 1), count);
  }
};

Val widen_byte(const Val& byte, const FloatFormat& format) {
  const Bits in{*byte.builder};
  const auto real = [&](double value) { return in.builder.real(DType::F32, value); };
  const Val stored = cast(byte, DType::U32);
  const Val code = in.masked(stored, format.sign() - 1);
  const Val normal = in.left(code + in.number((f32_bias - format.bias) << format.fraction_bits),
                             f32_fraction_bits - format.fraction_bits);
  Val magnitude = select(compare("ult", code, in.number(1 << format.fraction_bits)),
                         convert("arith.sitofp", code, DType::F32) * real(format.least_subnormal()),
                         convert("arith.bitcast", normal, DType::F32));
  Val is_nan = format.nan_kind == FloatFormat::Nan::AllOnes
                   ? compare("eq", code, in.number(format.nan()))
                   : compare("eq", stored, in.number(format.nan()));
  if (format.nan_kind == FloatFormat::Nan::AboveInfinity) {
    is_nan = compare("ugt", code, in.number(format.overflow()));
    magnitude =
        select(compare("eq", code, in.number(format.overflow())), real(INFINITY), magnitude);
  }
  return select(is_nan, real(NAN),
                select(compare("eq", stored, code), magnitude, apply(Fn::Neg, {magnitude})));
}

Val narrow_to_byte(const Val& value, const FloatFormat& format) {
  const Bits in{*value.builder};
  const Val magnitude = apply(Fn::Abs, {value});
  const Val normal = in.rounded(convert("arith.bitcast", magnitude, DType::U32),
                                f32_fraction_bits - format.fraction_bits) -
                     in.number((f32_bias - format.bias) << format.fraction_bits);
  // Adding a number whose last bit is worth the least subnormal rounds, and leaves the code there.
  const Val shifter = real_like(value, std::ldexp(format.least_subnormal(), f32_fraction_bits));
  const Val subnormal = in.masked(convert("arith.bitcast", magnitude + shifter, DType::U32), 0xFF);
  Val code = select(compare("olt", magnitude, real_like(value, format.least_normal())), subnormal,
                    apply(Fn::Min, {normal, in.number(format.overflow())}));
  code = select(apply(Fn::IsNan, {value}), in.number(format.nan()), code);
  Val sign = in.masked(in.right(convert("arith.bitcast", value, DType::U32), 24), format.sign());
  if (format.nan_kind == FloatFormat::Nan::NegativeZero) {
    sign = select(compare("eq", code, in.number(0)), code, sign);
  }
  return cast(apply(Fn::Or, {code, sign}), DType::U8);
}

}  // namespace

Val widen(const Val& bits, DType type) {
  if (byte_width(type) == 1) return widen_byte(bits, float_format(type));
  if (type == DType::F16)
    return convert("arith.extf", convert("arith.bitcast", bits, type), DType::F32);
  return convert("arith.bitcast", Bits{*bits.builder}.left(cast(bits, DType::U32), 16), DType::F32);
}

Val narrow(const Val& value, DType type) {
  if (value.dtype == DType::F64)
    return narrow(convert("arith.bitcast", round_to_odd(value), DType::F32), type);
  if (byte_width(type) == 1) return narrow_to_byte(value, float_format(type));
  if (type == DType::F16)
    return convert("arith.bitcast", convert("arith.truncf", value, type), DType::U16);

  const Bits in{*value.builder};
  const Val rounded = in.rounded(convert("arith.bitcast", value, DType::U32), 16);
  return cast(select(apply(Fn::IsNan, {value}), in.number(0x7FC0), rounded), DType::U16);
}

}  // namespace gw::codegen
