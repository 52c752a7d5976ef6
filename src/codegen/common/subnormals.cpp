#include "codegen/common/subnormals.h"

#include <cstring>
#include <set>

namespace gw::codegen {
namespace {

// A sign bit, and then 8 bits of exponent.
template <typename Bits>
void flush(std::span<std::byte> elements) {
  constexpr int width = 8 * sizeof(Bits);
  constexpr auto sign = static_cast<Bits>(Bits{1} << (width - 1));
  constexpr auto exponent = static_cast<Bits>(Bits{0xFF} << (width - 9));
  for (size_t i = 0; i < elements.size() / sizeof(Bits); ++i) {
    std::byte* place = elements.data() + i * sizeof(Bits);
    Bits bits = 0;
    std::memcpy(&bits, place, sizeof(bits));
    if ((bits & exponent) == 0) bits &= sign;
    std::memcpy(place, &bits, sizeof(bits));
  }
}

}  // namespace

void flush_subnormals(std::span<std::byte> elements, DType dtype) {
  dtype == DType::F32 ? flush<uint32_t>(elements) : flush<uint16_t>(elements);
}

void flush_weights(std::span<KernelCode> codes, const PackedTables& tables) {
  std::set<std::string> exact;
  for (const auto& [constant, table] : tables) {
    if (table.is_read) exact.insert(table.weight.key);
  }
  for (KernelCode& code : codes) {
    for (auto& buffer : code.buffers) {
      auto* weight = std::get_if<PackedWeight>(&buffer);
      if (!weight || !weight->write_flushed || exact.contains(weight->key)) continue;
      weight->key += ", flushed";
      weight->write = weight->write_flushed;
    }
  }
}

}  // namespace gw::codegen
