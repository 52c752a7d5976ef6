#include "codegen/cpu/winograd_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/checked.h"
#include "codegen/common/subnormals.h"

namespace gw::codegen {
namespace {

using Matrix = std::vector<std::vector<double>>;

Matrix filter_matrix(const WinogradTransform& transform) {
  Matrix rows(transform.points());
  for (int point = 0; point < transform.points(); ++point)
    rows[point] = transform.filter_row(point);
  return rows;
}

// Weights of less than the magnitude `least` count as 0.
void write_transformed(const WinogradFilters& filters, int64_t panel_width, double least,
                       std::span<std::byte> bytes) {
  auto* to = reinterpret_cast<float*>(bytes.data());
  const ConstantView& view = filters.weights;
  const int64_t channels = filters.channels();
  const int64_t point_stride = channels * panel_width;
  const Matrix down = filter_matrix(filters.axes[0]);
  const Matrix across = filter_matrix(filters.axes[1]);
  const int width = filters.axes[1].taps;
  const auto filter_count = std::ssize(view.columns);
  // Each is a row for a panel's filters, so that the arithmetic is in vectors.
  Matrix taps(filters.taps(), std::vector<double>(panel_width));
  Matrix line(width, std::vector<double>(panel_width));
  std::vector<double> point(panel_width);
  const auto mix = [](const std::vector<double>& factors, const std::vector<double>* rows, int step,
                      std::vector<double>& sums) {
    std::ranges::fill(sums, 0);
    for (size_t i = 0; i < factors.size(); ++i) {
      const double factor = factors[i];
      std::ranges::transform(sums, rows[i * step], sums.begin(),
                             [factor](double sum, double term) { return sum + factor * term; });
    }
  };
  for (int64_t first = 0; first < filter_count; first += panel_width) {
    const int64_t count = std::min(panel_width, filter_count - first);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int tap = 0; tap < filters.taps(); ++tap) {
        const int64_t row = view.rows[tap * channels + channel];
        for (int64_t filter = 0; filter < count; ++filter) {
          const double weight = view.tensor.double_at(row + view.columns[first + filter]);
          taps[tap][filter] = std::abs(weight) < least ? 0 : weight;
        }
      }
      float* place = to + first * filters.points() * channels + channel * panel_width;
      for (const std::vector<double>& row : down) {
        for (int column = 0; column < width; ++column) mix(row, &taps[column], width, line[column]);
        for (const std::vector<double>& factors : across) {
          mix(factors, line.data(), 1, point);
          std::transform(point.begin(), point.begin() + count, place,
                         [](double weight) { return static_cast<float>(weight); });
          place += point_stride;
        }
      }
    }
  }
}

}  // namespace

PackedWeight transformed_weights(const WinogradFilters& filters, int64_t panel_width) {
  const auto& [down, across] = filters.axes;
  const int64_t panels = ceil_divide(std::ssize(filters.weights.columns), panel_width);
  return {fmt::format("F({}, {}) and F({}, {}) by {} of {}", down.outputs, down.taps,
                      across.outputs, across.taps, panel_width, filters.weights.key()),
          panels * filters.points() * filters.channels() * panel_width * sizeof(float),
          [=](std::span<std::byte> bytes) { write_transformed(filters, panel_width, 0, bytes); },
          [=](std::span<std::byte> bytes) {
            write_transformed(filters, panel_width, std::numeric_limits<float>::min(), bytes);
            flush_subnormals(bytes, DType::F32);
          }};
}

}  // namespace gw::codegen
