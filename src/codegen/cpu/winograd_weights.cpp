#include "codegen/cpu/winograd_weights.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numeric>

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
  const auto dot = [](const std::vector<double>& lhs, const std::vector<double>& rhs) {
    return std::inner_product(lhs.begin(), lhs.end(), rhs.begin(), 0.0);
  };
  Matrix columns(width, std::vector<double>(filters.axes[0].taps));
  std::vector<double> line(width);
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t filter = 0; filter < std::ssize(view.columns); ++filter) {
      for (int tap = 0; tap < filters.taps(); ++tap) {
        const double weight =
            view.tensor.double_at(view.rows[tap * channels + channel] + view.columns[filter]);
        columns[tap % width][tap / width] = std::abs(weight) < least ? 0 : weight;
      }
      int64_t place = filter / panel_width * filters.points() * point_stride +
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
