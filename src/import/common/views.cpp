#include "import/common/views.h"

#include <algorithm>

#include "base/error.h"
#include "import/common/known_values.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw {

Size from_front(const Size& index, const Size& extent) {
  return index + is_at_most(index, -1) * extent;
}

Size clamped_index(const Size& index, const Size& extent, const Size& low, const Size& high) {
  if (index.is_constant() && !extent.is_constant()) {
    if (index.constant() >= unbounded) return high;
    if (index.constant() <= -unbounded) return min(low, high);
  }
  return min(max(from_front(index, extent), low), high);
}

Value slice_between(Value x, int axis, const Size& start, const Size& end, int64_t step) {
  if (step == 0) fail("a step can't be 0");
  const Size& extent = x.size(axis);
  // Every step past the end picks one element, and a huge one would overflow.
  const int64_t longest =
      extent.is_constant() ? std::max<int64_t>(extent.constant(), 1) : unbounded;
  step = std::clamp(step, -longest, longest);
  const Size low = step > 0 ? 0 : -1;
  const Size first = clamped_index(start, extent, low, extent + low);
  const Size stop = clamped_index(end, extent, low, extent + low);
  return slice(x, axis, first, max(ceil_div(stop - first, step), 0), step);
}

Value slice_at(Value x, int axis, const Size& index) {
  return ops::pick(x, axis, from_front(index, x.size(axis)));
}

std::vector<Value> split_into(Value x, int axis, const Shape& lengths) {
  const Size& extent = x.size(axis);
  Size total = 0;
  for (const Size& length : lengths) total += length;
  if ((total - extent).is_constant() && total != extent) {
    fail("can't split a size of {} into {}", to_string(extent), to_string(lengths));
  }
  x.graph().require({Requirement::Kind::Equal, total, extent});
  std::vector<Value> parts;
  Size start = 0;
  for (const Size& length : lengths) {
    parts.push_back(slice(x, axis, start, length));
    start += length;
  }
  return parts;
}

Value reshape_open(Value x, const Shape& stated) {
  Shape shape = stated;
  const auto open = std::find(shape.begin(), shape.end(), -1);
  if (open == shape.end()) return reshape(x, shape);
  const bool is_ambiguous = std::count(shape.begin(), shape.end(), -1) > 1;
  *open = 1;
  const Size others = product(shape);
  *open = floor_div(x.count(), others);
  const Size left_over = x.count() - *open * others;
  if (is_ambiguous || others == 0 || (left_over.is_constant() && left_over != 0)) {
    fail("can't reshape {} to {}", to_string(x.shape()), to_string(stated));
  }
  return reshape(x, shape);
}

Value squeeze_units(Value x) {
  Axes units;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) units.push_back(axis);
    // The rank is fixed when compiling, so a dynamic size must not turn out to be 1.
    if (!x.size(axis).is_constant()) {
      x.graph().require({Requirement::Kind::AtMost, 2, x.size(axis)});
    }
  }
  return ops::squeeze(x, units);
}

}  // namespace gw
