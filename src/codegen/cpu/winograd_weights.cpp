#include "codegen/cpu/winograd_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "codegen/sliding.h"

namespace gw::codegen {
namespace {

constexpr int taps = 9;

// Costs are in cycles of one core.
constexpr double cycles_for_a_weight = 0.8;  // Fetching it from memory.
constexpr double cycles_for_a_transformed_vector = 5;
// Networks narrow their images as they widen their channels, which keeps this about the same.
constexpr double typical_pixels_times_weights = 1 << 24;

bool is_plain_3x3(const ConvStage& stage) {
  const Geometry& geometry = stage.input.geometry;
  return stage.groups == 1 && stage.products.dtype == DType::F32 && geometry.window == Dims{3, 3} &&
         geometry.strides == Dims{1, 1} && geometry.dilations == Dims{1, 1};
}

// Quantised weights stay as small as they are.
std::optional<ConstantView> float_weights(const Frame& frame, const Formula& matrix) {
  const ExprId id = under_cast(matrix, matrix.values[0], DType::F32);
  const DType dtype = matrix.exprs[id].dtype;
  if (!matrix.exprs[id].as<Load>() || !is_float(dtype) || is_only_stored(dtype) ||
      dtype == DType::F64) {
    return std::nullopt;
  }
  return view_of(matrix, id, frame.storages);
}

bool is_moderate(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (!(std::abs(tensor.double_at(i)) < 1e30)) return false;
  }
  return true;
}

// With `outputs` of 1, of a direct convolution.
double cost(const Target& target, const Shape& output, double channels, double filters,
            int outputs) {
  const auto squares_along = [&](const Size& extent) {
    return static_cast<double>(ceil_div(extent, outputs).constant());
  };
  const double squares =
      is_static(output) ? static_cast<double>(output[0].constant()) * squares_along(output[1]) *
                              squares_along(output[2])
                        : typical_pixels_times_weights / (channels * filters * outputs * outputs);
  const double points = (outputs + 2) * (outputs + 2);
  const double lanes = target.lanes(DType::F32);
  const double filter_vectors = std::ceil(filters / lanes);
  const double multiplying = points * squares * channels * filter_vectors / 2;
  const double fetching = points * channels * filters * cycles_for_a_weight;
  const double transforming = outputs == 1 ? 0
                                           : points * squares *
                                                 (std::ceil(channels / lanes) + filter_vectors) *
                                                 cycles_for_a_transformed_vector;
  // The weights are prefetched, which hides most of the lesser cost.
  return std::max(multiplying, fetching) + 0.4 * std::min(multiplying, fetching) + transforming;
}

}  // namespace

std::optional<WinogradChoice> choose_winograd(const Frame& frame, const ConvStage& stage) {
  if (!stage.allows_winograd || !is_plain_3x3(stage)) return std::nullopt;
  std::optional<ConstantView> weights = float_weights(frame, stage.products.rhs[0]);
  if (!weights || weights->rows.empty() || weights->columns.empty()) return std::nullopt;
  const int outputs = std::ranges::min({1, 2, 4}, {}, [&](int candidate) {
    return cost(frame.target, stage.input.output_shape,
                static_cast<double>(weights->rows.size()) / taps,
                static_cast<double>(weights->columns.size()), candidate);
  });
  if (outputs == 1 || !is_moderate(weights->tensor)) return std::nullopt;
  return WinogradChoice{{outputs}, std::move(*weights)};
}

PackedWeight transformed_weights(const WinogradChoice& choice, int64_t panel_width) {
  const int side = choice.transform.points();
  const int64_t channels = std::ssize(choice.weights.rows) / taps;
  const int64_t filters = std::ssize(choice.weights.columns);
  const int64_t point_stride = channels * panel_width;
  std::vector<std::array<double, 3>> rows(side);
  for (int point = 0; point < side; ++point) rows[point] = choice.transform.filter_row(point);

  const auto write = [=, view = choice.weights](std::span<std::byte> bytes) {
    const auto dot = [](const std::array<double, 3>& lhs, const std::array<double, 3>& rhs) {
      return lhs[0] * rhs[0] + lhs[1] * rhs[1] + lhs[2] * rhs[2];
    };
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t filter = 0; filter < filters; ++filter) {
        std::array<std::array<double, 3>, 3> columns{};
        for (int tap = 0; tap < taps; ++tap) {
          columns[tap % 3][tap / 3] =
              view.tensor.double_at(view.rows[tap * channels + channel] + view.columns[filter]);
        }
        float* to = reinterpret_cast<float*>(bytes.data()) +
                    filter / panel_width * side * side * point_stride + channel * panel_width +
                    filter % panel_width;
        for (const auto& down : rows) {
          const std::array line{dot(down, columns[0]), dot(down, columns[1]),
                                dot(down, columns[2])};
          for (const auto& across : rows) {
            *to = static_cast<float>(dot(across, line));
            to += point_stride;
          }
        }
      }
    }
  };
  return {fmt::format("{} points by {} of {}", side, panel_width, choice.weights.key()),
          ceil_divide(filters, panel_width) * side * side * point_stride * sizeof(float), write};
}

}  // namespace gw::codegen
