#include "passes/quantised_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "graph/builder.h"
#include "passes/constants.h"

namespace gw::passes {
namespace {

using ops::Quantised;

// Bounds the recursion through casts. A real model has two or three in a row.
constexpr int most_casts = 8;

// What lies under all the casts that change no value, with the views among them kept.
Value under_exact_casts(Value value, int casts = most_casts) {
  const Value root = view_root(value);
  if (casts == 0 || !root.is(Fn::Cast) || byte_width(root.dtype()) == 1) return value;
  const Value source = under_exact_casts(root.operand(0), casts - 1);
  const bool is_exact =
      root.dtype() == source.dtype() || holds_every_value(root.dtype(), source.dtype());
  return is_exact ? with_view_root(value, source) : value;
}

// The constant under views, with `function` applied to each element, as `dtype`. Null if there is
// no such constant, or if a result is NaN or isn't exact in that type.
template <typename Function>
Value mapped_constant(Value value, DType dtype, const Function& function) {
  const auto* stored = view_root(value).as<Constant>();
  if (!stored) return {};
  Tensor result(dtype, stored->tensor.dims());
  for (int64_t i = 0; i < result.count(); ++i) {
    const double number = function(stored->tensor.double_at(i));
    result.set_double(i, number);
    if (result.double_at(i) != number) return {};
  }
  return with_view_root(value, constant(value.graph(), std::move(result)));
}

// Null unless the value is a negation or a constant.
Value negated(Value value) {
  if (const Value root = view_root(value); root.is(Fn::Neg))
    return with_view_root(value, root.operand(0));
  return mapped_constant(under_exact_casts(value), DType::F32, std::negate<>());
}

// Null unless the value holds powers of two alone: any other reciprocal would be rounded.
Value reciprocal(Value value) {
  return mapped_constant(under_exact_casts(value), DType::F32, [](double number) {
    int exponent = 0;
    return std::abs(std::frexp(number, &exponent)) == 0.5 ? 1 / number : NAN;
  });
}

// In the codes' own type if possible, which products of bytes need.
Value zero_point(Value zero, DType codes) {
  zero = under_exact_casts(zero);
  if (zero.dtype() == codes || !is_integer(codes)) return zero;
  const Value narrow = mapped_constant(zero, codes, std::identity());
  return narrow ? narrow : zero;
}

// Whether a type holds code - zero exactly.
bool holds_differences(DType dtype, const Quantised& parts) {
  const DType codes = parts.codes.dtype();
  return is_integer(codes) && byte_width(codes) == 1 && parts.zero.dtype() == codes &&
         byte_width(dtype) > 1 && (is_float(dtype) || is_signed_integer(dtype));
}

// The parts of the root of `value`, as `value` views them.
std::optional<Quantised> viewed_as(Value value, std::optional<Quantised> parts) {
  if (!parts) return std::nullopt;
  for (Value* part : {&parts->codes, &parts->zero, &parts->scale}) {
    if (*part) *part = with_view_root(value, *part);
  }
  return parts;
}

// Both operands of a product or a sum may be narrow. The codes are the one that doesn't repeat, or
// else the narrower.
int side_of_codes(const std::optional<Quantised>& lhs, const std::optional<Quantised>& rhs) {
  if (!lhs || !rhs) return lhs ? 0 : 1;
  const auto order = [](Value codes) {
    return std::pair(view_root(codes).count() != codes.count(), bit_width(codes.dtype()));
  };
  return order(rhs->codes) < order(lhs->codes) ? 1 : 0;
}

// cast(codes)
std::optional<Quantised> as_codes(Value value) {
  const Value codes = under_exact_casts(value);
  if (codes.dtype() == value.dtype() || byte_width(codes.dtype()) > 2) return std::nullopt;
  return Quantised{.codes = codes};
}

// codes - zero, codes + minus_zero or minus_zero + codes
std::optional<Quantised> as_difference(Value value) {
  if (!value.is(Fn::Sub) && !value.is(Fn::Add)) return std::nullopt;
  const std::array sides{as_codes(value.operand(0)), as_codes(value.operand(1))};
  const int side = value.is(Fn::Sub) ? 0 : side_of_codes(sides[0], sides[1]);
  std::optional<Quantised> parts = sides[side];
  // What is added to float weights is a second matrix, which negating would only make larger.
  if (!parts || (value.is(Fn::Add) && !is_integer(parts->codes.dtype()))) return std::nullopt;
  const Value zero = value.is(Fn::Sub) ? value.operand(1) : negated(value.operand(1 - side));
  if (!zero) return std::nullopt;
  parts->zero = zero_point(zero, parts->codes.dtype());
  return parts;
}

// Codes or their difference from a zero point, which is taken in f32 or else is exact.
std::optional<Quantised> as_centred(Value value) {
  std::vector<Value> steps{value};  // Each but the first is what the one before it casts.
  while (view_root(steps.back()).is(Fn::Cast) && std::ssize(steps) <= most_casts)
    steps.push_back(view_root(steps.back()).operand(0));
  std::optional<Quantised> parts = as_difference(view_root(steps.back()));
  const bool is_exact =
      parts && std::ranges::all_of(steps, [&](Value step) {
        return step.dtype() == DType::F32 || holds_differences(step.dtype(), *parts);
      });
  if (!is_exact) return as_codes(value);
  std::for_each(steps.rbegin(), steps.rend(), [&](Value step) { parts = viewed_as(step, parts); });
  return parts;
}

// centred * scale, scale * centred or centred / divisor
std::optional<Quantised> as_scaled(Value value) {
  const std::array sides{as_centred(value.operand(0)), as_centred(value.operand(1))};
  const int side = value.is(Fn::Div) ? 0 : side_of_codes(sides[0], sides[1]);
  std::optional<Quantised> parts = sides[side];
  if (!parts) return std::nullopt;
  parts->scale = value.is(Fn::Div) ? reciprocal(value.operand(1)) : value.operand(1 - side);
  return parts->scale ? parts : std::nullopt;
}

Value normal_form(const Quantised& parts) {
  Value weights = cast(parts.codes, DType::F32);
  if (parts.zero) weights = weights - cast(parts.zero, DType::F32);
  return parts.scale ? weights * parts.scale : weights;
}

// The two differ only in nodes that a rule has just added, so this doesn't go deep.
bool is_same_formula(Value lhs, Value rhs) {
  return lhs == rhs || (lhs.op() == rhs.op() &&
                        std::ranges::equal(lhs.operands(), rhs.operands(), is_same_formula));
}

}  // namespace

std::optional<Quantised> as_dequantised(Value value) {
  if (value.dtype() != DType::F32) return std::nullopt;
  const Value root = view_root(value);
  return root.is(Fn::Mul) || root.is(Fn::Div) ? viewed_as(value, as_scaled(root))
                                              : as_centred(value);
}

bool follows_from_constants(Value value, int depth) {
  if (value.as<Constant>()) return true;
  return depth > 0 && !value.operands().empty() &&
         std::ranges::all_of(value.operands(), [&](Value operand) {
           return follows_from_constants(operand, depth - 1);
         });
}

// matmul(x, s * (cast(w) + -z)) -> matmul(x, (cast(w) - z) * s), and so for any spelling, and conv
std::optional<Value> normalise_weights(Value value) {
  if (!is_product(value.op())) return std::nullopt;
  const Value weights = view_root(value.operand(1));
  const std::optional<Quantised> parts = as_dequantised(weights);
  if (!parts || !follows_from_constants(parts->codes)) return std::nullopt;
  const Value normal = normal_form(*parts);
  if (is_same_formula(normal, weights)) return std::nullopt;
  return value.graph().add(value.op(),
                           {value.operand(0), with_view_root(value.operand(1), normal)});
}

}  // namespace gw::passes
