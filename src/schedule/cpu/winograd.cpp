#include "schedule/cpu/winograd.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gw::cpu {
namespace {

constexpr int64_t most_taps = 7;  // Along one axis.
constexpr double most_amplification = 16;

struct PointSet {
  std::vector<double> pairs;
  double amplification;  // About how many times a direct sum's rounding error it makes.
};

// By the number of points. Of the numbers with few bits, whose powers are exact, these round least.
const std::map<int, PointSet>& point_sets() {
  static const std::map<int, PointSet> sets{{1, {{}, 1}},
                                            {4, {{1}, 1.7}},
                                            {6, {{0.625, 1.5}, 2.9}},
                                            {8, {{0.5, 1, 2}, 5.5}},
                                            {10, {{0.375, 0.875, 1.25, 2}, 13.4}}};
  return sets;
}

bool is_plain(const ConvStage& stage) {
  const Geometry& geometry = stage.input.geometry;
  const auto suits = [](int64_t taps) { return taps % 2 == 1 && taps <= most_taps; };
  return stage.groups == 1 && stage.products.dtype == DType::F32 &&
         geometry.strides == Dims{1, 1} && geometry.dilations == Dims{1, 1} &&
         std::ranges::all_of(geometry.window, suits) && geometry.window != Dims{1, 1};
}

}  // namespace

bool are_moderate(const Tensor& weights) {
  if (weights.dtype() == DType::F32) {
    int wild = 0;
    for (const float weight : weights.elements<float>()) wild |= !(std::abs(weight) < 1e30F);
    return wild == 0;
  }
  for (int64_t i = 0; i < weights.count(); ++i) {
    if (!(std::abs(weights.double_at(i)) < 1e30)) return false;
  }
  return true;
}

const std::vector<double>& winograd_pairs(int points) { return point_sets().at(points).pairs; }

std::optional<ConstantView> winograd_weights(const ConvStage& stage,
                                             std::span<const Storage> storages) {
  const Formula& matrix = stage.products.rhs[0];
  const ExprId id = under_cast(matrix, matrix.values[0], DType::F32);
  const DType dtype = matrix.exprs[id].dtype;
  if (!matrix.exprs[id].as<Load>() || !is_float(dtype) || is_only_stored(dtype) ||
      dtype == DType::F64)
    return std::nullopt;
  return view_of(matrix, id, storages);
}

std::vector<std::array<int, 2>> winograd_squares(const ConvStage& stage,
                                                 std::span<const Storage> storages) {
  if (!is_plain(stage)) return {};
  const std::optional<ConstantView> weights = winograd_weights(stage, storages);
  if (!weights || weights->rows.empty() || weights->columns.empty() ||
      !are_moderate(weights->tensor))
    return {};

  const Dims& window = stage.input.geometry.window;
  const auto choices = [&](int axis) {
    return window[axis] == 1 ? std::vector{1} : std::vector{2, 4};
  };
  const auto amplification = [&](int axis, int outputs) {
    return point_sets().at(outputs + static_cast<int>(window[axis]) - 1).amplification;
  };
  std::vector<std::array<int, 2>> found;
  for (const int down : choices(0)) {
    for (const int across : choices(1)) {
      if (amplification(0, down) * amplification(1, across) <= most_amplification)
        found.push_back({down, across});
    }
  }
  return found;
}

}  // namespace gw::cpu
