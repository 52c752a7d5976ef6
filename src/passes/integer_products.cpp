// Moves scales and zero points past a product of dequantised operands, so that it runs on bytes.
#include <algorithm>

#include "graph/builder.h"
#include "ops/quantisation.h"
#include "passes/constants.h"
#include "passes/quantised_weights.h"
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
  const std::optional<ops::Quantised> parts = as_dequantised(value);
  if (!parts || !parts->scale) return std::nullopt;
  Value codes = parts->codes;
  if (codes.dtype() != DType::U8 && codes.dtype() != DType::I8) return std::nullopt;
  const Value scale = along(parts->scale, last_axis);
  const Value zero = parts->zero ? along(parts->zero, last_axis) : scalar_like(codes, 0);
  if (!scale || !zero || zero.dtype() != codes.dtype()) return std::nullopt;
  std::for_each(views.rbegin(), views.rend(),
                [&](Value view) { codes = codes.graph().add(view.op(), {codes}); });
  return Factor{{codes, scale, zero}, scale.rank() + zero.rank() > 0};
}

}  // namespace

// matmul((a - za) * sa, (w - zw) * sw) -> integer matmul(a - za, w - zw) * (sa * sw), and so for
// conv
std::optional<Value> multiply_as_integers(Value value) {
  const auto* conv = value.as<Conv>();
  if (!is_product(value.op()) || value.dtype() != DType::F32) return std::nullopt;
  const std::optional<Factor> lhs = as_factor(value.operand(0));
  if (!lhs || lhs->is_per_column) return std::nullopt;
  const std::optional<Factor> rhs = as_factor(value.operand(1));
  if (!rhs || (conv && !follows_from_constants(rhs->parts.codes))) return std::nullopt;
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
