#include "runtime/routines/kept_boxes.h"

#include <algorithm>

namespace gw {
namespace {

double area_of(const Box& box) {
  return std::max(double{box.bottom} - box.top, 0.0) * std::max(double{box.right} - box.left, 0.0);
}

bool hides(const Box& first, const Box& second, float most_overlap) {
  const double common =
      area_of({std::max(first.top, second.top), std::max(first.left, second.left),
               std::min(first.bottom, second.bottom), std::min(first.right, second.right)});
  const double either = area_of(first) + area_of(second) - common;
  return (common > 0 ? static_cast<float>(common / either) : 0) > most_overlap;
}

}  // namespace

void KeptBoxes::reset(float most_overlap) {
  blocks_.clear();
  count_ = 0;
  most_overlap_ = most_overlap;
  // common / (a + b - common) > t means common > (a + b) * t / (1 + t). The margin is far wider
  // than the rounding errors of the test in f32.
  allowance_for_each_area_ = 0.9999 * most_overlap / (1.0 + most_overlap);
}

float KeptBoxes::allowance_of(const Box& box) const {
  const double allowance = allowance_for_each_area_ * area_of(box);
  // Towards the ends of an f32's range, rounding errors are larger than the margin.
  return allowance > 1e-30 && allowance < 1e30 ? static_cast<float>(allowance) : 0;
}

// A test of a whole block in f32 leaves few boxes for the exact one.
bool KeptBoxes::is_hidden(const Box& box, float allowance) const {
  const auto [top, left, bottom, right] = box;
  const int always = most_overlap_ < 0 ? 1 : 0;  // Then boxes that are apart hide each other too.
  int64_t remaining = count_;
  for (const Block& block : blocks_) {
    std::array<int, block_length> may_hide;
    int any = 0;
    for (int i = 0; i < block_length; ++i) {
      const float height = std::min(block.bottom[i], bottom) - std::max(block.top[i], top);
      const float width = std::min(block.right[i], right) - std::max(block.left[i], left);
      const int meets = std::min(height, width) > 0 ? 1 : 0;
      may_hide[i] = (meets & (height * width >= block.allowance[i] + allowance ? 1 : 0)) | always;
      any |= may_hide[i];
    }
    for (int i = 0; any != 0 && i < std::min<int64_t>(remaining, block_length); ++i) {
      if (may_hide[i] != 0 &&
          hides({block.top[i], block.left[i], block.bottom[i], block.right[i]}, box, most_overlap_))
        return true;
    }
    remaining -= block_length;
  }
  return false;
}

bool KeptBoxes::offer(const Box& box) {
  const float allowance = allowance_of(box);
  if (is_hidden(box, allowance)) return false;
  const int64_t place = count_++ % block_length;
  Block& block = place == 0 ? blocks_.emplace_back() : blocks_.back();
  block.top[place] = box.top;
  block.left[place] = box.left;
  block.bottom[place] = box.bottom;
  block.right[place] = box.right;
  block.allowance[place] = allowance;
  return true;
}

}  // namespace gw
