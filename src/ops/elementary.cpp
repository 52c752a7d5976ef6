#include "ops/elementary.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace gw::ops {
namespace {

// Each multiplication rounds, so longer chains would be less accurate than Pow.
constexpr int most_multiplications = 8;
// From here on, x * x + 1 is x * x even in f64.
constexpr double large = 1e8;

Value whole_power(Value base, int exponent) {
  if (exponent < 0) return 1 / whole_power(base, -exponent);
  if (exponent == 0) return scalar_like(base, 1);
  if (exponent == 1) return base;
  const Value root = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

// By repeated squaring, which is exact where a float's Pow would round.
Value integer_power(Value base, Value exponent) {
  const auto has_bit = [](Value number, int bit) {
    return less(0, both(number, scalar_like(number, bit)));
  };
  const Value one = scalar_like(base, 1);
  // Only 0, 1 and -1 have higher powers that fit, and those depend on the parity alone.
  const Value capped = minimum(exponent, both(exponent, scalar_like(exponent, 1)) + 62);
  Value result = select(has_bit(capped, 1), base, one);
  Value square = base;
  for (int bit = 2; bit < 64; bit *= 2) {
    square = square * square;
    result = select(has_bit(capped, bit), result * square, result);
  }
  return select(less(exponent, 0), select(equal(abs(base), 1), result, one - one), result);
}

}  // namespace

Value size_value(Graph& graph, const Size& size, DType dtype) {
  if (!size.is_constant()) return cast(graph.add(SizeOf{size}), dtype);
  const int64_t value = size.constant();
  return constant(graph, Tensor::from_integers(dtype, {}, {&value, 1}));
}

Value widened(Value x) { return cast(x, compute_type(x.dtype())); }

Value sign(Value x) {
  return select(less(0, x), scalar_like(x, 1), select(less(x, 0), scalar_like(x, -1), x));
}

Value is_infinite(Value x) {
  return equal(abs(widened(x)), std::numeric_limits<double>::infinity());
}

Value round_half_away(Value x) {
  const Value below = floor(abs(x));
  return sign(x) * select(less(abs(x) - below, 0.5), below, below + 1);
}

Value floor_remainder(Value dividend, Value divisor) {
  const Value remainder = pointwise(Fn::Rem, {dividend, divisor});
  const Value signs_differ = select(less(divisor, 0), less(0, remainder), less(remainder, 0));
  return select(signs_differ, remainder + divisor, remainder);
}

Value power(Value base, Value exponent) {
  const DType dtype = base.dtype();
  if (const auto splat = splat_of(exponent)) {
    const double value = splat->double_at(0);
    const int lowest = is_float(dtype) ? -2 : 0;
    if (value == std::floor(value) && value >= lowest && value <= most_multiplications) {
      return broadcast_to(whole_power(base, static_cast<int>(value)),
                          broadcast_shapes(base.shape(), exponent.shape()));
    }
  }
  if (exponent.dtype() == dtype && is_float(dtype)) return pointwise(Fn::Pow, {base, exponent});
  if (!is_float(dtype) && !is_float(exponent.dtype())) return integer_power(base, exponent);
  const Value wide = is_float(dtype) ? widened(base) : cast(base, DType::F64);
  return cast(pointwise(Fn::Pow, {wide, cast(exponent, wide.dtype())}), dtype);
}

// The quotient makes up for the rounding of the sum.
Value log1p(Value x) {
  const Value sum = x + 1;
  return select(equal(sum, 1), x, log(sum) * (x / (sum - 1)));
}

// tanh(x / 2) is (exp(x) - 1) / (exp(x) + 1). Halving the least numbers would round them.
Value expm1(Value x) { return select(less(abs(x), 1e-20), x, tanh(x * 0.5) * (exp(x) + 1)); }

Value tan(Value x) { return pointwise(Fn::Sin, {x}) / pointwise(Fn::Cos, {x}); }

// A difference of exponentials would cancel near 0.
Value sinh(Value x) { return tanh(x) * cosh(x); }

// Squaring exp(|x| / 2) stays finite as long as the result does.
Value cosh(Value x) {
  const Value root = exp(abs(x) * 0.5);
  return root * 0.5 * root + 0.5 / root / root;
}

Value asinh(Value x) {
  const Value size = abs(widened(x));
  const Value square = size * size;
  const Value near_zero = log1p(size + square / (1 + sqrt(square + 1)));
  const Value result = select(less(large, size), log(size) + std::numbers::ln2, near_zero);
  return sign(x) * cast(result, x.dtype());
}

Value acosh(Value x) {
  const Value wide = widened(x);
  const Value excess = wide - 1;
  const Value near_one = log1p(excess + sqrt(excess) * sqrt(wide + 1));
  return cast(select(less(large, wide), log(wide) + std::numbers::ln2, near_one), x.dtype());
}

Value atanh(Value x) { return (log1p(x) - log1p(-x)) * 0.5; }

}  // namespace gw::ops
