#include "schedule/cpu/weights.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace gw::cpu {
namespace {

// 4-bit codes are centred as bytes.
bool are_small_and_whole(const ConstantView& zeros) {
  const Tensor& tensor = zeros.tensor;
  if (bit_width(tensor.dtype()) == 4) return true;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double number = tensor.double_at(i);
    if (!(std::abs(number) <= 100) || number != std::floor(number)) return false;
  }
  return true;
}

// What each pattern of bits stands for, in a type of one or two bytes.
template <typename Bits>
std::vector<float> values_of(DType dtype) {
  Tensor patterns(dtype, {int64_t{1} << (8 * sizeof(Bits))});
  const std::span<Bits> all = patterns.mutable_elements<Bits>();
  std::iota(all.begin(), all.end(), Bits{0});
  std::vector<float> values(all.size());
  for (int64_t i = 0; i < patterns.count(); ++i)
    values[i] = static_cast<float>(patterns.double_at(i));
  return values;
}

const std::vector<float>& halves() {
  static const std::vector<float> values = values_of<uint16_t>(DType::F16);
  return values;
}

template <typename Combine>
void combine_view(const ConstantView& view, const ConstantWeights::Area& area, float* to,
                  int64_t pitch, const Combine& combine) {
  const auto each = [&](const auto& element) {
    const int64_t* offsets = &view.columns[area.first_column];
    std::vector<float> line(area.columns);
    for (int64_t row = 0; row < area.rows; ++row) {
      // Scales and zero points stay the same for many rows.
      const int64_t offset = view.rows[area.first_row + row];
      if (row == 0 || offset != view.rows[area.first_row + row - 1]) {
        for (int64_t i = 0; i < area.columns; ++i) line[i] = element(offset + offsets[i]);
      }
      float* const start = to + row * pitch;
      for (int64_t i = 0; i < area.columns; ++i) start[i] = combine(start[i], line[i]);
    }
  };
  const Tensor& tensor = view.tensor;
  const auto looked_up = [&](const std::vector<float>& values, auto patterns) {
    each([&](int64_t at) { return values[patterns[at]]; });
  };
  if (tensor.dtype() == DType::F32) {
    each([floats = tensor.elements<float>()](int64_t at) { return floats[at]; });
  } else if (tensor.dtype() == DType::F16) {
    looked_up(halves(), tensor.elements<uint16_t>());
  } else if (byte_width(tensor.dtype()) == 1) {
    looked_up(values_of<uint8_t>(tensor.dtype()), tensor.elements<uint8_t>());
  } else {
    each([&](int64_t at) { return static_cast<float>(tensor.double_at(at)); });
  }
}

}  // namespace

void ConstantWeights::read(size_t matrix, const Area& area, float* to, int64_t pitch) const {
  combine_view(codes[matrix], area, to, pitch, [](float, float code) { return code; });
  if (!zeros.empty()) combine_view(zeros[matrix], area, to, pitch, std::minus());
  if (!scales.empty()) combine_view(scales[matrix], area, to, pitch, std::multiplies());
}

int ConstantWeights::rows_together() const {
  const auto has_blocks = [](const ConstantView& view) { return view.period() > 0; };
  const bool share = are_nibbles() || std::ranges::any_of(zeros, has_blocks) ||
                     std::ranges::any_of(scales, has_blocks);
  return share ? WeightForm::least_block_rows : 1;
}

std::optional<ConstantWeights> constant_weights(std::span<const Formula> matrices,
                                                std::span<const Storage> storages) {
  ConstantWeights weights;
  for (const Formula& matrix : matrices) {
    std::optional<WeightForm> form = weight_form(matrix, storages);
    if (!form || (form->stack.count > 1 && matrices.size() > 1)) return std::nullopt;
    weights.stack = form->stack;
    weights.codes.push_back(std::move(form->codes));
    if (form->zero) weights.zeros.push_back(std::move(*form->zero));
    if (form->scale) weights.scales.push_back(std::move(*form->scale));
  }
  for (const auto* views : {&weights.codes, &weights.zeros, &weights.scales}) {
    const auto is_like_first = [&](const ConstantView& view) {
      return view.tensor.dtype() == views->front().tensor.dtype();
    };
    if (!views->empty() && std::ranges::count_if(*views, is_like_first) != std::ssize(matrices))
      return std::nullopt;
  }
  if (weights.are_nibbles() && !std::ranges::all_of(weights.zeros, are_small_and_whole))
    return std::nullopt;
  return weights;
}

}  // namespace gw::cpu
