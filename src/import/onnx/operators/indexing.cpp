// Operators that cut, join, pad and pick.
#include "ops/indexing.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

// Exporters write "to the end" as the largest 32-bit or 64-bit integer.
constexpr int64_t unbounded = std::numeric_limits<int32_t>::max();

// A negative index counts from the end.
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

Value slice_axis(Value x, int axis, const Size& start, const Size& end, int64_t step) {
  if (step == 0) fail("a step can't be 0");
  const Size& extent = x.size(axis);
  // Every step past the end picks one element, and a huge one would overflow.
  const int64_t longest =
      extent.is_constant() ? std::max<int64_t>(extent.constant(), 1) : unbounded;
  step = std::clamp(step, -longest, longest);
  const Size high = step > 0 ? extent : extent - 1;
  const Size first = clamped_index(start, extent, 0, high);
  const Size stop = clamped_index(end, extent, step > 0 ? 0 : -1, high);
  return slice(x, axis, first, max(ceil_div(stop - first, step), 0), step);
}

Value strided_slice(OnnxNode& node) {
  Value x = node.input(0);
  const std::optional<Shape> starts = node.sizes(1, "starts");
  const std::optional<Shape> ends = node.sizes(2, "ends");
  if (!starts || !ends) fail("the starts or the ends are missing");
  const size_t count = starts->size();
  const Axes leading = ops::axis_range(0, static_cast<int>(count));
  const Axes axes =
      to_axes(node.integers(3, "axes").value_or(Dims(leading.begin(), leading.end())), x.rank());
  const Dims steps = node.integers(4, "steps").value_or(Dims(count, 1));
  if (ends->size() != count || axes.size() != count || steps.size() != count) {
    fail("expected as many starts, ends, axes and steps, but got {}, {}, {} and {}", count,
         ends->size(), axes.size(), steps.size());
  }
  for (size_t i = 0; i < count; ++i) x = slice_axis(x, axes[i], (*starts)[i], (*ends)[i], steps[i]);
  return x;
}

// From opset 18, the last part is shorter if the extent doesn't divide.
Shape equal_parts(OnnxNode& node, const Size& extent) {
  const auto count = static_cast<int64_t>(node.output_count());
  const int64_t stated = node.integer("num_outputs", count);
  if (stated != count) fail("num_outputs is {}, but the node has {} outputs", stated, count);
  if (node.opset() < 18) return Shape(count, floor_div(extent, count));
  Shape lengths(count, ceil_div(extent, count));
  lengths.back() = extent - lengths.front() * (count - 1);
  return lengths;
}

std::vector<Value> split(OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), 0);
  const Size& extent = x.size(axis);
  const std::optional<Shape> stated = node.sizes(1, "split");
  const Shape lengths = stated ? *stated : equal_parts(node, extent);
  Size total = 0;
  for (const Size& length : lengths) total += length;
  if (lengths.size() != node.output_count() ||
      ((total - extent).is_constant() && total != extent)) {
    fail("can't split a size of {} into {} for {} outputs", to_string(extent), to_string(lengths),
         node.output_count());
  }
  node.graph().require({Requirement::Kind::Equal, total, extent});
  std::vector<Value> parts;
  Size start = 0;
  for (const Size& length : lengths) {
    parts.push_back(slice(x, axis, start, length));
    start += length;
  }
  return parts;
}

Value join(OnnxNode& node) { return concat(node.all_inputs(), node.axis(node.input(0).rank())); }

Value pad(OnnxNode& node) {
  const Value x = node.input(0);
  node.choice("mode", {"constant"});
  const Shape amounts = node.sizes(1, "pads").value_or(Shape());
  const std::optional<Dims> stated = node.integers(3, "axes");
  const Axes axes = stated ? to_axes(*stated, x.rank()) : ops::axis_range(0, x.rank());
  if (amounts.size() != 2 * axes.size()) {
    fail("expected {} pads, but got {}", 2 * axes.size(), to_string(amounts));
  }
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  const Value fill = node.optional_scalar(2);
  return ops::pad(x, before, after, fill ? fill : scalar_like(x, node.real("value", 0)));
}

Value gather(OnnxNode& node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int axis = node.axis(data.rank(), 0);
  // One known index makes a view, which needs no check at run time.
  if (indices.rank() == 0 && is_integer(indices.dtype())) {
    if (const auto index = node.known().sizes(indices)) {
      const Size start = from_front(index->front(), data.size(axis));
      return ops::squeeze(slice(data, axis, start, 1), {axis});
    }
  }
  return node.graph().add(Gather{axis}, {data, indices});
}

Value gather_elements(OnnxNode& node) {
  const Value data = node.input(0);
  return ops::gather_elements(data, node.input(1), node.axis(data.rank(), 0));
}

Value gather_nd(OnnxNode& node) {
  const Value data = node.input(0);
  return ops::gather_nd(data, node.input(1), to_axis(node.integer("batch_dims", 0), data.rank()));
}

Value triangle(OnnxNode& node) {
  const Value diagonal = node.optional_scalar(1);
  return ops::triangle(node.input(0), diagonal ? diagonal : ops::size_value(node.graph(), 0),
                       node.flag("upper", true));
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Concat", join},        {"Gather", gather},  {"GatherElements", gather_elements},
      {"GatherND", gather_nd}, {"Pad", pad},        {"Slice", strided_slice},
      {"Split", split},        {"Trilu", triangle},
  };
}

}  // namespace gw::onnx
