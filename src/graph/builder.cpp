#include "graph/builder.h"

#include <algorithm>

#include "base/error.h"

namespace gw {
namespace {

Shape with_leading_ones(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Shape batch_of(Value matrix) { return {matrix.shape().begin(), matrix.shape().end() - 2}; }

Value broadcast_batch(Value matrix, Shape batch) {
  batch.insert(batch.end(), matrix.shape().end() - 2, matrix.shape().end());
  return broadcast_to(matrix, batch);
}

Value without_axis(Value value, int from_end) {
  Shape shape = value.shape();
  shape.erase(shape.end() - from_end);
  return reshape(value, shape);
}

}  // namespace

Value constant(Graph& graph, Tensor tensor) { return graph.add(Constant{std::move(tensor)}); }

Value scalar(Graph& graph, DType dtype, double value) {
  return constant(graph, Tensor::from_doubles(dtype, {}, {&value, 1}));
}

Value scalar_like(Value like, double value) { return scalar(like.graph(), like.dtype(), value); }

std::optional<Tensor> splat_of(Value value) {
  while (value.as<Broadcast>() || value.as<Reshape>() || value.as<Transpose>() ||
         value.as<Slice>()) {
    value = value.operand(0);
  }
  const auto* source = value.as<Constant>();
  if (!source || source->tensor.count() != 1) return std::nullopt;
  return source->tensor.reshaped({});
}

Value reshape(Value value, Shape shape) {
  if (value.shape() == shape) return value;
  return value.graph().add(Reshape{std::move(shape)}, {value});
}

Value transpose(Value value, Axes perm) {
  Axes unchanged(value.rank());
  for (int axis = 0; axis < value.rank(); ++axis) unchanged[axis] = axis;
  if (perm == unchanged) return value;
  return value.graph().add(Transpose{std::move(perm)}, {value});
}

Value broadcast_to(Value value, const Shape& shape) {
  value = reshape(value, with_leading_ones(value.shape(), shape.size()));
  if (value.shape() == shape) return value;
  return value.graph().add(Broadcast{shape}, {value});
}

Shape broadcast_shapes(const Shape& lhs, const Shape& rhs) {
  Shape result = with_leading_ones(lhs, rhs.size());
  const Shape other = with_leading_ones(rhs, lhs.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    result[axis] = kept_small(broadcast_size(result[axis], other[axis]));
    if (other[axis].is_constant() && other[axis] != 1 && other[axis] != result[axis]) {
      fail("the sizes {} and {} don't broadcast together", to_string(lhs), to_string(rhs));
    }
  }
  return result;
}

Axes inverse(const Axes& perm) {
  Axes result(perm.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) result[perm[axis]] = static_cast<int>(axis);
  return result;
}

Value slice(Value value, int axis, const Size& start, const Size& length, int64_t step) {
  if (start == 0 && step == 1 && length == value.size(axis)) return value;
  Slice op{Shape(value.rank(), 0), value.shape(), Dims(value.rank(), 1)};
  op.starts[axis] = start;
  op.shape[axis] = length;
  op.steps[axis] = step;
  return value.graph().add(std::move(op), {value});
}

Value concat(std::vector<Value> values, int axis) {
  if (values.empty()) fail("concat needs an operand");
  if (values.size() == 1) return values[0];
  Graph& graph = values[0].graph();
  return graph.add(Concat{axis}, std::move(values));
}

Shape operand_starts(Value concat) {
  Shape starts;
  Size next = 0;
  for (const Value operand : concat.operands()) {
    starts.push_back(next);
    next += operand.size(concat.as<Concat>()->axis);
    // A kernel tests an index against each start, so even a short sum is better worked out once.
    if (next.terms().size() > 2) next = derived(next);
  }
  return starts;
}

Value reduce(Reduction reduction, Value value, Axes axes) {
  if (axes.empty()) return value;
  std::ranges::sort(axes);
  return value.graph().add(Reduce{reduction, std::move(axes)}, {value});
}

Value matmul(Value lhs, Value rhs, const MatMul& op) {
  if (lhs.rank() == 0 || rhs.rank() == 0) fail("matmul doesn't take scalars");
  if (rhs.rank() == 1) return without_axis(matmul(lhs, reshape(rhs, {rhs.size(0), 1}), op), 1);
  if (lhs.rank() == 1) return without_axis(matmul(reshape(lhs, {1, lhs.size(0)}), rhs, op), 2);
  if (rhs.rank() > 2) {
    const Shape batch = broadcast_shapes(batch_of(lhs), batch_of(rhs));
    lhs = broadcast_batch(lhs, batch);
    rhs = broadcast_batch(rhs, batch);
  }
  return lhs.graph().add(op, {lhs, rhs});
}

MatMul widened_matmul(Value lhs, Value rhs) {
  return {lhs.dtype() == rhs.dtype() ? as_operand_type(lhs.dtype()) : std::nullopt};
}

Value part(Value control, int index) {
  const Control* op = control_of(control.op());
  if (!op || index < 0 || index >= op->results.size())
    fail("{} has no part {}", op_name(control.op()), index);
  return control.graph().add(Part{index, op->results[index]}, {control});
}

Value pointwise(Fn fn, std::vector<Value> operands) {
  Shape shape;
  for (const Value operand : operands) shape = broadcast_shapes(shape, operand.shape());
  for (Value& operand : operands) operand = broadcast_to(operand, shape);
  Graph& graph = operands[0].graph();
  return graph.add(Pointwise{fn}, std::move(operands));
}

Value cast(Value value, DType dtype) {
  if (value.dtype() == dtype) return value;
  return value.graph().add(Pointwise{Fn::Cast, dtype}, {value});
}

}  // namespace gw
