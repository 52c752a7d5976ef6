#include "codegen/cpu/scaled_weights.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/checked.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Adding this leaves the nearest whole number in the low bits.
constexpr float shifter = std::bit_cast<float>(static_cast<int32_t>(code_bias));

void find_scales(std::span<const float> block, const Instruction::Codes& form,
                 std::span<float> scales) {
  std::vector<float> largest(scales.size());
  std::vector<double> squares(scales.size());
  for (size_t start = 0; start < block.size(); start += scales.size()) {
    for (size_t column = 0; column < scales.size(); ++column) {
      const float weight = block[start + column];
      largest[column] = std::max(largest[column], std::abs(weight));
      squares[column] += static_cast<double>(weight) * weight;
    }
  }
  for (size_t column = 0; column < scales.size(); ++column) {
    scales[column] = std::max({largest[column] / static_cast<float>(form.most_right),
                               static_cast<float>(std::sqrt(squares[column])) / cpu::longest_codes,
                               std::numeric_limits<float>::min()});
  }
}

// A 16-bit code is 0 only for a weight of 0, so that an infinity times it has the right sign.
template <typename Code>
void write_codes(std::span<const float> block, std::span<const float> scales, int offset,
                 std::byte* to) {
  constexpr size_t unit = 4 / sizeof(Code);
  const size_t width = scales.size();
  std::vector<float> inverses(width);
  for (size_t column = 0; column < width; ++column) inverses[column] = 1 / scales[column];
  auto* words = reinterpret_cast<uint32_t*>(to);
  for (size_t row = 0; row < block.size() / width; ++row) {
    for (size_t column = 0; column < width; ++column) {
      const float weight = block[row * width + column];
      auto code = std::bit_cast<int32_t>(weight * inverses[column] + shifter) -
                  static_cast<int32_t>(code_bias);
      if (sizeof(Code) == 2 && code == 0) code = (weight > 0 ? 1 : 0) - (weight < 0 ? 1 : 0);
      words[row / unit * width + column] |= uint32_t{static_cast<Code>(code + offset)}
                                            << (row % unit * 8 * sizeof(Code));
    }
  }
}

PackedWeight pack(const cpu::ConstantWeights& weights, const cpu::Tile& tile,
                  const cpu::Scaling& scaling, int64_t groups, bool has_codes) {
  const Instruction::Codes form = tile.instruction->facts.codes.value();
  const int64_t width = tile.panel_width();
  std::string key = fmt::format(
      "{} {} groups of {}, {} blocks of {} in units of {}, up to {} from {}, factors {}",
      has_codes ? "codes of" : "scales of", groups, width, scaling.blocks, scaling.length,
      tile.unit(), form.most_right, form.right_offset, factors_key(scaling));
  for (const auto* views : {&weights.codes, &weights.zeros, &weights.scales}) {
    for (const ConstantView& view : *views) key += ", " + view.key();
    key += ';';
  }
  const int64_t group_width = std::ssize(weights.codes[0].columns) / groups;
  const int64_t segments = std::ssize(weights.codes[0].rows) / scaling.depth * scaling.blocks;
  const size_t block_size = scaling.length * width;
  const size_t code_bytes = has_codes ? block_size * byte_width(form.right) : 0;
  const size_t block_bytes = code_bytes + width * sizeof(float);

  const auto write = [=, kept = std::make_shared<const cpu::ConstantWeights>(weights)](
                         std::span<std::byte> bytes) {
    std::byte* to = bytes.data();
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t first = 0; first < group_width; first += width) {
        for (size_t matrix = 0; matrix < kept->codes.size(); ++matrix) {
          const std::vector<float> panel =
              cpu::scaled_panel(*kept, matrix, group * group_width + first,
                                std::min(width, group_width - first), width, scaling);
          for (int64_t segment = 0; segment < segments; ++segment, to += block_bytes) {
            const auto block = std::span(panel).subspan(segment * block_size, block_size);
            const std::span scales(reinterpret_cast<float*>(to + code_bytes), width);
            find_scales(block, form, scales);
            if (!has_codes) continue;
            (form.right == DType::I16 ? write_codes<uint16_t>
                                      : write_codes<uint8_t>)(block, scales, form.right_offset, to);
          }
        }
      }
    }
  };
  return {key,
          groups * ceil_divide(group_width, width) * weights.codes.size() * segments * block_bytes,
          write};
}

}  // namespace

Val nearest_code(const Val& x, const Val& factor) {
  return convert("arith.bitcast", multiply_add(x, factor, real_like(x, shifter)), DType::I32);
}

// Factors are powers of two, and mostly 1.
std::string factors_key(const cpu::Scaling& scaling) {
  std::string key = fmt::format("{}x{}", scaling.blocks, scaling.length);
  for (size_t i = 0; scaling.factors && i < scaling.factors->size(); ++i) {
    if (const float factor = (*scaling.factors)[i]; factor != 1)
      key += fmt::format(" {}:{}", i, factor);
  }
  return key;
}

PanelLayout scaled_layout(const cpu::ConstantWeights& weights, const cpu::Tile& tile,
                          const cpu::Scaling& scaling, int64_t groups) {
  const int64_t segments = std::ssize(weights.codes[0].rows) / scaling.depth * scaling.blocks;
  return {tile.instruction->facts.codes.value().right,
          segments * (scaling.length + tile.unit()),
          tile.panel_width(),
          tile.unit(),
          groups,
          std::ssize(weights.codes)};
}

PackedWeight pack_scaled(const cpu::ConstantWeights& weights, const cpu::Tile& tile,
                         const cpu::Scaling& scaling, int64_t groups) {
  return pack(weights, tile, scaling, groups, /*has_codes=*/true);
}

PackedWeight pack_scales(const cpu::ConstantWeights& weights, const cpu::Tile& tile,
                         const cpu::Scaling& scaling, int64_t groups) {
  return pack(weights, tile, scaling, groups, /*has_codes=*/false);
}

}  // namespace gw::codegen
