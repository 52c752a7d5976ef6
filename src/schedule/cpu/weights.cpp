#include "schedule/cpu/weights.h"

#include <algorithm>
#include <cmath>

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

}  // namespace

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
