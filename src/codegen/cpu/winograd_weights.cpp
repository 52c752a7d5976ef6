#include "codegen/cpu/winograd_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/checked.h"
#include "codegen/common/sliding.h"

namespace gw::codegen {
namespace {

constexpr int64_t most_taps = 7;  // Along one axis.
constexpr double most_amplification = 16;

// Costs are in cycles of one core.
constexpr double cycles_for_a_weight = 0.8;  // Fetching it from memory.
constexpr double cycles_for_a_transformed_vector = 5;
// Networks narrow their images as they widen their channels, which keeps this about the same.
constexpr double typical_pixels_times_weights = 1 << 24;

bool is_plain(const ConvStage& stage) {
  const Geometry& geometry = stage.input.geometry;
  const auto suits = [](int64_t taps) { return taps % 2 == 1 && taps <= most_taps; };
  return stage.groups == 1 && stage.products.dtype == DType::F32 &&
         geometry.strides == Dims{1, 1} && geometry.dilations == Dims{1, 1} &&
         std::ranges::all_of(geometry.window, suits) && geometry.window != Dims{1, 1};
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

// With one output along both axes, of a direct convolution.
double cost(const Target& target, const Shape& output, double channels, double filters,
            const WinogradAxes& axes) {
  const auto squares_along = [&](int axis) {
    return static_cast<double>(ceil_div(output[axis + 1], axes[axis].outputs).constant());
  };
  const int outputs = axes[0].outputs * axes[1].outputs;
  const double squares =
      is_static(output)
          ? static_cast<double>(output[0].constant()) * squares_along(0) * squares_along(1)
          : typical_pixels_times_weights / (channels * filters * outputs);
  const double points = axes[0].points() * axes[1].points();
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

// The direct convolution comes first.
std::vector<WinogradAxes> candidates(const Dims& window) {
  const auto along = [&](int axis, int outputs) {
    return WinogradTransform{window[axis] == 1 ? 1 : outputs, static_cast<int>(window[axis])};
  };
  std::vector<WinogradAxes> found{{along(0, 1), along(1, 1)}};
  for (const int down : {2, 4}) {
    for (const int across : {2, 4}) {
      const WinogradAxes axes{along(0, down), along(1, across)};
      if (axes[0].amplification() * axes[1].amplification() <= most_amplification)
        found.push_back(axes);
    }
  }
  return found;
}

using Matrix = std::vector<std::vector<double>>;

Matrix filter_matrix(const WinogradTransform& transform) {
  Matrix rows(transform.points());
  for (int point = 0; point < transform.points(); ++point)
    rows[point] = transform.filter_row(point);
  return rows;
}

void write_transformed(const WinogradChoice& choice, int64_t panel_width, float* to) {
  const ConstantView& view = choice.weights;
  const int64_t channels = choice.channels();
  const int64_t point_stride = channels * panel_width;
  const Matrix down = filter_matrix(choice.axes[0]);
  const Matrix across = filter_matrix(choice.axes[1]);
  const int width = choice.axes[1].taps;
  const auto dot = [](const std::vector<double>& lhs, const std::vector<double>& rhs) {
    return std::inner_product(lhs.begin(), lhs.end(), rhs.begin(), 0.0);
  };
  Matrix columns(width, std::vector<double>(choice.axes[0].taps));
  std::vector<double> line(width);
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t filter = 0; filter < std::ssize(view.columns); ++filter) {
      for (int tap = 0; tap < choice.taps(); ++tap) {
        columns[tap % width][tap / width] =
            view.tensor.double_at(view.rows[tap * channels + channel] + view.columns[filter]);
      }
      int64_t place = filter / panel_width * choice.points() * point_stride +
                      channel * panel_width + filter % panel_width;
      for (const std::vector<double>& row : down) {
        for (int column = 0; column < width; ++column) line[column] = dot(row, columns[column]);
        for (const std::vector<double>& factors : across) {
          to[place] = static_cast<float>(dot(factors, line));
          place += point_stride;
        }
      }
    }
  }
}

}  // namespace

std::optional<WinogradChoice> choose_winograd(const Frame& frame, const ConvStage& stage) {
  if (!stage.allows_winograd || !is_plain(stage)) return std::nullopt;
  std::optional<ConstantView> weights = float_weights(frame, stage.products.rhs[0]);
  if (!weights || weights->rows.empty() || weights->columns.empty()) return std::nullopt;
  const Dims& window = stage.input.geometry.window;
  const int64_t channels = std::ssize(weights->rows) / element_count(window);
  const WinogradAxes best = std::ranges::min(candidates(window), {}, [&](const WinogradAxes& axes) {
    return cost(frame.target, stage.input.output_shape, static_cast<double>(channels),
                static_cast<double>(weights->columns.size()), axes);
  });
  if (best[0].outputs * best[1].outputs == 1 || !is_moderate(weights->tensor)) return std::nullopt;
  return WinogradChoice{best, std::move(*weights)};
}

PackedWeight transformed_weights(const WinogradChoice& choice, int64_t panel_width) {
  const auto& [down, across] = choice.axes;
  const int64_t panels = ceil_divide(std::ssize(choice.weights.columns), panel_width);
  return {fmt::format("F({}, {}) and F({}, {}) by {} of {}", down.outputs, down.taps,
                      across.outputs, across.taps, panel_width, choice.weights.key()),
          panels * choice.points() * choice.channels() * panel_width * sizeof(float),
          [=](std::span<std::byte> bytes) {
            write_transformed(choice, panel_width, reinterpret_cast<float*>(bytes.data()));
          }};
}

}  // namespace gw::codegen
