// Moves scales and zero points past a product of dequantised operands, so that it runs on bytes.
#include <algorithm>

#include "graph/builder.h"
#include "ops/quantisation.h"
#include "passes/constants.h"
#include "passes/rules.h"

namespace gw::passes {
namespace {

// An operand, with the views that follow its dequantising applied to its codes.
struct Factor {
  ops::Quantised
      parts;  // The scale and the zero point are scalars, or vectors along the last axis.
  bool is_per_column = false;
};

Value under_broadcasts(Value value) {
  while (value.as<Broadcast>()) value = value.operand(0);
  return value;
}

// The bytes that a float was cast from. Every float that takes arithmetic holds them exactly.
Value bytes_under(Value value) {
  while (value.is(Fn::Cast) && is_float(value.dtype()) && !is_only_stored(value.dtype())) {
    value = value.operand(0);
  }
  return value.dtype() == DType::U8 || value.dtype() == DType::I8 ? value : Value();
}

// The same for a zero point, whose cast may lie under views.
Value zero_point_under(Value value) {
  if (value.as<Broadcast>() || value.as<Reshape>()) {
    const Value source = zero_point_under(value.operand(0));
    return source ? value.graph().add(value.op(), {source}) : source;
  }
  if (!value.is(Fn::Cast) || is_only_stored(value.dtype())) return {};
  return is_float(value.operand(0).dtype()) ? zero_point_under(value.operand(0))
                                            : bytes_under(value);
}

// A parameter that varies at most along `axis`, as a scalar or a vector. Otherwise null.
Value along(Value parameter, std::optional<int> axis) {
  while (parameter.is(Fn::Cast) && parameter.operand(0).as<Broadcast>()) {
    parameter = cast(parameter.operand(0).operand(0), parameter.dtype());
  }
  const Value source = under_broadcasts(parameter);
  if (source.count() == 1) return reshape(source, {});
  return axis && source.count() == source.size(*axis) ? reshape(source, {source.count()}) : Value();
}

std::optional<Factor> as_factor(Value value) {
  std::vector<Value> views;
  std::optional<int> last_axis = value.rank() - 1;
  for (; is_view(value); value = value.operand(0)) {
    views.push_back(value);
    const auto* order = value.as<Transpose>();
    last_axis = order && last_axis ? std::optional(order->perm[*last_axis]) : std::nullopt;
  }
  if (!value.is(Fn::Mul)) return std::nullopt;
  const Value centred = value.operand(0);
  const bool has_zero = centred.is(Fn::Sub);
  Value codes = bytes_under(has_zero ? centred.operand(0) : centred);
  if (!codes) return std::nullopt;
  const Value scale = along(value.operand(1), last_axis);
  Value zero = has_zero ? zero_point_under(centred.operand(1)) : scalar_like(codes, 0);
  if (zero) zero = along(zero, last_axis);
  if (!scale || !zero || zero.dtype() != codes.dtype()) return std::nullopt;
  std::for_each(views.rbegin(), views.rend(),
                [&](Value view) { codes = codes.graph().add(view.op(), {codes}); });
  return Factor{{codes, scale, zero}, scale.rank() + zero.rank() > 0};
}

// Looks as far as the quantising of stored float weights reaches.
bool follows_from_constants(Value value, int depth = 12) {
  if (value.as<Constant>()) return true;
  return depth > 0 && !value.operands().empty() &&
         std::ranges::all_of(value.operands(), [&](Value operand) {
           return follows_from_constants(operand, depth - 1);
         });
}

}  // namespace

// matmul((a - za) * sa, (w - zw) * sw) -> integer matmul(a - za, w - zw) * (sa * sw), and so for
// conv
std::optional<Value> multiply_as_integers(Value value) {
  const auto* conv = value.as<Conv>();
  if ((!conv && !value.as<MatMul>()) || value.dtype() != DType::F32) return std::nullopt;
  const std::optional<Factor> lhs = as_factor(value.operand(0));
  if (!lhs || lhs->is_per_column) return std::nullopt;
  const std::optional<Factor> rhs = as_factor(value.operand(1));
  if (!rhs || !follows_from_constants(rhs->parts.codes)) return std::nullopt;
  // A longer sum might not fit in 32 bits.
  constexpr int64_t deepest = (int64_t{1} << 31) / (255 * 255);
  const Shape& weights = value.operand(1).shape();
  const Size depth =
      conv ? product(std::span(weights).first(weights.size() - 1)) : weights.end()[-2];
  if (!provably_at_most(depth, deepest)) return std::nullopt;
  const Value sums = conv ? ops::integer_conv(lhs->parts, rhs->parts, *conv)
                          : ops::integer_matmul(lhs->parts, rhs->parts);
  return cast(sums, DType::F32) * (lhs->parts.scale * rhs->parts.scale);
}

}  // namespace gw::passes
