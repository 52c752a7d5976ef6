#include "schedule/cpu/scaling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/checked.h"

namespace gw::cpu {
namespace {

// Weights may be so many times their block's typical magnitude, as 16-bit codes and as bytes.
constexpr float most_word_ratio = 256;
constexpr float most_byte_ratio = 64;
// A weight that is further under the largest counts as none.
constexpr float most_spread = 2048;
// A smaller factor would make ordinary activations subnormal.
constexpr int least_factor_exponent = -30;
// A larger one would coarsen the other weights at its place too much.
constexpr float most_factor = 8;
constexpr int64_t examined_width = 64;

using Row = std::array<float, examined_width>;

// NaN and infinity are left to `is_narrow`.
Row largest_of(std::span<const float> rows) {
  Row largest{};
  for (size_t start = 0; start < rows.size(); start += examined_width) {
    for (int column = 0; column < examined_width; ++column)
      largest[column] = std::max(largest[column], std::abs(rows[start + column]));
  }
  return largest;
}

Row inverse_means(std::span<const float> rows) {
  Row totals{};
  Row counts{};
  for (size_t start = 0; start < rows.size(); start += examined_width) {
    for (int column = 0; column < examined_width; ++column) {
      totals[column] += std::abs(rows[start + column]);
      counts[column] += rows[start + column] != 0 ? 1 : 0;
    }
  }
  for (int column = 0; column < examined_width; ++column)
    counts[column] /= std::max(totals[column], 1 / most_moderate / most_moderate);
  return counts;
}

// Whether each column of a block weighs three quarters of the `places` that any column
// does. Otherwise a left operand's largest quarter could coarsen all that the column reads.
bool is_dense(std::span<const float> block, int64_t places) {
  const Row largest = largest_of(block);
  std::array<int, examined_width> weighed{};
  for (size_t start = 0; start < block.size(); start += examined_width) {
    for (int column = 0; column < examined_width; ++column)
      weighed[column] += std::abs(block[start + column]) * most_spread >= largest[column] ? 1 : 0;
  }
  return int64_t{std::ranges::min(weighed)} * typical_share >= places * (typical_share - 1);
}

// Whether each column of a block is moderate, and has no outlier.
bool is_narrow(std::span<const float> block, float most_ratio) {
  const Row largest = largest_of(block);
  std::array<int, examined_width> balance{};
  int immoderate = 0;
  for (size_t start = 0; start < block.size(); start += examined_width) {
    for (int column = 0; column < examined_width; ++column) {
      const float size = std::abs(block[start + column]);
      immoderate += size < most_moderate ? 0 : 1;
      balance[column] +=
          (size * most_ratio >= largest[column] ? typical_share : 0) - (size > 0 ? 1 : 0);
    }
  }
  return immoderate == 0 && std::ranges::min(balance) >= 0;
}

// Raises each place's factor until its weights in this block are no outliers.
void lift_factors(std::span<const float> block, float most_ratio, std::span<float> lifts) {
  std::vector<float> sizes;
  for (int column = 0; column < examined_width; ++column) {
    sizes.clear();
    for (size_t row = 0; row < lifts.size(); ++row) {
      if (const float size = std::abs(block[row * examined_width + column]); size > 0)
        sizes.push_back(size);
    }
    if (sizes.empty()) continue;
    const auto typical = sizes.begin() + (std::ssize(sizes) - 1) / typical_share;
    std::ranges::nth_element(sizes, typical, std::greater());
    // The margin covers what other lifts do to the typical magnitude.
    const float most = 0.75F * most_ratio * *typical;
    for (size_t row = 0; row < lifts.size(); ++row) {
      while (lifts[row] < most_factor &&
             std::abs(block[row * examined_width + column]) > lifts[row] * most)
        lifts[row] *= 2;
    }
  }
}

}  // namespace

std::vector<float> scaled_panel(const ConstantWeights& weights, size_t matrix, int64_t first,
                                int64_t count, int64_t width, const Scaling& scaling) {
  const int64_t taps = std::ssize(weights.codes[matrix].rows) / scaling.depth;
  const int64_t tap_rows = scaling.blocks * scaling.length;
  std::vector<float> panel(taps * tap_rows * width);
  for (int64_t tap = 0; tap < taps; ++tap) {
    float* start = &panel[tap * tap_rows * width];
    weights.read(matrix, {tap * scaling.depth, scaling.depth, first, count}, start, width);
    for (int64_t row = 0; scaling.factors && row < scaling.depth; ++row) {
      const float factor = (*scaling.factors)[row];
      if (factor == 1 || factor == 0) continue;
      for (int64_t column = 0; column < count; ++column) start[row * width + column] /= factor;
    }
  }
  return panel;
}

ScalingChoices::ScalingChoices(std::span<const Products> parts, int64_t taps, int64_t groups,
                               const ScheduleContext& context)
    : taps_(taps),
      groups_(groups),
      has_few_rows_(
          provably_at_most(parts[0].epilogue.extent(row_coordinate), Streaming::most_rows)) {
  const std::optional<DType> type = parts[0].operand_type;
  if (!context.rounds_operands || !type) return;
  for (const Products& part : parts) {
    std::optional<ConstantWeights> weights = constant_weights(part.rhs, context.storages);
    if (part.operand_type != type || !weights || weights->codes[0].rows.empty()) return;
    weights_.push_back(std::move(*weights));
  }
  operand_type_ = type;
}

// Weights that are narrower than the codes stay so in the file.
std::optional<Scaling> ScalingChoices::with(const Instruction::Codes& codes) {
  const auto is_narrower = [&](const ConstantWeights& weights) {
    return bit_width(weights.dtype()) < bit_width(codes.right);
  };
  const bool decodes = std::ranges::any_of(weights_, is_narrower);
  // So few rows wait for the memory, and gain only from smaller weights.
  if (has_few_rows_ && bit_width(weights_[0].dtype()) <= bit_width(codes.right))
    return std::nullopt;
  if (decodes && !std::ranges::all_of(weights_, is_narrower)) return std::nullopt;
  return examined(decodes, codes.right == DType::I16 ? most_word_ratio : most_byte_ratio);
}

std::optional<Scaling> ScalingChoices::examined(bool decodes, float most_ratio) {
  const int64_t depth = std::ssize(weights_[0].codes[0].rows) / taps_;
  const int64_t blocks = ceil_divide(depth, longest_block);
  Scaling scaling{depth, blocks, ceil_divide(depth, blocks * block_unit) * block_unit, decodes};
  if (decodes && (taps_ > 1 || blocks * scaling.length != depth)) return std::nullopt;
  if (!decodes) {
    if (!factors_) factors_ = std::make_shared<const std::vector<float>>(factors(scaling, 0));
    // A place is another channel in each group, and they have one factor between them.
    for (int64_t group = 1; group < groups_; ++group) {
      if (factors(scaling, group) != *factors_) return std::nullopt;
    }
    scaling.factors = factors_;
  }

  const size_t size = scaling.length * examined_width;
  std::vector<float> lifts(blocks * scaling.length, 1);
  bool lifts_may_help = !decodes;
  bool is_lifted = false;
  const auto has_narrow_blocks = [&](std::span<const float> panel) {
    for (size_t number = 0; number < panel.size() / size; ++number) {
      const std::span<const float> block = panel.subspan(number * size, size);
      const size_t first = number % blocks * scaling.length;
      if (is_narrow(block, most_ratio)) {
        // Quantised weights have many zeros, but scattered ones.
        if (decodes || is_integer(weights_[0].dtype())) continue;
        const auto own = std::span(*scaling.factors).subspan(first, scaling.length);
        if (is_dense(block, scaling.length - std::ranges::count(own, 0))) continue;
        return false;
      }
      if (!lifts_may_help) return false;
      lift_factors(block, most_ratio, std::span(lifts).subspan(first, scaling.length));
      is_lifted = true;
    }
    return true;
  };
  if (!all_panels(scaling, std::nullopt, has_narrow_blocks)) return std::nullopt;
  if (!is_lifted) return scaling;

  std::ranges::transform(lifts, *scaling.factors, lifts.begin(), std::multiplies());
  scaling.factors = std::make_shared<const std::vector<float>>(lifts);
  lifts_may_help = false;
  return all_panels(scaling, std::nullopt, has_narrow_blocks) ? std::optional(scaling)
                                                              : std::nullopt;
}

// For each place along the depth, about the mean magnitude of its weights, where each column's mean
// counts as 1. Zeros are left out. Only a place that is far from 1 gets a factor of its own.
std::vector<float> ScalingChoices::factors(const Scaling& scaling, int64_t group) const {
  const size_t places = scaling.blocks * scaling.length;
  std::vector<double> totals(places);
  std::vector<double> counts(places);
  all_panels(scaling, group, [&](std::span<const float> panel) {
    const Row inverses = inverse_means(panel);
    for (size_t row = 0; row < panel.size() / examined_width; ++row) {
      // Short sums side by side, which the compiler may vectorise as they are.
      std::array<float, 8> total{};
      int count = 0;
      for (int column = 0; column < examined_width; ++column) {
        const float size = std::abs(panel[row * examined_width + column]);
        total[column % total.size()] += size * inverses[column];
        count += size > 0 ? 1 : 0;
      }
      totals[row % places] += std::accumulate(total.begin(), total.end(), 0.0);
      counts[row % places] += count;
    }
    return true;
  });
  std::vector<float> found(places);
  for (size_t place = 0; place < places; ++place) {
    if (counts[place] == 0) continue;
    const double exponent = std::round(std::log2(totals[place] / counts[place]));
    found[place] =
        std::abs(exponent) > 1 ? std::exp2(std::max<float>(exponent, least_factor_exponent)) : 1;
  }
  return found;
}

bool ScalingChoices::all_panels(const Scaling& scaling, std::optional<int64_t> group,
                                const std::function<bool(std::span<const float>)>& passes) const {
  for (const ConstantWeights& weights : weights_) {
    for (size_t matrix = 0; matrix < weights.codes.size(); ++matrix) {
      const int64_t columns = std::ssize(weights.codes[matrix].columns) / (group ? groups_ : 1);
      const int64_t end = (group.value_or(0) + 1) * columns;
      for (int64_t first = end - columns; first < end; first += examined_width) {
        const int64_t count = std::min(examined_width, end - first);
        if (!passes(scaled_panel(weights, matrix, first, count, examined_width, scaling)))
          return false;
      }
    }
  }
  return true;
}

double cycles_to_scale(const Scaling& scaling, const Target& target) {
  constexpr double for_a_vector = 8;
  constexpr double for_a_block = 60;
  return for_a_vector / target.lanes(DType::F32) + for_a_block / scaling.length;
}

}  // namespace gw::cpu
