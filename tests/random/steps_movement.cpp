// Steps that move elements: views, pads, concats, gathers and scatters.
#include <cmath>

#include "base/error.h"
#include "graph/builder.h"
#include "tests/random/draw.h"

namespace gw::random {
namespace {

Value with_an_axis(Draw& draw, Value x) { return x.rank() == 0 ? draw.with_rank(x, 1) : x; }

Value sliced(Draw& draw, Value x) {
  const int axis = draw.below(x.rank());
  const int step = draw.among({1, 1, 1, 2, 3, -1, -2});
  const Size skipped = draw.one_in(4) ? floor_div(x.size(axis), 2) : Size(draw.below(3));
  const Size room = max(x.size(axis) - skipped - draw.below(2), 0);
  const Size length = draw.one_in(5) ? min(room, 1) : ceil_div(room, std::abs(step));
  return slice(x, axis, step > 0 ? skipped : x.size(axis) - 1 - skipped, length, step);
}

}  // namespace

Value view_step(Draw& draw, Value x) {
  x = with_an_axis(draw, x);
  Shape shape = x.shape();
  const int axis = draw.below(x.rank());
  switch (draw.below(9)) {
    case 0:
    case 1: return draw.with_rank(x, draw.between(1, 5));
    case 2:
      // The old and the new axes have no common factors, as a rule.
      std::swap(shape[axis], shape[draw.below(x.rank())]);
      return reshape(x, shape);
    case 3: {
      if (shape[axis] != 1) shape.insert(shape.begin() + axis, 1);
      x = reshape(x, shape);
      shape[axis] = draw.size();
      return broadcast_to(x, shape);
    }
    case 4:
    case 5: return sliced(draw, x);
    default: return transpose(x, draw.permutation(x.rank()));
  }
}

Value pad_step(Draw& draw, Value x) {
  Pad pad{Shape(x.rank(), 0), Shape(x.rank(), 0)};
  for (Shape* side : {&pad.before, &pad.after}) {
    for (Size& amount : *side) {
      if (draw.one_in(3)) amount = draw.one_in(4) ? draw.size() : Size(draw.between(1, 2));
    }
  }
  const Value fill = draw.one_in(4) ? draw.operand(x.dtype(), {})
                                    : scalar_like(x, draw.among<double>({0, 0, 1, -INFINITY}));
  return draw.graph.add(pad, {x, fill});
}

Value concat_step(Draw& draw, Value x) {
  x = with_an_axis(draw, x);
  const int axis = draw.one_in(2) ? x.rank() - 1 : draw.below(x.rank());
  std::vector<Value> parts{x};
  for (int more = draw.between(1, 3); more > 0; --more) {
    Shape shape = x.shape();
    const Value earlier = draw.values[draw.below(draw.values.size())];
    if (earlier.rank() == x.rank()) shape[axis] = earlier.size(axis);
    const bool reuses = earlier.type() == Type{x.dtype(), shape} && !draw.one_in(3);
    if (!reuses && draw.one_in(2)) shape[axis] = draw.size();
    const Value part = reuses ? earlier : draw.operand(x.dtype(), shape);
    parts.insert(parts.begin() + draw.below(parts.size() + 1), part);
  }
  const Value joined = concat(parts, axis);
  if (!draw.one_in(4)) return joined;
  draw.check_count(joined.count());
  draw.values.push_back(joined);
  return concat_step(draw, joined);
}

Value gather_step(Draw& draw, Value x) {
  const bool is_index = is_signed_integer(x.dtype()) && draw.one_in(2);
  const Value data = is_index ? draw.operand(DType::F32, draw.shape(2)) : with_an_axis(draw, x);
  const int axis = draw.below(data.rank());
  const Shape shape = is_index ? x.shape() : draw.shape(draw.below(3));
  std::vector<Value> operands{data};
  for (int next = axis; next < data.rank() && (next == axis || draw.one_in(4)); ++next) {
    const Size& extent = data.size(next);
    for (const Bindings& sizes : draw.runs) {
      if (evaluate(min(product(shape), 1) - extent, sizes) > 0) fail("no index is in range");
    }
    operands.push_back(
        is_index ? pointwise(Fn::Rem, {cast(x, DType::I64), draw.graph.add(SizeOf{extent})})
                 : draw.indices(shape, extent));
  }
  return draw.graph.add(Gather{axis}, operands);
}

Value scatter_step(Draw& draw, Value x) {
  const Value picked = gather_step(draw, x);
  std::vector<Value> operands = picked.operands();
  const Value updates =
      draw.one_in(4) ? pointwise(Fn::Max, {picked, draw.operand(picked.dtype(), picked.shape())})
                     : draw.operand(picked.dtype(), picked.shape());
  operands.insert(operands.begin() + 1, updates);
  Scatter scatter{picked.as<Gather>()->axis};
  if (draw.one_in(2)) scatter.reduction = draw.reduction_for(picked);
  return draw.graph.add(scatter, operands);
}

}  // namespace gw::random
