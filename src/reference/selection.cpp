// The ops that order and choose.
#include <algorithm>
#include <cmath>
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
    const auto low = [&](int64_t box) { return boxes.double_at(4 * box + axis); };
    const auto high = [&](int64_t box) { return boxes.double_at(4 * box + axis + 2); };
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
  with_lane(operand.dtype(), [&]<typename Lane>(Lane /*zero*/) {
    std::vector<Lane> row(length);
    for (int64_t first = 0; first < result.count(); first += length) {
      load<Lane>(operand, first, row);
      // Ties are broken by position, which is negated for an order that is then reversed.
      std::map<std::tuple<bool, Lane, int64_t>, int64_t> ordered;
      for (int64_t i = 0; i < length; ++i) {
        const bool is_nan = std::isnan(static_cast<double>(row[i]));
        ordered[{is_nan, is_nan ? 0 : row[i], descending ? -i : i}] = i;
      }
      int64_t rank = 0;
      for (const auto& [key, position] : ordered) {
        result.set_integer(first + (descending ? length - 1 - rank : rank), position);
        ++rank;
      }
    }
  });
}

void suppress(Operands operands, Tensor& result) {
  const int64_t length = result.dims()[1];
  for (int64_t row = 0; row < result.dims()[0]; ++row) {
    Dims kept;
    for (int64_t i = 0; i < std::min(length, operands[1].integer_at(row)); ++i) {
      const int64_t box = row * length + i;
      const auto hides = [&](int64_t other) {
        return round_to(DType::F32, overlap(operands[0], box, other)) >
               round_to(DType::F32, operands[3].double_at(0));
      };
      if (std::ssize(kept) >= operands[2].integer_at(0) || std::ranges::any_of(kept, hides))
        continue;
      kept.push_back(box);
      result.set_integer(box, 1);
    }
  }
}

}  // namespace gw::reference
