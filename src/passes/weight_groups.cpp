#include "passes/weight_groups.h"

#include <algorithm>
#include <array>
#include <future>
#include <thread>
#include <vector>

#include "base/checked.h"

// `verify` repeats the search, perhaps on another kind of CPU, and must make the same choices.
#pragma STDC FP_CONTRACT OFF

namespace gw::passes {
namespace {

// Groups are rounded side by side, so that the loops over them become vector instructions.
constexpr int64_t lanes = 16;
using Lanes = std::array<float, lanes>;

constexpr float last_u4_code = 15;
constexpr float last_i8_code = 127;
constexpr int64_t weights_per_thread = 1 << 16;

// The search cuts a group's range into so many steps. More than 15 clips the ends to make the steps
// finer, and the others move the codes onto the weights that matter.
constexpr std::array step_counts{15.0F, 14.0F, 14.33F, 14.67F, 15.33F, 15.67F, 16.0F, 16.5F, 17.0F};

// Errors in a group's largest weights cost so much more. Trained models mind their being clipped
// more than the squared error tells.
constexpr float largest_weight_bonus = 4;

// Unlike std::rint, this is no call on x86's baseline. It holds for magnitudes up to 2^22.
float nearest(float number) { return (number + 0x1.8p23F) - 0x1.8p23F; }

float within(float number, float least, float most) {
  const float raised = number > least ? number : least;
  return raised < most ? raised : most;
}

// A code less its zero point.
float steps_of(float number, float zero) {
  return nearest(within(number, -zero, last_u4_code - zero));
}

// One group in each lane, divided by its largest magnitude so that no square leaves f32's range.
struct Tile {
  std::vector<Lanes> numbers;
  std::vector<Lanes> costs;  // Of each number's squared error, during the search.
  Lanes unit{};
  Lanes least{};  // These two include 0.
  Lanes most{};

  void normalise() {
    Lanes low{};
    Lanes high{};
    for (const Lanes& row : numbers) {
      for (int lane = 0; lane < lanes; ++lane) {
        low[lane] = std::min(low[lane], row[lane]);
        high[lane] = std::max(high[lane], row[lane]);
      }
    }
    Lanes inverse;
    for (int lane = 0; lane < lanes; ++lane) {
      unit[lane] = std::max({-low[lane], high[lane], 1e-28F});
      inverse[lane] = 1 / unit[lane];
      least[lane] = low[lane] * inverse[lane];
      most[lane] = high[lane] * inverse[lane];
    }
    for (Lanes& row : numbers) {
      for (int lane = 0; lane < lanes; ++lane) row[lane] *= inverse[lane];
    }
  }
};

struct Grid {
  Lanes step{};
  Lanes zero{};
};

// Each candidate gives codes, and then the step that fits those codes best by least squares.
Grid search_grid(Tile& tile, std::span<const float> importance) {
  std::vector<Lanes>& costs = tile.costs;
  costs = tile.numbers;
  for (size_t i = 0; i < costs.size(); ++i) {
    const float own = importance[i];
    for (float& cost : costs[i]) cost = own * (1 + largest_weight_bonus * cost * cost);
  }

  Grid best;
  Lanes best_fit{};
  for (const float count : step_counts) {
    Lanes inverse;
    Lanes zero;
    for (int lane = 0; lane < lanes; ++lane) {
      inverse[lane] = count / std::max(tile.most[lane] - tile.least[lane], 0.5F);
      const float middle = (tile.least[lane] + tile.most[lane]) / 2 * inverse[lane];
      zero[lane] = nearest(within(last_u4_code / 2 - middle, 0, last_u4_code));
    }
    Lanes products{};
    Lanes squares{};
    for (size_t i = 0; i < tile.numbers.size(); ++i) {
      const Lanes& row = tile.numbers[i];
      for (int lane = 0; lane < lanes; ++lane) {
        const float steps = steps_of(row[lane] * inverse[lane], zero[lane]);
        products[lane] += costs[i][lane] * steps * row[lane];
        squares[lane] += costs[i][lane] * steps * steps;
      }
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const float step = products[lane] / std::max(squares[lane], 1e-30F);
      const float fit = step * products[lane];  // What the codes take off the squared error.
      const bool is_better = fit > best_fit[lane];
      best.step[lane] = is_better ? step : best.step[lane];
      best.zero[lane] = is_better ? zero[lane] : best.zero[lane];
      best_fit[lane] = is_better ? fit : best_fit[lane];
    }
  }
  return best;
}

// With room for the scale to be rounded down.
Grid symmetric_grid(const Tile& tile) {
  Grid grid;
  for (int lane = 0; lane < lanes; ++lane) {
    grid.step[lane] = std::max(-tile.least[lane], tile.most[lane]) / last_i8_code * (1 + 0x1p-8F);
  }
  return grid;
}

// Sees the weights as lines along the grouped axis. A band is `lanes` of them.
class Quantiser {
 public:
  Quantiser(const Tensor& weights, int axis, int64_t group_size, std::span<const float> importance,
            Groups& result)
      : weights_(weights.elements<float>()),
        length_(weights.dims()[axis]),
        stride_(element_count(std::span(weights.dims()).subspan(axis + 1))),
        group_size_(group_size),
        importance_(importance),
        result_(result) {}

  int64_t lines() const { return std::ssize(weights_) / length_; }
  int64_t groups() const { return ceil_divide(length_, group_size_); }
  bool has_dense_lines() const { return stride_ == 1; }
  void round_tile(int64_t band, int64_t group, Tile& tile) const;

 private:
  // The index of a line's element, in a tensor whose lines have `length`.
  int64_t index_of(int64_t line, int64_t place, int64_t length) const {
    return (line / stride_ * length + place) * stride_ + line % stride_;
  }

  std::span<const float> weights_;
  int64_t length_;
  int64_t stride_;
  int64_t group_size_;
  std::span<const float> importance_;
  Groups& result_;
};

void Quantiser::round_tile(int64_t band, int64_t group, Tile& tile) const {
  const int64_t start = group * group_size_;
  const int64_t size = std::min(group_size_, length_ - start);
  // Lanes past the last line repeat it.
  const auto line = [&](int lane) { return std::min(band * lanes + lane, lines() - 1); };
  std::array<int64_t, lanes> firsts;
  for (int lane = 0; lane < lanes; ++lane) firsts[lane] = index_of(line(lane), start, length_);
  tile.numbers.resize(size);
  for (int64_t i = 0; i < size; ++i) {
    for (int lane = 0; lane < lanes; ++lane) {
      tile.numbers[i][lane] = weights_[firsts[lane] + i * stride_];
    }
  }
  tile.normalise();

  const bool is_symmetric = result_.codes.dtype() == DType::I8;
  const Grid grid =
      is_symmetric ? symmetric_grid(tile) : search_grid(tile, importance_.subspan(start, size));
  Lanes inverse;
  for (int lane = 0; lane < lanes; ++lane) {
    const int64_t number = index_of(line(lane), group, groups());
    result_.scales.set_double(number, double{grid.step[lane]} * tile.unit[lane]);
    result_.zeros.mutable_elements<int8_t>()[number] = static_cast<int8_t>(grid.zero[lane]);
    const auto scale = static_cast<float>(result_.scales.double_at(number));
    inverse[lane] = scale > 0 ? tile.unit[lane] / scale : 0;
  }

  const float least = is_symmetric ? -last_i8_code : 0;
  const float most = is_symmetric ? last_i8_code : last_u4_code;
  int8_t* const codes = result_.codes.mutable_elements<int8_t>().data();
  const int64_t stride = stride_;
  for (int64_t i = 0; i < size; ++i) {
    Lanes row = tile.numbers[i];
    for (int lane = 0; lane < lanes; ++lane) {
      row[lane] = nearest(within(row[lane] * inverse[lane] + grid.zero[lane], least, most));
    }
    for (int lane = 0; lane < lanes; ++lane) {
      codes[firsts[lane] + i * stride] = static_cast<int8_t>(row[lane]);
    }
  }
}

}  // namespace

Groups quantise_groups(const Tensor& weights, int axis, int64_t group_size, DType dtype,
                       std::span<const float> importance) {
  Dims dims = weights.dims();
  const std::vector<float> even(dims[axis], 1);
  dims[axis] = ceil_divide(dims[axis], group_size);
  Groups result{{dtype, weights.dims()}, {DType::BF16, dims}, {dtype, dims}};
  const Quantiser quantiser(weights, axis, group_size, importance.empty() ? even : importance,
                            result);

  // Each thread takes a run of tiles, in the order in which they lie in memory.
  const int64_t bands = ceil_divide(quantiser.lines(), lanes);
  const int64_t groups = quantiser.groups();
  const int64_t threads = std::clamp<int64_t>(weights.count() / weights_per_thread, 1,
                                              std::max(std::thread::hardware_concurrency(), 1U));
  const auto round_share = [&](int64_t thread) {
    Tile tile;
    const int64_t end = bands * groups * (thread + 1) / threads;
    for (int64_t i = bands * groups * thread / threads; i < end; ++i) {
      if (quantiser.has_dense_lines()) {
        quantiser.round_tile(i / groups, i % groups, tile);
      } else {
        quantiser.round_tile(i % bands, i / bands, tile);
      }
    }
  };
  std::vector<std::future<void>> helpers;
  for (int64_t thread = 1; thread < threads; ++thread) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, round_share, thread));
  }
  round_share(0);
  for (std::future<void>& helper : helpers) helper.get();
  return result;
}

}  // namespace gw::passes
