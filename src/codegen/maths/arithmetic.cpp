#include "codegen/maths/arithmetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "codegen/maths/narrow_floats.h"
#include "codegen/maths/transcendental.h"
#include "codegen/maths/widened_maths.h"

namespace gw::codegen {
namespace {

// Spreads the operands to one width, and lists their names.
std::string align(std::vector<Val>& operands) {
  const int lanes = std::ranges::max(operands, {}, &Val::lanes).lanes;
  std::vector<std::string> names;
  for (Val& operand : operands) {
    operand = splat(operand, lanes);
    names.push_back(operand.name);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

// Calls the C maths library for each lane.
Val call_library(std::string_view name, std::vector<Val> operands) {
  align(operands);
  Builder& builder = *operands[0].builder;
  const DType dtype = operands[0].dtype;
  const std::string type = type_name(dtype, 1);
  const std::string signature =
      fmt::format("({}) -> {}", fmt::join(std::vector(operands.size(), type), ", "), type);
  builder.declare(fmt::format("llvm.func @{}{}", name, signature));

  const Variable result = builder.variable(operands[0]);
  builder.loop(0, operands[0].lanes, [&](const Size& lane) {
    std::vector<Val> scalars = operands;
    for (Val& scalar : scalars) scalar = lane_of(scalar, lane);
    const Val value = builder.define(
        dtype, 1, fmt::format("llvm.call @{}({}) : {}", name, align(scalars), signature));
    result.set(with_lane(result.get(), lane, value));
  });
  return result.get();
}

// Min or Max. The comparison alone passes on a NaN in one operand, which is enough beside a number.
Val float_extreme(Fn fn, Val lhs, Val rhs) {
  if (rhs.literal && !std::isnan(*rhs.literal)) std::swap(lhs, rhs);
  Val chosen = fn == Fn::Max ? larger(lhs, rhs) : smaller(lhs, rhs);
  if (lhs.literal && !std::isnan(*lhs.literal)) return chosen;
  return select(compare("uno", lhs, lhs), lhs, chosen);
}

// OpenCL's pow may be 16 units in the last place off, so it isn't among them.
std::optional<std::string_view> library_operation(Fn fn) {
  switch (fn) {
    case Fn::Log: return "math.log";
    case Fn::Sin: return "math.sin";
    case Fn::Cos: return "math.cos";
    case Fn::Asin: return "math.asin";
    case Fn::Acos: return "math.acos";
    case Fn::Atan: return "math.atan";
    case Fn::Rem: return "arith.remf";
    default: return std::nullopt;
  }
}

Val apply_to_floats(Fn fn, const std::vector<Val>& in) {
  if (needs_library(fn, in[0].dtype))
    return call_library(fn == Fn::Rem ? "fmod" : to_string(fn), in);
  if (in[0].builder->abilities.has_f32_library) {
    if (const auto operation = library_operation(fn)) return elementwise(*operation, in);
  }
  switch (fn) {
    case Fn::Neg: return elementwise("arith.negf", in);
    case Fn::Abs: return elementwise("math.absf", in);
    case Fn::Sqrt: return elementwise("math.sqrt", in);
    case Fn::Floor: return elementwise("math.floor", in);
    case Fn::Ceil: return elementwise("math.ceil", in);
    case Fn::Round: return elementwise("math.roundeven", in);
    case Fn::Exp: return exponential(in[0]);
    case Fn::Tanh: return hyperbolic_tangent(in[0]);
    case Fn::Erf: return error_function(in[0]);
    case Fn::Log: return logarithm(in[0]);
    case Fn::Sin: return sine(in[0]);
    case Fn::Cos: return cosine(in[0]);
    case Fn::Asin: return arcsine(in[0]);
    case Fn::Acos: return arccosine(in[0]);
    case Fn::Atan: return arctangent(in[0]);
    case Fn::Pow: return power(in[0], in[1]);
    case Fn::Rem: return remainder_of(in[0], in[1]);
    case Fn::Add: return elementwise("arith.addf", in);
    case Fn::Sub: return elementwise("arith.subf", in);
    case Fn::Mul: return elementwise("arith.mulf", in);
    case Fn::Div: return elementwise("arith.divf", in);
    case Fn::Min:
    case Fn::Max: return float_extreme(fn, in[0], in[1]);
    case Fn::IsNan: return compare("uno", in[0], in[0]);
    case Fn::Equal: return compare("oeq", in[0], in[1]);
    case Fn::Less: return compare("olt", in[0], in[1]);
    case Fn::LessEqual: return compare("ole", in[0], in[1]);
    default: fail_internally("{} doesn't apply to floats", to_string(fn));
  }
}

// CPUs divide integers lane by lane. Rounding to f64 never carries a quotient of 32-bit numbers
// past a whole one.
Val divide_as_floats(Fn fn, const Val& dividend, const Val& divisor) {
  const Val exact = cast(dividend, DType::F64) / cast(divisor, DType::F64);
  const Val quotient = convert(is_signed_integer(dividend.dtype) ? "arith.fptosi" : "arith.fptoui",
                               exact, dividend.dtype);
  return fn == Fn::Rem ? dividend - quotient * divisor : quotient;
}

// The hardware traps on a divisor of 0, and on lowest / -1, so neither reaches it.
Val divide_integers(Fn fn, const Val& dividend, const Val& divisor) {
  const auto number = [&](int64_t value) {
    return dividend.builder->integer(dividend.dtype, value);
  };
  const bool is_signed = is_signed_integer(dividend.dtype);
  const Val is_awkward = is_signed ? compare("ule", divisor + number(1), number(1))
                                   : compare("eq", divisor, number(0));
  const Val safe = select(is_awkward, number(1), divisor);
  // LLVM turns a division by a constant into a multiplication.
  const bool suits_floats = std::max(dividend.lanes, divisor.lanes) > 1 &&
                            byte_width(dividend.dtype) <= 4 && !divisor.literal &&
                            !dividend.builder->abilities.is_gpu;
  const Val result =
      suits_floats ? divide_as_floats(fn, dividend, safe)
                   : elementwise(fmt::format("arith.{}{}i", to_string(fn), is_signed ? 's' : 'u'),
                                 {dividend, safe});
  return fn == Fn::Rem ? result : select(is_awkward, dividend * divisor, result);
}

// In two steps, because a single shift by the whole width is undefined.
Val shift(Fn fn, const Val& value, Val count) {
  const char* operation = fn == Fn::ShiftLeft              ? "arith.shli"
                          : is_signed_integer(value.dtype) ? "arith.shrsi"
                                                           : "arith.shrui";
  const int bits = 8 * byte_width(value.dtype);
  count = elementwise("arith.minui", {count, value.builder->integer(value.dtype, bits)});
  const Val half = elementwise("arith.shrui", {count, value.builder->integer(value.dtype, 1)});
  const Val partly = elementwise(operation, {value, half});
  return elementwise(operation, {partly, count - half});
}

Val apply_to_integers(Fn fn, const std::vector<Val>& in) {
  Builder& builder = *in[0].builder;
  const bool is_signed = is_signed_integer(in[0].dtype);
  switch (fn) {
    case Fn::Neg: return builder.integer(in[0].dtype, 0) - in[0];
    case Fn::Abs: return is_signed ? apply(Fn::Max, {in[0], apply(Fn::Neg, in)}) : in[0];
    case Fn::Not: return apply(Fn::Xor, {in[0], builder.integer(in[0].dtype, -1)});
    case Fn::Add:
    case Fn::Sub:
    case Fn::Mul:
    case Fn::And:
    case Fn::Or:
    case Fn::Xor: return elementwise(fmt::format("arith.{}i", to_string(fn)), in);
    case Fn::ShiftLeft:
    case Fn::ShiftRight: return shift(fn, in[0], in[1]);
    case Fn::Div:
    case Fn::Rem: return divide_integers(fn, in[0], in[1]);
    case Fn::Min:
    case Fn::Max:
      return elementwise(fmt::format("arith.{}{}i", to_string(fn), is_signed ? 's' : 'u'), in);
    case Fn::Equal: return compare("eq", in[0], in[1]);
    case Fn::Less: return compare(is_signed ? "slt" : "ult", in[0], in[1]);
    case Fn::LessEqual: return compare(is_signed ? "sle" : "ule", in[0], in[1]);
    default: fail_internally("{} doesn't apply to integers", to_string(fn));
  }
}

Val integer_as(const Val& value, DType to) {
  return convert(is_signed_integer(value.dtype) ? "arith.sitofp" : "arith.uitofp", value, to);
}

// An integer that an f32 holds, and that rounds to the same bf16. It keeps at least the ten leading
// bits, and the last that it keeps is set if any that it drops was.
Val shortened_for_bf16(const Val& value) {
  constexpr int f32_bits = 24;
  constexpr int least_kept = 10;
  const Val magnitude = apply(Fn::Abs, {integer_as(value, DType::F32)});
  Val shortened = value;
  for (int bits = f32_bits; bits < bit_width(value.dtype); bits += f32_bits - least_kept) {
    const Val dropped =
        value.builder->integer(value.dtype, (int64_t{1} << (bits - least_kept)) - 1);
    const Val marked = apply(Fn::Or, {value, apply(Fn::And, {value, dropped}) + dropped});
    shortened = select(compare("oge", magnitude, real_like(magnitude, std::ldexp(1, bits))),
                       apply(Fn::And, {marked, apply(Fn::Not, {dropped})}), shortened);
  }
  return shortened;
}

// A narrow float is rounded once, from a float that holds the integer. Any that an f32 doesn't hold
// overflows all of them but bf16.
Val integer_before_rounding(const Val& value, DType to) {
  if (to != DType::BF16 || byte_width(value.dtype) <= 2) return integer_as(value, compute_type(to));
  if (value.builder->abilities.is_gpu) return integer_as(shortened_for_bf16(value), DType::F32);
  return integer_as(value, DType::F64);
}

Val cast_to_float(Val value, DType to) {
  const DType wide = compute_type(to);
  if (!is_float(value.dtype)) value = integer_before_rounding(value, to);
  if (wide != to) return widen(narrow(value, to), to);
  if (value.dtype == to) return value;
  return convert(to == DType::F64 ? "arith.extf" : "arith.truncf", value, to);
}

// NaN gives 0. LLVM's own saturating conversion goes lane by lane on x86, and SPIR-V lacks it.
Val saturated(Val value, DType to) {
  const bool is_signed = is_signed_integer(to);
  const int bits = bit_width(to) - (is_signed ? 1 : 0);
  const double end = std::ldexp(1, bits);
  // The clamp would drop an unsigned type's NaN too, but LLVM removes it after a Relu.
  value = select(apply(Fn::IsNan, {value}), real_like(value, 0), value);
  value = larger(value, real_like(value, is_signed ? -end : 0));
  if (bits <= 16)
    return convert("arith.fptosi", smaller(value, real_like(value, end - 1)), DType::I32);
  // A float can't hold the highest value of a wider type.
  const Val fits = compare("olt", value, real_like(value, end));
  const Val converted = convert(is_signed ? "arith.fptosi" : "arith.fptoui",
                                select(fits, value, real_like(value, 0)), to);
  const auto highest = static_cast<int64_t>(~uint64_t{0} >> (64 - bits));
  return select(fits, converted, value.builder->integer(to, highest));
}

Val cast_to_integer(Val value, DType to) {
  if (is_float(value.dtype)) value = saturated(value, to);
  if (bit_width(to) < 8) {
    const Val byte = cast_to_integer(value, compute_type(to));
    const auto number = [&](int64_t bits) { return byte.builder->integer(byte.dtype, bits); };
    const int64_t top = 1 << (bit_width(to) - 1);
    const Val low = apply(Fn::And, {byte, number(2 * top - 1)});
    return is_signed_integer(to) ? apply(Fn::Xor, {low, number(top)}) - number(top) : low;
  }
  const int from_bytes = value.dtype == DType::Bool ? 0 : byte_width(value.dtype);
  if (from_bytes > byte_width(to)) return convert("arith.trunci", value, to);
  if (from_bytes < byte_width(to))
    return convert(is_signed_integer(value.dtype) ? "arith.extsi" : "arith.extui", value, to);
  value.dtype = to;
  return value;
}

}  // namespace

bool needs_library(Fn fn, DType dtype) {
  constexpr std::array functions{Fn::Exp,  Fn::Tanh, Fn::Erf,  Fn::Log, Fn::Sin, Fn::Cos,
                                 Fn::Asin, Fn::Acos, Fn::Atan, Fn::Pow, Fn::Rem};
  return dtype == DType::F64 && std::ranges::count(functions, fn) > 0;
}

Val apply(Fn fn, std::vector<Val> operands) {
  if (fn == Fn::Select) return select(operands[0], std::move(operands[1]), std::move(operands[2]));
  if (fn == Fn::Bits)
    return convert("arith.bitcast", operands[0], partner_in_bits(operands[0].dtype).value());
  // SPIR-V doesn't put bools in order.
  if (operands[0].dtype == DType::Bool) {
    if (fn == Fn::Min || fn == Fn::Max) fn = fn == Fn::Min ? Fn::And : Fn::Or;
    if (fn == Fn::Less || fn == Fn::LessEqual)
      operands = {cast(operands[0], DType::U8), cast(operands[1], DType::U8)};
  }
  return is_float(operands[0].dtype) ? apply_to_floats(fn, operands)
                                     : apply_to_integers(fn, operands);
}

// With the element's own NaN, LLVM would join the two tests, and so lengthen the chain.
Val combine(Reduction reduction, const Val& total, const Val& element) {
  const Fn fn = combiner(reduction);
  if (!is_float(total.dtype) || (fn != Fn::Max && fn != Fn::Min))
    return apply(fn, {element, total});
  return select(apply(Fn::IsNan, {element}), real_like(total, NAN),
                fn == Fn::Max ? larger(element, total) : smaller(element, total));
}

Val cast(const Val& value, DType to) {
  if (value.dtype == to) return value;
  if (to == DType::Bool) {
    return compare(is_float(value.dtype) ? "une" : "ne", value,
                   zeros(*value.builder, value.dtype, 1));
  }
  return is_float(to) ? cast_to_float(value, to) : cast_to_integer(value, to);
}

Val literal(Builder& builder, const Tensor& scalar) {
  if (is_float(scalar.dtype()))
    return builder.real(compute_type(scalar.dtype()), scalar.double_at(0));
  return builder.integer(compute_type(scalar.dtype()), scalar.integer_at(0));
}

Val elementwise(std::string_view operation, std::vector<Val> operands) {
  const std::string names = align(operands);
  const Val& last = operands.back();
  return last.builder->define(last.dtype, last.lanes,
                              fmt::format("{} {} : {}", operation, names, last.type()));
}

Val convert(std::string_view operation, const Val& value, DType to) {
  return value.builder->define(to, value.lanes,
                               fmt::format("{} {} : {} to {}", operation, value.name, value.type(),
                                           type_name(to, value.lanes)));
}

Val reinterpret(const Val& value, DType to) {
  const int lanes = value.lanes * byte_width(value.dtype) / byte_width(to);
  return value.builder->define(
      to, lanes,
      fmt::format("llvm.bitcast {} : {} to {}", value.name, value.type(), type_name(to, lanes)));
}

Val call_intrinsic(std::string_view name, const std::vector<Val>& operands, DType dtype,
                   int lanes) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (const Val& operand : operands) {
    names.push_back(operand.name);
    types.push_back(operand.type());
  }
  return operands[0].builder->define(
      dtype, lanes,
      fmt::format(R"(llvm.call_intrinsic "llvm.{}"({}) : ({}) -> {})", name, fmt::join(names, ", "),
                  fmt::join(types, ", "), type_name(dtype, lanes)));
}

Val compare(std::string_view predicate, Val lhs, Val rhs) {
  const char kind = is_float(lhs.dtype) ? 'f' : 'i';
  Val result = elementwise(fmt::format("arith.cmp{} {},", kind, predicate),
                           {std::move(lhs), std::move(rhs)});
  result.dtype = DType::Bool;
  return result;
}

Val select(const Val& condition, Val if_true, Val if_false) {
  const int lanes = std::max({condition.lanes, if_true.lanes, if_false.lanes});
  if_true = splat(if_true, lanes);
  if_false = splat(if_false, lanes);
  const std::string types =
      condition.lanes == 1 ? if_true.type() : condition.type() + ", " + if_true.type();
  return condition.builder->define(if_true.dtype, lanes,
                                   fmt::format("arith.select {}, {}, {} : {}", condition.name,
                                               if_true.name, if_false.name, types));
}

Val multiply_add(const Val& lhs, const Val& rhs, const Val& addend) {
  if (!is_float(lhs.dtype)) return lhs * rhs + addend;
  std::vector<Val> operands{lhs, rhs, addend};
  const std::string names = align(operands);
  return lhs.builder->define(
      lhs.dtype, operands[0].lanes,
      fmt::format("llvm.intr.fmuladd({0}) : ({1}, {1}, {1}) -> {1}", names, operands[0].type()));
}

Val larger(const Val& candidate, const Val& fallback) {
  return select(compare("ogt", candidate, fallback), candidate, fallback);
}

Val smaller(const Val& candidate, const Val& fallback) {
  return select(compare("olt", candidate, fallback), candidate, fallback);
}

}  // namespace gw::codegen
