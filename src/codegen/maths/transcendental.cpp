// The coefficients are minimax fits of the relative error.
#include "codegen/maths/transcendental.h"

#include <initializer_list>
#include <iterator>
#include <numbers>

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

using Coefficients = std::initializer_list<double>;

// Lowest power first.
Val polynomial(const Val& x, Coefficients coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Val sum = real_like(x, *coefficient);
  while (++coefficient != std::rend(coefficients))
    sum = multiply_add(sum, x, real_like(x, *coefficient));
  return sum;
}

// Keeps NaN.
Val clamp(const Val& x, double limit) {
  return smaller(real_like(x, limit), larger(real_like(x, -limit), x));
}

// x p(x^2) / q(x^2), for a function that is 1 from `limit` on, where the fit is just above 1.
Val saturating_ratio(const Val& x, double limit, Coefficients p, Coefficients q) {
  const Val clamped = clamp(x, limit);
  const Val square = clamped * clamped;
  const Val numerator = clamped * polynomial(square, p);
  return clamp(numerator / polynomial(square, q), 1);
}

// exp(x) = fraction * 2^exponent.
struct Scaled {
  Val fraction;
  Val exponent;
  Val whole;  // The exponent as a float.
};

// x + sign * whole * ln 2.
Val plus_times_ln2(const Val& x, const Val& whole, int sign) {
  // The first part has so few bits that its product with a whole number is exact.
  constexpr double high = 0x1.62e4p-1;
  const Val rough = multiply_add(whole, real_like(x, sign * high), x);
  return multiply_add(whole, real_like(x, sign * (std::numbers::ln2 - high)), rough);
}

Scaled scaled_exponential(const Val& x) {
  // Adding this leaves the nearest integer in the low bits.
  const Val shifter = real_like(x, 0x1.8p23);
  const Val shifted = multiply_add(x, real_like(x, std::numbers::log2e), shifter);
  const Val whole = shifted - shifter;
  const Val fraction =
      polynomial(plus_times_ln2(x, whole, -1),
                 {1, 1, 0.499999934, 0.166665205, 0.0416683899, 0.00836873597, 0.00138145595});
  const Val bits = convert("arith.bitcast", shifted, DType::I32);
  return {fraction, bits - convert("arith.bitcast", shifter, DType::I32), whole};
}

// The float whose biased exponent is the low bits of a word.
Val as_exponent(const Val& biased) {
  return convert("arith.bitcast",
                 elementwise("arith.shli", {biased, biased.builder->integer(DType::I32, 23)}),
                 DType::F32);
}

// For exponents in [-126, 127]. 128 gives infinity.
Val power_of_two(const Val& exponent) {
  return as_exponent(exponent + exponent.builder->integer(DType::I32, 127));
}

constexpr int scaling_lanes = 16;

bool scales_at_once(const Val& x) {
  return x.builder->abilities.has_avx512 && x.lanes >= scaling_lanes;
}

// fraction * 2^whole, by AVX-512's vscalefps.
Val scaled_at_once(const Val& fraction, const Val& whole) {
  Builder& builder = *fraction.builder;
  if (fraction.lanes == scaling_lanes) {
    const Val current_rounding = builder.integer(DType::I32, 4);
    return call_intrinsic(
        "x86.avx512.mask.scalef.ps.512",
        {fraction, whole, fraction, builder.integer(DType::I16, -1), current_rounding}, DType::F32,
        scaling_lanes);
  }
  const int half = fraction.lanes / 2;
  const auto part = [&](int first) {
    return scaled_at_once(lanes_from(fraction, first, half), lanes_from(whole, first, half));
  };
  const Val low = part(0);
  return join_lanes(low, part(half));
}

}  // namespace

Val exponential(const Val& x) {
  // Masked scores underflow all the time, and multiplying down to 0 is slow on some processors.
  const Val zero = real_like(x, 0);
  const Val underflows = compare("olt", x, real_like(x, -104));
  const auto [fraction, exponent, whole] =
      scaled_exponential(select(underflows, zero, smaller(real_like(x, 89), x)));
  if (scales_at_once(x)) return select(underflows, zero, scaled_at_once(fraction, whole));
  // Two steps reach the subnormal numbers, and infinity.
  const Val half = elementwise("arith.shrsi", {exponent, x.builder->integer(DType::I32, 1)});
  const Val partly = fraction * power_of_two(half);
  return select(underflows, zero, partly * power_of_two(exponent - half));
}

Val exponential_of_nonpositive(const Val& x) {
  const Val least = real_like(x, least_exponent);
  const auto [fraction, exponent, whole] = scaled_exponential(larger(least, x));
  const Val value =
      scales_at_once(x) ? scaled_at_once(fraction, whole) : fraction * power_of_two(exponent);
  return select(compare("olt", x, least), real_like(x, 0), value);
}

// x = rest - whole * ln 2, and exp(-rest) is the ratio (even - odd) / (even + odd), whose division
// is the one that is due anyway. The shifter holds the bias of a float's exponent.
Val sigmoid(const Val& x) {
  const Val clamped = smaller(real_like(x, -least_exponent), larger(real_like(x, -89), x));
  const Val shifter = real_like(x, 0x1.8p23 + 127);
  const Val shifted = multiply_add(clamped, real_like(x, -std::numbers::log2e), shifter);
  const Val rest = plus_times_ln2(clamped, shifted - shifter, 1);
  const Val square = rest * rest;
  const Val even = polynomial(square, {1, 0.1});
  const Val slope = polynomial(square, {0.5, 1.0 / 120});
  const Val above = multiply_add(slope, rest, even);
  const Val below = multiply_add(apply(Fn::Neg, {slope}), rest, even);
  return above /
         multiply_add(below, as_exponent(convert("arith.bitcast", shifted, DType::I32)), above);
}

Val hyperbolic_tangent(const Val& x) {
  return saturating_ratio(x, 10,
                          {0.999999979, 0.13381029, 0.00349559203, 2.06091419e-05, 1.33547354e-08},
                          {1, 0.467143446, 0.0258769973, 0.0003285641, 7.77659038e-07});
}

Val error_function(const Val& x) {
  return saturating_ratio(
      x, 4.2,
      {1.12837915, 0.190406556, 0.0527487392, 0.00376562172, 0.000284882987, 2.05008872e-06},
      {1, 0.502076158, 0.114109152, 0.0149692263, 0.00116253694, 3.80917434e-05});
}

}  // namespace gw::codegen
