// Rules for slices, concats, gathers, pads and reductions.
#include <algorithm>
#include <cmath>

#include "graph/builder.h"
#include "passes/constants.h"
#include "passes/permute.h"
#include "passes/rules.h"

namespace gw::passes {
namespace {

bool is_zero(const Shape& sizes) { return sizes == Shape(sizes.size(), 0); }

// A slice of all of x, or a pad of x by nothing -> x
std::optional<Value> drop_idle_slice_or_pad(Value value) {
  const auto* part = value.as<Slice>();
  if (!part && !value.as<Pad>()) return std::nullopt;
  if (value.shape() != value.operand(0).shape()) return std::nullopt;
  for (int axis = 0; part && axis < value.rank(); ++axis) {
    if (part->starts[axis] != 0) return std::nullopt;
    if (part->steps[axis] != 1 && value.size(axis) != 1) return std::nullopt;
  }
  return value.operand(0);
}

// slice(slice(x)) -> slice(x)
std::optional<Value> merge_slices(Value value) {
  const auto* outer = value.as<Slice>();
  const auto* inner = outer ? value.operand(0).as<Slice>() : nullptr;
  if (!inner) return std::nullopt;
  Slice merged = *outer;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (__builtin_mul_overflow(outer->steps[axis], inner->steps[axis], &merged.steps[axis])) {
      return std::nullopt;
    }
    merged.starts[axis] = inner->starts[axis] + outer->starts[axis] * inner->steps[axis];
    // The start would grow with each slice of a chain.
    if (kept_small(merged.starts[axis]) != merged.starts[axis]) return std::nullopt;
  }
  return value.graph().add(merged, {value.operand(0).operand(0)});
}

// slice(concat(a, b)) -> slice(b), if it reads nothing else
std::optional<Value> slice_one_of_concat(Value value) {
  const auto* joined = value.as<Slice>() ? value.operand(0).as<Concat>() : nullptr;
  if (!joined) return std::nullopt;
  const int axis = joined->axis;
  Slice part = *value.as<Slice>();
  const Size reach = (part.shape[axis] - 1) * part.steps[axis];
  for (const Value operand : value.operand(0).operands()) {
    const Size low = part.starts[axis] + (part.steps[axis] > 0 ? 0 : reach);
    const Size high = part.starts[axis] + (part.steps[axis] > 0 ? reach : 0);
    if (provably_nonnegative(low) && provably_at_most(high + 1, operand.size(axis))) {
      return value.graph().add(part, {operand});
    }
    part.starts[axis] -= operand.size(axis);
  }
  return std::nullopt;
}

// concat(a, empty, b) -> concat(a, b), and concat(a) -> a
std::optional<Value> drop_empty_concat_operands(Value value) {
  const auto* joined = value.as<Concat>();
  if (!joined) return std::nullopt;
  std::vector<Value> operands = value.operands();
  const size_t dropped =
      std::erase_if(operands, [&](Value operand) { return operand.size(joined->axis) == 0; });
  if (operands.empty() || (dropped == 0 && operands.size() > 1)) return std::nullopt;
  return concat(operands, joined->axis);
}

// concat(slice(x, 0, 2), slice(x, 2, 3)) -> slice(x, 0, 5)
std::optional<Value> join_neighbouring_slices(Value value) {
  const auto* joined = value.as<Concat>();
  const auto* first = joined ? value.operand(0).as<Slice>() : nullptr;
  if (!first || first->steps[joined->axis] != 1) return std::nullopt;
  const Value whole = value.operand(0).operand(0);
  Slice next = *first;
  for (const Value operand : value.operands()) {
    next.shape[joined->axis] = operand.size(joined->axis);
    if (operand.op() != Op(next) || operand.operand(0) != whole) return std::nullopt;
    next.starts[joined->axis] += operand.size(joined->axis);
  }
  return value.graph().add(Slice{first->starts, value.shape(), first->steps}, {whole});
}

// The first index, if the indices in row-major order count up by `step`.
std::optional<Size> first_of_range(Value indices, int64_t step = 1) {
  if (indices.as<Reshape>()) indices = indices.operand(0);
  if (indices.as<Iota>()) return 0;
  if (const auto* part = indices.as<Slice>()) {
    const Value whole = indices.operand(0);
    const int last = whole.rank() - 1;
    if (last < 0 || whole.count() != whole.size(last) || part->steps[last] != 1)
      return std::nullopt;
    if (first_of_range(whole) != std::optional<Size>(0)) return std::nullopt;
    return part->starts[last];
  }
  const auto* stored = indices.as<Constant>();
  if (!stored || stored->tensor.count() == 0) return std::nullopt;
  const Tensor& tensor = stored->tensor;
  // Larger numbers are out of range, and might overflow.
  if (std::abs(tensor.double_at(0)) > 0x1p48) return std::nullopt;
  const int64_t first = tensor.integer_at(0);
  for (int64_t i = 1; i < tensor.count(); ++i) {
    if (tensor.integer_at(i) != first + i * step || first + i == 0)
      return std::nullopt;  // -1, 0 wraps.
  }
  return first;
}

// What constant indices count up by, if they start from a position and not from the end.
int64_t step_of(Value indices) {
  const auto* stored = (indices.as<Reshape>() ? indices.operand(0) : indices).as<Constant>();
  if (!stored || stored->tensor.count() < 2 || stored->tensor.double_at(0) < 0) return 1;
  const double step = stored->tensor.double_at(1) - stored->tensor.double_at(0);
  return step > 1 && step <= 0x1p16 ? static_cast<int64_t>(step) : 1;
}

// gather(x, indices) as a slice along one axis, if the indices are a range.
std::optional<Value> slice_by_range(Value data, int axis, Value indices) {
  const int64_t step = step_of(indices);
  std::optional<Size> start = first_of_range(indices, step);
  if (!start) return std::nullopt;
  const Size& extent = data.size(axis);
  if (start->is_constant() && start->constant() < 0) *start += extent;
  // An index that is out of range stays, to be reported when the model runs.
  if (provably_at_most(*start, -1) ||
      provably_at_most(extent, *start + (indices.count() - 1) * step)) {
    return std::nullopt;
  }
  return slice(data, axis, *start, indices.count(), step);
}

// Whether a broadcast may repeat `indices` 0 times for an empty axis. That is valid, though no
// index is in range, so the indices must stay under the broadcast.
bool may_hide_indices(Value indices, const Size& extent) {
  return indices.as<Broadcast>() && !provably_at_most(1, indices.count()) &&
         !provably_at_most(1, extent);
}

// gather(x, [3, 4, 5]) -> slice(x), also for several ranges that are broadcast to a grid
std::optional<Value> gather_to_slice(Value value) {
  const auto* gather = value.as<Gather>();
  if (!gather) return std::nullopt;
  Value data = value.operand(0);
  Shape shape = value.shape();
  std::fill_n(shape.begin() + gather->axis, value.operand(1).rank(), 1);
  int next_axis = 0;
  for (int position = 1; position < std::ssize(value.operands()); ++position) {
    const Value operand = value.operand(position);
    const Value indices = operand.as<Broadcast>() ? operand.operand(0) : operand;
    const int indexed = gather->axis + position - 1;
    if (is_static(indices.shape()) && may_hide_indices(operand, data.size(indexed))) {
      return std::nullopt;
    }
    const std::optional<Value> part = slice_by_range(data, indexed, indices);
    if (!part) return std::nullopt;
    data = *part;
    for (int axis = 0; axis < indices.rank(); ++axis) {
      if (indices.size(axis) == 1) continue;
      if (axis < next_axis) return std::nullopt;  // A diagonal, or a transposed grid.
      next_axis = axis + 1;
      shape[gather->axis + axis] = indices.size(axis);
    }
  }
  return broadcast_to(reshape(data, shape), value.shape());
}

// gather(x, broadcast(i)) -> broadcast(gather(x, i))
std::optional<Value> gather_inside_broadcast(Value value) {
  if (!value.as<Gather>() || value.operands().size() != 2) return std::nullopt;
  if (!value.operand(1).as<Broadcast>()) return std::nullopt;
  const Size& extent = value.operand(0).size(value.as<Gather>()->axis);
  if (may_hide_indices(value.operand(1), extent)) return std::nullopt;
  const Value rows = value.graph().add(value.op(), {value.operand(0), value.operand(1).operand(0)});
  return broadcast_to(rows, value.shape());
}

// reduce(x: [n, 1], [0, 1]) -> reduce(x, [0])
std::optional<Value> drop_unit_reduce_axes(Value value) {
  const auto* op = value.as<Reduce>();
  if (!op) return std::nullopt;
  Axes axes = op->axes;
  const size_t dropped =
      std::erase_if(axes, [&](int axis) { return value.operand(0).size(axis) == 1; });
  if (dropped == 0 && !axes.empty()) return std::nullopt;
  return reduce(op->reduction, value.operand(0), axes);
}

// reduce(x: [n, m, 8], [0, 2]) -> reduce(reduce(x, [0]), [2]), as a short run at a time would
// take one cache line from each page
std::optional<Value> reduce_outer_axes_first(Value value, const Context& context) {
  constexpr int64_t longest_run = 32;
  constexpr int64_t least_runs = 64;
  const auto* op = value.as<Reduce>();
  // Where others read the operand or its source, as in a norm, they share one kernel.
  if (!op || value.operand(0).as<Pointwise>() || !context.has_one_use(value.operand(0)) ||
      compute_type(value.dtype()) != value.dtype())
    return std::nullopt;
  const Value x = value.operand(0);
  Axes outer = op->axes;
  Axes inner;
  Size run = 1;
  for (int axis = x.rank() - 1; !outer.empty() && outer.back() == axis; --axis) {
    outer.pop_back();
    inner.insert(inner.begin(), axis);
    run *= x.size(axis);
  }
  Size runs = 1;
  for (const int axis : outer) runs *= x.size(axis);
  if (inner.empty() || !provably_at_most(run, longest_run) ||
      provably_at_most(runs, least_runs - 1) || provably_at_most(value.count(), 1))
    return std::nullopt;
  return reduce(op->reduction, reduce(op->reduction, x, outer), inner);
}

// conv(pad(x, 0)) -> conv(x, padding), and so for a window, also with a transpose in between
std::optional<Value> fold_pad_into_window(Value value) {
  const auto* window = value.as<Window>();
  if (!window && !value.as<Conv>()) return std::nullopt;
  const auto* order = value.operand(0).as<Transpose>();
  const Value padded = order ? value.operand(0).operand(0) : value.operand(0);
  const auto* pad = padded.as<Pad>();
  if (!pad) return std::nullopt;
  Op op = value.op();
  Geometry& geometry = window ? std::get<Window>(op).geometry : std::get<Conv>(op).geometry;
  const std::optional<Tensor> fill = uniform_element(padded.operand(1));
  if (!fill) return std::nullopt;
  if (!window && padded.dtype() == DType::U8 && is_zero(geometry.before) &&
      is_zero(geometry.after)) {
    std::get<Conv>(op).fill = fill->elements<uint8_t>()[0];
  }
  // Any other border shows in the result: zeros would beat negative inputs to a max.
  const Tensor border =
      window ? identity(window->reduction, value.dtype())
             : Tensor::from_integers(padded.dtype(), {}, Dims{std::get<Conv>(op).fill});
  if (fill != border) return std::nullopt;
  const Shape before = order ? permuted(pad->before, order->perm) : pad->before;
  const Shape after = order ? permuted(pad->after, order->perm) : pad->after;
  if (!is_zero({before.front(), before.back(), after.front(), after.back()})) return std::nullopt;

  for (int axis = 0; axis < geometry.rank(); ++axis) {
    geometry.before[axis] += before[axis + 1];
    geometry.after[axis] += after[axis + 1];
  }
  std::vector<Value> operands = value.operands();
  operands[0] = order ? transpose(padded.operand(0), order->perm) : padded.operand(0);
  return value.graph().add(op, operands);
}

}  // namespace

// matmul(x: [m, k], w: [8, n]) -> matmul(slice(x): [m, 8], w), and so for a conv's channels. The
// product has already required the two to be equal.
std::optional<Value> fix_depth(Value value) {
  const auto* conv = value.as<Conv>();
  if (!conv && !value.as<MatMul>()) return std::nullopt;
  const Value lhs = value.operand(0);
  const Value rhs = value.operand(1);
  const Size wanted = rhs.size(-2) * (conv ? conv->groups : 1);
  if (lhs.size(-1) == wanted) return std::nullopt;
  if (lhs.size(-1).is_constant())
    return value.graph().add(value.op(), {lhs, slice(rhs, rhs.rank() - 2, 0, lhs.size(-1))});
  return value.graph().add(value.op(), {slice(lhs, lhs.rank() - 1, 0, wanted), rhs});
}

// concat(a, b, c) -> concat(concat(a, b), c), where concat(a, b) exists, so that buffers can nest
std::optional<Value> nest_concat(Value value, const Context& context) {
  if (!value.as<Concat>()) return std::nullopt;
  const std::vector<Value>& all = value.operands();
  std::vector<Value> operands{all.front()};
  for (size_t next = 1; next + 1 < all.size(); ++next) {
    operands.push_back(all[next]);
    if (const std::optional<Value> prefix = context.find(value.op(), operands))
      operands = {*prefix};
  }
  operands.push_back(all.back());
  if (operands.size() >= all.size()) return std::nullopt;
  return value.graph().add(value.op(), operands);
}

// concat(a, b, ..., z) -> concat(concat(a, b, ...), ..., concat(..., z))
std::optional<Value> split_wide_concat(Value value) {
  constexpr size_t most_operands = 48;
  constexpr size_t part_operands = 16;
  const std::span<const Value> all = value.operands();
  if (!value.as<Concat>() || all.size() <= most_operands) return std::nullopt;
  std::vector<Value> parts;
  for (size_t first = 0; first < all.size(); first += part_operands) {
    const auto own = all.subspan(first, std::min(part_operands, all.size() - first));
    parts.push_back(concat({own.begin(), own.end()}, value.as<Concat>()->axis));
  }
  return concat(parts, value.as<Concat>()->axis);
}

std::vector<Rule> indexing_rules() {
  return {drop_idle_slice_or_pad,     merge_slices,         slice_one_of_concat,
          drop_empty_concat_operands, gather_to_slice,      gather_inside_broadcast,
          drop_unit_reduce_axes,      fold_pad_into_window, join_neighbouring_slices,
          reduce_outer_axes_first};
}

}  // namespace gw::passes
