#include "reference/lanes.h"

#include <algorithm>
#include <array>
#include <vector>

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
    case DType::F16:
    case DType::BF16:
    case DType::Bool: return false;
  }
  return true;
}

// The value of each bit pattern of a 16-bit float.
std::vector<float> decode_all(DType dtype) {
  Tensor patterns(dtype, {1 << 16});
  std::vector<float> values(patterns.count());
  for (int bits = 0; bits < patterns.count(); ++bits) {
    patterns.mutable_elements<uint16_t>()[bits] = static_cast<uint16_t>(bits);
    values[bits] = static_cast<float>(patterns.double_at(bits));
  }
  return values;
}

const std::vector<float>& decoded(DType dtype) {
  static const std::array tables{decode_all(DType::F16), decode_all(DType::BF16)};
  return tables[dtype == DType::F16 ? 0 : 1];
}

}  // namespace

template <typename Lane>
void load(const Tensor& tensor, int64_t first, std::span<Lane> lanes) {
  const auto read = [&]<typename Element>(Element /*zero*/, const auto& decode) {
    std::ranges::transform(tensor.elements<Element>().subspan(first, lanes.size()), lanes.begin(),
                           [&](Element element) { return static_cast<Lane>(decode(element)); });
  };
  if (with_native(tensor.dtype(), [&](auto zero) { read(zero, std::identity()); })) return;
  if (tensor.dtype() == DType::Bool) return read(uint8_t{}, [](uint8_t byte) { return byte != 0; });
  const std::vector<float>& values = decoded(tensor.dtype());
  read(uint16_t{}, [&](uint16_t bits) { return values[bits]; });
}

template <typename Lane>
void store(std::span<const Lane> lanes, Tensor& tensor, int64_t first) {
  const auto write = [&]<typename Element>(Element /*zero*/) {
    std::ranges::transform(lanes, tensor.mutable_elements<Element>().begin() + first,
                           [](Lane lane) { return static_cast<Element>(lane); });
  };
  const bool saturates = std::is_floating_point_v<Lane> && !is_float(tensor.dtype());
  if (!saturates && with_native(tensor.dtype(), write)) return;
  for (const Lane lane : lanes) tensor.set_double(first++, static_cast<double>(lane));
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
