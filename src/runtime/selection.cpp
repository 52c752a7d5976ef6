#include "runtime/selection.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

namespace gw {
namespace {

// An unsigned number that sorts as the element does.
uint64_t key_of(const Tensor& tensor, int64_t index) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  if (!is_float(tensor.dtype())) {
    return static_cast<uint64_t>(tensor.integer_at(index)) ^
           (is_signed_integer(tensor.dtype()) ? sign : 0);
  }
  const double value = tensor.double_at(index);
  if (std::isnan(value)) return ~uint64_t{0};
  const auto bits = std::bit_cast<uint64_t>(value);
  return value < 0 ? ~bits : bits | sign;
}

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  double area() const {
    return std::max(double{bottom} - top, 0.0) * std::max(double{right} - left, 0.0);
  }
};

bool hides(const Box& first, const Box& second, float threshold) {
  const double common =
      Box{std::max(first.top, second.top), std::max(first.left, second.left),
          std::min(first.bottom, second.bottom), std::min(first.right, second.right)}
          .area();
  return (common > 0 ? static_cast<float>(common / (first.area() + second.area() - common)) : 0) >
         threshold;
}

}  // namespace

void sort_rows(const Tensor& rows, bool descending, int64_t* positions) {
  const int64_t length = rows.dims().back();
  std::vector<std::pair<uint64_t, int64_t>> entries(rows.count() == 0 ? 0 : length);
  for (int64_t first = 0; first < rows.count(); first += length) {
    for (int64_t i = 0; i < length; ++i) {
      const uint64_t key = key_of(rows, first + i);
      entries[i] = {descending ? ~key : key, i};
    }
    std::ranges::sort(entries);
    for (int64_t i = 0; i < length; ++i) positions[first + i] = entries[i].second;
  }
}

void suppress_boxes(const Tensor& boxes, const Tensor& candidates, int64_t limit, float threshold,
                    bool* kept) {
  const int64_t length = boxes.dims()[1];
  std::fill_n(kept, boxes.count() / 4, false);
  std::vector<Box> chosen;
  for (int64_t row = 0; row < boxes.dims()[0]; ++row) {
    chosen.clear();
    const int64_t count = std::min(length, candidates.integer_at(row));
    for (int64_t i = 0; i < count && std::ssize(chosen) < limit; ++i) {
      const float* corners = &boxes.elements<float>()[4 * (row * length + i)];
      const Box box{corners[0], corners[1], corners[2], corners[3]};
      if (std::ranges::any_of(chosen,
                              [&](const Box& other) { return hides(other, box, threshold); }))
        continue;
      chosen.push_back(box);
      kept[row * length + i] = true;
    }
  }
}

}  // namespace gw
