// Matrix products, and convolution as a matrix product of patches.
#include <Eigen/Core>
#include <algorithm>

#include "reference/lanes.h"
#include "reference/ops.h"

namespace gw::reference {
namespace {

// Bounds the memory that a convolution's patches take.
constexpr int64_t patch_block_elements = 1 << 19;

// Floats multiply as doubles, and all integers as unsigned, which wraps.
template <typename Lane>
using Dense = Eigen::Matrix<Lane, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <typename Lane>
void multiply_as(const Tensor& lhs, const Tensor& rhs, Tensor& result) {
  const int64_t depth = lhs.dims().back();
  const int64_t columns = rhs.dims().back();
  const int64_t batches = element_count(std::span(rhs.dims()).first(rhs.dims().size() - 2));
  const int64_t rows = result.count() / batches / columns;
  Dense<Lane> left(rows, depth);
  Dense<Lane> right(depth, columns);
  Dense<Lane> product(rows, columns);
  for (int64_t batch = 0; batch < batches; ++batch) {
    load(lhs, batch * left.size(), std::span(left.data(), left.size()));
    load(rhs, batch * right.size(), std::span(right.data(), right.size()));
    product.noalias() = left * right;
    store<Lane>(std::span(product.data(), product.size()), result, batch * product.size());
  }
}

template <typename Lane>
void convolve_as(const Taps& taps, const Conv& conv, Operands operands, Tensor& result) {
  const int64_t groups = conv.groups;
  const Tensor input = convert(operands[0], lane_dtype<Lane>);
  const int64_t channels = input.dims().back();
  const int64_t group_channels = channels / groups;
  const int64_t filters = result.dims().back();
  const int64_t group_filters = filters / groups;
  const int64_t depth = taps.count() * group_channels;
  Dense<Lane> weights(depth, filters);
  load(operands[1], 0, std::span(weights.data(), weights.size()));

  const int64_t outputs = result.count() / filters;
  const int64_t block = std::max<int64_t>(patch_block_elements / (depth * groups + filters), 1);
  for (int64_t first = 0; first < outputs; first += block) {
    const int64_t rows = std::min(block, outputs - first);
    Dims pixels;
    for (int64_t row = 0; row < rows; ++row) taps.append(first + row, pixels);
    Dense<Lane> patches = Dense<Lane>::Constant(rows, depth, conv.fill);
    Dense<Lane> sums(rows, filters);
    for (int64_t group = 0; group < groups; ++group) {
      const Lane* source = input.elements<Lane>().data() + group * group_channels;
      for (int64_t i = 0; i < std::ssize(pixels); ++i) {
        if (pixels[i] == Taps::padding) continue;
        std::copy_n(source + pixels[i] * channels, group_channels,
                    patches.data() + i * group_channels);
      }
      sums.middleCols(group * group_filters, group_filters).noalias() =
          patches * weights.middleCols(group * group_filters, group_filters);
    }
    store<Lane>(std::span(sums.data(), sums.size()), result, first * filters);
  }
}

}  // namespace

void multiply(const Tensor& lhs, const Tensor& rhs, Tensor& result) {
  if (result.count() == 0) return;
  (is_float(lhs.dtype()) ? multiply_as<double> : multiply_as<uint64_t>)(lhs, rhs, result);
}

void convolve(const Taps& taps, const Conv& conv, Operands operands, Tensor& result) {
  if (result.count() == 0 || operands[1].count() == 0) return;  // An empty sum is 0.
  (is_float(result.dtype()) ? convolve_as<double> : convolve_as<uint64_t>)(taps, conv, operands,
                                                                           result);
}

}  // namespace gw::reference
