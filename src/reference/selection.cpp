// The ops that order and choose.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "reference/lanes.h"
#include "reference/ops.h"

namespace gw::reference {
namespace {

// Boxes with no area overlap nothing.
double overlap(const Tensor& boxes, int64_t first, int64_t second) {
  double common = 1;
  double first_area = 1;
  double second_area = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const auto corners = [&](int64_t box) {
      return std::array{boxes.double_at(4 * box + axis), boxes.double_at(4 * box + axis + 2)};
    };
    const auto low = [&](int64_t box) { return std::ranges::min(corners(box)); };
    const auto high = [&](int64_t box) { return std::ranges::max(corners(box)); };
    for (const int64_t box : {first, second}) {
      if (std::isnan(corners(box)[0]) || std::isnan(corners(box)[1])) return 0;
    }
    common *=
        std::max(std::min(high(first), high(second)) - std::max(low(first), low(second)), 0.0);
    first_area *= high(first) - low(first);
    second_area *= high(second) - low(second);
  }
  return common > 0 ? common / (first_area + second_area - common) : 0;
}

}  // namespace

void sort(bool descending, const Tensor& operand, Tensor& result) {
  const int64_t length = operand.dims().back();
  const int64_t count = result.dims().back();
  with_lane(operand.dtype(), [&]<typename Lane>(Lane /*zero*/) {
    std::vector<Lane> row(length);
    for (int64_t first = 0; first < operand.count(); first += length) {
      load<Lane>(operand, first, row);
      // Ties are broken by position, which is negated for an order that is then reversed.
      std::map<std::tuple<bool, Lane, int64_t>, int64_t> ordered;
      for (int64_t i = 0; i < length; ++i) {
        const bool is_nan = std::isnan(static_cast<double>(row[i]));
        ordered[{is_nan, is_nan ? 0 : row[i], descending ? -i : i}] = i;
      }
      int64_t rank = 0;
      for (const auto& [key, position] : ordered) {
        const int64_t place = descending ? length - 1 - rank : rank;
        if (place < count) result.set_integer(first / length * count + place, position);
        ++rank;
      }
    }
  });
}

Tensor suppress(Operands operands) {
  const Tensor& scores = operands[1];
  const int64_t classes = scores.dims()[1];
  const int64_t length = scores.dims()[2];
  Dims listed;
  for (int64_t row = 0; row * length < scores.count(); ++row) {
    std::multimap<double, int64_t, std::greater<>> candidates;
    for (int64_t i = 0; i < length; ++i) {
      const double score = scores.double_at(row * length + i);
      if (operands.size() == 4 || score > operands[4].double_at(0))
        candidates.emplace(std::isnan(score) ? -std::numeric_limits<double>::infinity() : score, i);
    }
    Dims kept;
    for (const auto& [score, position] : candidates) {
      const int64_t box = row / classes * length + position;
      const auto hides = [&](int64_t other) {
        return round_to(DType::F32, overlap(operands[0], box, other)) >
               round_to(DType::F32, operands[3].double_at(0));
      };
      if (std::ssize(kept) >= operands[2].integer_at(0) || std::ranges::any_of(kept, hides))
        continue;
      kept.push_back(box);
      listed.insert(listed.end(), {row / classes, row % classes, position});
    }
  }
  return Tensor::from_integers(DType::I64, {std::ssize(listed) / 3, 3}, listed);
}

}  // namespace gw::reference
