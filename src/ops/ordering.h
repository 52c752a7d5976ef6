// Running totals, sorting, and selections whose size depends on the data.
#pragma once

#include "ops/symbols.h"

namespace gw::ops {

// An exclusive total leaves out each element itself.
Value running(Reduction reduction, Value x, int axis, bool exclusive, bool backwards);
// The logarithm of each running sum of exponentials.
Value running_log_sum_exp(Value x, int axis, Symbols& symbols);
// The positions along an axis of the k largest or smallest elements, best first.
Value top_positions(Value x, int axis, const Size& k, bool largest);

// The positions at which a bool vector is true.
Value true_positions(Value mask, Symbols& symbols);
// [rank, count]: the coordinates of the elements that aren't 0.
Value nonzero(Value x, Symbols& symbols);

struct Distinct {
  Value first;    // Where each distinct slice first appears.
  Value inverse;  // Which one each slice equals.
  Value counts;
};
// The distinct slices along an axis, in ascending order or else in order of appearance.
Distinct distinct(Value x, int axis, bool sorted, Symbols& symbols);

struct Detections {
  Value boxes;          // [batch, n, 4]: two opposite corners.
  Value scores;         // [batch, classes, n]
  Value limit;          // Scalars, as are the rest.
  Value most_overlap;   // Intersection over union.
  Value score_to_beat;  // Or null.
};
// [count, 3]: the batch, class and box of each that is kept, with each class's best first.
Value non_max_suppression(const Detections& detections, Symbols& symbols);

}  // namespace gw::ops
