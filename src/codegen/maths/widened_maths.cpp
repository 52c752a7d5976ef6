#include "codegen/maths/widened_maths.h"

#include <array>
#include <cmath>
#include <numbers>

#include "codegen/maths/arithmetic.h"
#include "codegen/maths/paired_power.h"

namespace gw::codegen {
namespace {

using std::numbers::pi;

Val wide(const Val& x) { return cast(x, DType::F64); }
Val rounded(const Val& x) { return cast(x, DType::F32); }
Val abs(const Val& x) { return apply(Fn::Abs, {x}); }
Val sqrt(const Val& x) { return apply(Fn::Sqrt, {x}); }
Val nearest_whole(const Val& x) { return apply(Fn::Round, {x}); }
Val is(std::string_view predicate, const Val& x, double number) {
  return compare(predicate, x, real_like(x, number));
}
Val both(const Val& lhs, const Val& rhs) { return apply(Fn::And, {lhs, rhs}); }
Val with_sign_of(const Val& sign, const Val& magnitude) {
  return elementwise("math.copysign", {magnitude, sign});
}

// The first terms of a power series.
Val series(const Val& x, int terms, const std::function<double(int power)>& coefficient) {
  Val sum = real_like(x, coefficient(terms - 1));
  for (int power = terms - 2; power >= 0; --power)
    sum = multiply_add(sum, x, real_like(x, coefficient(power)));
  return sum;
}

double factorial(int number) { return std::tgamma(number + 1); }

// x + sign x^3 / 3 + x^5 / 5...: atanh or atan.
Val odd_reciprocals(const Val& x, double sign, int terms) {
  return x * series(x * x, terms, [&](int n) { return std::pow(sign, n) / (2 * n + 1); });
}

Val wide_logarithm(const Val& x) {
  const auto number = [&](int64_t value) { return x.builder->integer(DType::I64, value); };
  // x = fraction * 2^exponent, with the fraction within a factor of the root of 2 from 1.
  const Val bits = convert("arith.bitcast", x, DType::I64);
  const Val exponent = elementwise(
      "arith.shrsi", {bits - number(std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)), number(52)});
  const Val fraction = convert(
      "arith.bitcast", bits - elementwise("arith.shli", {exponent, number(52)}), DType::F64);
  const Val one = real_like(x, 1);
  const Val half = odd_reciprocals((fraction - one) / (fraction + one), 1, 8);
  const Val result =
      multiply_add(wide(cast(exponent, DType::I32)), real_like(x, std::numbers::ln2), half + half);
  const Val special = select(is("oeq", x, 0), real_like(x, -INFINITY),
                             select(is("olt", x, 0), real_like(x, NAN), x));
  return select(both(is("ogt", x, 0), is("olt", x, INFINITY)), result, special);
}

// Far enough past f32's range on both sides.
Val wide_exponential(const Val& unbounded) {
  const Val x = smaller(real_like(unbounded, 200), larger(real_like(unbounded, -200), unbounded));
  // Adding this leaves the nearest integer, with the exponent's bias, in the low bits.
  const Val shifter = real_like(x, 0x1.8p52 + 1023);
  const Val shifted = multiply_add(x, real_like(x, std::numbers::log2e), shifter);
  const Val rest = multiply_add(shifted - shifter, real_like(x, -std::numbers::ln2), x);
  const Val scale = elementwise("arith.shli", {convert("arith.bitcast", shifted, DType::I64),
                                               x.builder->integer(DType::I64, 52)});
  return series(rest, 12, [](int n) { return 1 / factorial(n); }) *
         convert("arith.bitcast", scale, DType::F64);
}

Val off_whole(const Val& x) { return x - nearest_whole(x); }

// An f32 angle in turns, within [-1/2, 1/2]. The pieces of 1 / (2 pi) have 28 bits each, so every
// product is exact, and whole turns drop out of it however large it is.
Val turns_of(const Val& angle) {
  constexpr std::array pieces{0xA2F9836p-30,  0xE4E4415p-58,  0x29FC275p-86, 0x7D1F534p-114,
                              0xDDC0DB6p-142, 0x295993Cp-170, 0x439041Fp-198};
  const Val x = wide(angle);
  Val turns = real_like(x, 0);
  for (const double piece : pieces) turns = turns + off_whole(x * real_like(x, piece));
  return off_whole(turns);
}

// For at most a quarter of a turn either way.
Val sine_of_turns(const Val& turns) {
  const Val x = turns * real_like(turns, 2 * pi);
  return x * series(x * x, 8, [](int n) { return std::pow(-1, n) / factorial(2 * n + 1); });
}

// An angle whose sine is over a half is found from half of its complement.
struct InverseSine {
  explicit InverseSine(const Val& sine) : is_steep(is("ogt", sine, 0.5)) {
    const Val square =
        select(is_steep, (real_like(sine, 1) - sine) * real_like(sine, 0.5), sine * sine);
    const Val small =
        select(is_steep, sqrt(square), sine) * series(square, 13, [](int n) {
          return factorial(2 * n) / std::pow(std::ldexp(factorial(n), n), 2) / (2 * n + 1);
        });
    angle = select(is_steep, small + small, small);
  }

  Val is_steep;
  Val angle;  // The complement if it is steep.
};

Val complement(const Val& angle) { return real_like(angle, pi / 2) - angle; }

Val power_of_magnitude(const Val& base, const Val& exponent) {
  if (base.builder->abilities.has_f32_library) return paired_power(base, exponent);
  const Val logarithm = wide_logarithm(wide(base));
  return rounded(wide_exponential(wide(exponent) * logarithm));
}

}  // namespace

Val logarithm(const Val& x) { return rounded(wide_logarithm(wide(x))); }

Val power(const Val& base, const Val& exponent) {
  const Val size = power_of_magnitude(abs(base), exponent);
  const Val one = real_like(base, 1);
  // These are 1 even beside an infinity or a NaN.
  const Val magnitude =
      select(apply(Fn::Or, {is("oeq", exponent, 0), is("oeq", base, 1)}), one,
             select(both(is("oeq", base, -1), is("oeq", abs(exponent), INFINITY)), one, size));
  const Val is_odd = is("oeq", abs(off_whole(exponent * real_like(base, 0.5))), 0.5);
  const Val has_no_root = both(both(is("olt", base, 0), is("ogt", base, -INFINITY)),
                               compare("une", exponent, nearest_whole(exponent)));
  return select(has_no_root, real_like(base, NAN),
                select(is_odd, with_sign_of(base, magnitude), magnitude));
}

Val sine(const Val& x) {
  const Val turns = turns_of(x);
  const Val folded = smaller(real_like(turns, 0.5) - abs(turns), abs(turns));
  return select(is("oeq", x, 0), x, rounded(sine_of_turns(with_sign_of(turns, folded))));
}

Val cosine(const Val& x) {
  const Val turns = turns_of(x);
  return rounded(sine_of_turns(real_like(turns, 0.25) - abs(turns)));
}

Val arcsine(const Val& x) {
  const auto [is_steep, angle] = InverseSine(wide(abs(x)));
  return with_sign_of(x, rounded(select(is_steep, complement(angle), angle)));
}

Val arccosine(const Val& x) {
  const auto [is_steep, part] = InverseSine(wide(abs(x)));
  const Val angle = select(is_steep, part, complement(part));
  return rounded(select(is("olt", x, 0), real_like(angle, pi) - angle, angle));
}

// A large angle is measured from the vertical, and a middling one from the diagonal.
Val arctangent(const Val& x) {
  const Val slope = wide(abs(x));
  const Val one = real_like(slope, 1);
  const Val is_steep = is("ogt", slope, 1);
  const Val rise = select(is_steep, one, slope);
  const Val run = select(is_steep, slope, one);
  const Val is_far = compare("ogt", rise, run * real_like(run, std::numbers::sqrt2 - 1));
  const Val rest =
      odd_reciprocals(select(is_far, rise - run, rise) / select(is_far, rise + run, run), -1, 12);
  const Val angle = select(is_far, rest + real_like(rest, pi / 4), rest);
  return with_sign_of(x, rounded(select(is_steep, complement(angle), angle)));
}

// Long division, 24 bits at a time, from the largest quotient that two f32 numbers can have.
Val remainder_of(const Val& dividend, const Val& divisor) {
  constexpr int digit_bits = 24;
  constexpr int digits = 12;
  Builder& builder = *dividend.builder;
  const int lanes = std::max(dividend.lanes, divisor.lanes);
  const Variable rest = builder.variable(splat(wide(abs(dividend)), lanes));
  const Variable step = builder.variable(
      wide(abs(divisor)) * builder.real(DType::F64, std::ldexp(1, digit_bits * (digits - 1))));
  builder.loop(0, digits, [&](const Size&) {
    const Val digit = apply(Fn::Floor, {rest.get() / step.get()});
    rest.set(select(is("oeq", digit, 0), rest.get(), rest.get() - digit * step.get()));
    step.set(step.get() * builder.real(DType::F64, std::ldexp(1, -digit_bits)));
  });
  return with_sign_of(dividend, rounded(rest.get()));
}

}  // namespace gw::codegen
