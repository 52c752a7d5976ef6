// Steps that make anchors: reductions, matmuls, convolutions, windows and attention.
#include <cmath>

#include "graph/builder.h"
#include "ops/indexing.h"
#include "ops/statistics.h"
#include "tests/random/draw.h"

namespace gw::random {
namespace {

Value checked_matmul(Draw& draw, Value lhs, Value rhs) {
  const Value result = matmul(lhs, rhs);
  draw.check_count(result.count() * lhs.size(-1), 100);
  return result;
}

Geometry geometry_for(Draw& draw, Value x) {
  Geometry geometry;
  const bool is_pixelwise = draw.one_in(6);
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    geometry.window.push_back(is_pixelwise ? 1 : draw.among({1, 2, 3, 3, 3, 5}));
    geometry.strides.push_back(draw.among({1, 1, 1, 2, 2, 3}));
    geometry.dilations.push_back(draw.among({1, 1, 1, 1, 2, 3}));
    const int64_t span = geometry.span(axis - 1);
    const Size before = draw.one_in(2) ? span / 2 : is_pixelwise ? 0 : draw.below(3);
    const Size after = draw.one_in(2) ? span / 2 : is_pixelwise ? 0 : draw.below(3);
    const bool must_fit = x.size(axis).is_constant() || draw.one_in(2);
    geometry.before.push_back(before);
    geometry.after.push_back(must_fit ? max(after, span - before - x.size(axis)) : after);
  }
  return geometry;
}

Value convolved(Draw& draw, Value x, const Geometry& geometry) {
  const int64_t channels = x.size(-1).constant();
  int64_t groups = draw.among<int64_t>({1, 1, 1, 2, 3, channels, channels});
  if (groups == 0 || channels % groups != 0) groups = 1;
  const bool is_depthwise = groups > 1 && groups == channels;
  Shape weights = to_shape(geometry.window);
  weights.emplace_back(channels / groups);
  weights.emplace_back(groups * (is_depthwise ? draw.among({1, 1, 1, 2}) : draw.extent()));
  const Value result =
      draw.graph.add(Conv{geometry, groups}, {x, draw.operand(x.dtype(), weights)});
  draw.check_count(result.count() * product(std::span(weights).first(weights.size() - 1)), 100);
  return result;
}

Value masked(Draw& draw, Value scores) {
  const Value row = ops::positions(draw.graph, scores.shape(), scores.rank() - 2);
  const Value column = ops::positions(draw.graph, scores.shape(), scores.rank() - 1);
  const Value keep = draw.one_in(2) ? draw.partner(scores, DType::Bool)
                     : draw.one_in(4)
                         ? pointwise(Fn::LessEqual, {row, column})
                         : pointwise(Fn::LessEqual, {column, row + draw.between(-1, 2)});
  const Value low = scalar_like(scores, draw.among<double>({-INFINITY, -INFINITY, -1e30, -1e4}));
  if (draw.one_in(2)) return pointwise(Fn::Select, {keep, scores, low});
  return scores + pointwise(Fn::Select, {keep, scalar_like(scores, 0), low});
}

}  // namespace

Value reduce_step(Draw& draw, Value x) {
  if (x.rank() == 0) x = draw.with_rank(x, 1);
  Axes axes = draw.permutation(x.rank());
  axes.resize(draw.one_in(2) ? 1 : draw.between(1, x.rank()));
  if (draw.one_in(3)) axes = {x.rank() - 1};
  switch (draw.below(14)) {
    case 0: return ops::softmax(draw.as_float(x), axes);
    case 1:
      return draw.among({ops::log_softmax, ops::log_sum_exp, ops::mean})(draw.as_float(x), axes);
    case 2:
    case 3: {
      x = draw.as_float(x);
      const Value scale = draw.partner(x);
      return draw.one_in(2) ? ops::rms_norm(x, axes, scale, 1e-3)
                            : ops::layer_norm(x, axes, scale, draw.partner(x), 1e-3);
    }
    case 4: return ops::position_of(Reduction::Max, draw.as_number(x), axes[0], draw.one_in(2));
    case 5: return pointwise(Fn::Max, {x, reduce(draw.reduction_for(x), x, axes)});
    case 7:
    case 8: return draw.graph.add(Scan{draw.reduction_for(x), axes[0]}, {x});
    case 6: draw.values.push_back(reduce(draw.reduction_for(x), x, axes)); [[fallthrough]];
    default: return reduce(draw.reduction_for(x), x, axes);
  }
}

Value matmul_step(Draw& draw, Value x) {
  x = draw.as_number(x.rank() < 2 ? draw.with_rank(x, 2) : x);
  Shape other = draw.one_in(3) ? x.shape() : Shape(2);
  if (draw.one_in(5)) {
    other.end()[-2] = draw.size();
    other.back() = x.size(-2);
    return checked_matmul(draw, draw.operand(x.dtype(), other), x);
  }
  other.end()[-2] = x.size(-1);
  other.back() = draw.size();
  Value result = checked_matmul(draw, x, draw.operand(x.dtype(), other));
  while (draw.one_in(4)) {
    if (draw.one_in(3)) other.back() = draw.size();
    const Value sibling = checked_matmul(draw, x, draw.operand(x.dtype(), other));
    draw.values.push_back(result);
    result = sibling.shape() == result.shape() && draw.one_in(2) ? result * sibling : sibling;
  }
  return result;
}

Value sliding_step(Draw& draw, Value x) {
  if (x.rank() < 3 || x.rank() > 5) x = draw.with_rank(x, draw.among({3, 4, 4, 4, 5}));
  // Importers put transposes around these, which the passes then move.
  const Axes perm = draw.permutation(x.rank());
  const bool transposes = draw.one_in(3);
  if (transposes) x = transpose(x, perm);
  const Geometry geometry = geometry_for(draw, x);
  const Value result = x.size(-1).is_constant() && !draw.one_in(3)
                           ? convolved(draw, draw.as_number(x), geometry)
                           : draw.graph.add(Window{draw.reduction_for(x), geometry}, {x});
  return transposes ? transpose(result, inverse(perm)) : result;
}

// A few layers of an image network in a row, which can become the stages of one kernel.
Value network_step(Draw& draw, Value x) {
  x = draw.as_float(x.rank() == 4 ? x : draw.with_rank(x, 4));
  for (int left = draw.between(2, 4); left > 0; --left) {
    const int kind = draw.below(6);
    if (kind == 0) {
      x = draw.one_in(2) ? ops::softmax(x, {3}) : x - ops::mean(x, {3});
    } else if (kind == 1 || !x.size(-1).is_constant()) {
      x = draw.graph.add(
          Window{draw.among({Reduction::Max, Reduction::Sum}), geometry_for(draw, x)}, {x});
    } else if (kind == 2) {
      x = checked_matmul(draw, x, draw.leaf(x.dtype(), {x.size(-1), draw.extent()}));
    } else {
      x = convolved(draw, x, geometry_for(draw, x));
    }
    if (draw.one_in(3)) x = pointwise(Fn::Max, {x, scalar_like(x, 0)});
  }
  return x;
}

Value attention_step(Draw& draw, Value x) {
  x = draw.as_float(x.rank() < 2 ? draw.with_rank(x, 3) : x);
  Shape keys = x.shape();
  if (x.rank() > 2 && draw.one_in(4)) keys[draw.below(x.rank() - 2)] = 1;
  if (draw.one_in(2)) keys.end()[-2] = draw.size();
  Axes swapped = axis_range(0, x.rank());
  std::swap(swapped.back(), swapped.end()[-2]);
  Value scores = checked_matmul(draw, x, transpose(draw.operand(x.dtype(), keys), swapped));

  if (draw.one_in(2)) scores = scores * draw.among({0.25, -0.5});
  if (draw.one_in(6)) scores = pointwise(Fn::Tanh, {scores}) * 5;
  if (draw.one_in(4)) scores = draw.as_float(pointwise_step(draw, scores));
  if (!draw.one_in(3)) scores = masked(draw, scores);
  Value weights = ops::softmax(scores, {scores.rank() - 1});
  if (draw.one_in(3)) {
    weights =
        pointwise(Fn::Select, {pointwise(Fn::IsNan, {weights}), scalar_like(weights, 0), weights});
  }
  if (draw.one_in(10)) draw.values.push_back(draw.among({scores, weights}));
  if (draw.one_in(2)) keys.back() = draw.size();
  return checked_matmul(draw, weights, draw.operand(weights.dtype(), keys));
}

}  // namespace gw::random
