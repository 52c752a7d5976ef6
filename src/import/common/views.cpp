#include "import/common/views.h"

#include <algorithm>

#include "base/error.h"
#include "import/common/known_values.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw {
namespace {

Size product_without_zeros(Shape sizes) {
  for (Size& size : sizes) size = max(size, 1);
  return product(sizes);
}

// The count of `whole` over that of `taken`. If the latter is empty, the sizes that aren't 0
// decide, as in ONNX Runtime and TensorFlow.
Size size_left(Shape whole, Shape taken) {
  std::erase_if(taken, [&](const Size& size) {
    const auto same = std::ranges::find(whole, size);
    if (same == whole.end()) return false;
    whole.erase(same);
    return true;
  });
  const Size count = product(whole);
  const Size divisor = product(taken);
  if (const auto exact = exact_div(count, divisor); exact && divisor != 0) return *exact;
  const Size is_empty = is_at_most(divisor, 0);
  if (is_empty == 0) return floor_div(count, divisor);
  return floor_div(count, max(divisor, 1)) +
         is_empty * floor_div(product_without_zeros(whole), product_without_zeros(taken));
}

}  // namespace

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
  Size first = clamped_index(start, extent, low, extent + low);
  Size stop = clamped_index(end, extent, low, extent + low);
  // Going forwards, these two clamps matter only when nothing is picked, and the sizes stay flat
  // without them.
  const auto is_within = [](const Size& index, int64_t least, int64_t most) {
    return index.is_constant() && index.constant() > least && index.constant() < most;
  };
  if (step > 0 && !extent.is_constant()) {
    if (is_within(start, -1, unbounded)) first = start;
    if (is_within(end, -unbounded, 0)) stop = extent + end;
  }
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
  *open = size_left(x.shape(), shape);
  const Size left_over = x.count() - *open * others;
  if (is_ambiguous || (left_over.is_constant() && left_over != 0)) {
    fail("can't reshape {} to {}", to_string(x.shape()), to_string(stated));
  }
  return reshape(x, shape);
}

Value squeeze_units(Value x, Guesses& guesses) {
  Axes units;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size& size = x.size(axis);
    const Question is_unit{
        .topic = fmt::format("axis {}", axis),
        .size = provably_at_most(2, size) ? 0 : is_at_most(size, 1) * is_at_most(1, size),
        .candidates = {0, 1},
        .words = yes_or_no(
            fmt::format("axis {} of its input has the size 1, and is removed", axis),
            fmt::format("axis {} of its input doesn't have the size 1, and stays", axis))};
    if (guesses.answer(x.graph(), is_unit) != 0) units.push_back(axis);
  }
  return ops::squeeze(x, units);
}

}  // namespace gw
