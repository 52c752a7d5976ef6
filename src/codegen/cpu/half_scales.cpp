#include "codegen/cpu/half_scales.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gw::codegen {
namespace {

constexpr int bits_beyond_f16 = 13;

bool is_bf16(float value) { return static_cast<uint16_t>(std::bit_cast<uint32_t>(value)) == 0; }

bool is_f16(float value) {
  constexpr float largest = 65504;
  if (!(std::abs(value) <= largest)) return false;
  const float in_least_steps = value * 0x1p24F;
  return std::bit_cast<uint32_t>(value) % (1U << bits_beyond_f16) == 0 &&
         in_least_steps == static_cast<float>(static_cast<int64_t>(in_least_steps));
}

uint16_t bits_as(DType half, float exact) {
  const uint32_t top = std::bit_cast<uint32_t>(exact) >> 16;
  if (half == DType::BF16) return top;
  // The factor is the difference between the two exponents' biases.
  return (top & 0x8000) | std::bit_cast<uint32_t>(std::abs(exact) * 0x1p-112F) >> bits_beyond_f16;
}

}  // namespace

std::optional<DType> exact_half_type(std::span<const ConstantView> views, const Target& target) {
  const auto all_are = [&](bool (*is_exact)(float)) {
    return std::ranges::all_of(views, [&](const ConstantView& view) {
      return view.tensor.dtype() == DType::F32 &&
             std::ranges::all_of(view.tensor.elements<float>(), is_exact);
    });
  };
  if ((target.has("f16c") || target.machine == "aarch64") && all_are(is_f16)) return DType::F16;
  return all_are(is_bf16) ? std::optional(DType::BF16) : std::nullopt;
}

PackedWeight pack_as_halves(std::span<const ConstantView> views, const PanelLayout& layout) {
  PanelLayout wide = layout;
  wide.dtype = DType::F32;
  PackedTables unused;  // A gather reads a table in the constant's own type.
  const PackedWeight floats = pack_panels(views, wide, unused);
  const auto write = [floats, half = layout.dtype](std::span<std::byte> to) {
    std::vector<float> packed(floats.bytes / sizeof(float));
    floats.write(std::as_writable_bytes(std::span(packed)));
    std::ranges::transform(packed, reinterpret_cast<uint16_t*>(to.data()),
                           [&](float value) { return bits_as(half, value); });
  };
  return {std::string(long_name(layout.dtype)) + " of " + floats.key, floats.bytes / 2, write};
}

}  // namespace gw::codegen
