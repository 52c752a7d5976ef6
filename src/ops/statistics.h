// Statistics over axes, and the normalisations built on them. Reduced axes keep a size of 1.
#pragma once

#include "graph/graph.h"

namespace gw::ops {

Value mean(Value x, const Axes& axes);
Value log_sum_exp(Value x, const Axes& axes);
// The i64 position of the first or last extreme, which is Max or Min. A NaN counts as extreme.
Value position_of(Reduction extreme, Value x, int axis, bool last);

Value softmax(Value x, const Axes& axes);
Value log_softmax(Value x, const Axes& axes);

// These three have at least the precision of f32.
struct Standardised {
  Value value;
  Value mean;
  Value inverse_deviation;
};
// Takes the variance from the centred values, so it survives a large mean.
Standardised standardise(Value x, const Axes& axes, double epsilon);

// 1 / sqrt(mean(x * x) + epsilon), with at least the precision of f32.
Value inverse_rms(Value x, const Axes& axes, double epsilon);

// x * scale + bias as `dtype`. The bias may be null.
Value scale_and_shift(Value x, Value scale, Value bias, DType dtype);

// In the norms, the statistics, scale and bias broadcast against x, and the bias may be null.
Value layer_norm(Value x, const Axes& axes, Value scale, Value bias, double epsilon);
Value rms_norm(Value x, const Axes& axes, Value scale, double epsilon);
Value batch_norm(Value x, Value mean, Value variance, Value scale, Value bias, double epsilon);
// These take [batch, channels, spatial...].
Value instance_norm(Value x, Value scale, Value bias, double epsilon);
Value group_norm(Value x, int64_t groups, Value scale, Value bias, double epsilon);

}  // namespace gw::ops
