// The routines whose work depends on the data: sorting, and non-maximum suppression.
#pragma once

#include <cstdint>

#include "base/tensor.h"

namespace gw {

// The positions that put each row in order. Ties keep their order, and NaN is largest.
void sort_rows(const Tensor& rows, bool descending, int64_t* positions);

// Marks, among each row's first candidates, up to `limit` boxes that no earlier marked box overlaps
// by more than the threshold.
void suppress_boxes(const Tensor& boxes, const Tensor& candidates, int64_t limit, float threshold,
                    bool* kept);

}  // namespace gw
