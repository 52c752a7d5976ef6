#include "codegen/narrow_floats.h"

#include "codegen/arithmetic.h"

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

}  // namespace

Val widen(const Val& bits, DType type) {
  if (type == DType::F16)
    return convert("arith.extf", convert("arith.bitcast", bits, type), DType::F32);
  const Val shifted =
      elementwise("arith.shli", {cast(bits, DType::U32), bits.builder->integer(DType::U32, 16)});
  return convert("arith.bitcast", shifted, DType::F32);
}

Val narrow(const Val& value, DType type) {
  if (value.dtype == DType::F64)
    return narrow(convert("arith.bitcast", round_to_odd(value), DType::F32), type);
  if (type == DType::F16)
    return convert("arith.bitcast", convert("arith.truncf", value, type), DType::U16);

  const auto number = [&](int64_t bits) { return value.builder->integer(DType::U32, bits); };
  const auto high_half = [&](const Val& bits) {
    return elementwise("arith.shrui", {bits, number(16)});
  };
  const Val bits = convert("arith.bitcast", value, DType::U32);
  const Val rounded =
      high_half(bits + number(0x7FFF) + apply(Fn::And, {high_half(bits), number(1)}));
  return cast(select(apply(Fn::IsNan, {value}), number(0x7FC0), rounded), DType::U16);
}

}  // namespace gw::codegen
