#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "passes/weight_groups.h"

namespace gw::passes {

// I8 is symmetric. U4 has so few codes that it pays to span just each group's own range. Scales are
// bf16, which has f32's range, and are rounded up before the codes are chosen.
Groups span_groups(const Tensor& weights, int axis, int64_t group_size, DType dtype) {
  Dims dims = weights.dims();
  const int64_t length = dims[axis];
  const int64_t inner = element_count(std::span(dims).subspan(axis + 1));
  const int64_t groups = dims[axis] = ceil_divide(length, group_size);
  Groups result{{dtype, weights.dims()}, {DType::BF16, dims}, {dtype, dims}};
  const std::span<const float> numbers = weights.elements<float>();
  const std::span<int8_t> codes = result.codes.mutable_elements<int8_t>();
  const bool is_symmetric = dtype == DType::I8;

  for (int64_t number = 0; number < result.scales.count(); ++number) {
    const int64_t start = number / inner % groups * group_size;
    const int64_t first = (number / inner / groups * length + start) * inner + number % inner;
    const int64_t end = first + std::min(group_size, length - start) * inner;
    float least = 0;
    float most = 0;
    for (int64_t i = first; i < end; i += inner) {
      least = std::min(least, numbers[i]);
      most = std::max(most, numbers[i]);
    }
    const double step = is_symmetric ? std::max(-least, most) / 127 : (most - least) / 15;
    result.scales.set_double(number, std::max(step * (1 + 0x1p-8), 1e-30));
    const auto inverse = static_cast<float>(1 / result.scales.double_at(number));
    const float zero = is_symmetric ? 0 : std::rint(-least * inverse);
    result.zeros.set_double(number, zero);
    for (int64_t i = first; i < end; i += inner) {
      const float code = std::rint(numbers[i] * inverse) + zero;
      codes[i] = static_cast<int8_t>(is_symmetric ? code : std::clamp(code, 0.0F, 15.0F));
    }
  }
  return result;
}

}  // namespace gw::passes
