// Rules for per-channel scales and shifts, which is what batch normalisation comes to.
#include <algorithm>
#include <cmath>
#include <functional>

#include "graph/builder.h"
#include "passes/constants.h"
#include "passes/rules.h"
#include "reference/interpreter.h"

namespace gw::passes {
namespace {

// One number for each index along an axis, or one for all.
struct PerChannel {
  static constexpr int no_axis = -1;
  int axis = no_axis;
  std::vector<double> numbers;

  double at(size_t channel) const { return numbers[axis == no_axis ? 0 : channel]; }
};

// `source * amount` or `source + amount`.
struct Step {
  Value source;
  PerChannel amount;
};

std::optional<PerChannel> per_channel(Value value) {
  const auto* stored = (value.as<Broadcast>() ? value.operand(0) : value).as<Constant>();
  if (!stored || stored->tensor.count() == 0) return std::nullopt;
  const Tensor& tensor = stored->tensor;
  PerChannel result;
  if (tensor.count() > 1) {
    const auto axis = std::ranges::find(tensor.dims(), tensor.count());
    if (axis == tensor.dims().end()) return std::nullopt;
    result.axis = static_cast<int>(axis - tensor.dims().begin());
  }
  for (int64_t i = 0; i < tensor.count(); ++i) result.numbers.push_back(tensor.double_at(i));
  return result;
}

// Reads `value` as a step of `fn`, which is Add or Mul. Sub and Div are their inverses.
std::optional<Step> as_step(Value value, Fn fn) {
  const bool is_inverse = value.is(fn == Fn::Add ? Fn::Sub : Fn::Div);
  if (!is_float(value.dtype()) || (!value.is(fn) && !is_inverse)) return std::nullopt;
  for (int side = is_inverse ? 1 : 0; side < 2; ++side) {
    std::optional<PerChannel> amount = per_channel(value.operand(side));
    if (!amount) continue;
    for (double& number : amount->numbers) {
      if (is_inverse) number = fn == Fn::Add ? -number : 1 / number;
    }
    return Step{value.operand(1 - side), *amount};
  }
  return std::nullopt;
}

// A step that its one user may take apart.
std::optional<Step> as_inner_step(Value value, Fn fn, const Context& context) {
  if (context.must_round_alike() || !context.has_one_use(value)) return std::nullopt;
  return as_step(value, fn);
}

// Whether the numbers are finite, and neither overflow nor underflow in `dtype`.
bool fits(const PerChannel& amount, DType dtype) {
  return std::ranges::all_of(amount.numbers, [dtype](double number) {
    return std::isfinite(number) &&
           std::abs(round_to(dtype, number) - number) <= std::abs(number) / 128;
  });
}

std::optional<PerChannel> combine_any(const PerChannel& lhs, const PerChannel& rhs, Fn fn,
                                      DType dtype) {
  const PerChannel& varying = lhs.axis == PerChannel::no_axis ? rhs : lhs;
  if (rhs.axis != varying.axis && rhs.axis != PerChannel::no_axis) return std::nullopt;
  PerChannel result = varying;
  for (size_t i = 0; i < result.numbers.size(); ++i) {
    result.numbers[i] = fn == Fn::Add ? lhs.at(i) + rhs.at(i) : lhs.at(i) * rhs.at(i);
  }
  return fits(result, dtype) ? std::optional(result) : std::nullopt;
}

// Two scalars stay apart: their order is often deliberate, as in (x + 2^23) - 2^23.
std::optional<PerChannel> combine(const PerChannel& lhs, const PerChannel& rhs, Fn fn,
                                  DType dtype) {
  if (lhs.axis == PerChannel::no_axis && rhs.axis == PerChannel::no_axis) return std::nullopt;
  return combine_any(lhs, rhs, fn, dtype);
}

Tensor to_tensor(const PerChannel& amount, DType dtype, int rank) {
  Dims dims(rank, 1);
  if (amount.axis != PerChannel::no_axis) dims[amount.axis] = std::ssize(amount.numbers);
  return Tensor::from_doubles(dtype, dims, amount.numbers);
}

Value add_step(Fn fn, Value source, const PerChannel& amount) {
  const Value numbers = constant(source.graph(), to_tensor(amount, source.dtype(), source.rank()));
  return source.graph().add(Pointwise{fn}, {source, broadcast_to(numbers, source.shape())});
}

// Whether a product rounds the terms of each of its sums anyway. Small whole numbers and powers of
// two give exact terms, which may cancel exactly, and then no rounding may be moved before them.
bool rounds_its_terms(const Tensor& weights) {
  const int64_t columns = weights.dims().back();
  for (int64_t column = 0; column < columns; ++column) {
    bool is_zero = true;
    bool is_short = true;
    for (int64_t i = column; is_short && i < weights.count(); i += columns) {
      const double weight = weights.double_at(i);
      is_zero = is_zero && weight == 0;
      is_short = round_to(DType::BF16, weight) == weight;
    }
    if (is_short && !is_zero) return false;
  }
  return true;
}

// The weights of a conv or a matmul, if they can take in a scale of its result.
std::optional<KnownValue> scalable_weights(Value product, const PerChannel& scale,
                                           const Context& context) {
  if (!product.as<Conv>() && !product.as<MatMul>()) return std::nullopt;
  if (context.must_round_alike() || !context.has_one_use(product)) return std::nullopt;
  // A scalar costs an epilogue next to nothing, which is not worth a copy of the weights.
  if (scale.axis != product.rank() - 1 || !fits(scale, product.dtype())) return std::nullopt;
  std::optional<KnownValue> weights = KnownValue::of(product.operand(1));
  if (!weights) return std::nullopt;
  const int64_t replaceable = weights->replaceable_bytes(context) / byte_width(product.dtype());
  return weights->peak_count() <= replaceable ? weights : std::nullopt;
}

bool is_finite(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (!std::isfinite(tensor.double_at(i))) return false;
  }
  return true;
}

// conv(x, w) * s -> conv(x, w * s), and so for matmul
std::optional<Value> fold_scale_into_weights(Value value, const Context& context) {
  std::optional<Step> scale = as_step(value, Fn::Mul);
  if (!scale) return std::nullopt;
  const Value product = scale->source;
  const std::optional<KnownValue> weights = scalable_weights(product, scale->amount, context);
  if (!weights) return std::nullopt;

  const Tensor unscaled = weights->compute();
  if (!rounds_its_terms(unscaled)) return std::nullopt;

  const Value old_weights = product.operand(1);
  scale->amount.axis = old_weights.rank() - 1;
  const Tensor factors = to_tensor(scale->amount, value.dtype(), old_weights.rank());
  const Tensor scaled =
      fold(Pointwise{Fn::Mul},
           std::vector{unscaled, fold(Broadcast{old_weights.shape()}, {&factors, 1})});
  if (!is_finite(scaled)) return std::nullopt;
  const Value new_weights = rebuild(old_weights, Constant{scaled}, {});
  return rebuild(product, product.op(), {product.operand(0), new_weights});
}

// Whether a shift may be merged with what follows it. Merged, it is rounded before it meets its
// source, and x = 1e6 in (x - 1e6) + 0.1 shows the harm. A product has mostly rounded as much
// itself.
bool may_defer(const Step& shift) {
  if (!shift.source.as<Conv>() && !shift.source.as<MatMul>()) return false;
  const std::optional<KnownValue> weights = KnownValue::of(shift.source.operand(1));
  return weights && weights->root().as<Constant>() &&
         weights->peak_count() <= weights->root().count().constant() &&
         rounds_its_terms(weights->compute());
}

// (x * s) * t -> x * (s * t), and (product + a) + b -> product + (a + b)
std::optional<Value> merge_like_steps(Value value, const Context& context) {
  const Fn fn = value.is(Fn::Mul) || value.is(Fn::Div) ? Fn::Mul : Fn::Add;
  const std::optional<Step> outer = as_step(value, fn);
  const auto inner = outer ? as_inner_step(outer->source, fn, context) : std::nullopt;
  if (!outer || !inner) return std::nullopt;
  const auto amount = combine(inner->amount, outer->amount, fn, value.dtype());
  if (!amount || (fn == Fn::Add && !may_defer(*inner))) return std::nullopt;
  return add_step(fn, inner->source, *amount);
}

// (product + a) * s -> product * s + a * s, where the weights can take in the scale
std::optional<Value> move_scale_before_shift(Value value, const Context& context) {
  const std::optional<Step> scale = as_step(value, Fn::Mul);
  const auto shift = scale ? as_inner_step(scale->source, Fn::Add, context) : std::nullopt;
  if (!scale || !shift || !scalable_weights(shift->source, scale->amount, context))
    return std::nullopt;
  const auto scaled_shift = combine(shift->amount, scale->amount, Fn::Mul, value.dtype());
  if (!scaled_shift || !may_defer(*shift)) return std::nullopt;
  return add_step(Fn::Add, add_step(Fn::Mul, shift->source, scale->amount), *scaled_shift);
}

bool follows_a_product_of_integers(Value value, int steps = 16) {
  if (is_product(value.op())) return is_integer(value.dtype());
  return steps > 0 && value.as<Pointwise>() &&
         std::ranges::any_of(value.operands(), [&](Value operand) {
           return follows_a_product_of_integers(operand, steps - 1);
         });
}

bool is_whole(Value value) {
  if (value.is(Fn::Sub) && per_channel(value.operand(1))) value = value.operand(0);
  return value.is(Fn::Cast) && is_integer(value.operand(0).dtype());
}

// What makes `value * factor` with no more steps than `value` takes, by changing its constants.
// Null unless it is made of constants and of whole numbers times constants.
std::function<Value()> rescaled(Value value, const PerChannel& factor, int depth = 6) {
  const auto times = [&](const PerChannel& own) {
    return combine_any(own, factor, Fn::Mul, value.dtype());
  };
  if (const std::optional<PerChannel> own = per_channel(value)) {
    const std::optional<PerChannel> product = times(*own);
    if (!product) return nullptr;
    return [=] {
      const Tensor numbers = to_tensor(*product, value.dtype(), value.rank());
      return broadcast_to(constant(value.graph(), numbers), value.shape());
    };
  }
  if (const std::optional<Step> step = as_step(value, Fn::Mul); step && is_whole(step->source)) {
    const std::optional<PerChannel> product = times(step->amount);
    if (!product) return nullptr;
    return [=] { return add_step(Fn::Mul, step->source, *product); };
  }
  if (depth == 0 || !(value.is(Fn::Add) || value.is(Fn::Max) || value.is(Fn::Min))) return nullptr;
  const auto lhs = rescaled(value.operand(0), factor, depth - 1);
  const auto rhs = rescaled(value.operand(1), factor, depth - 1);
  if (!lhs || !rhs) return nullptr;
  return [=] { return value.graph().add(value.op(), {lhs(), rhs()}); };
}

}  // namespace

// round((cast(sums) * s + b) / t) -> round(cast(sums) * (s / t) + b / t), and so with a residual or
// a clip. Engines differ in how they round such a formula anyway, and dividing is slow.
std::optional<Value> requantise_without_division(Value value) {
  if (!value.is(Fn::Round) || value.dtype() != DType::F32 || !value.operand(0).is(Fn::Div))
    return std::nullopt;
  const std::optional<Step> division = as_step(value.operand(0), Fn::Mul);
  if (!division || !(std::ranges::min(division->amount.numbers) > 0)) return std::nullopt;
  // A short divisor may well give exact ties.
  const auto is_short = [](double number) { return round_to(DType::F16, number) == number; };
  if (std::ranges::any_of(per_channel(value.operand(0).operand(1)).value().numbers, is_short))
    return std::nullopt;
  const std::function<Value()> steps = rescaled(division->source, division->amount);
  if (!steps || !follows_a_product_of_integers(division->source)) return std::nullopt;
  return pointwise(Fn::Round, {steps()});
}

std::vector<Rule> affine_rules() {
  return {fold_scale_into_weights, merge_like_steps, move_scale_before_shift};
}

}  // namespace gw::passes
