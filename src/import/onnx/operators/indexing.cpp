// Operators that cut, join, pad and pick.
#include "ops/indexing.h"

#include <array>
#include <limits>

#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"

namespace gw::onnx {
namespace {

// Going backwards, ONNX's Slice differs from Python's. A start before the front is the front, and
// ONNX Runtime takes the largest integers as an end that is open.
constexpr std::array<int64_t, 2> open_ends{std::numeric_limits<int32_t>::max(),
                                           std::numeric_limits<int64_t>::max()};

Value slice_as_known(Value x, int axis, Size start, Size end, int64_t step) {
  const Size& extent = x.size(axis);
  if (step < 0) {
    const bool is_far = start.is_constant() && start.constant() >= unbounded;
    if (!is_far) start = clamped_index(start, extent, 0, extent);
    if (end == open_ends[0] || end == open_ends[1]) end = -unbounded;
    if (end == -unbounded && extent.is_constant()) end = -extent - 1;
  }
  return slice_between(x, axis, start, end, step);
}

// The same, where a bound or the step is known only at run time.
Value slice_at_run_time(OnnxNode& node, Value x, int axis, Value start, Value end, Value step) {
  const Value extent = ops::size_value(node.graph(), x.size(axis));
  const Value backwards = cast(ops::less(step, 0), DType::I64);
  const auto clamped = [&](Value index, Value low) {
    const Value counted = ops::select(ops::less(index, 0), index + extent, index);
    return ops::minimum(ops::maximum(counted, low), extent - backwards);
  };
  const Value first = clamped(start, scalar_like(start, 0));
  Value stop = clamped(end, -backwards);
  for (const int64_t open : open_ends) {
    const Value is_open = ops::equal(end, ops::size_value(node.graph(), open));
    stop = ops::select(ops::both(is_open, ops::less(step, 0)), -backwards, stop);
  }
  const Size length = node.symbols().read(ops::steps_within(stop - first, step));
  if (node.known().sizes(step) == Shape{1})
    return slice(x, axis, node.symbols().read(first), length);
  return ops::take(x, axis, first + node.graph().add(Iota{length}) * step);
}

Value strided_slice(OnnxNode& node) {
  Value x = node.input(0);
  const auto list = [&](size_t position, std::string_view attribute) {
    if (!node.has(attribute)) return node.elements(cast(node.input(position), DType::I64));
    std::vector<Value> values;
    for (const int64_t entry : node.integers(attribute))
      values.push_back(ops::size_value(node.graph(), entry));
    return values;
  };
  const std::vector<Value> starts = list(1, "starts");
  const std::vector<Value> ends = list(2, "ends");
  const size_t count = starts.size();
  const Axes leading = axis_range(0, static_cast<int>(count));
  const Axes axes =
      to_axes(node.integers(3, "axes").value_or(Dims(leading.begin(), leading.end())), x.rank());
  const std::vector<Value> steps = node.optional_input(4)
                                       ? list(4, "steps")
                                       : std::vector(count, ops::size_value(node.graph(), 1));
  if (ends.size() != count || axes.size() != count || steps.size() != count) {
    fail("expected as many starts, ends, axes and steps, but got {}, {}, {} and {}", count,
         ends.size(), axes.size(), steps.size());
  }
  for (size_t i = 0; i < count; ++i) {
    const std::optional<Shape> start = node.known().sizes(starts[i]);
    const std::optional<Shape> end = node.known().sizes(ends[i]);
    const std::optional<Tensor> step = node.known().tensor(steps[i]);
    x = start && end && step
            ? slice_as_known(x, axes[i], start->front(), end->front(), step->integer_at(0))
            : slice_at_run_time(node, x, axes[i], starts[i], ends[i], steps[i]);
  }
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
  if (lengths.size() != node.output_count()) {
    fail("can't split a size of {} into {} for {} outputs", to_string(extent), to_string(lengths),
         node.output_count());
  }
  return split_into(x, axis, lengths);
}

// ONNX Runtime skips an empty operand whatever its other sizes are, which dummy caches rely on.
bool is_skipped(OnnxNode& node, size_t position, Value operand, Value other, int axis) {
  Size differs = 0;
  for (int off = 0; off < operand.rank() && operand.rank() == other.rank(); ++off) {
    const Size excess = operand.size(off) - other.size(off);
    if (off != axis) differs = max(differs, is_at_most(1, max(excess, -excess)));
  }
  if (differs == 0) return false;
  const Question is_dummy{
      .topic = fmt::format("operand {}", position),
      .size = min(differs, min(is_at_most(operand.count(), 0), is_at_most(1, other.count()))),
      .candidates = {0},
      .words =
          yes_or_no(fmt::format("input {} is empty, with sizes of its own", position),
                    fmt::format("input {} has the others' sizes even when it is empty", position)),
      .changes_rank = false};
  return node.guesses().answer(node.graph(), is_dummy) != 0;
}

Value join(OnnxNode& node) {
  const std::vector<Value> all = node.all_inputs();
  const int axis = node.axis(all[0].rank());
  std::vector<Value> kept;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!is_skipped(node, i, all[i], kept.empty() ? all.back() : kept.front(), axis))
      kept.push_back(all[i]);
  }
  return concat(kept, axis);
}

Value pad(OnnxNode& node) {
  const Value x = node.input(0);
  const std::string_view list = node.opset() < 2 ? "paddings" : "pads";
  const Shape amounts = node.has(list) ? to_shape(node.integers(list)) : node.signed_sizes(1);
  const std::optional<Dims> stated = node.integers(3, "axes");
  const Axes axes = stated ? to_axes(*stated, x.rank()) : axis_range(0, x.rank());
  if (amounts.size() != 2 * axes.size()) {
    fail("expected {} pads, but got {}", 2 * axes.size(), to_string(amounts));
  }
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  const Value stated_fill = node.optional_scalar(2);
  const Value fill = stated_fill ? stated_fill : scalar_like(x, node.real("value", 0));
  const auto border =
      node.option<std::optional<ops::Border>>("mode", {{"constant", std::nullopt},
                                                       {"edge", ops::Border::Edge},
                                                       {"reflect", ops::Border::Reflect},
                                                       {"wrap", ops::Border::Wrap}});
  return border ? ops::extend(x, before, after, *border) : ops::pad(x, before, after, fill);
}

Value centre_crop_pad(OnnxNode& node) {
  Value x = node.input(0);
  const Axes axes =
      node.has("axes") ? to_axes(node.integers("axes"), x.rank()) : axis_range(0, x.rank());
  const Shape lengths = node.sizes(1);
  if (lengths.size() != axes.size())
    fail("expected {} sizes, but got {}", axes.size(), to_string(lengths));
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = lengths[i] - x.size(axes[i]);
    const Size before = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    x = ops::pad_axis(x, axes[i], before, growth - before, scalar_like(x, 0));
  }
  return x;
}

Value gather(OnnxNode& node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int axis = node.axis(data.rank(), 0);
  // One known index makes a view, which needs no check at run time.
  if (indices.rank() == 0 && is_integer(indices.dtype())) {
    if (const auto index = node.known().sizes(indices)) {
      return slice_at(data, axis, index->front());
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
  return ops::gather_nd(data, node.with_fixed_last_axis(node.input(1)),
                        to_axis(node.integer("batch_dims", 0), data.rank()));
}

Value triangle(OnnxNode& node) {
  const Value diagonal = node.optional_scalar(1);
  return ops::triangle(node.input(0), diagonal ? diagonal : ops::size_value(node.graph(), 0),
                       node.flag("upper", true));
}

}  // namespace

Operators indexing_operators() {
  return {
      {"CenterCropPad", centre_crop_pad},
      {"Concat", join},
      {"Gather", gather},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"Pad", pad},
      {"Slice", strided_slice},
      {"Split", split},
      {"Trilu", triangle},
  };
}

}  // namespace gw::onnx
