#include "ops/statistics.h"

#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {

Value mean(Value x, const Axes& axes) {
  if (axes.empty()) return x;
  const Value sum = reduce(Reduction::Sum, widened(x), axes);
  Size count = 1;
  for (const int axis : axes) count *= x.size(axis);
  return cast(sum / size_value(x.graph(), count, sum.dtype()), x.dtype());
}

Value log_sum_exp(Value x, const Axes& axes) {
  const Value largest = reduce(Reduction::Max, x, axes);
  // Subtracting an infinity from itself would give NaN.
  const Value shift = select(is_infinite(largest), scalar_like(x, 0), largest);
  return log(reduce(Reduction::Sum, exp(x - shift), axes)) + shift;
}

Value position_of(Reduction extreme, Value x, int axis, bool last) {
  Graph& graph = x.graph();
  graph.require({Requirement::Kind::AtMost, 1, x.size(axis)});
  Value found = equal(x, reduce(extreme, x, {axis}));
  if (is_float(x.dtype())) found = either(found, is_nan(x));
  const Value elsewhere = size_value(graph, last ? 0 : x.size(axis));
  const Value candidates = select(found, positions(graph, x.shape(), axis), elsewhere);
  return reduce(last ? Reduction::Max : Reduction::Min, candidates, {axis});
}

Value softmax(Value x, const Axes& axes) {
  const Value exponentials = exp(x - reduce(Reduction::Max, x, axes));
  return exponentials / reduce(Reduction::Sum, exponentials, axes);
}

Value log_softmax(Value x, const Axes& axes) {
  const Value shifted = x - reduce(Reduction::Max, x, axes);
  // A maximum's own term of 1 would swallow the others, on which a result near 0 depends.
  const Value is_largest = equal(shifted, 0);
  const Value ties = reduce(Reduction::Sum, cast(is_largest, compute_type(x.dtype())), axes) - 1;
  const Value terms = select(is_largest, scalar_like(ties, 0), exp(widened(shifted)));
  return shifted - cast(log1p(reduce(Reduction::Sum, terms, axes) + ties), x.dtype());
}

Standardised standardise(Value x, const Axes& axes, double epsilon) {
  const Value wide = widened(x);
  const Value centre = mean(wide, axes);
  const Value centred = wide - centre;
  const Value inverse_deviation = 1 / sqrt(mean(centred * centred, axes) + epsilon);
  return {centred * inverse_deviation, centre, inverse_deviation};
}

Value inverse_rms(Value x, const Axes& axes, double epsilon) {
  const Value wide = widened(x);
  return 1 / sqrt(mean(wide * wide, axes) + epsilon);
}

Value scale_and_shift(Value x, Value scale, Value bias, DType dtype) {
  const auto like_x = [&](Value value) { return broadcast_to(cast(value, x.dtype()), x.shape()); };
  const Value scaled = x * like_x(scale);
  return cast(bias ? scaled + like_x(bias) : scaled, dtype);
}

Value layer_norm(Value x, const Axes& axes, Value scale, Value bias, double epsilon) {
  return scale_and_shift(standardise(x, axes, epsilon).value, scale, bias, x.dtype());
}

Value rms_norm(Value x, const Axes& axes, Value scale, double epsilon) {
  return scale_and_shift(widened(x) * inverse_rms(x, axes, epsilon), scale, {}, scale.dtype());
}

Value batch_norm(Value x, Value mean, Value variance, Value scale, Value bias, double epsilon) {
  const Value wide = widened(x);
  const DType dtype = wide.dtype();
  const Value factor = cast(scale, dtype) / sqrt(cast(variance, dtype) + epsilon);
  return scale_and_shift(wide - cast(mean, dtype), factor, bias, x.dtype());
}

Value instance_norm(Value x, Value scale, Value bias, double epsilon) {
  return layer_norm(x, axis_range(2, x.rank()), scale, bias, epsilon);
}

Value group_norm(Value x, int64_t groups, Value scale, Value bias, double epsilon) {
  const Size& channels = x.size(1);
  if (groups < 1 || (channels.is_constant() && channels.constant() % groups != 0)) {
    fail("{} channels don't divide into {} groups", to_string(channels), groups);
  }
  Shape grouped = x.shape();
  grouped[1] = floor_div(channels, groups);
  grouped.insert(grouped.begin() + 1, groups);
  const Value normal = standardise(reshape(x, grouped), axis_range(2, x.rank() + 1), epsilon).value;
  return scale_and_shift(reshape(normal, x.shape()), scale, bias, x.dtype());
}

}  // namespace gw::ops
