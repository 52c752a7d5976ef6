// The three types that the interpreter computes in, and conversion to and from them.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "base/tensor.h"

namespace gw::reference {

// Calls `function` with a zero of the type that holds every value of `dtype`.
template <typename Function>
auto with_lane(DType dtype, const Function& function) {
  if (is_float(dtype)) return function(double{});
  if (is_signed_integer(dtype)) return function(int64_t{});
  return function(uint64_t{});
}

template <typename Lane>
constexpr DType lane_dtype = std::is_floating_point_v<Lane> ? DType::F64
                             : std::is_signed_v<Lane>       ? DType::I64
                                                            : DType::U64;

// Reads the elements from `first` on. `Lane` must hold them, or be an integer as they are.
template <typename Lane>
void load(const Tensor& tensor, int64_t first, std::span<Lane> lanes);

// Writes the elements from `first` on, converting as a Cast does.
template <typename Lane>
void store(std::span<const Lane> lanes, Tensor& tensor, int64_t first);

// As a Cast converts. A tensor that has the type already is shared.
Tensor convert(const Tensor& tensor, DType dtype);

}  // namespace gw::reference
