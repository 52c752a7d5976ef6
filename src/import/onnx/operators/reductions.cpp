// Reductions over whole axes.
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/statistics.h"

namespace gw::onnx {
namespace {

// Keeps the reduced axes.
using Statistic = Value (*)(Value, const Axes&);

Value sum(Value x, const Axes& axes) { return reduce(Reduction::Sum, x, axes); }
Value multiply(Value x, const Axes& axes) { return reduce(Reduction::Product, x, axes); }
Value largest(Value x, const Axes& axes) { return reduce(Reduction::Max, x, axes); }
Value smallest(Value x, const Axes& axes) { return reduce(Reduction::Min, x, axes); }
Value sum_of_squares(Value x, const Axes& axes) { return sum(x * x, axes); }
Value l1_norm(Value x, const Axes& axes) { return sum(ops::abs(x), axes); }

// An integer's statistic is worked out in f64, and then truncated.
template <Statistic Real>
Value also_of_integers(Value x, const Axes& axes) {
  return is_float(x.dtype()) ? Real(x, axes) : cast(Real(cast(x, DType::F64), axes), x.dtype());
}

Value l2_norm(Value x, const Axes& axes) { return ops::sqrt(sum_of_squares(x, axes)); }
Value log_sum(Value x, const Axes& axes) { return ops::log(sum(x, axes)); }

// The mean of no elements is 0 in ONNX Runtime.
Value mean(Value x, const Axes& axes) {
  Size count = 1;
  for (const int axis : axes) count *= x.size(axis);
  if (provably_at_most(1, count)) return ops::mean(x, axes);
  const Value total = sum(ops::widened(x), axes);
  return cast(total / ops::size_value(x.graph(), max(count, 1), total.dtype()), x.dtype());
}

Value drop_unless_kept(OnnxNode& node, Value result, const Axes& axes) {
  return node.flag("keepdims", true) ? result : ops::squeeze(result, axes);
}

Operator reduction(Statistic statistic) {
  return [statistic](OnnxNode& node) {
    const Value x = node.input(0);
    Axes axes = to_axes(node.integers(1, "axes").value_or(Dims()), x.rank());
    if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x.rank());
    return drop_unless_kept(node, statistic(x, axes), axes);
  };
}

Operator global_pool(Statistic statistic) {
  return [statistic](OnnxNode& node) {
    const Value x = node.input(0);
    expect_rank_at_least(x, 2);
    return statistic(x, axis_range(2, x.rank()));
  };
}

Operator position_of(Reduction extreme) {
  return [extreme](OnnxNode& node) {
    const Value x = node.input(0);
    const int axis = node.axis(x.rank(), 0);
    const Value position = ops::position_of(extreme, x, axis, node.flag("select_last_index"));
    return drop_unless_kept(node, position, {axis});
  };
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", position_of(Reduction::Max)},
      {"ArgMin", position_of(Reduction::Min)},
      {"GlobalAveragePool", global_pool(ops::mean)},
      {"GlobalMaxPool", global_pool(largest)},
      {"ReduceL1", reduction(l1_norm)},
      {"ReduceL2", reduction(also_of_integers<l2_norm>)},
      {"ReduceLogSum", reduction(also_of_integers<log_sum>)},
      {"ReduceLogSumExp", reduction(also_of_integers<ops::log_sum_exp>)},
      {"ReduceMax", reduction(largest)},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(smallest)},
      {"ReduceProd", reduction(multiply)},
      {"ReduceSum", reduction(sum)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
  };
}

}  // namespace gw::onnx
