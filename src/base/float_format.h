// The bit layouts of the floats that are narrower than f32, and conversion to and from them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/dtype.h"

namespace gw {

struct FloatFormat {
  // Where NaN is: above infinity, at all ones, or in place of -0. The last two have no infinity.
  enum class Nan : uint8_t { AboveInfinity, AllOnes, NegativeZero };

  int bits;
  int fraction_bits;
  int bias;
  Nan nan_kind;

  constexpr uint32_t sign() const { return 1U << (bits - 1); }
  constexpr uint32_t nan() const { return nan_kind == Nan::NegativeZero ? sign() : sign() - 1; }
  // What a magnitude too large to hold becomes. The bits below it are the largest finite number.
  constexpr uint32_t overflow() const {
    return nan_kind == Nan::AboveInfinity ? sign() - (1U << fraction_bits) : nan();
  }
  constexpr double least_normal() const { return power_of_two(1 - bias); }
  constexpr double least_subnormal() const { return power_of_two(1 - bias - fraction_bits); }
  constexpr double largest() const { return decode(overflow() - 1); }

  // The nearest, with ties to even.
  uint32_t encode(double value) const {
    const double magnitude = std::abs(value);
    uint64_t code = nan();
    if (magnitude < least_normal()) {
      code = static_cast<uint64_t>(std::rint(magnitude / least_subnormal()));
    } else if (!std::isnan(value)) {
      const auto wide = std::bit_cast<uint64_t>(magnitude);
      const uint64_t below_half = (uint64_t{1} << (dropped_bits() - 1)) - 1;
      const uint64_t rounded = (wide + below_half + (wide >> dropped_bits() & 1)) >> dropped_bits();
      code = std::min<uint64_t>(rounded - bias_difference(), overflow());
    }
    const bool has_sign = std::signbit(value) && (code != 0 || nan_kind != Nan::NegativeZero);
    return static_cast<uint32_t>(code) | (has_sign ? sign() : 0);
  }

  constexpr double decode(uint32_t stored) const {
    using Limits = std::numeric_limits<double>;
    const uint32_t code = stored & ~sign();
    if (code > overflow() || code == nan() || stored == nan()) return Limits::quiet_NaN();
    const double magnitude =
        code == overflow() ? Limits::infinity()
        : code >> fraction_bits == 0
            ? code * least_subnormal()
            : std::bit_cast<double>((code + bias_difference()) << dropped_bits());
    return stored == code ? magnitude : -magnitude;
  }

 private:
  static constexpr double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(1023 + exponent) << 52);
  }
  constexpr int dropped_bits() const { return 52 - fraction_bits; }
  constexpr uint64_t bias_difference() const {
    return static_cast<uint64_t>(1023 - bias) << fraction_bits;
  }
};

// `type` is a float of 8 or 16 bits.
constexpr FloatFormat float_format(DType type) {
  using enum FloatFormat::Nan;
  switch (type) {
    case DType::F8E4M3FN: return {8, 3, 7, AllOnes};
    case DType::F8E4M3FNUZ: return {8, 3, 8, NegativeZero};
    case DType::F8E5M2: return {8, 2, 15, AboveInfinity};
    case DType::F8E5M2FNUZ: return {8, 2, 16, NegativeZero};
    case DType::BF16: return {16, 7, 127, AboveInfinity};
    default: return {16, 10, 15, AboveInfinity};
  }
}

}  // namespace gw
