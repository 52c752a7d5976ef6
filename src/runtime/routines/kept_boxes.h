// The boxes that non-maximum suppression has kept so far, and the test of a new one against them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/routines/ranking.h"

namespace gw {

struct Box {
  float top;
  float left;
  float bottom;
  float right;
};

class KeptBoxes {
 public:
  // Starts with no boxes. The overlap is an intersection over union.
  void reset(float most_overlap);
  // Keeps the box unless a kept one overlaps it by more than the most. Returns whether it did.
  bool offer(const Box& box);
  int64_t count() const { return count_; }

 private:
  // The unused places hold empty boxes.
  struct Block {
    std::array<float, block_length> top, left, bottom, right;
    // Two boxes overlap too much only if their common area reaches the sum of their allowances.
    std::array<float, block_length> allowance;
  };

  float allowance_of(const Box& box) const;
  bool is_hidden(const Box& box, float allowance) const;

  std::vector<Block> blocks_;
  int64_t count_ = 0;
  float most_overlap_ = 0;
  double allowance_for_each_area_ = 0;
};

}  // namespace gw
