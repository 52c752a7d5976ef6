// Integer arithmetic on sizes that refuses to overflow.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace gw {

inline int64_t checked_add(int64_t lhs, int64_t rhs) {
  int64_t sum = 0;
  if (__builtin_add_overflow(lhs, rhs, &sum)) fail("the size {} + {} is too large", lhs, rhs);
  return sum;
}

inline int64_t checked_mul(int64_t lhs, int64_t rhs) {
  int64_t product = 0;
  if (__builtin_mul_overflow(lhs, rhs, &product)) fail("the size {} * {} is too large", lhs, rhs);
  return product;
}

// Rounds towards minus infinity. Division by 0 gives 0.
inline int64_t floor_divide(int64_t dividend, int64_t divisor) {
  if (divisor == 0) return 0;
  if (divisor == -1) return checked_mul(dividend, -1);
  const bool inexact_negative = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  return dividend / divisor - (inexact_negative ? 1 : 0);
}

inline int64_t ceil_divide(int64_t dividend, int64_t divisor) {
  return checked_mul(floor_divide(checked_mul(dividend, -1), divisor), -1);
}

}  // namespace gw
