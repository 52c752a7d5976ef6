#include "reference/lanes.h"

#include <algorithm>
#include <array>

namespace gw::reference {
namespace {

// Calls `function` with a zero of the C++ type that stores `dtype`. False if there is none.
template <typename Function>
bool with_native(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::F32: function(float{}); break;
    case DType::F64: function(double{}); break;
    case DType::I8: function(int8_t{}); break;
    case DType::I16: function(int16_t{}); break;
    case DType::I32: function(int32_t{}); break;
    case DType::I64: function(int64_t{}); break;
    case DType::U8: function(uint8_t{}); break;
    case DType::U16: function(uint16_t{}); break;
    case DType::U32: function(uint32_t{}); break;
    case DType::U64: function(uint64_t{}); break;
    default: return false;
  }
  return true;
}

}  // namespace

template <typename Lane>
void load(const Tensor& tensor, int64_t first, std::span<Lane> lanes) {
  const auto read = [&]<typename Element>(Element /*zero*/) {
    std::ranges::transform(tensor.elements<Element>().subspan(first, lanes.size()), lanes.begin(),
                           [](Element element) { return static_cast<Lane>(element); });
  };
  if (with_native(tensor.dtype(), read)) return;
  for (Lane& lane : lanes) {
    lane = std::is_floating_point_v<Lane> ? static_cast<Lane>(tensor.double_at(first++))
                                          : static_cast<Lane>(tensor.integer_at(first++));
  }
}

template <typename Lane>
void store(std::span<const Lane> lanes, Tensor& tensor, int64_t first) {
  const auto write = [&]<typename Element>(Element /*zero*/) {
    std::ranges::transform(lanes, tensor.mutable_elements<Element>().begin() + first,
                           [](Lane lane) { return static_cast<Element>(lane); });
  };
  const bool saturates = std::is_floating_point_v<Lane> && !is_float(tensor.dtype());
  if (!saturates && with_native(tensor.dtype(), write)) return;
  const bool wraps = std::is_integral_v<Lane> && is_integer(tensor.dtype());
  for (const Lane lane : lanes) {
    wraps ? tensor.set_integer(first++, static_cast<int64_t>(lane))
          : tensor.set_double(first++, static_cast<double>(lane));
  }
}

template void load(const Tensor&, int64_t, std::span<double>);
template void load(const Tensor&, int64_t, std::span<int64_t>);
template void load(const Tensor&, int64_t, std::span<uint64_t>);
template void store(std::span<const double>, Tensor&, int64_t);
template void store(std::span<const int64_t>, Tensor&, int64_t);
template void store(std::span<const uint64_t>, Tensor&, int64_t);

Tensor convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.dims());
  with_lane(tensor.dtype(), [&]<typename Lane>(Lane /*zero*/) {
    std::array<Lane, 1024> buffer;
    for (int64_t first = 0; first < tensor.count(); first += std::ssize(buffer)) {
      const std::span lanes(buffer.data(), std::min(std::ssize(buffer), tensor.count() - first));
      load<Lane>(tensor, first, lanes);
      store<Lane>(lanes, result, first);
    }
  });
  return result;
}

}  // namespace gw::reference
