#include "codegen/maths/paired_power.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

using std::numbers::ln2;

// The sum of two floats, of which the second holds what the first has no room for.
struct Pair {
  Val high;
  Val low;
};

// Unlike `multiply_add`, it always rounds once.
Val fused(const Val& lhs, const Val& rhs, const Val& addend) {
  return elementwise("math.fma", {lhs, rhs, addend});
}
Val negated(const Val& x) { return apply(Fn::Neg, {x}); }
Val is(std::string_view predicate, const Val& x, double number) {
  return compare(predicate, x, real_like(x, number));
}

Pair pair_like(const Val& like, double number) {
  return {real_like(like, number), real_like(like, number - static_cast<float>(number))};
}

// Exact, if the first is 0 or has at least the exponent of the second.
Pair sum_of(const Val& large, const Val& small) {
  const Val high = large + small;
  return {high, small - (high - large)};
}

Pair sum_of(const Pair& large, const Pair& small) {
  const Pair highs = sum_of(large.high, small.high);
  return sum_of(highs.high, highs.low + (large.low + small.low));
}

Pair operator*(const Pair& lhs, const Pair& rhs) {
  const Val high = lhs.high * rhs.high;
  const Val lost = fused(lhs.high, rhs.high, negated(high));
  return {high, fused(lhs.high, rhs.low, fused(lhs.low, rhs.high, lost))};
}

// The first terms of a power series that falls fast. Only the leading ones need pairs.
Pair series(const Pair& x, int terms, int leading, double (*coefficient)(int power)) {
  Val tail = real_like(x.high, coefficient(terms - 1));
  for (int power = terms - 2; power >= leading; --power)
    tail = fused(tail, x.high, real_like(tail, coefficient(power)));
  Pair sum{tail, real_like(tail, 0)};
  for (int power = leading - 1; power >= 0; --power)
    sum = sum_of(pair_like(tail, coefficient(power)), sum * x);
  return sum;
}

// For a positive, finite number.
Pair binary_logarithm(const Val& x) {
  const auto number = [&](int64_t value) { return x.builder->integer(DType::I32, value); };
  // x = fraction * 2^exponent, with the fraction within a factor of the root of 2 from 1.
  const Val is_subnormal = is("olt", x, 0x1p-126);
  const Val bits =
      convert("arith.bitcast", select(is_subnormal, x * real_like(x, 0x1p24), x), DType::I32);
  const Val field = elementwise(
      "arith.shrsi",
      {bits - number(std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2)), number(23)});
  const Val fraction =
      convert("arith.bitcast", bits - elementwise("arith.shli", {field, number(23)}), DType::F32);
  const Val exponent = cast(select(is_subnormal, field - number(24), field), DType::F32);

  // log(fraction) = 2 atanh(ratio).
  const Val one = real_like(x, 1);
  const Val above = fraction - one;
  const Pair below = sum_of(one, fraction);
  const Val rough = above / below.high;
  const Val rest = fused(negated(rough), below.low, fused(negated(rough), below.high, above));
  const Pair ratio{rough, rest / below.high};
  return sum_of(Pair{exponent, real_like(x, 0)},
                ratio * series(ratio * ratio, 8, 3, [](int n) { return 2 / ln2 / (2 * n + 1); }));
}

// x * 2^exponent. Two steps reach the subnormal numbers, and infinity.
Val scaled(const Val& x, const Val& exponent) {
  const auto number = [&](int64_t value) { return x.builder->integer(DType::I32, value); };
  const auto power = [&](const Val& part) {
    return convert("arith.bitcast", elementwise("arith.shli", {part + number(127), number(23)}),
                   DType::F32);
  };
  const Val half = elementwise("arith.shrsi", {exponent, number(1)});
  const Val partly = x * power(half);
  return partly * power(exponent - half);
}

// Past f32's range on both sides.
constexpr double largest_exponent = 160;

Val binary_exponential(const Pair& x) {
  const Val whole = apply(Fn::Round, {x.high});
  const Pair fraction = series(sum_of(x.high - whole, x.low), 11, 4,
                               [](int n) { return std::pow(ln2, n) / std::tgamma(n + 1); });
  const Val exponent = cast(whole, DType::I32);
  const Val result = scaled(fraction.high, exponent);
  // A subnormal result has been rounded twice, which what is left over puts right.
  const Val left_over = fraction.high - scaled(result, negated(exponent)) + fraction.low;
  return select(is("olt", result, 0x1p-126), result + scaled(left_over, exponent), result);
}

}  // namespace

Val paired_power(const Val& base, const Val& exponent) {
  const Val zero = real_like(base, 0);
  const Val infinity = real_like(base, INFINITY);
  Pair logarithm = binary_logarithm(base);
  logarithm.high = select(is("oeq", base, 0), negated(infinity),
                          select(is("olt", base, INFINITY), logarithm.high, base));
  const Pair product = Pair{exponent, zero} * logarithm;
  const Val extreme = select(is("olt", product.high, 0), zero, product.high * infinity);
  return select(is("olt", apply(Fn::Abs, {product.high}), largest_exponent),
                binary_exponential(product), extreme);
}

}  // namespace gw::codegen
